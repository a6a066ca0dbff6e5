//! The `gibbsbench` command.

use std::process::ExitCode;

/// It keeps freed buffers and asks for huge pages, so a run spends far less time in page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    gibbsbench::cli::main(std::env::args_os(), None).into()
}
