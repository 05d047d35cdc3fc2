"""The requests that the kernels of programs/ must make, and what requests cost.

A kernel here is written for a whole warp. It yields its requests in order, each as the comment on
its line, its space, direction and width, and each active lane's target and offset.
"""

import collections
import itertools
import math
from dataclasses import dataclass

WORDS = 1 << 18
KERNELS = {}


def held(index):
    """What patterns.c puts in `in`."""
    return (index * index * 14 + index * 4099 + 5) % WORDS


@dataclass
class Warp:
    threads: range
    first: int  # the block's first index in the grid

    def request(self, mark, kind, width, place, when=lambda index: True):
        """`place` takes a thread's index in the grid and in its block."""
        lanes = {
            lane: place(self.first + thread, thread)
            for lane, thread in enumerate(self.threads)
            if when(self.first + thread)
        }
        return (mark, *kind.split(), width, lanes)


def kernel(function):
    KERNELS[function.__name__] = function
    return function


def own(target, width=4):
    return lambda i, _: (target, i * width)


@kernel
def strided(warp, n):
    yield warp.request("strided-read", "global read", 4, own("in"))
    yield warp.request("strided-write", "global write", 4, lambda i, _: ("out", i * n % WORDS * 4))


@kernel
def shifted(warp, n):
    yield warp.request("shifted", "global read", 4, lambda i, _: ("in", (i + n) * 4))
    yield warp.request("shifted", "global write", 4, own("out"))


@kernel
def gathered(warp, _):
    yield warp.request("gathered-place", "global read", 4, own("in"))
    yield warp.request("gathered-value", "global read", 4, lambda i, _: ("in", held(i) * 4))
    yield warp.request("gathered-write", "global write", 4, own("out"))


@kernel
def divergent(warp, _):
    yield warp.request("divergent-then", "global read", 4, own("in"), lambda i: i % 3 == 0)
    yield warp.request(
        "divergent-else", "global write", 1, lambda i, _: ("out", 8192 + i), lambda i: i % 3
    )
    yield warp.request("divergent-after", "global write", 4, own("out"))


def turn_of(warp, outer):
    def row(number, target):
        return lambda i, _: (target, (number * 256 + i) * 4)

    def goes_on(inner):
        return lambda i: inner < (i + outer) % 4

    for inner in range(3):
        yield warp.request("looped-inner", "global read", 4, row(inner, "in"), goes_on(inner))
    yield warp.request("looped-outer", "global write", 4, row(outer, "out"))


@kernel
def looped(warp, n):
    for outer in range(n):
        yield from turn_of(warp, outer)


@kernel
def broken(warp, n):
    running = {warp.first + thread for thread in warp.threads}

    def row(start, target):
        return lambda i, _: (target, (start + i) * 4)

    for turn in range(n):
        odd = {i for i in running if (i + turn) % 2}
        yield warp.request("broken-odd", "global read", 4, row(turn * 256, "in"), odd.__contains__)
        running -= {i for i in odd if held(turn * 256 + i) % 5 == 0}
        place = row(1024 + turn * 256, "out")
        yield warp.request("broken-all", "global write", 4, place, running.__contains__)
    yield warp.request("broken-after", "global write", 4, own("out"))


@kernel
def neighbours(warp, n):
    def word(nth):
        return lambda _, t: ("shared", (t * n + nth) * 4)

    yield warp.request("neighbours-first", "shared write", 4, word(0))
    yield warp.request("neighbours-second", "shared write", 4, word(2))
    yield warp.request("neighbours-read", "shared read", 4, word(2))
    yield warp.request("neighbours-out", "global write", 4, own("out"))


@kernel
def predicated(warp, n):
    yield warp.request("predicated", "global write", 4, own("out"), lambda i: i % n == 1)


@kernel
def vectors(warp, n):
    yield warp.request("vectors", "global read", 16, own("in", 16 * n))
    yield warp.request("vectors", "global write", 16, own("out", 16))


