//! What each tool calls the columns that are not variables.

use std::collections::HashMap;

use super::options::Choice;
use crate::error::suggestion;

/// A job that a column may have. Its values must suit the job too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// Words or whole numbers that tell the chains apart.
    Chain,
    /// The same, for chains that are all one ensemble.
    Walker,
    /// Words or whole numbers that put the chains in groups.
    Superchain,
    /// Whole numbers that put a chain's draws in order.
    Draw,
    /// The same, under a name that a variable may well have, so the numbers must rise evenly.
    Count,
    /// 1 in the rows of the warm-up, and 0 after them.
    Warmup,
    /// In a long table, the name of each row's variable.
    Variable,
    /// In a long table, each row's value.
    Value,
    /// How many draws a row stands for or, if they are not whole numbers, importance weights.
    Repeats,
    LogWeight,
    /// 0 or 1.
    Divergent,
    Energy,
    TreeDepth,
    /// 0 or 1.
    AtMaxTreeDepth,
    /// Never a variable, whether or not it has another job.
    Bookkeeping,
    /// A variable, though a pattern for bookkeeping matches it.
    Kept,
}

/// The statistics that are kept of each draw.
pub(super) const HAMILTONIAN: [Role; 4] =
    [Role::Divergent, Role::Energy, Role::TreeDepth, Role::AtMaxTreeDepth];

