#!/usr/bin/env bash
# Builds the wheel, installs it in a fresh environment outside the checkout, and runs its tests there.
#
# Usage: tests/peers/wheel.sh BINARY, from the repository root, with the packages of .ci/requirements.txt.
set -euo pipefail

root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1

python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$scratch" .
peers=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

cd "$scratch"
python -m venv --without-pip fresh
python -m pip --python fresh/bin/python install --quiet --no-compile --constraint "$root/.ci/requirements.txt" ./*.whl
fresh/bin/python -c 'import gibbsbench as gb; print(gb.summary(gb.run("bivariate").draws))'

# Only now does it see pytest and the optional packages.
echo "$peers" >"$(fresh/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/peers.pth"
fresh/bin/python -m mypy.stubtest --ignore-missing-stub gibbsbench._native
GIBBSBENCH_BINARY=$1 fresh/bin/python -m pytest --quiet -p no:cacheprovider "$root/python/tests"
