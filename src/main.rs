//! The `gibbsbench` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

/// It keeps freed buffers and asks for huge pages, so a run spends far less time in page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The shell's code for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

fn main() -> ExitCode {
    let arguments = cli::Arguments::parse();
    // Without a handler Ctrl-C still ends the process, and is then like `kill -9`.
    let _ = ctrlc::set_handler(|| gibbsbench::clean_up_and_exit(INTERRUPTED));
    arguments.execute()
}
