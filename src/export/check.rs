//! A check's size and effects, as text.

use super::describe::plural;
use super::table::{Builder, Table};
use crate::record::{Checked, Deviation, Effect};
use crate::text::{count, significant};

/// How many replicates of what.
pub(super) fn size(checked: &Checked, replicates: usize) -> String {
    let (replicates, updates) = (plural(replicates, "replicate"), checked.updates.len());
    match checked.refit {
        true => format!("{replicates}, each a fit of {}", plural(checked.sweeps, "draw")),
        false if updates == 0 => format!("{replicates} of {}", plural(checked.sweeps, "sweep")),
        false => format!(
            "{replicates} of {}, and {} alone",
            plural(checked.sweeps, "sweep"),
            plural(updates, "update")
        ),
    }
}

/// All of some effects in their order, or the `most` that are worst.
pub(crate) fn worst<'a>(effects: impl IntoIterator<Item = &'a Effect>, most: usize) -> Vec<&'a Effect> {
    let mut effects = Vec::from_iter(effects);
    if effects.len() > most {
        let badness = |effect: &Effect| {
            let excess = [effect.mean, effect.sd].into_iter().flatten().map(|it| it.error.abs() / it.limit);
            excess.fold(f64::from(effect.finding.is_some() || effect.moved == 0.0), f64::max)
        };
        effects.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
        effects.truncate(most);
    }
    effects
}

/// A row for each update and variable, up to `most`.
pub(super) fn table(checked: &Checked, most: usize) -> Table {
    let cell = |Deviation { error, limit }, unit: f64, mark: &str| {
        let places = if unit * limit < 0.02 {
            4
        } else if mark.is_empty() {
            3
        } else {
            1
        };
        format!("{:+.places$}{mark} ({:.places$}{mark})", unit * error, unit * limit)
    };
    let name = |effect: &Effect| match &effect.update {
        _ if checked.updates.is_empty() => effect.variable.clone(),
        update => update.clone().unwrap_or("(sweep)".into()),
    };
    let title = if checked.updates.is_empty() { "variable" } else { "update" };
    let mut rows = Builder::new(worst(&checked.effects, most), title, name);
    rows.add_text("variable", |effect| (!checked.updates.is_empty()).then(|| effect.variable.clone()))
        .add_text("moved in", |effect| (!checked.refit).then(|| significant(100.0 * effect.moved, 3) + "%"))
        .add_text("draws kept", |effect| effect.kept_draws.map(count))
        .add_text("error in mean", |effect| Some(cell(effect.mean?, 1.0, "")))
        .add_text("error in sd", |effect| Some(cell(effect.sd?, 100.0, "%")))
        .add_text("finding", |effect| effect.finding.clone());
    let unit = if checked.refit { "the posterior" } else { "the sampler's moves" };
    let mut caption =
        format!("Errors are rough, in sds of {unit}. In brackets: the size at which a test rejects.");
    if checked.effects.len() > most {
        caption += &format!(" These are the {most} worst of {} rows.", count(checked.effects.len() as f64));
    }
    Table { caption: (!checked.effects.is_empty()).then_some(caption), ..rows.table }
}
