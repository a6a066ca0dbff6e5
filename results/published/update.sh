#!/usr/bin/env bash
# Runs the published studies again, and keeps the small files that `gibbsbench reproduce` needs.
# Check the numbers in results/README.md afterwards.
#
#   results/published/update.sh target/release/gibbsbench
set -euo pipefail

gibbsbench=$(realpath "${1:?usage: update.sh GIBBSBENCH}")
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for name in mixing-study thresholds-study eight-schools-study; do
    made=$scratch/$name
    "$gibbsbench" study "../../configs/$name.toml" --out "$made" --no-report
    mkdir -p "$name"
    find "$made" -maxdepth 1 \( -name config.toml -o -name cells.csv -o -name checkpoints.csv \) \
        -exec cp {} "$name" \;
    # Without its indentation the record is half the size.
    { sed 's/^ *//; s/": /":/' "$made/record.json" | tr -d '\n' && echo; } >"$name/record.json"
done
