//! Checks a Gibbs sampler on a model of its own: 30 normals of unknown mean and variance.
//! `cargo run --example check_model`

use gibbsbench::{ChainRng, Check, OwnModel, Result, Status};
use rand::RngExt;
use rand_distr::{Gamma, StandardNormal};

fn normal(mean: f64, variance: f64, rng: &mut ChainRng) -> f64 {
    mean + variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
}

fn inverse_gamma(shape: f64, scale: f64, rng: &mut ChainRng) -> f64 {
    scale / rng.sample(Gamma::new(shape, 1.0).unwrap())
}

/// The right `shape` is the prior's and half the number of data: 18.
fn model(shape: f64) -> OwnModel<'static, [f64; 30]> {
    OwnModel::new(
        ["mu", "sigma2"],
        |rng| [normal(0.0, 9.0, rng), inverse_gamma(3.0, 2.0, rng)],
        |x, rng| [(); 30].map(|()| normal(x[0], x[1], rng)),
    )
    .update("mu", |x, y, rng| {
        let variance = 1.0 / (30.0 / x[1] + 1.0 / 9.0);
        x[0] = normal(variance * y.iter().sum::<f64>() / x[1], variance, rng);
    })
    .update("sigma2", move |x, y, rng| {
        let squares: f64 = y.iter().map(|y| (y - x[0]).powi(2)).sum();
        x[1] = inverse_gamma(shape, 2.0 + squares / 2.0, rng);
    })
}

fn main() -> Result<()> {
    Check::default().of_model(&model(18.0))?.assert_pass();

    let wrong = Check::default().of_model(&model(19.0))?;
    println!("{}", wrong.verdict());
    assert_eq!(wrong.verdict().status, Status::Fail);
    Ok(())
}
