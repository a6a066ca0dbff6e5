//! The models' samplers as plain rayon loops: a task and a PCG stream for each chain, rand_distr's variates, the
//! platform's `exp` and `ln`, and running sums and squares. Each follows the algorithm that gibbsbench uses.

use std::hint::black_box;

use libm::lgamma;
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Binomial, Exp1, Gamma, StandardNormal};
use rand_pcg::Pcg64Mcg as Rng;

fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn exponential(rng: &mut Rng) -> f64 {
    rng.sample(Exp1)
}

fn gamma(shape: f64, rng: &mut Rng) -> f64 {
    rng.sample(Gamma::new(shape, 1.0).unwrap())
}

/// Runs one chain from `x`, and returns the mean of its first variable.
fn run(seed: usize, sweeps: usize, mut x: Vec<f64>, mut sweep: impl FnMut(&mut [f64], &mut Rng)) -> f64 {
    let (mut rng, mut sums) = (Rng::seed_from_u64(seed as u64), vec![(0.0, 0.0); x.len()]);
    for _ in 0..sweeps {
        sweep(&mut x, &mut rng);
        sums.iter_mut().zip(&x).for_each(|(sum, x)| *sum = (sum.0 + x, sum.1 + x * x));
    }
    black_box(sums)[0].0 / sweeps as f64
}

/// One chain of the model with this name. `data` is as `compare.py` lays it out.
pub fn chain(name: &str, data: &[f64], seed: usize, sweeps: usize) -> f64 {
    let pairs = data.as_chunks::<2>().0;
    match name {
        "schools" => run(seed, sweeps, vec![1.0; 2 + pairs.len()], schools(pairs)),
        "pumps" => run(seed, sweeps, vec![1.0; 2 + pairs.len()], pumps(pairs)),
        "regression" => run(seed, sweeps, vec![1.0; data[0] as usize + 1], regression(data)),
        "beta-binomial" => run(seed, sweeps, vec![0.5; 2], |x, rng| {
            x[0] = rng.sample(Binomial::new(data[0] as u64, x[1]).unwrap()) as f64;
            x[1] = rng.sample(Beta::new(data[1] + x[0], data[2] + data[0] - x[0]).unwrap());
        }),
        "mixture" => run(seed, sweeps, vec![0.0; data[0] as usize], mixture(data[0] as usize, &data[1..])),
        "slice" => run(seed, sweeps, vec![0.0; data[0] as usize], autoregression(data[1], slice)),
        "metropolis" => run(seed, sweeps, vec![0.0; data[0] as usize], autoregression(data[1], metropolis)),
        "walk" => run(seed, sweeps, vec![1.0; 2 + pairs.len()], walk(pairs)),
        "hmc" => {
            run(seed, sweeps, vec![0.0; data[0] as usize], hmc(data[0] as usize, data[1] as usize, data[2]))
        }
        _ => panic!("no model is called {name}"),
    }
}

/// The centred hierarchical model, from each group's estimate and precision.
fn schools(groups: &[[f64; 2]]) -> impl FnMut(&mut [f64], &mut Rng) {
    let (count, mut precision) = (groups.len() as f64, 0.1);
    let gamma = Gamma::new((count + 1.0) / 2.0, 1.0).unwrap();
    move |x, rng| {
        let variance = 1.0 / (count * precision + 0.04);
        let mu = variance * precision * x[2..].iter().sum::<f64>() + variance.sqrt() * normal(rng);
        let squares: f64 = x[2..].iter().map(|theta| (theta - mu).powi(2)).sum();
        precision = rng.sample(gamma) / (exponential(rng) / (precision + 0.04) + squares / 2.0);
        (x[0], x[1]) = (mu, precision.recip().sqrt());
        for (theta, [y, weight]) in x[2..].iter_mut().zip(groups) {
            let variance = 1.0 / (precision + weight);
            *theta = variance * (precision * mu + weight * y) + variance.sqrt() * normal(rng);
        }
    }
}

