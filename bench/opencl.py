"""What checks cost OpenCL kernels, on the CPU beside Oclgrind and on a GPU."""

import sys

from tools import (
    GPUVET,
    GUARD,
    PLAIN,
    SIMULATOR,
    Bench,
    NoGpuError,
    Rows,
    compare_times,
    print_ratios,
    ratios_to_plain,
    require_same_results,
)

PROGRAM = "opencl-kernels"
TOOLS = [PLAIN, GPUVET, GUARD]
# A buffer has two to this power elements. The simulator is too slow for the CPU's size.
CPU_SCALE, SIMULATED_SCALE, GPU_SCALE = 22, 16, 26
CPU_TURNS, CPU_REPEATS, GPU_REPEATS = 5, 7, 31


def median_rows(turns: list[Rows]) -> Rows:
    return [
        sorted(rows, key=lambda row: float(row[1]))[len(rows) // 2]
        for rows in zip(*turns, strict=True)
    ]


def bench_cpu(bench: Bench) -> None:
    """A CPU's speed drifts, so the tools take turns."""
    try:
        turns = [
            {tool: bench.run(tool, PROGRAM, "cpu", CPU_SCALE, CPU_REPEATS) for tool in TOOLS}
            for _ in range(CPU_TURNS)
        ]
    except NoGpuError as error:
        print(f"bench: OpenCL on the CPU is left out: {error}", file=sys.stderr)
        return
    title = f"OpenCL kernels on {bench.device}"
    runs = {tool: median_rows([turn[tool] for turn in turns]) for tool in TOOLS}
    ratios = ratios_to_plain(runs)
    if SIMULATOR in bench.tools:
        ratios |= ratios_to_plain(
            {
                tool: bench.run(tool, PROGRAM, "cpu", SIMULATED_SCALE, repeats)
                for tool, repeats in {PLAIN: GPU_REPEATS, SIMULATOR: 1}.items()
            }
        )
    print_ratios(title, runs[PLAIN], ratios)
    require_same_results(runs)


def bench_gpu(bench: Bench) -> None:
    runs = {tool: bench.run(tool, PROGRAM, "gpu", GPU_SCALE, GPU_REPEATS) for tool in TOOLS}
    compare_times(f"OpenCL kernels on {bench.device}", runs)
