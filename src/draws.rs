//! Named draws, stored by variable, then chain.

use std::sync::Arc;

use crate::error::{Error, Result};

/// The draws of some variables, from chains of equal length. Clones share the values.
#[derive(Clone, Debug, PartialEq)]
pub struct Draws {
    names: Vec<String>,
    chains: usize,
    draws: usize,
    values: Arc<Vec<f64>>,
}

impl Draws {
    /// Takes `values` ordered by variable, then chain, then draw.
    ///
    /// # Errors
    /// If there are no values, or they do not divide into the variables and chains.
    pub fn new(names: Vec<String>, chains: usize, values: Vec<f64>) -> Result<Self> {
        let draws = draws_per_chain(names.len(), chains, values.len())?;
        Ok(Self { names, chains, draws, values: Arc::new(values) })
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
        Ok(Self { names, chains, draws, values: Arc::new(values) })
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
