//! Temporary files and child processes, and how each is undone.

use std::path::PathBuf;

/// Something that must not outlast this process.
pub(crate) enum Leftover {
    /// A file, or a folder with all that is in it.
    Path(PathBuf),
    /// A child that leads a process group, and its descendants.
    Process(u32),
}

impl Leftover {
    /// Deletes it or kills it, if it is still there.
    pub fn undo(&self) {
        match self {
            Self::Path(path) => drop(std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path))),
            Self::Process(id) => {
                #[cfg(unix)]
                if let Some(group) = rustix::process::Pid::from_raw(*id as i32) {
                    let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
                }
                #[cfg(windows)]
                let _ = std::process::Command::new("taskkill")
                    .args(["/F", "/T", "/PID", &id.to_string()])
                    .output();
            }
        }
    }
}
