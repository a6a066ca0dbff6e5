//! A progress bar for work that turns out to be long.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Does `work`, and meanwhile shows on a terminal how many `units` are done, and of how many.
pub fn watch<T>(units: &str, counts: impl Fn() -> (u64, u64) + Send, work: impl FnOnce() -> T) -> T {
    let ((finished, signal), start) = (mpsc::channel::<()>(), Instant::now());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let is_running = |wait| signal.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if !is_running(DELAY) {
                return;
            }
            let style =
                ProgressStyle::with_template("{wide_bar} {percent:>3}% of {human_len} {prefix}, {msg}");
            let bar = ProgressBar::new(1)
                .with_style(style.expect("the template is valid"))
                .with_prefix(units.to_owned());
            while is_running(TICK) {
                let (done, total) = counts();
                bar.set_length(total.max(1));
                bar.set_position(done);
                let left = || start.elapsed().mul_f64(((total - done) as f64 / done as f64).min(1e12));
                bar.set_message(match done {
                    0 => "starting".to_owned(),
                    _ if done >= total => "summarising".to_owned(),
                    _ => format!("{} left", HumanDuration(left())),
                });
            }
            bar.finish_and_clear();
        });
        let result = work();
        drop(finished);
        result
    })
}
