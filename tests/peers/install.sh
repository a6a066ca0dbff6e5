#!/usr/bin/env bash
# Installs from the packaged crate and from git, and uses the library without its default features.
#
# Usage: tests/peers/install.sh, from the repository root. It tests what is committed.
set -euo pipefail

root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The installs share the dependencies that are already built, and leave the project's own binary alone.
mkdir -p "$scratch/target" "$scratch/empty" "$scratch/user/src"
cp -a target/debug "$scratch/target/"
export CARGO_TARGET_DIR=$scratch/target

cargo package --quiet --locked --no-verify
tar -xzf "$CARGO_TARGET_DIR"/package/gibbsbench-*.crate -C "$scratch"
cargo install --debug --quiet --locked --path "$scratch"/gibbsbench-*/ --root "$scratch/packaged"
cargo install --debug --quiet --locked --git "file://$root" gibbsbench --root "$scratch/cloned"

cd "$scratch/empty"
for binary in "$scratch"/{packaged,cloned}/bin/gibbsbench; do
    "$binary" new | while read -r name summary; do
        "$binary" new "$name" >config.toml
        code=0
        "$binary" run config.toml --json >record.json 2>errors.txt || code=$?
        # A study's base config may be too small to pass, and a config that is meant to fail says so.
        case $code in
            0) ;;
            1) [[ $summary == *fail* ]] ;;
            3) grep -q '^\[study' config.toml ;;
            *) false ;;
        esac || { echo "$name: exit code $code" && cat errors.txt && exit 1; }
    done
done

cd "$scratch/user"
cp "$root/examples/rust_sampler.rs" src/main.rs
cp "$root/Cargo.lock" .
cat >Cargo.toml <<TOML
[package]
name = "user"
edition = "2024"

[dependencies]
gibbsbench = { path = "$root", default-features = false }
rand = { version = "0.10", default-features = false }
rand_distr = { version = "0.6", default-features = false }
TOML
cargo run --quiet
if cargo tree --edges normal | grep -E 'clap|kuva|maud|npyz|parquet|hdf5'; then
    echo "the library alone pulls in these" && exit 1
fi
