"""Times a training step of a four-layer transformer in PyTorch.

For each line "fused|unfused STEPS UNTIMED" on standard input, it takes the untimed steps and then
the others, and prints their median time in milliseconds and the last loss. Fused attention is
PyTorch's default.
"""

import functools
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

SKIPPED = 77
BATCH, LENGTH, WIDTH, HEADS, LAYERS, WORDS = 16, 128, 512, 8, 4, 1000


def make_step(torch: Any, is_fused: bool) -> Callable[[], tuple[float, float]]:
    """A function that takes a step, and returns its time in milliseconds and its loss."""
    nn = torch.nn
    torch.manual_seed(0)
    layers = [
        nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True) for _ in range(LAYERS)
    ]
    model = nn.Sequential(*layers, nn.Linear(WIDTH, WORDS)).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    inputs = torch.randn(BATCH, LENGTH, WIDTH).cuda()
    targets = torch.randint(WORDS, (BATCH * LENGTH,)).cuda()

    def step() -> tuple[float, float]:
        torch.backends.cuda.enable_flash_sdp(is_fused)
        torch.backends.cuda.enable_mem_efficient_sdp(is_fused)
        torch.backends.cuda.enable_cudnn_sdp(is_fused)
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs).flatten(0, 1), targets)
        loss.backward()
        optimiser.step()
        value = loss.item()  # waits for the whole step
        return 1000 * (time.perf_counter() - start), value

    return step


def main() -> int:
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        print(error, file=sys.stderr)
        return SKIPPED
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU", file=sys.stderr)
        return SKIPPED
    step_for = functools.cache(lambda kind: make_step(torch, kind == "fused"))
    print("device", torch.cuda.get_device_name(), flush=True)
    for line in sys.stdin:
        kind, count, untimed = line.split()
        for _ in range(int(untimed)):
            step_for(kind)()
        times, losses = zip(*(step_for(kind)() for _ in range(int(count))), strict=True)
        print(f"{statistics.median(times):.3f} {losses[-1].hex()}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
