"""What a checker adds to the wall time of a short process, with empty caches and with warm ones."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import cuda_runs

from tools import GPUVET, PEER, PLAIN, TIME_LIMIT, Bench, Rows, print_table, require_success

PROGRAMS = {"startup-4": "a short test", "startup-1000": "a module with 1,000 kernels"}
COLD, WARM = f"{GPUVET}, cold caches", f"{GPUVET}, warm caches"
TURNS = 7


def wall_time(bench: Bench, tool: str, program: str, folder: Path) -> float:
    """In milliseconds. Both gpuvet's cache and the driver's are in `folder`."""
    report = folder / "report"
    report.unlink(missing_ok=True)
    command = bench.command(tool, program, report)
    caches = {"GPUVET_CACHE_DIR": str(folder / "gpuvet"), "CUDA_CACHE_PATH": str(folder / "cuda")}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    start = time.perf_counter()
    # A wait with a timeout of its own polls, and would add up to 50 ms.
    with (
        cuda_runs.started(command, env=os.environ | caches, **pipes) as process,
        cuda_runs.limited(process, TIME_LIMIT),
    ):
        output, errors = process.communicate()
        took = time.perf_counter() - start
    result = cuda_runs.Run([program], process.returncode, output, errors)
    require_success(tool, program, result, report)
    bench.device = output.removeprefix("device ").strip()
    return 1000 * took


def time_runs(bench: Bench, program: str, folder: Path) -> dict[str, list[float]]:
    """The driver's start varies by more than gpuvet adds, so plain and warm runs take turns."""
    wall_time(bench, PLAIN, program, folder)  # brings the files into the page cache
    times = {PLAIN: [], COLD: [wall_time(bench, GPUVET, program, folder)], WARM: []}
    for turn in range(TURNS):
        for run, tool in [(PLAIN, PLAIN), (WARM, GPUVET)][:: -1 if turn % 2 else 1]:
            times[run].append(wall_time(bench, tool, program, folder))
    if PEER in bench.tools:
        times[PEER] = [wall_time(bench, PEER, program, folder)]
    return times


def rows_of(times: dict[str, list[float]]) -> Rows:
    plain = statistics.median(times[PLAIN])
    return [
        [
            run,
            f"{statistics.median(taken):.0f}",
            f"{statistics.median(taken) - plain:.0f}" if run != PLAIN else "",
            f"{min(taken):.0f} to {max(taken):.0f}" if len(taken) > 1 else "",
        ]
        for run, taken in times.items()
    ]


def bench_startup(bench: Bench) -> None:
    for program, title in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            rows = rows_of(time_runs(bench, program, Path(folder)))
        heading = ["Run", "Whole process (ms)", "Added (ms)", f"Range of {TURNS} runs (ms)"]
        print_table(f"Start-up on {bench.device}: {title}", heading, rows)
