//! Builds the configs into the library, and notes what built it.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=configs");
    let mut names = Vec::new();
    for entry in fs::read_dir("configs")? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".toml").map(str::to_owned));
    }
    names.sort();
    let entry = |name| {
        format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/configs/{name}.toml"))),"#)
    };
    let entries: String = names.iter().map(entry).collect();
    fs::write(Path::new(&env::var("OUT_DIR")?).join("configs.rs"), format!("&[{entries}]"))?;

    let compiler = String::from_utf8(Command::new(env::var("RUSTC")?).arg("--version").output()?.stdout)?;
    println!(
        "cargo::rustc-env=GIBBSBENCH_BUILD={}, {}, {}",
        compiler.trim(),
        env::var("TARGET")?,
        env::var("PROFILE")?
    );
    Ok(())
}
