"""The table of kernels: device time under each checker, from several programs."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda_runs
import triton_timing

from tools import (
    DEEP,
    GPUVET,
    GUARD,
    PEER,
    PLAIN,
    Bench,
    BenchError,
    NoGpuError,
    Rows,
    compare_times,
)

REPEATS = {PLAIN: 31, GPUVET: 31, GUARD: 31, DEEP: 3, PEER: 3}
PROGRAMS = ["kernels", "algorithms", "primitives"]
TRITON = "triton_timing.py"
Runs = dict[str, Rows]


def names_in(bench: Bench, program: str) -> list[str]:
    if program == TRITON:
        return triton_timing.NAMES
    return cuda_runs.run([*bench.command(PLAIN, program, Path()), "--list"]).stdout.split()


@contextlib.contextmanager
def noting(failures: list[str]) -> Iterator[None]:
    """One run that does not count leaves its cells empty, and spares the rest of the table."""
    try:
        yield
    except BenchError as error:
        failures.append(str(error))


def time_program(bench: Bench, program: str, names: list[str], failures: list[str]) -> Runs:
    """The deep level gets the same machine code without its PTX."""
    runs = {}
    for tool in bench.among(REPEATS):
        build = f"{program}-without-ptx" if tool == DEEP else program
        with noting(failures):
            runs[tool] = bench.run(tool, build, REPEATS[tool], *names)
    return runs


def time_triton(bench: Bench, names: list[str], failures: list[str]) -> Runs:
    """Python is slow to start, so all processes prepare at once. Then each has the GPU alone."""
    tools = [tool for tool in bench.among(REPEATS) if tool != DEEP]
    prepared, turn = threading.Barrier(len(tools)), threading.Lock()
    runs = {}

    def time_tool(tool: str) -> None:
        with noting(failures), contextlib.ExitStack() as stack:
            try:
                ask = stack.enter_context(bench.talk(tool, TRITON))
                for name in names:
                    ask(f"{name} 1")
            finally:
                prepared.wait()
            with turn:
                rows = [ask(f"{name} {REPEATS[tool]}")[1:] for name in names]
                stack.close()
            runs[tool] = rows

    try:
        with ThreadPoolExecutor(len(tools)) as pool:
            list(pool.map(time_tool, tools))
    except NoGpuError as error:
        print(f"bench: Triton is left out: {error}", file=sys.stderr)
    return runs


def bench_kernels(bench: Bench, wanted: list[str]) -> None:
    """Times the kernels with these names, or all."""
    known = {program: names_in(bench, program) for program in [*PROGRAMS, TRITON]}
    if unknown := set(wanted).difference(*known.values()):
        raise BenchError(f"there is no part or kernel named {', '.join(sorted(unknown))}")
    table: Runs = {tool: [] for tool in bench.among(REPEATS)}
    failures: list[str] = []
    for program, own in known.items():
        names = [name for name in own if name in wanted or not wanted]
        if not names:
            continue
        if program == TRITON:
            runs = time_triton(bench, names, failures)
        else:
            runs = time_program(bench, program, names, failures)
        for tool in runs if PLAIN in runs else []:
            table[tool] += runs[tool]
    with noting(failures):
        if table[PLAIN]:
            compare_times(f"Kernels on {bench.device}", table)
    if failures:
        raise BenchError("\n".join(failures))
