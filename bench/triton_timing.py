"""Times the kernels of triton_kernels.py with device events.

For each line "NAME REPEATS" on standard input, it prints "kernel NAME MILLISECONDS CHECKSUM", with
the median time. Tensors are made and read on the host, so that every launch is Triton's.
"""

import functools
import importlib
import itertools
import statistics
import sys
import zlib
from collections.abc import Callable
from typing import Any

SKIPPED = 77
NAMES = ["triton_matmul", "triton_softmax", "triton_attention"]
WARM_UPS = 2
PAUSE_NANOSECONDS = 20_000_000


def measure(torch: Any, kernels: Any, launch: Callable[[], None], repeats: int) -> float:
    """The launches queue up behind a pause, so the times hold none of Python's."""
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    kernels.pause[(1,)](PAUSE_NANOSECONDS, num_warps=1)
    for _ in range(WARM_UPS):
        launch()
    marks[0].record()
    for mark in marks[1:]:
        launch()
        mark.record()
    torch.cuda.synchronize()
    times: list[float] = [start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return statistics.median(times)


def main() -> int:
    try:
        torch = importlib.import_module("torch")
        kernels = importlib.import_module("triton_kernels")
    except ImportError as error:
        print(error, file=sys.stderr)
        return SKIPPED
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU", file=sys.stderr)
        return SKIPPED

    def random(kind: str, *shape: int) -> Any:
        return torch.rand(shape).sub_(0.5).to(getattr(torch, kind)).cuda()

    @functools.cache
    def prepare(name: str) -> tuple[Callable[[], None], int]:
        torch.manual_seed(0)
        launch, result = getattr(kernels, name.removeprefix("triton_"))(random)
        launch()
        return launch, zlib.crc32(result.cpu().flatten().view(torch.uint8).numpy())

    torch.set_num_threads(1)  # several of these processes prepare at once
    print("device", torch.cuda.get_device_name(), flush=True)
    for line in sys.stdin:
        name, repeats = line.split()
        launch, checksum = prepare(name)
        took = measure(torch, kernels, launch, int(repeats))
        print(f"kernel {name} {took:.5f} {checksum:08x}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
