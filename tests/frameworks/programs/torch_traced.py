"""A Triton kernel between two of PyTorch's own. An argument plants a change, or a NaN."""

import sys

import torch
import triton
import triton.language as tl

COUNT = 5000


@triton.jit
def blend(out, a, b, weight, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    first, second = tl.load(a + at, mask=inside), tl.load(b + at, mask=inside)
    tl.store(out + at, first * weight + second + tl.sum(first, axis=0), mask=inside)


torch.manual_seed(0)
a = torch.randn(COUNT, device="cuda")
b = torch.sin(a)
out = torch.empty_like(a)
blend[(triton.cdiv(COUNT, 256),)](
    out, a, b, 0.5 if "changed" in sys.argv else 0.25, COUNT, BLOCK=256
)
square = out[:4096].view(64, 64)
result = square @ square
if "nan" in sys.argv:
    result = torch.sqrt(result)
print(result.sum().item())
