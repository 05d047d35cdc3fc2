"""How fast `gpuvet scan` builds a map and searches it, with each engine."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cuda_runs

from tools import NO_GPU, TIME_LIMIT, Bench, BenchError, NoGpuError, print_table

# Megabytes and pointers.
HOST_HEAPS = [(100, 4_000_000), (1000, 40_000_000)]
GPU_HEAP = (5000, 200_000_000)
NARROW = ["--depth", "6", "--max-offset", "256"]
WIDE = ["--depth", "6", "--max-offset", "1024"]
REPEATS = 5


@dataclass
class Scanned:
    result: dict[str, Any]
    wall: float
    memory: int

    def seconds(self, phase: str) -> float:
        return float(self.result["seconds"][phase])

    def both(self) -> float:
        return self.seconds("map") + self.seconds("search")


@dataclass
class Heap:
    gpuvet: Path
    path: Path
    target: str

    def scan(self, options: list[str], cores: list[int] | None = None) -> Scanned:
        report = self.path.with_suffix(".json")
        command = [self.gpuvet, "scan", self.path, "--target", self.target, "--json", report]
        pinned = ["taskset", "-c", ",".join(map(str, cores))] if cores else []
        start = time.monotonic()
        with subprocess.Popen(
            [*pinned, *map(str, command), *options], stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = status
        if status:
            raise BenchError(f"scan {' '.join(options)} failed")
        return Scanned(
            json.loads(report.read_text()), time.monotonic() - start, usage.ru_maxrss * 1024
        )


@contextlib.contextmanager
def heap_of(bench: Bench, megabytes: int, pointers: int) -> Iterator[Heap]:
    gpuvet, command = (
        bench.build / "bin/gpuvet",
        [bench.build / "bench/pointer-heap", megabytes, pointers],
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "heap")
        with cuda_runs.started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout
            target = process.stdout.readline().strip()
            taken = cuda_runs.run(
                [gpuvet, "snapshot", "-o", path, "--pid", process.pid], TIME_LIMIT
            )
            process.communicate()
        if taken.status:
            raise BenchError(f"no snapshot: {taken}")
        yield Heap(gpuvet, path, target)


def bench_host(bench: Bench) -> None:
    rows = []
    for megabytes, pointers in HOST_HEAPS:
        with heap_of(bench, megabytes, pointers) as heap:
            cores = sorted(os.sched_getaffinity(0))[:2]
            runs = [heap.scan([*NARROW, "--engine", "cpu"], cores) for _ in range(REPEATS)]
        result = runs[0].result
        times = [
            statistics.median(run.seconds(phase) for run in runs) for phase in ("map", "search")
        ]
        times.append(statistics.median(run.wall for run in runs))
        rows.append(
            [
                f"{megabytes}",
                f"{result['pointers']:,}",
                f"{len(result['paths']):,}",
                *(f"{took:.3f}" for took in times),
                f"{max(run.memory for run in runs) / result['pointers']:.1f}",
            ]
        )
    heading = [
        "Heap (MB)",
        "Pointers",
        "Paths",
        "Map (s)",
        "Search (s)",
        "In all (s)",
        "Bytes a pointer",
    ]
    print_table("Pointer paths on two cores", heading, rows)


def bench_sparse(bench: Bench) -> None:
    gpuvet, program = bench.build / "bin/gpuvet", bench.build / "bench/sparse"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snapshot")
        done = cuda_runs.run([gpuvet, "snapshot", "-o", path, "--", program], TIME_LIMIT)
        if done.status == NO_GPU or not program.exists():
            raise NoGpuError(done.stderr.strip())
        if done.status:
            raise BenchError(f"sparse failed: {done}")
        seen = json.loads(cuda_runs.run([gpuvet, "scan", path, "--list", "--json", "-"]).stdout)
    device, copy = (line.split()[1:] for line in done.stdout.splitlines())
    scanned, bench.device = seen["scanned_in_place"], " ".join(device)
    if seen["notes"]:
        raise BenchError(f"the snapshot is incomplete: {seen['notes']}")
    rate = scanned["bytes"] / scanned["seconds"]
    row = [
        "sparse",
        f"{scanned['bytes'] / 1e9:.1f}",
        f"{rate / 1e9:.0f}",
        f"{rate / float(copy[0]):.2f}",
    ]
    print_table(
        f"Device memory, scanned in place on {bench.device}",
        ["", "GB", "GB/s", "Of the copy's"],
        [row],
    )


def bench_gpu(bench: Bench) -> None:
    bench_sparse(bench)
    rows = []
    with heap_of(bench, *GPU_HEAP) as heap:
        for title, options in {
            "depth 6, offsets to 256": NARROW,
            "depth 6, offsets to 1024": WIDE,
        }.items():
            host, gpu = (heap.scan([*options, "--engine", engine]) for engine in ("cpu", "gpu"))
            if host.result["paths"] != gpu.result["paths"]:
                raise BenchError(f"the engines disagree at {title}")
            for run in (host, gpu):
                times = [
                    f"{took:.3f}" for took in (run.seconds("map"), run.seconds("search"), run.wall)
                ]
                speed = [
                    f"{host.both() / run.both():.1f}",
                    f"{1000 * run.seconds('longest_launch'):.1f}",
                ]
                rows.append([f"{title}, {run.result['engine']}", *times, *speed])
    heading = [
        "",
        "Map (s)",
        "Search (s)",
        "In all (s)",
        "Speed of map and search",
        "Longest launch (ms)",
    ]
    print_table(f"Pointer paths among {GPU_HEAP[1]:,} pointers", heading, rows)
