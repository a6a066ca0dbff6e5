//! A model and its sampler as Rust closures.

use rayon::prelude::*;

use super::stages::Order;
use crate::draws::Draws;
use crate::driver::Reporter;
use crate::error::{Error, Result};
use crate::random::{ChainRng, Purpose, stream};
use crate::system::cancel::checkpoint;

type Prior<'a> = Box<dyn Fn(&mut ChainRng) -> Vec<f64> + Sync + 'a>;
type Simulator<'a, D> = Box<dyn Fn(&[f64], &mut ChainRng) -> D + Sync + 'a>;
type NamedUpdate<'a, D> = Box<dyn Fn(&mut [f64], &D, &mut ChainRng) + Sync + 'a>;
type Fit<'a, D> = Box<dyn Fn(&D, usize, &mut ChainRng) -> Vec<f64> + Sync + 'a>;
type Quantity<'a, D> = Box<dyn Fn(&[f64], &D) -> f64 + Sync + 'a>;

/// A model of your own with data of type `D`, and the sampler to [`Check`](super::Check) on it.
///
/// The sampler is one [`step`](Self::step), or several [`update`](Self::update)s, or a [`fit`](Self::fit).
pub struct OwnModel<'a, D> {
    /// The parameters, and then the further quantities.
    names: Vec<String>,
    prior: Prior<'a>,
    simulate: Simulator<'a, D>,
    updates: Vec<(Option<String>, NamedUpdate<'a, D>)>,
    fit: Option<Fit<'a, D>>,
    quantities: Vec<Quantity<'a, D>>,
}

impl<'a, D> OwnModel<'a, D> {
    /// `prior` draws a value for each name, and `simulate` draws data given those values.
    pub fn new<P: Into<Vec<f64>>>(
        names: impl IntoIterator<Item = impl Into<String>>,
        prior: impl Fn(&mut ChainRng) -> P + Sync + 'a,
        simulate: impl Fn(&[f64], &mut ChainRng) -> D + Sync + 'a,
    ) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            prior: Box::new(move |rng| prior(rng).into()),
            simulate: Box::new(simulate),
            updates: Vec::new(),
            fit: None,
            quantities: Vec::new(),
        }
    }

    /// Adds a step that changes the parameters in place, given the data. It must not tune itself.
    pub fn step(mut self, step: impl Fn(&mut [f64], &D, &mut ChainRng) + Sync + 'a) -> Self {
        self.updates.push((None, Box::new(step)));
        self
    }

    /// Adds a step with a name. A sweep makes them in order, and each is tested alone as well.
    pub fn update(mut self, name: &str, update: impl Fn(&mut [f64], &D, &mut ChainRng) + Sync + 'a) -> Self {
        self.updates.push((Some(name.into()), Box::new(update)));
        self
    }

    /// Sets a fit, which makes so many draws from the data alone, and returns them one after another.
    pub fn fit(self, fit: impl Fn(&D, usize, &mut ChainRng) -> Vec<f64> + Sync + 'a) -> Self {
        Self { fit: Some(Box::new(fit)), ..self }
    }

    /// Adds a function of the parameters and the data to what is tested. The log likelihood sees many faults.
    pub fn quantity(mut self, name: &str, quantity: impl Fn(&[f64], &D) -> f64 + Sync + 'a) -> Self {
        self.names.push(name.into());
        self.quantities.push(Box::new(quantity));
        self
    }

    /// Whether the sampler is a fit, and the names of its updates.
    pub(super) fn sampler(&self) -> Result<(bool, Vec<String>)> {
        if self.fit.is_some() != self.updates.is_empty() {
            return Err(Error::Input("the model needs either steps or a fit, and not both".into()));
        }
        Ok((self.fit.is_some(), self.updates.iter().filter_map(|(name, _)| name.clone()).collect()))
    }

    /// The replicates of each part.
    pub(super) fn make(&self, order: &Order) -> Result<Vec<Draws>> {
        let size = (order.sweeps + 1) * self.names.len();
        let of_part = |part: usize| {
            let mut rows = vec![0.0; order.replicates.len() * size];
            let fill = |reporter: &mut Reporter, (k, rows)| {
                checkpoint();
                reporter.add(order.sweeps);
                let mut rng =
                    stream(order.seed, order.chain(order.replicates.start + k, part), Purpose::Step);
                self.replicate(order.update(part), order.sweeps, &mut rng, rows).err()
            };
            let replicates = rows.par_chunks_mut(size.max(1)).enumerate();
            match replicates.map_init(|| Reporter::new(order.progress), fill).find_map_first(|fault| fault) {
                Some(fault) => Err(Error::Program(fault)),
                None => Draws::from_rows(self.names.clone(), order.replicates.len(), &rows),
            }
        };
        (0..order.parts()).map(of_part).collect()
    }

    fn replicate(
        &self,
        only: Option<&String>,
        sweeps: usize,
        rng: &mut ChainRng,
        rows: &mut [f64],
    ) -> Result<(), String> {
        let (mut x, parameters) = ((self.prior)(rng), self.names.len() - self.quantities.len());
        if x.len() != parameters || parameters == 0 {
            return Err(format!("the prior gave {} values for {parameters} names", x.len()));
        }
        let data = (self.simulate)(&x, rng);
        let fitted = self.fit.as_ref().map(|fit| fit(&data, sweeps, rng));
        if let Some(found) = fitted.as_ref().map(Vec::len).filter(|found| *found != sweeps * parameters) {
            return Err(format!("the fit gave {found} values for {sweeps} draws of {parameters} parameters"));
        }
        for (sweep, row) in rows.chunks_exact_mut(self.names.len()).enumerate() {
            match &fitted {
                _ if sweep == 0 => {}
                Some(draws) => x.copy_from_slice(&draws[(sweep - 1) * parameters..][..parameters]),
                None => (self.updates.iter().filter(|(name, _)| only.is_none() || name.as_ref() == only))
                    .for_each(|(_, update)| update(&mut x, &data, rng)),
            }
            row[..parameters].copy_from_slice(&x);
            row[parameters..].iter_mut().zip(&self.quantities).for_each(|(value, of)| *value = of(&x, &data));
        }
        Ok(())
    }
}

impl<D> std::fmt::Debug for OwnModel<'_, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OwnModel").field("names", &self.names).finish_non_exhaustive()
    }
}
