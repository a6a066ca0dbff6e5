//! Stan's CSV output: settings in comments, warm-up rows, sampler columns and dotted names.

use std::borrow::Cow;

use super::dialects::{Role, Roles};
use super::fault::{Result, refuse};
use super::frame::Frame;
use super::layout;
use super::part::FileDraws;
use super::table::TextTable;
use crate::error::Remedy;

/// The key and value of a `key = value` comment, without "(Default)".
fn setting(comment: Cow<str>) -> Option<(String, String)> {
    let (key, value) = comment.split_once('=')?;
    // A spreadsheet pads comments with separators and may quote them.
    Some((key.trim().into(), value.trim().split([' ', ',', ';', '\t', '"']).next()?.into()))
}

/// Whether Stan wrote a table, even if its comments were since removed.
pub(super) fn is_stan(table: &TextTable) -> bool {
    let names = table.names();
    table.comments().any(|comment| comment.trim_start().starts_with("stan_version_major"))
        || (names.starts_with(&["lp__".into(), "accept_stat__".into()])
            && Roles::of(&names).columns(Role::Chain).next().is_none())
}

/// Reads a table as one chain. With `trim`, a run that stopped early is accepted.
pub(super) fn part<'a>(table: &'a mut TextTable, trim: bool) -> Result<FileDraws<'a>> {
    let advice = format!("if the run was cut short, {} uses the draws that there are", Remedy::Trim);
    let (settings, names) = (Vec::from_iter(table.comments().filter_map(setting)), table.names());
    // Stan ends every row, so the last number of one that is not ended may have lost digits.
    if !settings.is_empty() && table.ends_in_a_row() {
        if !trim {
            return Err(table.error(table.rows() - 1, format!("the file stops within this row; {advice}")));
        }
        table.drop_last_row();
    }
    let value = |key: &&str| settings.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str());
    let setting = |keys: &[&str]| keys.iter().find_map(value);
    let count = |keys: &[&str]| setting(keys).and_then(|value| value.parse::<usize>().ok());
    if let Some(method) = setting(&["method"]).filter(|m| !["sample", "generate_quantities"].contains(m)) {
        refuse!("its method is {method} rather than sample, so it holds no MCMC draws");
    }
    if is_diagnostic(&names) {
        refuse!("is Stan's diagnostic_file, whose values are unconstrained; name the output file instead");
    }
    let thin = count(&["thin"]).unwrap_or(1).max(1);
    // RStan has `warmup` and `iter`, which counts the warm-up too.
    let warmup = count(&["num_warmup", "warmup"]).unwrap_or(0);
    let samples = count(&["num_samples"]).or(count(&["iter"]).map(|all| all.saturating_sub(warmup)));
    let is_fixed =
        setting(&["algorithm", "sampler_t"]).is_some_and(|a| a.eq_ignore_ascii_case("fixed_param"));
    let is_saved = matches!(setting(&["save_warmup"]), Some("1" | "true")) && !is_fixed;
    let (rows, draws) = (table.rows(), samples.map(|samples| samples.div_ceil(thin)));
    // A model without parameters is run with `fixed_param`, though its header may say `hmc`.
    let has_no_sampler = !names.iter().any(|name| name == "stepsize__") && draws == Some(rows);
    let saved = warmup.div_ceil(thin);
    // RStan writes the warm-up to its sample_file whatever `save_warmup` says.
    let skipped = match table.rows_before("Adaptation terminated") {
        Some(before) if before == saved || (count(&["num_warmup", "warmup"]).is_none() && before < rows) => {
            before
        }
        _ if is_saved && !has_no_sampler => saved,
        _ => 0,
    };

    let mut part = layout::one_chain(table, "CmdStan CSV");
    part.names.iter_mut().for_each(|name| *name = bracketed(name));
    part.chains[0].rows.start = skipped.min(rows);
    if skipped > 0 {
        part.notes.push(format!("Dropped the {skipped} rows of saved warm-up."));
    }
    part.max_tree_depth = count(&["max_depth", "max_treedepth"]);
    if let Some(expected) = draws.map(|draws| draws.saturating_add(skipped)).filter(|_| rows > 0) {
        if rows > expected {
            let cause = format!("its settings give {expected} rows, but it has {rows}");
            return Err(table.error(expected, cause + "; keep each chain in its own file"));
        }
        if rows < expected && !trim {
            let cause = format!("the file stops after {rows} of its {expected} rows; {advice}");
            return Err(table.error(rows - 1, cause));
        }
    }
    Ok(part)
}

/// Whether the parameters are followed by their momenta and gradients: `a, b, p_a, p_b, g_a, g_b`.
fn is_diagnostic(names: &[String]) -> bool {
    let names = &names[names.iter().take_while(|name| name.ends_with("__")).count()..];
    let count = names.len() / 3;
    let follows = |i: usize| {
        names[count + i].strip_prefix("p_") == Some(&names[i])
            && names[2 * count + i].strip_prefix("g_") == Some(&names[i])
    };
    count > 0 && names.len() == 3 * count && (0..count).all(follows)
}

/// `theta.1.2` as `theta[1,2]`, in each member of a tuple.
fn bracketed(name: &str) -> String {
    let member = |member: &str| match member.split_once('.') {
        Some((stem, indices)) if !stem.is_empty() => format!("{stem}[{}]", indices.replace('.', ",")),
        _ => member.to_owned(),
    };
    name.split(':').map(member).collect::<Vec<_>>().join(":")
}
