//! Named draws, stored by variable, then chain.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::system::memory;

/// The draws of some variables, from chains of equal length. Clones share the values.
///
/// Chains are taken to be independent and draws to count equally, unless [`Draws::in_ensembles`] or
/// [`Draws::with_log_weights`] says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Draws {
    names: Vec<String>,
    chains: usize,
    draws: usize,
    values: Arc<Vec<f64>>,
    ensemble: usize,
    weights: Option<Arc<Vec<f64>>>,
}

impl Draws {
    /// Takes `values` ordered by variable, then chain, then draw.
    ///
    /// # Errors
    /// If there are no values, or they do not divide into the variables and chains.
    pub fn new(names: Vec<String>, chains: usize, values: Vec<f64>) -> Result<Self> {
        let draws = draws_per_chain(names.len(), chains, values.len())?;
        Ok(Self { names, chains, draws, values: Arc::new(values), ensemble: 1, weights: None })
    }

    /// Takes `rows` in the order that a sampler makes them: by chain, then draw, then variable.
    ///
    /// # Errors
    /// As for [`Draws::new`].
    pub fn from_rows(names: Vec<String>, chains: usize, rows: &[f64]) -> Result<Self> {
        /// Rows per pass: few enough that they stay in cache while their columns are copied.
        const TILE: usize = 64;
        let draws = draws_per_chain(names.len(), chains, rows.len())?;
        let mut values = vec![0.0; rows.len()];
        for (index, tile) in rows.chunks(TILE * names.len()).enumerate() {
            for (variable, column) in values.chunks_exact_mut(chains * draws).enumerate() {
                for (value, row) in column[index * TILE..].iter_mut().zip(tile.chunks_exact(names.len())) {
                    *value = row[variable];
                }
            }
        }
        Self::new(names, chains, values)
    }

    /// Says that each `size` neighbouring chains depend on each other, as walkers or antithetic pairs do.
    ///
    /// # Errors
    /// If the chains do not divide into ensembles of that size.
    pub fn in_ensembles(self, size: usize) -> Result<Self> {
        if size == 0 || !self.chains.is_multiple_of(size) {
            let chains = self.chains;
            return Err(Error::Input(format!("{chains} chains do not make whole ensembles of {size}")));
        }
        Ok(Self { ensemble: size, ..self })
    }

    /// Gives each draw the log of an importance weight, chain after chain, up to one constant for all.
    /// Minus infinity is a weight of 0.
    ///
    /// # Errors
    /// If there is not one for each draw, one is NaN or plus infinity, or every weight is 0.
    pub fn with_log_weights(self, mut weights: Vec<f64>) -> Result<Self> {
        let (given, wanted) = (weights.len(), self.chains * self.draws);
        if given != wanted {
            return Err(Error::Input(format!("there are {given} weights for {wanted} draws")));
        }
        if let Some(bad) = weights.iter().position(|log| log.is_nan() || *log == f64::INFINITY) {
            let (chain, draw, log) = (bad / self.draws + 1, bad % self.draws + 1, weights[bad]);
            return Err(Error::Input(format!("the log weight of draw {draw} of chain {chain} is {log}")));
        }
        let largest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if largest == f64::NEG_INFINITY {
            return Err(Error::Input("every weight is 0".into()));
        }
        weights.iter_mut().for_each(|weight| *weight = libm::exp(*weight - largest));
        let mean = weights.iter().sum::<f64>() / wanted as f64;
        weights.iter_mut().for_each(|weight| *weight /= mean);
        Ok(Self { weights: Some(Arc::new(weights)), ..self })
    }

    /// How many neighbouring chains depend on each other: 1 if the chains are independent.
    pub fn ensemble(&self) -> usize {
        self.ensemble
    }

