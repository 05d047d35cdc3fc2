#!/usr/bin/env python3
"""Times programs alone, under gpuvet and under its peers, and prints Markdown."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/cuda"))

import cuda_runs
import kernels
import machines
import memtrace
import page
import pointers
import startup
import tracing
import training

import opencl
from tools import (
    DEEP,
    GPUVET,
    GUARD,
    NO_GPU,
    PEER,
    PLAIN,
    SIMULATOR,
    TRACE,
    Bench,
    BenchError,
    NoGpuError,
    compare_times,
    print_table,
)

SWEEP_LIMIT = 15
LAUNCH_BATCHES = {PLAIN: 300, GPUVET: 300, GUARD: 300, PEER: 11}
LAUNCH_RUNS = 9
HEAP_REPEATS = {PLAIN: 9, GPUVET: 9, PEER: 1}
HEAP_PATTERNS = {
    "churn": "small blocks, freed at once",
    "kept": "small blocks, freed by a second kernel",
    "large": "large blocks, freed by a second kernel",
}
PARTS = [
    "report",
    "page",
    "paths",
    "opencl-cpu",
    "opencl-gpu",
    "recording",
    "digests",
    "totals",
    "full-trace",
    "steps",
    "gpu-paths",
    "kernels",
    "launch",
    "startup",
    "memory",
    "heap",
    "buffers",
    "sweep",
    "pytorch",
    "traced-pytorch",
]


def bench_heap(bench: Bench) -> None:
    """Device time of malloc and free in kernels. The peer may stop one with a false alarm."""
    for pattern, title in HEAP_PATTERNS.items():
        runs = {}
        for tool in bench.among(HEAP_REPEATS):
            try:
                runs[tool] = bench.run(tool, "heap", pattern, HEAP_REPEATS[tool])
            except BenchError as error:
                if tool != PEER:
                    raise
                print(f"bench: {PEER} is left out: {error}", file=sys.stderr)
        compare_times(f"The device heap on {bench.device}: {title}", runs)


def bench_buffers(bench: Bench) -> None:
    """What red zones take, and that a guarded launch does not mind how many there are."""
    print_table(
        "Many live buffers",
        ["Run", "Buffers", "Bytes each", "Device memory (MiB)", "Allocating (s)", "Launch (us)"],
        [[tool, *row] for tool in (PLAIN, GUARD) for row in bench.run(tool, "launches", "buffers")],
    )


def bench_sweep(bench: Bench) -> None:
    """From damage by a kernel that goes on running to its finding on standard error."""
    command = [bench.build / "bin/gpuvet", "check", "--mode", "guard", "--"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    times: dict[str, list[float]] = {"damaged": [], "gpuvet: out-of-bounds": []}
    with (
        cuda_runs.started([*command, bench.build / "bench/damage"], **pipes) as process,
        cuda_runs.limited(process, SWEEP_LIMIT),
    ):
        assert process.stdin
        assert process.stdout
        for line in process.stdout:
            for start, moments in times.items():
                if line.startswith(start):
                    moments.append(time.monotonic())
            if line.startswith("gpuvet: out-of-bounds"):
                print(file=process.stdin, flush=True)
        if process.wait() == NO_GPU:
            raise NoGpuError("the program found no device")
        if process.returncode != cuda_runs.FINDING:
            raise BenchError("no sweep reported the damage while its kernel ran")
    delays = [1000 * (found - done) for done, found in zip(*times.values(), strict=True)]
    picks: list[Callable[[list[float]], float]] = [min, statistics.median, max]
    figures = [f"{pick(delays):.0f}" for pick in picks]
    heading = ["", "Least (ms)", "Median (ms)", "Most (ms)"]
    print_table("From damage to its finding", heading, [[f"{len(delays)} kernels", *figures]])


def bench_launch(bench: Bench) -> None:
    """Host time of one launch call. It varies more between processes than gpuvet adds."""
    runs: dict[str, list[float]] = {tool: [] for tool in bench.among(LAUNCH_BATCHES)}
    for turn in range(LAUNCH_RUNS):
        for tool, taken in runs.items():
            if tool != PEER or not turn:
                taken.append(float(bench.run(tool, "launches", "time", LAUNCH_BATCHES[tool])[0][0]))
    times = {tool: statistics.median(taken) for tool, taken in runs.items()}
    print_table(
        f"Host time of a launch on {bench.device}",
        ["Run", "Per launch (us)", "Added (us)"],
        [[tool, f"{took:.2f}", f"{took - times[PLAIN]:.2f}"] for tool, took in times.items()],
    )


def bench_memory(bench: Bench) -> None:
    """Resident memory early and late in a million launches."""
    plain = bench.run(PLAIN, "launches", "memory")
    checked = bench.run(GPUVET, "launches", "memory")
    processes = [
        ("the program, plain", plain, 1),
        ("the program, under gpuvet", checked, 1),
        ("gpuvet itself", checked, 2),
    ]
    print_table(
        "Resident host memory (MiB)",
        ["Process", *(f"After {int(row[0]):,} launches" for row in plain)],
        [
            [name, *(f"{int(row[column]) / 1024:.1f}" for row in rows)]
            for name, rows, column in processes
        ],
    )


def parse_options() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument(
        "--only",
        nargs="+",
        default=PARTS,
        metavar="NAME",
        help=f"{', '.join(PARTS)}, or the names of single kernels",
    )
    parser.add_argument(
        "--no-peer", action="store_true", help="leave the peers and --mode deep out"
    )
    return parser.parse_args()


def main() -> int:
    """Runs the chosen benchmarks; a machine that cannot run them is not a failure."""
    options = parse_options()
    bench = Bench(options.build.resolve(), [PLAIN, GPUVET, GUARD, TRACE])
    if not (bench.build / "bench/opencl-kernels").exists():
        print(f"bench: {bench.build} lacks the programs that `make bench` builds", file=sys.stderr)
        return 1
    for peer, tools in {PEER: [DEEP, PEER], SIMULATOR: [SIMULATOR]}.items():
        if not options.no_peer and shutil.which(peer):
            bench.tools += tools
        elif not options.no_peer:
            print(f"bench: {peer} is not on PATH. Left out: {', '.join(tools)}", file=sys.stderr)
    names = [name for name in options.only if name not in PARTS]
    has_all = "kernels" in options.only
    steps: list[tuple[bool, Callable[[], None]]] = [
        ("report" in options.only, lambda: tracing.bench_report(bench)),
        ("page" in options.only, lambda: page.bench_page(bench)),
        ("paths" in options.only, lambda: pointers.bench_host(bench)),
        ("opencl-cpu" in options.only, lambda: opencl.bench_cpu(bench)),
        ("opencl-gpu" in options.only, lambda: opencl.bench_gpu(bench)),
        ("recording" in options.only, lambda: tracing.bench_recording(bench)),
        ("digests" in options.only, lambda: tracing.bench_digests(bench)),
        ("totals" in options.only, lambda: memtrace.bench_totals(bench)),
        ("full-trace" in options.only, lambda: memtrace.bench_full(bench)),
        ("steps" in options.only, lambda: machines.bench_steps(bench)),
        ("gpu-paths" in options.only, lambda: pointers.bench_gpu(bench)),
        (has_all or bool(names), lambda: kernels.bench_kernels(bench, [] if has_all else names)),
        ("launch" in options.only, lambda: bench_launch(bench)),
        ("startup" in options.only, lambda: startup.bench_startup(bench)),
        ("memory" in options.only, lambda: bench_memory(bench)),
        ("heap" in options.only, lambda: bench_heap(bench)),
        ("buffers" in options.only, lambda: bench_buffers(bench)),
        ("sweep" in options.only, lambda: bench_sweep(bench)),
        ("pytorch" in options.only, lambda: training.bench_checked(bench)),
        ("traced-pytorch" in options.only, lambda: training.bench_traced(bench)),
    ]
    status = 0
    for wanted, step in steps:
        try:
            if wanted:
                step()
        except NoGpuError as error:
            print(f"bench: the rest is left out: no usable NVIDIA GPU ({error})", file=sys.stderr)
            break
        except (BenchError, OSError) as error:
            print(f"bench: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
