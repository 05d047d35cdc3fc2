"""The Triton kernels that are timed, in the manner of its tutorials, with their launches.

Each function without `jit` takes a maker of random tensors, and returns a launch and its result.
"""

# Triton has no type stubs, and gives annotations a meaning of its own.
# mypy: ignore-errors

import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer


@triton.jit
def pause(nanoseconds):
    now = globaltimer()
    end = now + nanoseconds
    while now < end:
        now = globaltimer()


@triton.jit
def matmul_kernel(
    a, b, c, m, n, k,
    stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn,
    block_m: tl.constexpr, block_n: tl.constexpr, block_k: tl.constexpr, group_m: tl.constexpr,
):  # fmt: skip
    # Programs go down a group of rows first, so that neighbours share tiles in the cache.
    program = tl.program_id(0)
    in_group = group_m * tl.cdiv(n, block_n)
    first = program // in_group * group_m
    height = min(tl.cdiv(m, block_m) - first, group_m)
    rows = (first + program % in_group % height) * block_m + tl.arange(0, block_m)
    columns = program % in_group // height * block_n + tl.arange(0, block_n)
    depths = tl.arange(0, block_k)
    a_tile = a + (rows % m)[:, None] * stride_am + depths[None, :] * stride_ak
    b_tile = b + depths[:, None] * stride_bk + (columns % n)[None, :] * stride_bn
    sums = tl.zeros((block_m, block_n), dtype=tl.float32)
    for step in range(tl.cdiv(k, block_k)):
        rest = k - step * block_k
        left = tl.load(a_tile, mask=depths[None, :] < rest, other=0.0)
        right = tl.load(b_tile, mask=depths[:, None] < rest, other=0.0)
        sums = tl.dot(left, right, sums)
        a_tile += block_k * stride_ak
        b_tile += block_k * stride_bk
    c_tile = c + rows[:, None] * stride_cm + columns[None, :] * stride_cn
    tl.store(c_tile, sums.to(tl.float16), mask=(rows[:, None] < m) & (columns[None, :] < n))


def matmul(random):
    m = n = k = 4096
    a, b, c = random("float16", m, k), random("float16", k, n), random("float16", m, n)
    grid = (triton.cdiv(m, 128) * triton.cdiv(n, 256),)
    arguments = (a, b, c, m, n, k, *a.stride(), *b.stride(), *c.stride(), 128, 256, 64, 8)
    return lambda: matmul_kernel[grid](*arguments, num_warps=8, num_stages=3), c


@triton.jit
def softmax_kernel(target, source, target_stride, source_stride, width, block: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, block)
    values = tl.load(source + row * source_stride + columns, columns < width, -float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(target + row * target_stride + columns, powers / tl.sum(powers, 0), columns < width)


def softmax(random):
    height, width = 8192, 4000
    source, target = random("float32", height, width), random("float32", height, width)
    block = triton.next_power_of_2(width)
    arguments = (target, source, target.stride(0), source.stride(0), width, block)
    return lambda: softmax_kernel[(height,)](*arguments, num_warps=8), target


@triton.jit
def attention_kernel(
    q, k, v, out, scale, stride_head, stride_row, stride_column,
    width: tl.constexpr, block_m: tl.constexpr, block_n: tl.constexpr,
):  # fmt: skip
    """Causal attention with a running softmax. The length is a multiple of both blocks."""
    rows = tl.program_id(0) * block_m + tl.arange(0, block_m)
    head = tl.program_id(1).to(tl.int64) * stride_head
    columns = tl.arange(0, width) * stride_column
    own = head + rows[:, None] * stride_row + columns[None, :]
    queries = tl.load(q + own)
    highest = tl.full((block_m,), -float("inf"), tl.float32)
    total = tl.zeros((block_m,), tl.float32)
    sums = tl.zeros((block_m, width), tl.float32)
    scale *= 1.44269504  # for powers of two
    for start in range(0, (tl.program_id(0) + 1) * block_m, block_n):
        others = start + tl.arange(0, block_n)
        keys = tl.load(k + head + others[None, :] * stride_row + columns[:, None])
        scores = tl.dot(queries, keys) * scale
        scores = tl.where(rows[:, None] >= others[None, :], scores, -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        weights = tl.exp2(scores - higher[:, None])
        fade = tl.exp2(highest - higher)
        total = total * fade + tl.sum(weights, 1)
        values = tl.load(v + head + others[:, None] * stride_row + columns[None, :])
        sums = tl.dot(weights.to(tl.float16), values, sums * fade[:, None])
        highest = higher
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def attention(random):
    heads, length, width = 32, 4096, 64
    q, k, v, out = (random("float16", heads, length, width) for _ in range(4))
    grid = (length // 128, heads)
    arguments = (q, k, v, out, width**-0.5, *q.stride(), width, 128, 64)
    return lambda: attention_kernel[grid](*arguments, num_warps=8, num_stages=3), out
