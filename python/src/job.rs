//! Running the library's work while the calling thread serves Python.
//!
//! That thread looks for Ctrl-C, shows the progress and runs the callbacks, which therefore need not be thread-safe.
//! Each job has its own threads and rayon's global pool is never used, so a forked child lacks nothing. For the
//! same reason the allocator is the system's, whose locks are safe across a fork.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use gibbsbench::{Cancel, Error, Remedy, Result, Workers};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

const TICK: Duration = Duration::from_millis(50);

enum Message {
    Call(Box<dyn FnOnce(Python) -> PyResult<()> + Send>),
    Done,
}

/// The way from a job's threads to the one that started it.
#[derive(Clone)]
pub struct Caller(Sender<Message>);

impl Caller {
    /// Runs Python code there. An exception cancels the job, and is what the job raises.
    pub fn call<T: Send + 'static>(
        &self,
        code: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = channel();
        let _ = self.0.send(Message::Call(Box::new(move |py| code(py).map(|it| drop(reply.send(it))))));
        answer.recv().map_err(|_| Error::Cancelled)
    }
}

pub struct Job {
    pub caller: Caller,
    messages: Receiver<Message>,
    /// By default, one for each core.
    pub threads: Option<usize>,
    /// Called now and then with the work that is done, and the total.
    show: Option<Py<PyAny>>,
}

impl Job {
    pub fn new(show: Option<Py<PyAny>>) -> Self {
        let (sender, messages) = channel();
        Self { caller: Caller(sender), messages, threads: None, show }
    }

    /// Does work whose progress is not known.
    pub fn run<T: Send>(self, py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        self.watch(py, || (0, 0), work)
    }

    pub fn watch<T: Send>(
        self,
        py: Python,
        counts: impl Fn() -> (u64, u64),
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let (Self { caller, messages, threads, show }, cancel) = (self, &Cancel::default());
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let outcome = on_threads(threads, || cancel.run(work));
                let _ = caller.0.send(Message::Done);
                outcome
            })?;
            let (mut messages, mut raised) = (messages, None);
            loop {
                let queue = &mut messages;
                let served = match py.detach(move || queue.recv_timeout(TICK)) {
                    Ok(Message::Done) => break,
                    _ if raised.is_some() => continue,
                    Ok(Message::Call(code)) => code(py),
                    Err(_) => Ok(()),
                };
                let shown = |()| show.iter().try_for_each(|show| show.call1(py, counts()).map(drop));
                if let Err(error) = served.and_then(|()| py.check_signals()).and_then(shown) {
                    cancel.cancel();
                    raised = Some(error);
                }
            }
            let outcome = worker.join().map_err(bug)?;
            raised.map_or(outcome, Err)
        })
    }
}

/// Does work that is over too soon to need watching, or more than one thread.
pub fn briefly<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| on_threads(Some(1), work))
}

fn on_threads<T: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    Remedy::set_wording(argument);
    let installed = || Workers::new(threads, None)?.install(work);
    catch_unwind(AssertUnwindSafe(installed)).map_err(bug)?.map_err(exception)
}

pub fn exception(error: Error) -> PyErr {
    match &error {
        Error::File { cause, .. } if cause.contains("(os error") => PyOSError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// A panic as an ordinary exception, which `except Exception` catches.
fn bug(payload: Box<dyn Any + Send>) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    PyRuntimeError::new_err(format!("a bug in gibbsbench: {}", text.unwrap_or("it panicked")))
}

/// How a remedy is written in Python.
fn argument(remedy: Remedy, value: Option<&str>) -> String {
    let name = match remedy {
        Remedy::Variables => "var_names",
        Remedy::Trim => "trim",
        Remedy::ChainColumn => "chain_column",
        Remedy::DrawColumn => "draw_column",
        Remedy::Weights => "weights_column",
        Remedy::SameSampler => "same_sampler",
        Remedy::Folder => "folder",
        Remedy::Force => "force=True",
        Remedy::Set => return format!("`{}`", value.unwrap_or("settings")),
        // These are the command's alone.
        Remedy::Timeout => "--timeout",
        Remedy::Report => "Result.save",
        Remedy::Exact => "gibbsbench exact",
        Remedy::Budget => "--budget",
        Remedy::Program => "-- COMMAND",
        Remedy::BaselineRecord => "bench --baseline-record",
    };
    value.map_or_else(|| format!("`{name}`"), |value| format!("`{name}=\"{value}\"`"))
}
