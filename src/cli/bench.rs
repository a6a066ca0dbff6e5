//! `gibbsbench bench`.

use std::path::PathBuf;
use std::time::Duration;

use crate::bench::{self, Baseline, Bench, BenchRecord, Build, Contender};
use crate::export::{printable, write_file};
use crate::folder::Folder;
use crate::report::Report;
use crate::{DrawSource, Error, Experiment, Program, Result, Simd, Status, record};
use clap::Args;
use clap::builder::{RangedU64ValueParser, Resettable};

use super::options::{Outside, Overrides, seconds};
use super::output::{Destination, Summaries, check_files, file};
use super::print;

/// Measure sweeps and true ESS per second, and fail if they fell from a baseline
#[derive(Args)]
// Unlike those of `run`, the options of an outside program apply to a baseline too.
#[command(mut_arg("same_sampler", |flag| flag.requires(Resettable::Reset).help(
    "Claim that the programs sample as the config says, which makes their ESS exact, and test that too")))]
#[command(mut_arg("timeout", |flag| flag.help("Stop a program or a build that goes this long without printing")))]
#[command(mut_arg("command", |words| words.help("A program to time in place of the built-in sampler")))]
#[command(after_help = "Examples:
  gibbsbench bench gaussian-mean scans
  gibbsbench bench model.toml --baseline-bin old/gibbsbench --markdown speed.md
  gibbsbench bench model.toml --baseline-command 'python old.py' -- python new.py

Exit codes: 1 slower than the threshold allows or wrong, 3 too noisy to tell.
The result folder is results/bench-<config name>-<hash> unless --out names another.")]
pub struct Arguments {
    /// TOML files, or the names of built-in configs
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
    /// The most time for each config [default: 8, or 60 for pairs whose ESS is not exact]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// The numbers of threads to compare [default: 1, 2, 4 and so on, up to --threads]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    scaling: Vec<usize>,
    #[command(flatten)]
    gate: Against,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    outside: Outside,
    #[arg(from_global)]
    simd: Option<Simd>,
    /// What another build asks of this one
    #[arg(long, hide = true)]
    probe: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Baseline")]
struct Against {
    /// Compare with another build of gibbsbench, or a script that starts one
    #[arg(long, value_name = "PATH", group = "baseline", conflicts_with = "command")]
    baseline_bin: Option<PathBuf>,
    /// Compare with an outside sampler
    #[arg(long, value_name = "'PROGRAM ARGS'", group = "baseline")]
    baseline_command: Option<String>,
    /// Compare with what `bench --json` printed earlier on this machine
    #[arg(long, value_name = "FILE", group = "baseline")]
    baseline_record: Option<PathBuf>,
    /// The extra time for an effective draw that is allowed
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percent)]
    threshold: f64,
    /// Judge the sampling alone, however much longer the start-up is
    #[arg(long)]
    ignore_startup: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
struct Files {
    /// Print one JSON object and nothing else
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    summaries: Summaries,
    /// Write the speeds as JSON for Bencher's adapter json_v0
    #[arg(long, value_name = "FILE", value_parser = file)]
    bencher: Option<PathBuf>,
    /// Write the speeds as JSON for github-action-benchmark
    #[arg(long, value_name = "FILE", value_parser = file)]
    github_benchmark: Option<PathBuf>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..f64::INFINITY).contains(number)).ok_or("expected a percentage, 0 or more")
}

/// Splits a line into words as a shell would, except that on Windows a backslash is part of a path.
fn split_command(line: &str, is_windows: bool) -> Option<Vec<String>> {
    // No argument holds a NUL, so it can stand for a backslash meanwhile.
    let line = if is_windows { line.replace('\\', "\0") } else { line.to_owned() };
    Some(shlex::split(&line)?.iter().map(|word| word.replace('\0', "\\")).collect())
}

impl Arguments {
    pub fn execute(self) -> Result<Status> {
        let configs =
            self.configs.iter().map(|path| self.overrides.load(path)).collect::<Result<Vec<_>>>()?;
        let experiments = configs.iter().map(Experiment::new).collect::<Result<Vec<_>>>()?;
        if let Some(request) = &self.probe {
            return print::plain(&bench::answer(&experiments[0], request)?).map(|()| Status::Pass);
        }
        let bench = self.bench()?;
        let inputs = self.inputs(&experiments);
        let Destination { out, force, .. } = &self.files.destination;
        let folder = |path: PathBuf| Folder::new(path, *force, inputs.clone());
        let chosen = out.clone().map(folder);
        let _lock = match &chosen {
            Some(chosen) => Some(BenchRecord::check_folder(chosen, &experiments)?),
            None => super::output::check_default().map(|()| None)?,
        };
        let exports = Vec::from_iter(self.files.exports());
        check_files(exports.iter().map(|(path, _)| *path), &inputs, out.as_deref())?;

        let measure = |experiment: &Experiment| {
            print::message(&format!("Timing {}", printable(experiment.name())));
            bench.measure(experiment)
        };
        let record = bench.record(experiments.iter().map(measure).collect::<Result<_>>()?);
        let printed = if self.files.json { print::plain(&record::to_json(&record)) } else { show(&record) };
        let saved =
            self.save(&record, &chosen.unwrap_or_else(|| folder(record.default_path())), &experiments);
        // One failure does not keep the rest from being written.
        let exported = Vec::from_iter(exports.iter().map(|(path, text)| write_file(path, text(&record))));
        [printed, saved].into_iter().chain(exported).collect::<Result<()>>().map(|()| record.status)
    }

