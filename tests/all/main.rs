//! The tests that go through the public API or the command. They are one program, which links once.

mod bench;
mod check;
mod cli;
#[cfg(feature = "cli")]
mod common;
mod diagnostics;
#[cfg(all(feature = "cli", unix))]
mod folder;
mod formats;
mod hmc;
mod models;
mod own;
mod program;
mod report;
mod reproduce;
mod sampling;
mod stored;
mod study;
mod targets;
mod theory;
mod verdict;