/// A random walk on the same model, in log tau.
fn walk(groups: &[[f64; 2]]) -> impl FnMut(&mut [f64], &mut Rng) {
    let (count, mut here) = (groups.len() as f64, f64::NEG_INFINITY);
    let (size, mut y) = (2.38 / (count + 2.0).sqrt(), vec![0.0; groups.len() + 2]);
    move |x, rng| {
        y.iter_mut().zip(&*x).for_each(|(y, x)| *y = x + size * normal(rng));
        let (mu, log_tau) = (y[0], x[1] + (y[1] - x[1]) * (0.5 / count).sqrt());
        let precision = (-2.0 * log_tau).exp();
        let misfit =
            |(theta, [y, w]): (&f64, &[f64; 2])| precision * (theta - mu).powi(2) + w * (theta - y).powi(2);
        let squares = 0.04 * mu * mu + y[2..].iter().zip(groups).map(misfit).sum::<f64>();
        let there = -0.5 * squares - (count - 1.0) * log_tau - (0.04 / precision).ln_1p();
        if there - here > -exponential(rng) {
            (y[1], here) = (log_tau, there);
            x.copy_from_slice(&y);
        }
    }
}

/// From each group's count and exposure.
fn pumps(groups: &[[f64; 2]]) -> impl FnMut(&mut [f64], &mut Rng) {
    let (n, mut envelope) = (groups.len() as f64, Envelope::default());
    move |x, rng| {
        let rate = 1.0 + x[2..].iter().sum::<f64>();
        let decay = 1.0 + n * rate.ln() - x[2..].iter().product::<f64>().ln();
        let height = |a: f64| lgamma(n * a + 0.1) - n * lgamma(a) - decay * a;
        let slope = |a: f64| n * (digamma(n * a + 0.1) - digamma(a)) - decay;
        let s = decay / n - n.ln();
        let mode = (3.0 - s + ((s - 3.0).powi(2) + 24.0 * s).sqrt()) / (12.0 * s);
        let (centre, factor) =
            (mode * (1.0 - 0.5 / n), (1.0 + ((mode + 1.0) / (mode + 2.0) / (2.0 * n)).sqrt()).powi(2));
        let alpha = envelope.draw(height, slope, centre / factor, centre * factor, rng);
        let beta = gamma(0.1 + n * alpha, rng) / rate;
        (x[0], x[1]) = (alpha, beta);
        x[2..].iter_mut().zip(groups).for_each(|(theta, [y, t])| *theta = gamma(alpha + y, rng) / (beta + t));
    }
}

fn digamma(mut x: f64) -> f64 {
    let mut steps = 0.0;
    while x < 6.0 {
        (steps, x) = (steps + 1.0 / x, x + 1.0);
    }
    let r = 1.0 / (x * x);
    x.ln() - 0.5 / x - r * (1.0 / 12.0 - r * (1.0 / 120.0 - r * (1.0 / 252.0 - r / 240.0))) - steps
}

/// Adaptive rejection on the positive numbers, with a squeeze.
#[derive(Default)]
struct Envelope {
    /// Each one's point, height and slope.
    tangents: Vec<[f64; 3]>,
    /// The envelope's value at each piece's two ends, and the area up to its right end.
    pieces: Vec<[f64; 3]>,
}

