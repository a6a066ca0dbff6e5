"""Runs the commands and checks the configs and links in the docs: docs.py BINARY

A line that ends in `# exits N` must exit with N. The Rust in the docs runs with `cargo test`, and the Python
with the package's tests.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(sys.argv[1]).resolve()
PAGES = [ROOT / "README.md", ROOT / "results/README.md", *sorted((ROOT / "docs").glob("*.md"))]

# .ci/run runs these itself, the long ones at a smaller size.
RUN_ELSEWHERE = re.compile(r"^(cargo (test|bench|install)|pip )|--example|\.ci/run|(tests|benches)/peers/|update\.sh")


def script(block):
    lines = [line for line in block.replace("\\\n", " ").splitlines() if not RUN_ELSEWHERE.search(line)]
    text = "\n".join(lines).replace("cargo run --release --", "gibbsbench").replace("target/release/", "")
    return re.sub(r"^(.*?) +# exits (\d+)$", r"code=0; \1 || code=$?; test $code = \2", text, flags=re.MULTILINE)


def check(page, scratch):
    """Yields what is wrong with a page. Its blocks run in order, in one folder."""
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        if not (page.parent / link).exists():
            yield f"no such file: {link}"
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, flags=re.MULTILINE | re.DOTALL):
        if language == "toml" and "[model]" in block:
            name = re.match(r"# (\S+\.toml)\n", block)
            config = scratch / (name[1] if name else "example.toml")
            config.write_text(block)
            commands = f"gibbsbench exact {config.name}"
        elif language == "sh":
            commands = script(block)
        else:
            continue
        path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", commands],
            cwd=scratch,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            yield f"exit code {done.returncode} from\n{block}{done.stderr[-2000:]}"


faults = []
for page in PAGES:
    with tempfile.TemporaryDirectory() as folder:
        for part in ["configs", "examples", "tests/cases", "results/published"]:
            shutil.copytree(ROOT / part, Path(folder, part))
        faults += [f"{page.name}: {fault}" for fault in check(page, Path(folder))]
print(*faults, f"{len(PAGES)} pages, {len(faults)} faults", sep="\n")
sys.exit(bool(faults))
