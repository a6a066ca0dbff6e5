//! A child process that cannot hang us or outlive us.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::Remedy;
use crate::system::interrupt::{self, Guard, Leftover};

/// How often a silent process is looked at.
const POLL: Duration = Duration::from_millis(20);

/// How much of the end of stderr is kept.
const STDERR_BYTES: usize = 4096;

/// The most output between two signs of life.
const MAX_UNUSED_BYTES: usize = 64 << 20;

/// Reading it reads the child's stdout. Dropping it kills the child and all that the child started.
pub(crate) struct Process<'a> {
    child: Child,
    stdout: Receiver<Vec<u8>>,
    chunk: io::Cursor<Vec<u8>>,
    stderr: Receiver<Vec<u8>>,
    timeout: Duration,
    /// Since the last sign of life: the time spent waiting, and the bytes read.
    idle: (Duration, usize),
    /// Set when another process has failed, so that this one need not go on.
    abandoned: &'a AtomicBool,
    _guard: Guard,
}

impl<'a> Process<'a> {
    pub fn start(
        mut command: Command,
        input: Vec<u8>,
        timeout: Duration,
        abandoned: &'a AtomicBool,
    ) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let (mut child, _guard) =
            interrupt::guarded(|| command.spawn(), |child| Leftover::Process(child.id()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, mut out), mut err) = pipes.expect("all three were piped");

        // A program need not read its input, so a broken pipe is no fault in itself.
        thread::spawn(move || stdin.write_all(&input));
        let (chunks, stdout) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(len @ 1..) = out.read(&mut buffer)
                && chunks.send(buffer[..len].to_vec()).is_ok()
            {}
        });
        let (ending, stderr) = mpsc::channel();
        thread::spawn(move || {
            let (mut tail, mut buffer) = (Vec::new(), [0; STDERR_BYTES]);
            while let Ok(len @ 1..) = err.read(&mut buffer) {
                tail.extend(&buffer[..len]);
                tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
            }
            ending.send(tail)
        });
        let (chunk, idle) = Default::default();
        Ok(Self { child, stdout, chunk, stderr, timeout, idle, abandoned, _guard })
    }

    /// Starts the timeout again.
    pub fn note_life(&mut self) {
        self.idle = Default::default();
    }

    /// Kills the child and its descendants, if any are left.
    fn kill_tree(&self) {
        Leftover::Process(self.child.id()).undo();
    }

    fn check_patience(&self) -> io::Result<()> {
        super::cancel::checkpoint();
        let (limit, remedy) = (self.timeout, Remedy::Timeout);
        let complaint = match self.idle {
            _ if self.abandoned.load(Ordering::Relaxed) => "was stopped".to_owned(),
            (waited, _) if waited > limit => {
                format!(
                    "timed out: it neither printed a draw nor ended in {limit:?}; {remedy} sets this limit"
                )
            }
            (_, bytes) if bytes > MAX_UNUSED_BYTES => "printed 64 MiB without a draw".to_owned(),
            _ => return Ok(()),
        };
        Err(io::Error::other(complaint))
    }

    /// Waits for the child to end by itself.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            self.check_patience()?;
            let pause = POLL.min(self.idle.0 / 8 + Duration::from_micros(50));
            thread::sleep(pause);
            self.idle.0 += pause;
        }
    }

    /// Ends the child. Returns how it failed, if it did so by itself within `grace`, and the end of its stderr.
    pub fn stop(mut self, grace: Duration) -> (Option<ExitStatus>, String) {
        self.note_life();
        self.timeout = grace;
        let failure = self.wait().ok().filter(|status| !status.success());
        self.kill_tree();
        let stderr = self.stderr.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        (failure, String::from_utf8_lossy(&stderr).trim_end().to_owned())
    }
}

impl Read for Process<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.check_patience()?;
            let start = Instant::now();
            match self.stdout.recv_timeout(POLL) {
                Ok(chunk) => (self.idle.1, self.chunk) = (self.idle.1 + chunk.len(), io::Cursor::new(chunk)),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
                // Whatever a finished child left running may hold the pipe open.
                Err(RecvTimeoutError::Timeout) if self.child.try_wait()?.is_some() => self.kill_tree(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            self.idle.0 += start.elapsed();
        }
        self.chunk.read(buffer)
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.kill_tree();
        // Both fail only if it has gone already.
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// What a command prints, given no input. An error continues the sentence "the command ...".
pub(crate) fn output(command: Command, timeout: Duration) -> Result<String, String> {
    let (abandoned, mut stdout) = (AtomicBool::new(false), Vec::new());
    let mut process = Process::start(command, Vec::new(), timeout, &abandoned)
        .map_err(|error| format!("cannot be started: {error}"))?;
    let fault = match process.read_to_end(&mut stdout).and_then(|_| process.wait()) {
        Ok(status) if status.success() => return Ok(String::from_utf8_lossy(&stdout).into_owned()),
        Ok(status) => format!("failed ({status})"),
        Err(error) => error.to_string(),
    };
    Err(format!("{fault}\n{}", process.stop(Duration::ZERO).1).trim_end().to_owned())
}
