//! Replicates from an outside program.

use std::ops::Range;

use serde_json::json;

use super::look::some_of;
use super::stages::Order;
use crate::draws::Draws;
use crate::driver::{Expected, Program, Reporter, chain_seed, read_rows};
use crate::error::{Error, Result};
use crate::system::process::Process;

/// The most chains in one job, which bounds its size.
const MOST_CHAINS: usize = 1 << 16;

/// The replicates of each part. The parts take turns among a job's chains.
pub(super) fn make(program: &Program, order: &Order) -> Result<Vec<Draws>> {
    let chains = order.chain(order.replicates.start, 0)..order.chain(order.replicates.end, 0);
    let share = chains.len().div_ceil(rayon::current_num_threads()).min(MOST_CHAINS);
    let shares =
        Vec::from_iter(chains.clone().step_by(share).map(|first| first..chains.end.min(first + share)));
    let read = |chains: &mut Range<usize>, process: &mut Process| {
        let (mut rows, mut reporter) = (vec![Vec::new(); chains.len()], Reporter::new(order.progress));
        let expected =
            Expected { names: None, chains: chains.clone(), sweeps: order.sweeps, has_start: true };
        let names = read_rows(process, &expected, |chain, row, values| {
            rows[chain].extend_from_slice(values);
            reporter.add(usize::from(row > 1));
        })?;
        Ok((names, rows))
    };
    let printed = program.run_shares(shares, |chains| job(order, chains.clone()), read)?;

    let names = order.names.unwrap_or(&printed[0].0);
    if let Some((other, _)) = printed.iter().find(|(other, _)| other != names) {
        let [first, later] = [names, other].map(|names| some_of(names).unwrap_or_default());
        let words = program.words().join(" ");
        return Err(Error::Program(format!(
            "the sampler `{words}` printed the variables {first} in one run, and {later} in another"
        )));
    }
    let of_part = |part: usize| {
        let chains = printed.iter().flat_map(|(_, rows)| rows).skip(part).step_by(order.parts());
        Draws::from_rows(names.to_vec(), order.replicates.len(), &Vec::from_iter(chains.flatten().copied()))
    };
    (0..order.parts()).map(of_part).collect()
}

/// The JSON object that a program reads.
fn job(order: &Order, chains: Range<usize>) -> Vec<u8> {
    let chain = |chain: usize| {
        let mut entry = json!({ "id": chain + 1, "seed": chain_seed(order.seed, chain) });
        if !order.updates.is_empty() {
            entry["updates"] =
                order.update(chain % order.parts()).map_or(json!(order.updates), |name| json!([name]));
        }
        entry
    };
    format!("{}\n", json!({ "sweeps": order.sweeps, "chains": Vec::from_iter(chains.map(chain)) }))
        .into_bytes()
}