/// Names are in lower case and match in any case, with a space for `_`. A `*` at one end stands for any text.
struct Dialect {
    tool: &'static str,
    /// A file is in this dialect if it has a column from each of these lists.
    evidence: &'static [&'static [&'static str]],
    columns: &'static [(Role, &'static [&'static str])],
}

/// A file may be in several dialects. Of the columns that could have a job, the first named here gets it.
const DIALECTS: &[Dialect] = &[
    Dialect {
        tool: "posterior and tidybayes",
        evidence: &[],
        columns: &[
            (Role::Chain, &[".chain"]),
            (Role::Draw, &[".iteration", ".draw"]),
            (Role::Variable, &[".variable"]),
            (Role::Value, &[".value"]),
            (Role::LogWeight, &[".log_weight"]),
            (Role::Bookkeeping, &[".chain", ".iteration", ".draw", ".log_weight"]),
        ],
    },
    Dialect {
        tool: "Stan",
        evidence: &[],
        columns: &[
            (Role::Chain, &["chain__"]),
            (Role::Draw, &["iter__", "draw__"]),
            (Role::Divergent, &["divergent__", "n_divergent__"]),
            (Role::Energy, &["energy__"]),
            (Role::TreeDepth, &["treedepth__"]),
            (Role::Bookkeeping, &["chain__", "iter__", "draw__", "divergent__", "n_divergent__", "energy__"]),
            (Role::Bookkeeping, &["treedepth__", "accept_stat__", "stepsize__", "n_leapfrog__"]),
        ],
    },
    // Elsewhere `tau_log__` is one of PyMC's variables.
    Dialect {
        tool: "Stan",
        evidence: &[&["lp__", "accept_stat__"]],
        columns: &[(Role::Bookkeeping, &["*__"]), (Role::Kept, &["lp__"])],
    },
    Dialect {
        tool: "PyStan",
        evidence: &[&["warmup"], &["chain", "draw"]],
        columns: &[(Role::Warmup, &["warmup"])],
    },
    Dialect {
        tool: "PyStan",
        evidence: &[&["chain_permutation_order"]],
        columns: &[(
            Role::Bookkeeping,
            &["permutation", "chain_permutation", "permutation_order", "chain_permutation_order"],
        )],
    },
    Dialect {
        tool: "Turing",
        evidence: &[&["hamiltonian_energy", "numerical_error"], &["n_steps", "is_accept", "nom_step_size"]],
        columns: &[
            (Role::Warmup, &["is_adapt"]),
            (Role::Divergent, &["numerical_error"]),
            (Role::Energy, &["hamiltonian_energy"]),
            (Role::TreeDepth, &["tree_depth"]),
            (Role::Bookkeeping, &["n_steps", "is_accept", "acceptance_rate", "log_density", "step_size"]),
            (
                Role::Bookkeeping,
                &["nom_step_size", "hamiltonian_energy_error", "max_hamiltonian_energy_error"],
            ),
        ],
    },
    // The readers put the group's name before those of its arrays. nutpie has the second name of a pair.
    Dialect {
        tool: "ArviZ",
        evidence: &[],
        columns: &[
            (Role::LogWeight, &["sample_stats/log_weight"]),
            (Role::Divergent, &["sample_stats/diverging"]),
            (Role::Energy, &["sample_stats/energy"]),
            (Role::TreeDepth, &["sample_stats/tree_depth", "sample_stats/depth"]),
            (Role::AtMaxTreeDepth, &["sample_stats/reached_max_treedepth", "sample_stats/maxdepth_reached"]),
            (Role::Bookkeeping, &["sample_stats/*"]),
        ],
    },
    // `sample_stats` merged into the posterior.
    Dialect {
        tool: "ArviZ",
        evidence: &[&["diverging"], &["energy"], &["tree_depth", "n_steps", "acceptance_rate"]],
        columns: &[
            (Role::Energy, &["energy"]),
            (Role::TreeDepth, &["tree_depth"]),
            (Role::AtMaxTreeDepth, &["reached_max_treedepth"]),
            (Role::Bookkeeping, &["n_steps", "acceptance_rate", "step_size", "step_size_bar"]),
            (Role::Bookkeeping, &["energy_error", "max_energy_error", "index_in_trajectory"]),
            (Role::Bookkeeping, &["perf_counter_start", "perf_counter_diff", "process_time_diff"]),
        ],
    },
    Dialect {
        tool: "Cobaya",
        evidence: &[&["weight"], &["minuslogpost"]],
        columns: &[(Role::Repeats, &["weight"])],
    },
    Dialect {
        tool: "RevBayes",
        evidence: &[&["iteration"], &["replicate_id"]],
        columns: &[(Role::Chain, &["replicate_id"])],
    },
    Dialect {
        tool: "BEAST and MrBayes",
        evidence: &[],
        columns: &[(Role::Count, &["state", "sample", "gen"])],
    },
    Dialect {
        tool: "emcee",
        evidence: &[&["walker"], &["step", "draw", "iteration", "iter"]],
        columns: &[(Role::Walker, &["walker"])],
    },
    Dialect {
        tool: "R's as.data.frame.table",
        evidence: &[&["freq"], &["variable", "parameters"], &["iteration", "iterations"]],
        columns: &[(Role::Value, &["freq"])],
    },
    Dialect {
        tool: "the sampler",
        evidence: &[],
        columns: &[
            (Role::Chain, &["chain", "chain_id", "chains"]),
            (Role::Superchain, &["superchain", ".superchain", "superchain_id", "super_chain"]),
            (Role::Draw, &["draw", "iteration", "iter", "iterations"]),
            (Role::Count, &["step", "index"]),
            (Role::Variable, &["variable", "parameter", "parameters", "param", "name", "key"]),
            (Role::Value, &["value"]),
            (Role::LogWeight, &["log_weight"]),
            (Role::Divergent, &["diverging"]),
        ],
    },
];

/// The jobs that their names offer to the columns of one file, with the tool that offers each.
pub(super) struct Roles(Vec<(Role, usize, &'static str)>);

impl Roles {
    pub fn of(names: &[String]) -> Self {
        let names =
            Vec::from_iter(names.iter().map(|name| name.trim().to_ascii_lowercase().replace(' ', "_")));
        let mut places = HashMap::<&str, Vec<usize>>::new();
        // Most of a wide file's columns are elements of arrays, which no dialect names.
        for (column, name) in names.iter().enumerate().filter(|(_, name)| !name.ends_with(']')) {
            places.entry(name).or_default().push(column);
        }
        let matching = |pattern: &str| match pattern.split_once('*') {
            Some((start, end)) => {
                (0..names.len()).filter(|&i| names[i].starts_with(start) && names[i].ends_with(end)).collect()
            }
            None => places.get(pattern).cloned().unwrap_or_default(),
        };
        let has_one = |list: &&[&str]| list.iter().any(|name| places.contains_key(name));
        let mut offers = Vec::new();
        for dialect in DIALECTS.iter().filter(|dialect| dialect.evidence.iter().all(has_one)) {
            for &(role, patterns) in dialect.columns {
                let columns = patterns.iter().flat_map(|pattern| matching(pattern));
                offers.extend(columns.map(|column| (role, column, dialect.tool)));
            }
        }
        Self(offers)
    }

    /// The columns that could have a job, best first, each with the tool that names it so.
    pub fn offers(&self, role: Role) -> impl Iterator<Item = (usize, &'static str)> {
        self.0.iter().filter(move |offer| offer.0 == role).map(|&(_, column, tool)| (column, tool))
    }

    pub fn columns(&self, role: Role) -> impl Iterator<Item = usize> {
        self.offers(role).map(|(column, _)| column)
    }

    pub fn has(&self, column: usize, role: Role) -> bool {
        self.columns(role).any(|own| own == column)
    }

    /// Whether a column could hold weights or a statistic that is kept.
    pub fn is_statistic(&self, column: usize) -> bool {
        HAMILTONIAN.iter().chain(&[Role::LogWeight]).any(|&role| self.has(column, role))
    }

    /// The columns that could have any of some jobs, unless the user has chosen.
    pub fn detected(&self, roles: &[Role], choice: &Choice) -> Vec<usize> {
        roles.iter().filter(|_| *choice == Choice::Detect).flat_map(|&role| self.columns(role)).collect()
    }
}

/// The column that the user named, if any, or the cause of there being no such column.
pub(super) fn named(names: &[String], choice: &Choice) -> Result<Option<usize>, String> {
    let Choice::Named(wanted) = choice else { return Ok(None) };
    let is_alike = |name: &String| {
        name.strip_prefix("sample_stats/").unwrap_or(name).trim().eq_ignore_ascii_case(wanted.trim())
    };
    let column = names.iter().position(|name| name == wanted).or_else(|| names.iter().position(is_alike));
    column.map(Some).ok_or_else(|| {
        format!("has no column `{wanted}`{}", suggestion(wanted, names.iter().map(String::as_str)))
    })
}

/// Whether the values that are not missing are whole numbers.
pub(super) fn are_whole(values: &[f64]) -> bool {
    // Without SSE4.1, `trunc` is a call. Every double from 2^52 on is whole.
    const LARGE: f64 = (1u64 << 52) as f64;
    let is_fraction = |size: f64| (size < LARGE) & (size + LARGE - LARGE != size);
    values.chunks(256).all(|values| !values.iter().fold(false, |any, value| any | is_fraction(value.abs())))
}

/// Whether the values that are not missing are 0 or 1.
pub(super) fn are_flags(values: &[f64]) -> bool {
    values.iter().all(|&value| value.is_nan() || value == 0.0 || value == 1.0)
}