impl Envelope {
    fn draw(
        &mut self,
        f: impl Fn(f64) -> f64,
        slope: impl Fn(f64) -> f64,
        low: f64,
        mut high: f64,
        rng: &mut Rng,
    ) -> f64 {
        let Self { tangents, pieces } = self;
        let mut fall = slope(high);
        while fall >= 0.0 {
            high *= 2.0;
            fall = slope(high);
        }
        tangents.clear();
        tangents.extend([[low, f(low), slope(low)], [high, f(high), fall]]);
        let peak = tangents[0][1];
        loop {
            let (mut left, mut total) =
                ((tangents[0][1] - tangents[0][2] * tangents[0][0] - peak).exp(), 0.0);
            pieces.clear();
            for (i, &[at, height, slope]) in tangents.iter().enumerate() {
                let crossing =
                    |[t, h, s]: &[f64; 3]| height + slope * (h - height - s * (t - at)) / (slope - s);
                let right = tangents.get(i + 1).map_or(0.0, |next| (crossing(next) - peak).exp());
                total += (right - left) / slope;
                pieces.push([left, right, total]);
                left = right;
            }
            let area = total * rng.random::<f64>();
            let i = pieces.iter().position(|piece| piece[2] >= area).unwrap_or(pieces.len() - 1);
            let ceiling = peak + (pieces[i][1] - (pieces[i][2] - area) * tangents[i][2]).ln();
            let (a, level) =
                (tangents[i][0] + (ceiling - tangents[i][1]) / tangents[i][2], ceiling - exponential(rng));
            let place = tangents.partition_point(|tangent| tangent[0] < a);
            if let Some([[t0, h0, _], [t1, h1, _]]) = tangents.get(place.wrapping_sub(1)..place + 1)
                && level <= h0 + (h1 - h0) * (a - t0) / (t1 - t0)
            {
                return a;
            }
            let height = f(a);
            if level <= height {
                return a;
            }
            tangents.insert(place, [a, height, slope(a)]);
        }
    }
}

/// From `p`, the rows, the residual sum of squares, the fit, and the rows of `R` and of its inverse.
fn regression(data: &[f64]) -> impl FnMut(&mut [f64], &mut Rng) {
    let (p, gamma, residual) = (data[0] as usize, Gamma::new(data[1] / 2.0, 1.0).unwrap(), data[2]);
    let (fit, r, inverse) = (&data[3..][..p], &data[3 + p..][..p * p], &data[3 + p + p * p..]);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut noise = vec![0.0; p];
    move |x, rng| {
        let sd = x[p].sqrt();
        noise.fill_with(|| sd * normal(rng));
        for i in 0..p {
            noise[i] = dot(&inverse[i * p + i..(i + 1) * p], &noise[i..]);
            x[i] = fit[i] + noise[i];
        }
        let squares: f64 = (0..p).map(|i| dot(&r[i * p + i..(i + 1) * p], &noise[i..]).powi(2)).sum();
        x[p] = (residual + squares) / (2.0 * rng.sample(gamma));
    }
}

/// From each component's log density at its mean, that mean, and the rows of its precision.
fn mixture(dim: usize, data: &[f64]) -> impl FnMut(&mut [f64], &mut Rng) {
    let parts = Vec::from_iter(
        data.chunks(1 + dim + dim * dim).map(|part| (part[0], &part[1..=dim], &part[1 + dim..])),
    );
    let row = move |(_, mean, precision): &(f64, &[f64], &[f64]), i: usize, x: &[f64]| {
        precision[i * dim..].iter().zip(x).zip(*mean).map(|((q, x), mean)| q * (x - mean)).sum::<f64>()
    };
    let origin = vec![0.0; dim];
    let at_origin = |part: &(f64, &[f64], &[f64])| {
        part.0 + 0.5 * (0..dim).map(|i| part.1[i] * row(part, i, &origin)).sum::<f64>()
    };
    // For each component: its log density where the chain is, and its mean, log peak and mass along one variable.
    let mut sections = Vec::from_iter(parts.iter().map(|part| [at_origin(part), 0.0, 0.0, 0.0]));
    let scales = |i: usize| {
        Vec::from_iter(parts.iter().map(|part| (part.2[i * dim + i], part.2[i * dim + i].powf(-0.5))))
    };
    let scales = Vec::from_iter((0..dim).map(scales));
    move |x, rng| {
        for (i, scales) in scales.iter().enumerate() {
            let (mut highest, mut total) = (f64::MIN, 0.0);
            for (([here, mean, peak, _], part), (_, sd)) in sections.iter_mut().zip(&parts).zip(scales) {
                let score = row(part, i, x) * sd;
                (*mean, *peak) = (x[i] - score * sd, *here + 0.5 * score * score);
                highest = highest.max(*peak);
            }
            for ([_, _, peak, mass], (_, sd)) in sections.iter_mut().zip(scales) {
                total += sd * (*peak - highest).exp();
                *mass = total;
            }
            let u = total * rng.random::<f64>();
            let k = sections[..parts.len() - 1].iter().filter(|section| section[3] < u).count();
            x[i] = sections[k][1] + scales[k].1 * normal(rng);
            for ([here, mean, peak, _], (precision, _)) in sections.iter_mut().zip(scales) {
                *here = *peak - 0.5 * precision * (x[i] - *mean).powi(2);
            }
        }
    }
}