@kernel
def banked(warp, n):
    yield warp.request("banked-write", "shared write", 4, lambda _, t: ("shared", t * n * 4))
    yield warp.request("banked-read", "shared read", 4, lambda _, t: ("shared", t // 2 * n * 4))
    yield warp.request("banked-out", "global write", 4, own("out"))


@kernel
def wide_banked(warp, n):
    yield warp.request("wide-write", "shared write", 8, lambda _, t: ("shared", t * n * 8))
    yield warp.request("wide-read", "shared read", 8, lambda _, t: ("shared", (t ^ 1) * n * 8))
    yield warp.request("wide-out", "global write", 8, own("out", 8))


@kernel
def counted(warp, n):
    yield warp.request("counted", "global atomic", 4, lambda i, _: ("out", i % n * 64))


@kernel
def either(warp, n):
    yield warp.request(
        "either", "global read", 4, lambda i, _: ("in", i * 4) if i % n else ("out", 16384 + i * 4)
    )
    yield warp.request("either", "global write", 4, own("out"))


@kernel
def flood(warp, n):
    places = {thread: (warp.first + thread) % WORDS for thread in warp.threads}
    for _ in range(n):
        yield warp.request("flood-read", "global read", 4, lambda _, t: ("in", places[t] * 4))
        places.update({thread: held(place) for thread, place in places.items()})
    yield warp.request("flood-write", "global write", 4, lambda i, _: ("out", i % WORDS * 4))


@kernel
def guarded(warp, n):
    yield warp.request("guarded", "global write", 4, own("out"), lambda i: i % n != 1)


@kernel
def generic(warp, n):
    def is_global(i):
        return (i - warp.first) % n

    yield warp.request("put", "global write", 4, own("out"), is_global)
    yield warp.request(
        "put", "shared write", 4, lambda _, t: ("shared", t * 4), lambda i: not is_global(i)
    )


@kernel
def weighed(warp, n):
    yield warp.request("weighed", "constant read", 4, lambda _, t: ("constant", t % n * 4))
    yield warp.request("weighed", "global write", 4, own("out"))


@kernel
def spilled(warp, n):
    yield warp.request("spilled-write", "local write", 4, lambda _, t: ("local", t % n * 4))


@kernel
def tiled(warp, n):
    def row(_, thread):
        return "shared", thread * n * 16

    yield warp.request("tiled-copy", "global read", 16, own("in", 16))
    yield warp.request("tiled-copy", "shared write", 16, row)
    yield warp.request("tiled-rows", "shared read", 16, row, lambda i: (i - warp.first) % 32 < 16)
    yield warp.request("tiled-out", "global write", 4, own("out"))


def parse_step(step):
    name, grid, block, n = step.split(":")
    return name, [*map(int, grid.split(","))], [*map(int, block.split(","))], int(n)


def expected(step):
    """Each warp's requests, by its block and its number there."""
    name, grid, block, n = parse_step(step)
    size, warps = math.prod(block), {}
    for number, place in enumerate(itertools.product(*map(range, reversed(grid)))):
        for start in range(0, size, 32):
            warp = Warp(range(start, min(start + 32, size)), number * size)
            if requests := [each for each in KERNELS[name](warp, n) if each[-1]]:
                warps[place[::-1], start // 32] = requests
    return warps


def bank_conflicts(width, lanes):
    phases = collections.defaultdict(lambda: collections.defaultdict(set))
    for lane, address in lanes.items():
        for word in range(address // 4, (address + width + 3) // 4):
            phases[lane * max(width, 4) // 128][word % 32].add(word)
    return sum(max(map(len, banks.values())) - 1 for banks in phases.values())


def costs(space, width, lanes):
    """Of one request, whose `lanes` have addresses."""
    touched = {address + byte for address in lanes.values() for byte in range(width)}
    sectors = fewest = 0
    if space == "global":
        sectors, fewest = len({byte // 32 for byte in touched}), math.ceil(len(touched) / 32)
    elif space == "local":
        words = math.ceil(width / 4)
        sectors = len({(address // 4, lane // 8) for lane, address in lanes.items()}) * words
        fewest = math.ceil(len(lanes) / 8) * words
    return {
        "requests": 1,
        "accesses": len(lanes),
        "bytes": len(lanes) * width,
        "idle_lanes": 32 - len(lanes),
        "sectors": sectors,
        "fewest_sectors": fewest,
        "bank_conflicts": bank_conflicts(width, lanes) if space == "shared" else 0,
    }
