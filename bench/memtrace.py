"""What `gpuvet memtrace` costs a kernel, and how fast a full trace arrives."""

import json
import shutil
import tempfile
from pathlib import Path

import cuda_runs

from tools import (
    DEEP,
    DEEP_TOTALS,
    PLAIN,
    TOTALS,
    Bench,
    BenchError,
    compare_times,
    print_table,
    require_success,
)

REPEATS = {PLAIN: 31, TOTALS: 11, DEEP_TOTALS: 1}
# The pattern, whether the trace goes to a file, and its gigabytes.
STREAMS = [
    ("regular", False, 20),
    ("scattered", False, 20),
    ("regular", True, 2),
    ("scattered", True, 20),
]
STREAM_LIMIT = 600


def bench_totals(bench: Bench) -> None:
    runs = {
        tool: bench.run(tool, "kernels-without-ptx" if tool == DEEP_TOTALS else "kernels", repeats)
        for tool, repeats in REPEATS.items()
        if tool != DEEP_TOTALS or DEEP in bench.tools
    }
    compare_times(f"Kernels under a memory trace on {bench.device}", runs)


def stream(bench: Bench, folder: Path, pattern: str, is_kept: bool, gigabytes: int) -> list[str]:
    report = folder / "report"
    command = bench.command(TOTALS, "warps", report)
    command[2:2] = ["--full", "--size-limit", 0, *(["-o", folder / "recording"] if is_kept else [])]
    result = cuda_runs.run([*command, pattern, gigabytes], STREAM_LIMIT)
    require_success(TOTALS, "warps", result, report)
    device, link, early, late, rate = (line.split()[1:] for line in result.stdout.splitlines())
    bench.device = " ".join(device)
    trace = json.loads(report.read_text())["trace"]
    size, records = trace["bytes"] / trace["records"], float(rate[0])
    return [
        f"{pattern}, to {'a file' if is_kept else 'host memory'}",
        f"{trace['bytes'] / 1e9:.1f}",
        f"{records / 1e6:.0f}",
        f"{size:.1f}",
        f"{records * size / 1e9:.1f}",
        f"{records * size / float(link[0]):.2f}",
        " to ".join(f"{sum(map(int, both)) / 1024:.1f}" for both in (early, late)),
    ]


def bench_full(bench: Bench) -> None:
    rows = []
    for pattern, is_kept, gigabytes in STREAMS:
        with tempfile.TemporaryDirectory() as folder:
            if is_kept and shutil.disk_usage(folder).free < (gigabytes + 4) * 1e9:
                raise BenchError(f"a trace of {gigabytes} GB does not fit in {folder}")
            rows.append(stream(bench, Path(folder), pattern, is_kept, gigabytes))
    heading = ["", "GB", "Million records/s", "Bytes each", "GB/s", "Of the link's"]
    print_table(f"A full trace on {bench.device}", [*heading, "Host memory (MiB)"], rows)