/// A Gaussian whose neighbours have this correlation. `update` takes a conditional's mean and sd, and the value.
fn autoregression(
    rho: f64,
    update: impl Fn(f64, f64, f64, &mut Rng) -> f64,
) -> impl FnMut(&mut [f64], &mut Rng) {
    let (end, pull) = ((1.0 - rho * rho).sqrt(), rho / (1.0 + rho * rho));
    let middle = end / (1.0 + rho * rho).sqrt();
    move |x, rng| {
        let last = x.len() - 1;
        x[0] = update(rho * x[1], end, x[0], rng);
        (1..last).for_each(|i| x[i] = update(pull * (x[i - 1] + x[i + 1]), middle, x[i], rng));
        x[last] = update(rho * x[last - 1], end, x[last], rng);
    }
}

fn slice(mean: f64, sd: f64, x: f64, rng: &mut Rng) -> f64 {
    let (precision, width) = (1.0 / (sd * sd), 4.0 * sd);
    let f = |t: f64| -0.5 * precision * (t - mean).powi(2);
    let (level, mut left) = (f(x) - exponential(rng), x - width * rng.random::<f64>());
    let mut right = left + width;
    while f(left) > level {
        left -= width;
    }
    while f(right) > level {
        right += width;
    }
    loop {
        let t = left + (right - left) * rng.random::<f64>();
        if f(t) >= level {
            return t;
        }
        if t < x { left = t } else { right = t }
    }
}

fn metropolis(mean: f64, sd: f64, x: f64, rng: &mut Rng) -> f64 {
    let t = x + 2.38 * sd * normal(rng);
    if ((x - mean).powi(2) - (t - mean).powi(2)) / (2.0 * sd * sd) > -exponential(rng) { t } else { x }
}

/// On a funnel of scale 1.
fn hmc(dim: usize, steps: usize, size: f64) -> impl FnMut(&mut [f64], &mut Rng) {
    let funnel = |x: &[f64], gradient: &mut [f64]| {
        let (precision, count) = ((-x[0]).exp(), (x.len() - 1) as f64);
        let squares = precision * x[1..].iter().map(|x| x * x).sum::<f64>();
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x * precision);
        gradient[0] = (squares - count) / 2.0 - x[0];
        -(x[0] * x[0] + count * x[0] + squares) / 2.0
    };
    let add = |y: &mut [f64], factor: f64, x: &[f64]| y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
    let kinetic = |p: &[f64]| p.iter().map(|p| p * p).sum::<f64>() / 2.0;
    let [mut p, mut y, mut slopes, mut gradient] = [(); 4].map(|()| vec![0.0; dim]);
    let mut here = funnel(&y, &mut slopes);
    move |x, rng| {
        p.fill_with(|| normal(rng));
        let (energy, mut there) = (kinetic(&p) - here, here);
        y.copy_from_slice(x);
        add(&mut p, size / 2.0, &slopes);
        for step in 1..=steps {
            add(&mut y, size, &p);
            there = funnel(&y, &mut gradient);
            add(&mut p, if step == steps { size / 2.0 } else { size }, &gradient);
        }
        if kinetic(&p) - there - energy < exponential(rng) {
            x.copy_from_slice(&y);
            slopes.copy_from_slice(&gradient);
            here = there;
        }
    }
}