    fn bench(&self) -> Result<Bench<'static>> {
        let (Outside { same_sampler, timeout, command }, gate) = (&self.outside, &self.gate);
        let build = |binary| Contender::Build(Build { binary, simd: self.simd, timeout: *timeout });
        let mut bench = Bench::new(self.outside.source());
        if command.is_empty() {
            let lost = |error| Error::Input(format!("cannot find this build's own binary: {error}"));
            bench.candidate = build(super::launcher().map_err(lost)?);
        }
        bench.baseline = if let Some(line) = &gate.baseline_command {
            let words = split_command(line, cfg!(windows)).filter(|words| !words.is_empty());
            let cause = format!("--baseline-command {line}: expected a program, and quotes in pairs");
            let program = Program::new(words.ok_or(Error::Input(cause))?).timeout(*timeout);
            Some(Baseline::Live(Contender::Source(DrawSource::program(program).same_sampler(*same_sampler))))
        } else if let Some(path) = &gate.baseline_record {
            Some(Baseline::Record(record::load(path)?))
        } else {
            gate.baseline_bin.clone().map(build).map(Baseline::Live)
        };
        (bench.threshold, bench.ignore_startup) = (gate.threshold, gate.ignore_startup);
        (bench.budget, bench.scaling) = (self.budget, self.scaling.clone());
        Ok(bench)
    }

    /// The files that must not be written. A program's arguments may name its source.
    fn inputs(&self, experiments: &[Experiment]) -> Vec<PathBuf> {
        let mut inputs: Vec<_> = experiments.iter().flat_map(Experiment::inputs).collect();
        inputs.extend([&self.gate.baseline_record, &self.gate.baseline_bin].into_iter().flatten().cloned());
        inputs.extend(self.outside.command.iter().map(PathBuf::from));
        let words = self.gate.baseline_command.iter().filter_map(|line| split_command(line, cfg!(windows)));
        inputs.extend(words.flatten().map(PathBuf::from));
        inputs
    }

    fn save(&self, record: &BenchRecord, folder: &Folder, experiments: &[Experiment]) -> Result<()> {
        let _lock = folder.lock()?;
        record.save(folder, experiments)?;
        self.files.destination.report(folder, || Report::of_bench(record))?;
        print::message(&format!("Saved in {}", folder.path().display()));
        Ok(())
    }
}

type Export = fn(&BenchRecord) -> String;

impl Files {
    fn exports(&self) -> impl Iterator<Item = (&PathBuf, Export)> {
        let all: [(_, Export); 4] = [
            (&self.summaries.markdown, BenchRecord::markdown),
            (&self.summaries.junit, BenchRecord::junit),
            (&self.bencher, BenchRecord::bencher_json),
            (&self.github_benchmark, BenchRecord::action_json),
        ];
        all.into_iter().filter_map(|(path, text)| Some((path.as_ref()?, text)))
    }
}

fn show(record: &BenchRecord) -> Result<()> {
    let mut parts = Vec::new();
    for benchmark in &record.benchmarks {
        let status = print::coloured(benchmark.status, &benchmark.status.to_string().to_uppercase());
        parts.push(print::bold(&benchmark.headline()));
        parts.extend(benchmark.tables().iter().map(print::table));
        parts.push(print::list("Note: ", &benchmark.notes));
        parts.push(format!("{status}\n{}", print::list("- ", &benchmark.reasons)));
    }
    parts.push(print::list("", &[record.conditions()]));
    print::paragraphs(parts)
}

#[cfg(test)]
mod tests {
    use super::split_command;

    #[test]
    fn a_backslash_is_part_of_a_path_on_windows_and_an_escape_elsewhere() {
        let words = split_command(r#""C:\Program Files\R\Rscript.exe" \\host\old.R 'my data\' .\"#, true);
        assert_eq!(words.unwrap(), [r"C:\Program Files\R\Rscript.exe", r"\\host\old.R", r"my data\", r".\"]);
        assert_eq!(split_command(r"sh my\ old.sh", false).unwrap(), ["sh", "my old.sh"]);
    }
}
