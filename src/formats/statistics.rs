//! Taking the weights and the sampler's statistics out from among a file's variables.

use std::collections::{BTreeMap, HashMap};

use super::dialects::{HAMILTONIAN, Role, Roles, are_flags, are_whole, named};
use super::fault::{Result, refuse};
use super::options::ReadOptions;
use super::part::{ChainRows, CountCheck, FileDraws, columns};
use crate::system::memory;

/// Leaves the part with only variables, each under its own name.
pub(super) fn separate<'a>(part: FileDraws<'a>, options: &ReadOptions) -> Result<FileDraws<'a>> {
    let mut part = without_copies(part)?;
    let roles = Roles::of(&part.names);
    let chosen = named(&part.names, &options.weights)?;
    let weight =
        chosen.or(roles.detected(&[Role::LogWeight, Role::Repeats], &options.weights).first().copied());
    let offers = HAMILTONIAN.map(|role| roles.offers(role).map(move |(column, tool)| (role, column, tool)));
    let offers = Vec::from_iter(offers.into_iter().flatten().filter(|offer| Some(offer.1) != weight));
    let wanted = Vec::from_iter(offers.iter().map(|offer| offer.1).chain(weight));
    let mut values = peek(&part, &wanted)?;
    let weights = weight.and_then(|_| values.pop());

    let mut dropped: BTreeMap<usize, &str> = roles.offers(Role::Bookkeeping).collect();
    dropped.retain(|&column, _| !roles.has(column, Role::Kept) && Some(column) != weight);
    for ((role, column, tool), values) in offers.into_iter().zip(values) {
        if matches!(role, Role::Energy | Role::TreeDepth) || are_flags(&values) {
            dropped.insert(column, tool);
            if !values.iter().all(|value| value.is_nan()) {
                part.statistics.entry(role).or_insert(values);
            }
        } else if !dropped.contains_key(&column) {
            let name = &part.names[column];
            part.notes.push(format!("Column `{name}` is a variable, as it holds more than 0 and 1."));
        }
    }
    let mut by_tool = BTreeMap::<&str, Vec<String>>::new();
    for (&column, tool) in &dropped {
        by_tool.entry(tool).or_default().push(part.names[column].clone());
    }
    for (tool, names) in by_tool {
        part.leave_out(&format!("the bookkeeping of {tool}"), names);
    }

    if let Some((column, values)) = weight.zip(weights) {
        let name = part.names[column].clone();
        let are_logs = means_logs(&name);
        check(&part, &name, &values, are_logs)?;
        if chosen.is_none() && roles.has(column, Role::Repeats) && are_whole(&values) {
            part = repeated(part, name, &values)?;
        } else {
            let what = if are_logs { "the logs of importance weights" } else { "importance weights" };
            part.notes.push(format!("Took column `{name}` for {what}."));
            let logs = if are_logs { values } else { values.into_iter().map(libm::log).collect() };
            part.statistics.insert(Role::LogWeight, logs);
            part.columns.weight = Some(name);
        }
    }
    let is_variable = |column: &usize| !dropped.contains_key(column) && Some(*column) != weight;
    let variables = (0..part.names.len()).filter(is_variable).collect();
    Ok(part.select(variables))
}

fn peek(part: &FileDraws, variables: &[usize]) -> Result<Vec<Vec<f64>>> {
    if variables.is_empty() {
        return Ok(Vec::new());
    }
    columns(part.rows, variables.len(), |out| (part.fill)(variables, out, CountCheck::Cells))
}

/// Keeps one of the columns that have the same name and values, as when BEAST logs a parameter twice.
fn without_copies<'a>(mut part: FileDraws<'a>) -> Result<FileDraws<'a>> {
    let mut firsts = HashMap::with_capacity(part.names.len());
    let first =
        Vec::from_iter(part.names.iter().enumerate().map(|(i, name)| *firsts.entry(name).or_insert(i)));
    let (kept, copies): (Vec<usize>, Vec<usize>) = (0..first.len()).partition(|&i| first[i] == i);
    let values = peek(&part, &Vec::from_iter(copies.iter().flat_map(|&copy| [first[copy], copy])))?;
    for (&copy, [a, b]) in copies.iter().zip(values.as_chunks().0) {
        if a.iter().zip(b).any(|(a, b)| a.total_cmp(b).is_ne()) {
            refuse!("has two variables called `{}`, with different values", part.names[copy]);
        }
    }
    part.leave_out("second copies", copies.iter().map(|&copy| part.names[copy].clone()).collect());
    Ok(part.select(kept))
}

/// Whether a name such as `log_w`, `logwt` or `lw` says that weights are logs.
fn means_logs(name: &str) -> bool {
    let is_log = |word: &str| word.starts_with("log") || word.starts_with("ln") || word == "lw";
    name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(is_log)
}

/// Refuses a value that a column of weights cannot have.
fn check(part: &FileDraws, name: &str, values: &[f64], are_logs: bool) -> Result<()> {
    let least = if are_logs { f64::NEG_INFINITY } else { 0.0 };
    for (index, chain) in part.chains.iter().enumerate() {
        let values = &values[chain.rows.clone()];
        if let Some(draw) = values.iter().position(|value| !(least..f64::INFINITY).contains(value)) {
            let (value, label) = (values[draw], chain.label.clone().unwrap_or((index + 1).to_string()));
            let advice = if value < 0.0 { "; if it holds their logs, start its name with `log`" } else { "" };
            let place = format!("draw {} of chain {label}", draw + 1);
            refuse!("column `{name}` has {value} at {place}, which is no weight{advice}");
        }
    }
    Ok(())
}

/// Repeats each row as often as the chain stayed there. Weighting the rows would hide the autocorrelation.
fn repeated<'a>(mut part: FileDraws<'a>, name: String, counts: &[f64]) -> Result<FileDraws<'a>> {
    let total: f64 = counts.iter().sum();
    memory::check(16.0 * total).map_err(|cause| format!("repeating each row `{name}` times {cause}"))?;
    let mut order = Vec::new();
    let expand = |chain: ChainRows| {
        let start = order.len();
        order.extend(chain.rows.clone().flat_map(|row| std::iter::repeat_n(row, counts[row] as usize)));
        ChainRows { rows: start..order.len(), ..chain }
    };
    let chains = std::mem::take(&mut part.chains).into_iter().map(expand).collect();
    part.notes.push(format!("Took column `{name}` for the number of draws that each row stands for."));
    part.columns.repeats = Some(name);
    Ok(part.rearrange(order, chains))
}
