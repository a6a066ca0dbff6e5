"""Drives reports in Chromium, at desktop and phone widths.

Usage: browser.py GIBBSBENCH [FOLDER]. With a folder, the results and a screenshot of each stay in it.
"""

import math
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
WIDTHS = {"desktop": 1100, "phone": 375}

STUDY = """
model.kind = "gaussian"
run = { chains = 8, draws = 500 }
[study]
replicates = 10
[study.grid]
"model.correlation" = [0.5, 0.9, 0.99]
"sampler.scan" = ["systematic", "random"]
"""

# Each case's arguments and exit codes.
CASES = {
    "pass": ("run standard-normal", {0}),
    "fail": ("run stuck-mixture --set run.draws=1000", {1}),
    "discrete": ("run beta-binomial --set run.draws=2000", {0}),
    "chains": ("run many-short-chains", {0}),
    "variables": ("run high-dimensional --set run.draws=200", {0, 3}),
    "odd": ("diagnose odd.csv", {0}),
    "study": ("study study.toml", {0}),
    "bench": ("bench standard-normal --budget 0.5", {0, 3}),
}

# Every text that leaves its figure or runs into another, and a page wider than its window.
LAYOUT_FAULTS = """() => {
  const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
  for (const svg of document.querySelectorAll(".panels svg")) {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent);
    const boxes = texts.map((text) => text.getBoundingClientRect());
    boxes.forEach((a, i) => {
      const name = `${svg.parentElement.ariaLabel}: "${texts[i].textContent}"`;
      if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom)
        faults.push(`${name} is clipped`);
      const hits = (b) => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
      if (boxes.slice(0, i).some(hits)) faults.push(`${name} overlaps another text`);
    });
  }
  return faults;
}"""


def odd_draws() -> str:
    """Names that are markup and a formula, a constant, a large offset and a stretch of NaNs."""
    lines = [f"chain,{MARKUP},=1+1,constant,gaps"]
    for k in range(2000):
        a, b, c = (math.sin((k + shift) ** 2) for shift in (0, 3000, 7000))
        lines.append(f"{k // 500 + 1},{a + k // 1500},{1e9 + b},2.5,{math.nan if 600 < k < 640 else c}")
    return "\n".join(lines) + "\n"


def check_page(page: Page, report: Path) -> None:
    faults: list[str] = []
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: faults.append(f"script: {error}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: request.url == report.as_uri() or faults.append(f"request: {request.url}"))
    page.goto(report.as_uri())
    faults += page.evaluate(LAYOUT_FAULTS)
    assert page.locator("figure").count() > 0 and page.locator("img").count() == 0
    assert report.stat().st_size < 3e6
    if report.parent.name == "pass":
        check_animation(page)
    if report.parent.name == "odd":
        expect(page.locator("td").first).to_have_text(MARKUP)
        expect(page.locator("#traces text", has_text=MARKUP)).to_have_count(1)
    assert not faults, f"{report}: {faults}"


def check_animation(page: Page) -> None:
    button, slider, counter = (page.locator(f"#path {part}") for part in ("button", "input", "output"))
    points = page.locator("#path .walk circle[visibility=visible]")
    expect(counter).to_have_text("move 151 of 151")
    button.click()
    expect(button).to_have_text("Pause")
    page.wait_for_selector("#path .walk circle:nth-of-type(3)[visibility=visible]", state="attached")
    button.click()
    paused = int(slider.input_value())
    page.wait_for_timeout(600)
    assert 2 <= paused < 151 and int(slider.input_value()) == paused
    expect(points).to_have_count(paused + 1)

    slider.fill("148")
    expect(points).to_have_count(149)
    assert page.locator("#path .walk path").get_attribute("d").count("L") == 148
    button.click()
    expect(counter).to_have_text("move 151 of 151")
    expect(button).to_have_text("Play")
    expect(points).to_have_count(152)


def main(binary: Path, folder: Path, keeps_screenshots: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "odd.csv").write_text(odd_draws())
    (folder / "study.toml").write_text(STUDY)
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for name, (arguments, codes) in CASES.items():
            command = [binary, *shlex.split(arguments), "--out", name, "--force"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            assert done.returncode in codes, done
            for device, width in WIDTHS.items():
                page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
                check_page(page, folder / name / "report.html")
                if keeps_screenshots:
                    page.screenshot(path=folder / f"{name}-{device}.png", full_page=True)
                page.close()
            print(f"{name}: ok")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = sys.argv[2:]
        main(Path(sys.argv[1]).resolve(), Path(kept[0] if kept else scratch).resolve(), bool(kept))
