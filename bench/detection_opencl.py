#!/usr/bin/env python3
"""Runs the OpenCL cases whose fault is in a kernel under gpuvet and Oclgrind, each one alone."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/cuda"))
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/opencl"))

from cuda_runs import FINDING
from opencl_cases import ACCESSES, INLINE_FAULTS, KERNEL_FAULTS

from tools import GPUVET, GUARD, MODES, SIMULATOR, TIME_LIMIT, print_table

TOOLS = [GPUVET, GUARD, SIMULATOR]
REPORTED, SILENT, FAILED = "reported", "silent", "failed"
# A case belongs to the first group that has a word of its name.
GROUPS = {
    "SVM": "svm",
    "Sub-buffers": "sub",
    "Constant memory": "constant",
    "`vload`, `vstore`, atomics and struct copies": "vector half atomic struct_copy result",
    "Asynchronous copies": "async",
    "Local memory": "local",
    "Private memory": "private",
    "Pointers in selects, loops, calls and memory": "selected loop walked passed a_struct stored "
    "integer",
    "Ways to build, link and load": "program linked directive build",
    "Ways to launch and wait": "seen queue order user threads task cloned launches dimensions",
    "Other reads and writes of buffers": "",
}


def group_of(name: str) -> str:
    return next(
        group
        for group, words in GROUPS.items()
        if not words or any(f"_{word}_" in f"_{name}_" for word in words.split())
    )


def judge(build: Path, tool: str, name: str, twin: str) -> str:
    """Oclgrind need only report some invalid access."""
    case = "named_kernels" if name in ACCESSES else name
    if tool == SIMULATOR:
        command, platform = [SIMULATOR], "Oclgrind"
    else:
        command = [f"{build}/bin/gpuvet", "check", "--mode", MODES[tool][0], "--"]
        platform = "Portable"
    try:
        done = subprocess.run(
            [*command, f"{build}/tests/opencl/opencl-cases", case, twin],
            env=os.environ | {"TEST_PLATFORM": platform, "TEST_KERNELS": name},
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return FAILED
    if done.returncode == FINDING or re.search(r"(?m)^(Invalid|Index|Unaligned)", done.stderr):
        return REPORTED
    return FAILED if done.returncode else SILENT


def main() -> int:
    """Prints the table on standard output, and each tool's misses on standard error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    build = parser.parse_args().build.resolve()
    if not (build / "tests/opencl/opencl-cases").exists():
        parser.error(f"{build} has no OpenCL cases; build its target test_programs")
    if not shutil.which(SIMULATOR):
        parser.error(f"{SIMULATOR} is not on PATH")
    names = [*ACCESSES, *INLINE_FAULTS, *KERNEL_FAULTS]
    runs = [(tool, n, twin) for tool in TOOLS for n in names for twin in ("faulty", "correct")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = dict(zip(runs, pool.map(lambda run: judge(build, *run), runs), strict=True))

    def row(title: str, members: list[str], twin: str, verdict: str = REPORTED) -> list[str]:
        counts = [sum(verdicts[tool, name, twin] == verdict for name in members) for tool in TOOLS]
        return [title, str(len(members)), *map(str, counts)]

    rows = [row(group, [n for n in names if group_of(n) == group], "faulty") for group in GROUPS]
    rows.append([f"**{cell}**" for cell in row("All faults", names, "faulty")])
    rows.append(row("Reports on correct twins", names, "correct"))
    rows.append(row("Correct twins that it cannot run", names, "correct", FAILED))
    print_table("Faults in OpenCL kernels", ["Faults", "Cases", *TOOLS], rows)
    for (tool, name, twin), verdict in verdicts.items():
        if verdict != (REPORTED if twin == "faulty" else SILENT):
            print(f"{tool}: {name} ({twin}): {verdict}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
