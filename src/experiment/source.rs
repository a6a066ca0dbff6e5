//! Who makes the draws, and what is claimed of them.

use std::path::PathBuf;
use std::sync::Arc;

use super::batch::{Batch, BatchSampler};
use crate::draws::Draws;
use crate::driver::Program;
use crate::error::Result;
use crate::formats::{Loaded, ReadOptions, read_draws};
use crate::record::Source;
use crate::sampler::{Kernel, OneByOne, Sampler};
use crate::theory::Depth;

/// Where draws come from: the config's sampler, a sampler in Rust, a program, or draws already made.
///
/// Runs, studies and benches all take one. The default is the config's sampler, and clones are cheap.
#[derive(Clone, Default)]
pub struct DrawSource<'a> {
    pub(super) maker: Maker<'a>,
    same_sampler: bool,
}

#[derive(Clone, Default)]
pub(super) enum Maker<'a> {
    #[default]
    BuiltIn,
    Sampler(Arc<dyn Kernel + 'a>),
    Batch(Arc<BatchSampler<'a>>),
    Program(Program),
    Given(Arc<Given>),
}

/// Draws that are already made.
pub(super) struct Given {
    pub loaded: Loaded,
    /// The files that they were read from, if any.
    pub paths: Vec<PathBuf>,
    pub options: ReadOptions,
}

/// What is known of the sampler behind some draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// Nothing.
    None,
    /// It is said to be the config's.
    SameSampler,
    /// It is the config's.
    BuiltIn,
}

impl Claim {
    /// How much theory it gets. An outside claim is worth the costly theory, since nothing else would test it.
    pub fn depth(self) -> Option<Depth> {
        match self {
            Self::None => None,
            Self::SameSampler => Some(Depth::Full),
            Self::BuiltIn => Some(Depth::Quick),
        }
    }
}

impl<'a> DrawSource<'a> {
    /// A sampler of your own: a closure, or anything else that is a [`Sampler`].
    pub fn sampler(sampler: impl Sampler + 'a) -> Self {
        Self::of(Maker::Sampler(Arc::new(OneByOne(sampler, "own"))))
    }

    /// A sampler that makes all the chains in one call, as one on a GPU or in another language would.
    ///
    /// It returns the state after each sweep, burn-in included, by chain, then sweep, then variable.
    pub fn batch(sampler: impl Fn(Batch) -> Result<Vec<f64>> + Send + Sync + 'a) -> Self {
        Self::of(Maker::Batch(Arc::new(sampler)))
    }

    /// An outside program.
    pub fn program(program: Program) -> Self {
        Self::of(Maker::Program(program))
    }

    /// Draws that you hold. They are matched to a target's variables by name, and `[run]` is ignored.
    pub fn draws(draws: Draws) -> Self {
        Self::loaded(draws.into(), &ReadOptions::default())
    }

    /// The same for draws that were read from memory, with these options.
    pub fn loaded(loaded: Loaded, options: &ReadOptions) -> Self {
        Self::of(Maker::Given(Arc::new(Given { loaded, paths: Vec::new(), options: options.clone() })))
    }

    /// The draws in some files, which are read now.
    ///
    /// # Errors
    /// As for [`read_draws`].
    pub fn files(paths: &[PathBuf], options: &ReadOptions) -> Result<Self> {
        let given =
            Given { loaded: read_draws(paths, options)?, paths: paths.into(), options: options.clone() };
        Ok(Self::of(Maker::Given(Arc::new(given))))
    }

    fn of(maker: Maker<'a>) -> Self {
        Self { maker, same_sampler: false }
    }

    /// Claims that the draws are made as `[sampler]` says. They then get its exact autocorrelation and
    /// burn-in, and the claim is tested too.
    pub fn same_sampler(self, same_sampler: bool) -> Self {
        Self { same_sampler, ..self }
    }

    /// How a record describes it.
    pub fn describe(&self) -> Source {
        let same_sampler = self.same_sampler;
        match &self.maker {
            Maker::BuiltIn => Source::BuiltIn,
            Maker::Program(program) => Source::Program { command: program.words(), same_sampler },
            // Only this kind of source has room for divergences.
            Maker::Given(given) if !given.paths.is_empty() || given.loaded.divergences > Some(0) => {
                Source::Files {
                    paths: given.paths.iter().map(|path| path.display().to_string()).collect(),
                    format: given.loaded.format.to_owned(),
                    divergences: given.loaded.divergences,
                    same_sampler,
                }
            }
            Maker::Sampler(_) | Maker::Batch(_) | Maker::Given(_) => Source::Library { same_sampler },
        }
    }

    pub(crate) fn claim(&self) -> Claim {
        match self.maker {
            Maker::BuiltIn => Claim::BuiltIn,
            _ if self.same_sampler => Claim::SameSampler,
            _ => Claim::None,
        }
    }

    pub(crate) fn is_program(&self) -> bool {
        matches!(self.maker, Maker::Program(_))
    }

    /// The draws, if they are already made.
    pub(crate) fn made(&self) -> Option<&Draws> {
        self.given().map(|given| &given.loaded.draws)
    }

    /// The same, and where they came from.
    pub(super) fn given(&self) -> Option<&Given> {
        if let Maker::Given(given) = &self.maker { Some(given) } else { None }
    }
}

impl std::fmt::Debug for DrawSource<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.describe().fmt(f)
    }
}
