//! A shell that cleans up if this process dies without doing so.
//!
//! It reads its script from a pipe that only this process holds, so the script ends when this process
//! does, however that comes about. Each line defines a function, and the shell calls them all as it exits.
//! A definition that was cut short defines nothing, so half a path is never deleted.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use super::leftover::Leftover;

const PREAMBLE: &[u8] = b"trap '' HUP INT TERM
trap 'i=0; while [ $i -lt $slots ]; do undo$i; i=$((i + 1)); done' EXIT
slots=0
";

/// Dropping it ends the shell, which then undoes nothing.
pub(super) struct Watcher {
    shell: Child,
    slots: usize,
}

impl Watcher {
    pub fn start() -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, it outlives a signal to the whole of ours.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut watcher = Self { shell: command.spawn()?, slots: 0 };
        watcher.send(PREAMBLE);
        Ok(watcher)
    }

    /// Says what there is to undo in a slot.
    pub fn set(&mut self, slot: usize, leftover: Option<&Leftover>) {
        let body = match leftover {
            Some(Leftover::Process(id)) => format!("kill -s KILL -- -{id}").into_bytes(),
            Some(Leftover::Path(path)) => {
                let word = shlex::bytes::try_quote(path.as_os_str().as_encoded_bytes());
                [b"command -p rm -rf -- ", &*word.expect("the path of a file has no NUL")].concat()
            }
            None => b":".to_vec(),
        };
        self.slots = self.slots.max(slot + 1);
        let (start, end) = (format!("undo{slot}() {{ "), format!("; }}; slots={}\n", self.slots));
        self.send(&[start.as_bytes(), &body, end.as_bytes()].concat());
    }

    /// The work goes on even if someone has killed the shell.
    fn send(&mut self, script: &[u8]) {
        let _ = self.shell.stdin.as_mut().map(|pipe| pipe.write_all(script));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = (self.shell.kill(), self.shell.wait());
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;

    use super::*;

    #[test]
    fn the_end_of_the_pipe_deletes_what_is_pending_whatever_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["a", "a b", "*", "it's $(a) \"`a`\" \\", "a\n}; a", "é", "withdrawn"];
        let mut watcher = Watcher::start().unwrap();
        for (slot, name) in names.into_iter().enumerate() {
            let path = folder.path().join(name);
            std::fs::write(&path, "").unwrap();
            watcher.set(slot, (slot > 0).then_some(&Leftover::Path(path)));
        }
        watcher.set(names.len() - 1, None);
        watcher.send(format!("undo0() {{ rm {}/a", folder.path().display()).as_bytes());
        watcher.shell.wait().unwrap();
        let mut left =
            Vec::from_iter(folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
        left.sort();
        assert_eq!(left, ["a", "withdrawn"].map(OsStr::new));
    }
}