    /// Each draw's importance weight, chain after chain, scaled to a mean of 1.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref().map(Vec::as_slice)
    }

    pub(crate) fn log_weights(&self) -> Option<Vec<f64>> {
        self.weights().map(|weights| weights.iter().map(|&weight| libm::log(weight)).collect())
    }

    /// The draws with any weights as a last variable, under the name that R's posterior gives it.
    pub(crate) fn with_weights_as_variable(&self) -> Result<Self> {
        let Some(logs) = self.log_weights() else { return Ok(self.clone()) };
        let names = [self.names(), &[".log_weight".into()]].concat();
        memory::check(8.0 * names.len() as f64 * logs.len() as f64)
            .map_err(|cause| Error::Input(format!("saving weighted draws {cause}")))?;
        Self::new(names, self.chains, [&self.values[..], &logs].concat())
    }

    /// The draws at these places among a variable's, as so many plain chains.
    pub(crate) fn select(&self, places: &[usize], chains: usize) -> Self {
        let of_variable = |i: usize| places.iter().map(move |&place| self.variable(i)[place]);
        let values = (0..self.names.len()).flat_map(of_variable).collect();
        Self::new(self.names.clone(), chains, values).expect("the places make whole chains")
    }

    /// The places of a variable's draws by ensemble, then draw, then chain.
    pub(crate) fn order_by_step(&self, ensemble: usize) -> Vec<usize> {
        let size = ensemble * self.draws;
        let place = |k: usize| k / size * size + k % ensemble * self.draws + k % size / ensemble;
        (0..self.chains * self.draws).map(place).collect()
    }

    /// Equally weighted draws that stand for these, by systematic resampling from `offset`, between 0 and 1.
    /// Copies of a draw are neighbours, so they look like autocorrelation.
    pub(crate) fn resampled(&self, offset: f64) -> Self {
        let Some(weights) = self.weights() else { return self.clone() };
        let order = self.order_by_step(self.ensemble);
        let last = order.iter().rposition(|&place| weights[place] > 0.0).unwrap_or(0);
        let (mut places, mut source, mut reached) = (vec![0; order.len()], 0, weights[order[0]]);
        for (k, &slot) in order.iter().enumerate() {
            while reached < k as f64 + offset && source < last {
                source += 1;
                reached += weights[order[source]];
            }
            places[slot] = order[source];
        }
        Self { ensemble: self.ensemble, ..self.select(&places, self.chains) }
    }

    /// Gives a variable as many other values. Clones keep the old ones.
    pub(crate) fn replace(&mut self, variable: usize, values: &[f64]) {
        Arc::make_mut(&mut self.values)[variable * values.len()..][..values.len()].copy_from_slice(values);
    }

    /// The same draws under as many other names.
    pub(crate) fn renamed(self, names: Vec<String>) -> Self {
        Self { names, ..self }
    }

    /// The names of the variables.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of chains.
    pub fn chains(&self) -> usize {
        self.chains
    }

    /// The number of draws in each chain.
    pub fn draws(&self) -> usize {
        self.draws
    }

    /// Every draw of one variable, chain after chain.
    pub fn variable(&self, variable: usize) -> &[f64] {
        let count = self.chains * self.draws;
        &self.values[variable * count..][..count]
    }

    /// The draws of one variable in one chain.
    pub fn chain(&self, variable: usize, chain: usize) -> &[f64] {
        &self.variable(variable)[chain * self.draws..][..self.draws]
    }
}

pub(crate) fn draws_per_chain(variables: usize, chains: usize, values: usize) -> Result<usize> {
    let series = variables.saturating_mul(chains);
    if values == 0 || !values.is_multiple_of(series) {
        return Err(Error::Input(format!(
            "{values} values do not make {chains} chains of {variables} variables, each with the same number of draws"
        )));
    }
    Ok(values / series)
}

/// `stem[1]` to `stem[count]`.
pub(crate) fn indexed_names(stem: &str, count: usize) -> Vec<String> {
    (1..=count).map(|i| format!("{stem}[{i}]")).collect()
}
