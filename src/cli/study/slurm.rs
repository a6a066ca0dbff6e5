//! Handing a study to Slurm: an array of shards, and a last job that finishes the tables.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::export::{printable, write_file};
use crate::folder::Folder;
use crate::study::{Shard, Study};
use crate::{Error, Result};

use super::{Arguments, Outside};

impl Arguments {
    /// Submits the study, with a copy of its config and data so that later edits do not reach the jobs.
    pub(super) fn submit(&self, study: &Study, folder: &Folder, shards: usize) -> Result<()> {
        let (options, arguments) = (self.sbatch_options()?, self.job_arguments());
        Shard::new(1, shards)?;
        let lost = |error| Error::Input(format!("cannot find this program or the current folder: {error}"));
        let (binary, here) = (crate::cli::launcher().map_err(lost)?, std::env::current_dir().map_err(lost)?);
        let out = here.join(folder.path());
        if out.to_str().is_none_or(|path| path.contains('\\')) {
            let cause = "Slurm cannot put logs under a path with a backslash or that is not text";
            return Err(Error::Input(format!("{}: {cause}", out.display())));
        }
        let jobs = format!("{:?}", (shards, &options, &binary, self.threads, &arguments));
        let (_lock, config) = study.stage(folder, "slurm", &jobs)?;
        let logs = config.parent().unwrap_or(Path::new(""));

        let command = quoted(&[binary, "study".into(), here.join(&config), "--out".into(), out])?;
        let start = [&b"#!/bin/sh\ncd "[..], &quoted([&here])?, b" || exit 2\nexec ", &command].concat();
        let end = [quoted(&arguments)?, b"\n".into()].concat();
        let threads =
            self.threads.map_or("\"${SLURM_CPUS_ON_NODE:-1}\"".into(), |threads| threads.to_string());
        let (options, throttle) = without_array(&options);
        let submit = |name: &str, shard: &str, log: &str, order: &[String]| {
            let (path, sizes) = (here.join(logs).join(name), format!(" --threads {threads}{shard} "));
            write_file(&path, [&start[..], sizes.as_bytes(), &end].concat())?;
            // In the name of a log, Slurm gives `%` a meaning.
            let output = format!("--output={}/{log}", here.join(logs).to_string_lossy().replace('%', "%%"));
            // Later options win: the user's replace our defaults, but not what orders the jobs.
            let mut command = Command::new("sbatch");
            command.arg(format!("--job-name={}", study.name())).arg(output).args(&options);
            sbatch(command.env_remove("SBATCH_ARRAY_INX").arg("--parsable").args(order).arg(path))
        };
        let shard = format!(" --shard \"$SLURM_ARRAY_TASK_ID/{shards}\"");
        let range = format!("--array=1-{shards}{throttle}");
        let (array_job, cluster) = submit("shard.sh", &shard, "shard-%A-%a.log", &[range])?;
        // With `afterok`, one failed shard would leave this job pending for ever.
        let mut order = vec![format!("--dependency=afterany:{array_job}")];
        // An id means something on its own cluster only, and `--clusters=a,b` could choose another this time.
        order.extend(cluster.iter().map(|name| format!("--clusters={name}")));
        let place = cluster.as_ref().map_or(String::new(), |name| format!(" to the cluster {name}"));
        let (final_job, _) = submit("finish.sh", "", "finish-%j.log", &order).map_err(|error| {
            let advice = "when it ends, run the study without --slurm to write the tables";
            Error::Program(format!("{error}\nThe array was submitted as job {array_job}{place}; {advice}"))
        })?;

        let (out, logs) = (folder.path().display(), logs.display().to_string());
        let mut jobs = serde_json::json!({ "array_job": array_job, "final_job": final_job, "logs": logs });
        cluster.into_iter().for_each(|name| jobs["cluster"] = name.into());
        let text = format!(
            "Submitted array {array_job} of {shards} shards{place}, and job {final_job} to finish the tables in \
             {out}. The logs go to {logs}"
        );
        self.show(&jobs, || vec![printable(&text)])
    }

