"""How long the report page takes to open, and what the exports cost, for a million launches."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import tracing

from tools import Bench, BenchError, print_table

LAUNCHES, RUNS = 1_000_000, 5
FORMATS = ["json", "html", "perfetto", "sqlite"]
# Resolves once the frame after the page's own has been drawn.
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def time_opening(path: Path) -> tuple[float, float]:
    """The median seconds from navigation until all is drawn, and for one zoom."""
    chromium = shutil.which("chromium")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        chromium = None
    if not chromium:
        raise BenchError("the page needs chromium and playwright; `make test` installs them")
    openings, zooms = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for _ in range(RUNS):
            page = browser.new_page()
            start = time.monotonic()
            page.goto(path.as_uri())
            page.evaluate(DRAWN)
            openings.append(time.monotonic() - start)
            start = time.monotonic()
            page.locator("#timeline canvas").press("+")
            page.evaluate(DRAWN)
            zooms.append(time.monotonic() - start)
            page.close()
    return statistics.median(openings), statistics.median(zooms)


def bench_page(bench: Bench) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder) / "recording"
        api = tracing.flood(bench, recording, LAUNCHES)
        for name in FORMATS:
            path = Path(folder) / f"report.{name}"
            seconds, megabytes = tracing.read(bench, recording, ["--format", name, "-o", str(path)])
            row = [name, f"{seconds:.2f}", f"{megabytes:.0f}", f"{path.stat().st_size / 1e6:.0f}"]
            shown = time_opening(path) if name == "html" else ()
            rows.append(row + ([f"{each:.2f}" for each in shown] or ["", ""]))
            path.unlink()
    heading = ["Format", "Time (s)", "Memory (MB)", "File (MB)", "Opens in (s)", "Zooms in (s)"]
    print_table(f"Reports of {LAUNCHES:,} {api} launches", heading, rows)
