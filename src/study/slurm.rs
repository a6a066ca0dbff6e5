//! Handing a study to Slurm: an array of shards, and a last job that finishes the tables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Serialize;

use super::{Shard, Study};
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::record::sha256;

/// How to submit a study.
#[derive(Clone, Debug)]
pub struct Slurm {
    /// The tasks of the array.
    pub shards: usize,
    /// Options for `sbatch`, given to both jobs. Of an `--array`, only the limit after `%` is used.
    pub options: Vec<OsString>,
    /// The `gibbsbench` binary, which the nodes must be able to reach.
    pub binary: PathBuf,
    /// The threads of each task; by default, the CPUs that Slurm gives it.
    pub threads: Option<usize>,
    /// What `gibbsbench study` is given after the config, the folder, the threads and the shard.
    pub arguments: Vec<OsString>,
}

/// The jobs of a submitted study.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Submission {
    /// The id of the array.
    pub array_job: u64,
    /// The id of the job that runs whatever the array left undone, and writes the tables.
    pub final_job: u64,
    /// The cluster of both, if `sbatch` names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The folder of the scripts and logs.
    pub logs: String,
}

impl Study {
    /// Submits the study, with a copy of its config and data so that later edits do not reach the jobs.
    ///
    /// # Errors
    /// If the folder holds something else or cannot be written to, or `sbatch` refuses.
    #[doc(hidden)]
    pub fn submit(&self, folder: &Folder, slurm: &Slurm) -> Result<Submission> {
        Shard::new(1, slurm.shards)?;
        let absolute = |path: &Path| std::path::absolute(path).map_err(|error| Error::file(path, error));
        let (here, out) = (absolute(Path::new("."))?, absolute(folder.path())?);
        if out.to_str().is_none_or(|path| path.contains('\\')) {
            return Err(Error::file(
                &out,
                "Slurm cannot put logs under a path with a backslash or that is not text",
            ));
        }
        let _lock = self.claim(folder)?;
        let (text, config) = (self.config_text(), format!("{}.toml", self.name()));
        let jobs = folder.inner("slurm")?.inner(&sha256(format!("{text}{slurm:?}"))[..8])?;
        self.check_data(&jobs)?;
        jobs.check_copy(&config, text.as_bytes())?;
        self.copy_data(&jobs)?;
        jobs.write(&config, text)?;

        let logs = absolute(jobs.path())?;
        let threads =
            slurm.threads.map_or("\"${SLURM_CPUS_ON_NODE:-1}\"".into(), |threads| threads.to_string());
        let (options, throttle) = without_array(&slurm.options);
        let submit = |name: &str, shard: &str, log: &str, order: &[String]| {
            let command =
                [slurm.binary.clone(), "study".into(), logs.join(&config), "--out".into(), out.clone()];
            let script = [
                b"#!/bin/sh\ncd ".to_vec(),
                quoted([&here])?,
                b" || exit 2\nexec ".to_vec(),
                quoted(&command)?,
                format!(" --threads {threads}{shard} ").into_bytes(),
                quoted(&slurm.arguments)?,
                b"\n".to_vec(),
            ];
            jobs.write(name, script.concat())?;
            // In the name of a log, Slurm gives `%` a meaning.
            let output = format!("--output={}/{log}", logs.to_string_lossy().replace('%', "%%"));
            // Later options win: the user's replace our defaults, but not what orders the jobs.
            let mut command = Command::new("sbatch");
            command.arg(format!("--job-name={}", self.name())).arg(output).args(&options);
            sbatch(command.env_remove("SBATCH_ARRAY_INX").arg("--parsable").args(order).arg(logs.join(name)))
        };
        let shard = format!(" --shard \"$SLURM_ARRAY_TASK_ID/{}\"", slurm.shards);
        let range = format!("--array=1-{}{throttle}", slurm.shards);
        let (array_job, cluster) = submit("shard.sh", &shard, "shard-%A-%a.log", &[range])?;
        // With `afterok`, one failed shard would leave this job pending for ever.
        let mut order = vec![format!("--dependency=afterany:{array_job}")];
        // An id means something on its own cluster only, and `--clusters=a,b` could choose another this time.
        order.extend(cluster.iter().map(|name| format!("--clusters={name}")));
        let (final_job, _) = submit("finish.sh", "", "finish-%j.log", &order).map_err(|error| {
            let place = cluster.as_ref().map_or(String::new(), |name| format!(" on the cluster {name}"));
            let advice = "when it ends, run the study without --slurm to write the tables";
            Error::Program(format!("{error}\nThe array was submitted as job {array_job}{place}; {advice}"))
        })?;
        Ok(Submission { array_job, final_job, cluster, logs: jobs.path().display().to_string() })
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
    job.ok_or_else(|| {
        Error::Program(format!(
            "sbatch submitted no job ({}):\n{}",
            output.status,
            (stdout + stderr).trim_end()
        ))
    })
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