    fn sbatch_options(&self) -> Result<Vec<OsString>> {
        let mut options = Vec::new();
        for text in &self.sbatch {
            let words =
                shlex::split(text).filter(|words| words.first().is_none_or(|word| word.starts_with('-')));
            let advice = "expected options as a shell would read them, such as '--time=2:00:00 --mem=4G'";
            options.extend(words.ok_or_else(|| Error::Input(format!("--sbatch {text}: {advice}")))?);
        }
        Ok(options.into_iter().map(OsString::from).collect())
    }

    /// The options that a Slurm job needs too. Those of `--set` are in its copy of the config.
    fn job_arguments(&self) -> Vec<OsString> {
        let Outside { same_sampler, timeout, command } = &self.outside;
        let flags = [
            self.simd.map(|level| format!("--simd={level}")),
            self.destination.no_report.then(|| "--no-report".into()),
            same_sampler.then(|| "--same-sampler".into()),
            command.first().map(|_| format!("--timeout={}", timeout.as_secs_f64())),
            command.first().map(|_| "--".into()),
        ];
        flags.into_iter().flatten().map(OsString::from).chain(command.iter().cloned()).collect()
    }
}

/// The options but `--array`, and its limit on the tasks that run at once: `%10`, or nothing.
fn without_array(options: &[OsString]) -> (Vec<&OsString>, String) {
    let (mut words, mut others, mut throttle) = (options.iter(), Vec::new(), String::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        // A long option may be cut to any start that no other has.
        let is_array = |name: &str| name.len() >= "--ar".len() && "--array".starts_with(name);
        let range = if text == "-a" || is_array(&text) {
            words.next().map(|range| range.to_string_lossy()).unwrap_or_default()
        } else if text.starts_with("-a") || text.split_once('=').is_some_and(|(name, _)| is_array(name)) {
            text
        } else {
            others.push(word);
            continue;
        };
        throttle = range.find('%').map_or("", |start| &range[start..]).to_owned();
    }
    (others, throttle)
}

/// Words as a shell reads them back.
fn quoted<'a, W: AsRef<std::ffi::OsStr> + 'a>(words: impl IntoIterator<Item = &'a W>) -> Result<Vec<u8>> {
    shlex::bytes::try_join(words.into_iter().map(|word| word.as_ref().as_encoded_bytes()))
        .map_err(|error| Error::Input(format!("cannot write a job script: {error}")))
}

/// Runs `sbatch`, and returns the job's id and any cluster that it names.
fn sbatch(command: &mut Command) -> Result<(u64, Option<String>)> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        Error::Program(format!("cannot start sbatch: {error}; --slurm needs a machine that submits to Slurm"))
    })?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    // The line is `id` or `id;cluster`, and a site may print others. With `--wait`, the status is the job's.
    let job = stdout.lines().rev().find_map(|line| {
        let mut parts = line.split(';').map(str::trim);
        Some((parts.next()?.parse().ok()?, parts.next().filter(|name| !name.is_empty()).map(str::to_owned)))
    });
    let (status, printed) = (output.status, stdout + stderr);
    job.ok_or_else(|| Error::Program(format!("sbatch submitted no job ({status}):\n{}", printed.trim_end())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_taken_out_however_it_is_spelt() {
        let words = |text: &str| Vec::from_iter(text.split_whitespace().map(OsString::from));
        for (array, limit) in [
            ("", ""),
            ("--array=1-50", ""),
            ("--array=1-50%10", "%10"),
            ("--array 1-50%10", "%10"),
            ("--arr=%10", "%10"),
            ("-a 1-50%10", "%10"),
            ("-a1-50%10 -a1-50%3", "%3"),
        ] {
            let options = words(&format!("-A lab {array} --account=5%"));
            let (others, throttle) = without_array(&options);
            assert!(others.into_iter().eq(&words("-A lab --account=5%")) && throttle == limit, "{array}");
        }
    }
}
