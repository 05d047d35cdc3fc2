"""Triton products on tensor cores, whose loads are in flight beside the checks."""

import steps
import torch
import triton
import triton.language as tl
from steps import step

ROWS, DEPTH, COLUMNS = 256, 512, 128


@triton.jit
def product(a, b, c, order, depth, gathers: tl.constexpr, columns: tl.constexpr):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    sources = tl.load(order + rows) if gathers else rows
    across, along = tl.arange(0, columns), tl.arange(0, 64)
    sums = tl.zeros((128, columns), dtype=tl.float32)
    for start in range(0, depth, 64):
        left = tl.load(a + sources[:, None] * depth + (start + along)[None, :])
        right = tl.load(b + (start + along)[:, None] * columns + across[None, :])
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * columns + across[None, :], sums)


def multiply(gathers, missing_rows=0):
    generator = torch.Generator().manual_seed(1)
    a = torch.randn(ROWS, DEPTH, generator=generator).half().cuda()
    b = torch.randn(DEPTH - missing_rows, COLUMNS, generator=generator).half().cuda()
    order = torch.randperm(ROWS, generator=generator).int().cuda()
    c = torch.empty(ROWS, COLUMNS, device="cuda")
    product[(ROWS // 128,)](a, b, c, order, DEPTH, gathers, COLUMNS, num_warps=4, num_stages=3)
    return c.cpu(), (a[order] if gathers else a).cpu().float(), b.cpu().float()


def is_right(c, a, b):
    return torch.allclose(c, a @ b, atol=0.01)


@step
def in_order():
    return is_right(*multiply(False))


@step
def gathered():
    return is_right(*multiply(True))


@step
def one_row_short():
    multiply(False, missing_rows=1)
    return "done"


steps.main()
