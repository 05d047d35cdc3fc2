"""What `gpuvet steps` costs the EVM example, beside a baseline that copies whole states."""

import json
import random
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cuda_runs

from tools import NO_GPU, TIME_LIMIT, Bench, BenchError, NoGpuError, print_table

INSTANCES = 65536
# Steps of each instance.
LONG_RUN, STREAMED_RUN, SHORT_RUN, BASELINE_RUN = 200_000, 20_000, 2_000, 120
# Each keeps a word from the call data under its counter. A body, and its steps for each turn.
CONTRACTS = {
    # Adds 1 to a counter in memory.
    "counter": ("5f51 600101 5f52", 6),
    # Squares the word, adds the counter, mixes in its upper half, and keeps it in memory.
    "arithmetic": ("90 8002 8101 80 6080 1c 18 80 602052 90", 13),
    # Shifts the word by an amount of its own, so that the instances' values differ in size.
    "sizes": ("90 600502 600101 80 80 6014 1c 60ff16 1c 50 90", 14),
    # Branches on a bit of the word.
    "branches": ("90 600502 600101 80 6014 1c 600116 601d57 808001 50 5b 90", 16),
    # Hashes the word. If the hash is odd, adds it to a slot of the storage.
    "storage": ("90 5f52 6020 5f 20 80 600116 15 602157 80 600616 8054 8201 9055 5b 90", 17),
}
LOOP_STEPS = 7


@dataclass
class Timing:
    steps: float
    kernel: float
    whole: float
    size: float = 0

    def rate(self) -> str:
        return f"{self.steps / self.whole / 1e6:,.0f}"

    def each(self) -> str:
        return f"{self.size / self.steps:.1f}"


def contract(name: str, steps: int) -> str:
    body, length = CONTRACTS[name]
    turns = steps // (length + LOOP_STEPS)
    return f"5f35 63{turns:08x} 5b {body} 600190 03 80 600757".replace(" ", "")


@dataclass
class Runner:
    """Runs one contract on one back end."""

    bench: Bench
    folder: Path
    backend: str
    name: str

    def __call__(
        self, steps: int, options: list[object] | None = None, program: str = "bin/evm-example"
    ) -> Timing:
        report = self.folder / "report"
        shutil.rmtree(self.folder / "recording", ignore_errors=True)
        command: list[object] = [self.bench.build / program, "--backend", self.backend]
        command += ["--code", contract(self.name, steps), "--calldata", self.folder / "inputs"]
        command += ["--gas", 10**10, "--memory", 4096, "--quiet", "--time"]
        if options is not None:
            command[:0] = [
                self.bench.build / "bin/gpuvet",
                "steps",
                "--json",
                report,
                *options,
                "--",
            ]
        result = cuda_runs.run(command, TIME_LIMIT)
        if result.status == NO_GPU:
            raise NoGpuError(result.stderr.strip())
        if result.status:
            raise BenchError(f"{program} failed: {result}")
        *sizes, words = (line.split() for line in result.stdout.splitlines())
        timing = Timing(
            int(words[0]), float(words[3]), float(words[5]), int(sizes[0][0]) if sizes else 0
        )
        if timing.steps < 0.8 * steps * INSTANCES:
            raise BenchError(f"the contract {self.name} ended too soon")
        if options is not None:
            seen = json.loads(report.read_text())
            if not seen["complete"] or seen["steps"] != timing.steps:
                raise BenchError(f"{self.name} was not recorded in full: {seen['notes']}")
            timing.size = seen["bytes"]
        return timing

    def read_one(self) -> float:
        start = time.monotonic()
        command = [self.bench.build / "bin/gpuvet", "report", self.folder / "recording"]
        result = cuda_runs.run([*command, "--format", "eip3155", "--instance", INSTANCES - 1])
        if result.status:
            raise BenchError(f"an instance cannot be read: {result}")
        return time.monotonic() - start


def measure(run: Runner) -> tuple[list[str], list[str]]:
    """A row for each of the two tables."""
    kept: list[object] = ["-o", run.folder / "recording", "--size-limit", 0]
    plain, ends = run(LONG_RUN), run(LONG_RUN, [*kept, "--last", 64])
    brief, brief_ends = run(SHORT_RUN), run(SHORT_RUN, [*kept, "--last", 64])
    streamed, written = run(STREAMED_RUN, []), run(SHORT_RUN, kept)
    label = f"{run.name}, {run.backend}"
    rates = [
        label,
        plain.rate(),
        streamed.rate(),
        written.rate(),
        streamed.each(),
        f"{1000 * run.read_one():.0f}",
    ]
    baseline = run(BASELINE_RUN, None, "bench/evm-full-copy") if run.backend == "cuda" else None
    rates += [baseline.rate(), baseline.each()] if baseline else ["", ""]
    return rates, [
        label,
        f"{1000 * plain.whole:.0f}",
        f"{ends.kernel / plain.kernel:.2f}",
        f"{ends.whole / plain.whole:.2f}",
        f"{ends.size / 1e6:.0f}",
        f"{1000 * brief.whole:.1f}",
        f"{1000 * brief_ends.whole:.1f}",
    ]


def bench_steps(bench: Bench) -> None:
    if not (bench.build / "bench/evm-full-copy").exists():
        raise NoGpuError("evm-full-copy is not built, and needs the CUDA toolkit")
    runs = [*(("cuda", name) for name in CONTRACTS), ("opencl", "arithmetic")]
    with tempfile.TemporaryDirectory() as folder:
        chooser = random.Random(1)
        Path(folder, "inputs").write_text(
            "".join(chooser.randbytes(32).hex() + "\n" for _ in range(INSTANCES))
        )
        rows = [measure(Runner(bench, Path(folder), *both)) for both in runs]
    heading = [
        "",
        "Not recorded",
        "To host memory",
        "To a file",
        "Bytes a step",
        "Reading one (ms)",
    ]
    print_table(
        f"Millions of steps a second, in {INSTANCES:,} instances",
        [*heading, "Baseline", "Its bytes a step"],
        [rates for rates, _ in rows],
    )
    heading = ["", "Not recorded (ms)", "Kernel, times that", "In all", "Kept (MB)"]
    print_table(
        "With --last 64",
        [*heading, "Short run (ms)", "With --last (ms)"],
        [last for _, last in rows],
    )
