"""What `gpuvet trace` costs a program, and how quickly `report` reads what it recorded."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tools import DIGEST, PLAIN, TIMED, TRACE, Bench, BenchError, NoGpuError, print_table

BATCHES, RUNS = 300, 7
# Each API's program, and its calls for one launch.
LAUNCHERS = {"CUDA": ("launches", 1), "OpenCL": ("opencl", 5)}
FLOODS = [1_000_000, 10_000_000]
FLOOD_LIMIT = 600
FORMS = {
    "text": [],
    "JSON": ["--format", "json"],
    "summary": ["--show", "summary"],
}


def bench_recording(bench: Bench) -> None:
    """Host time of a launch. It varies more between processes than a recording adds."""
    rows = []
    for api, (program, calls) in LAUNCHERS.items():
        runs: dict[str, list[float]] = {tool: [] for tool in (PLAIN, TRACE, TIMED)}
        for _ in range(RUNS):
            for tool, taken in runs.items():
                taken.append(float(bench.run(tool, program, "time", BATCHES)[0][0]))
        plain = statistics.median(runs[PLAIN])
        for tool, taken in runs.items():
            took = statistics.median(taken)
            figures = [f"{took:.2f}", f"{took / plain:.2f}", f"{(took - plain) / calls:.2f}"]
            rows.append([f"{api}, {tool}", str(calls), *figures])
    heading = ["Run", "Calls", "Per launch (us)", "Times plain", "Added to a call (us)"]
    print_table(f"Recording on {bench.device}", heading, rows)


def bench_digests(bench: Bench) -> None:
    """Bytes digested in a second, beside the bytes that a copy reads and writes in one."""
    rows = []
    for api, command in {"CUDA": ["digest"], "OpenCL": ["opencl", "digest"]}.items():
        rates = bench.run(DIGEST, *command)
        copy = float(rates[0][1])
        rows += [[f"{api}, {name}", rate, f"{float(rate) / copy:.2f}"] for name, rate in rates]
    print_table(f"Digests on {bench.device}", ["", "GB/s", "Of the copy's"], rows)


def read(bench: Bench, recording: Path, options: list[str]) -> tuple[float, float]:
    """The seconds and the peak resident megabytes of one report."""
    start = time.monotonic()
    command = [str(bench.build / "bin/gpuvet"), "report", str(recording), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, ending, usage = os.wait4(process.pid, 0)
    if ending:
        raise BenchError(f"`{' '.join(command)}` failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def flood(bench: Bench, recording: Path, count: int) -> str:
    """Records that many launches, and returns the API. Without a GPU, OpenCL runs on the CPU."""
    for api, (program, _) in LAUNCHERS.items():
        command = [f"{bench.build}/bin/gpuvet", "trace", "-q", "-o", str(recording), "--overwrite"]
        command += ["--", f"{bench.build}/bench/{program}", "flood", str(count)]
        if not subprocess.run(
            command, capture_output=True, timeout=FLOOD_LIMIT, check=False
        ).returncode:
            return api
    raise NoGpuError("neither API can launch a kernel")


def bench_report(bench: Bench) -> None:
    rows = []
    for count in FLOODS:
        with tempfile.TemporaryDirectory() as folder:
            recording = Path(folder) / "recording"
            api = flood(bench, recording, count)
            size = sum(path.stat().st_size for path in recording.iterdir())
            for form, options in FORMS.items():
                seconds, megabytes = read(bench, recording, options)
                figures = [f"{size / 1e6:.0f}", f"{seconds:.2f}", f"{megabytes:.0f}"]
                rows.append([f"{count:,} {api} launches, {form}", *figures])
    print_table("Reading a trace", ["", "Recording (MB)", "Time (s)", "Memory (MB)"], rows)
