//! Builds the configs into the library, and notes what built it.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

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
    // The version alone would let a study reuse work from before an edit to the code.
    println!("cargo::rerun-if-changed=src");
    let mut source = DefaultHasher::new();
    hash_files(Path::new("src"), &mut source)?;
    println!(
        "cargo::rustc-env=GIBBSBENCH_BUILD={}, {}, {}, source {:016x}",
        compiler.trim(),
        env::var("TARGET")?,
        env::var("PROFILE")?,
        source.finish()
    );
    Ok(())
}

/// Hashes the Rust files under a folder, in order of name.
fn hash_files(folder: &Path, hasher: &mut impl Hasher) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_files(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            fs::read(path)?.hash(hasher);
        }
    }
    Ok(())
}
