"""A proof never passes a fault. Each random kernel is run for all threads in an emulator, and its
buffer is then made a byte too small for what it touched.

GPUVET_TEST_SEEDS=1000:9000 tries other random kernels.
"""

import itertools
import os
import random
import re

import emulator
import pytest
import random_indices
from ptx_tools import PROGRAMS, assemble, succeed, toolkit

SEEDS = range(*map(int, os.environ.get("GPUVET_TEST_SEEDS", "0:600").split(":")))
BATCH = 300
POINTER, DATA, FAR = 1 << 46, 1 << 32, 1 << 44
LARGEST_ARRAY = 40_000
NUMBERS = [0, 1, 2, 3, 5, 6, 8, 11, 12, 16, 24, 29, -1, -6, 2**31 - 3, -(2**31)]


class Spy(emulator.Machine):
    def __init__(self, functions, symbols, rng):
        super().__init__(functions, {"data": DATA, **symbols}, {})
        self.write(
            DATA, 8, rng.choice([0, 127, 128, 0x7FFF8000, 2**32 - 1]) | rng.randrange(5) << 32
        )
        self.offsets = []

    def permits(self, address, size):
        if address - DATA not in range(8):
            self.offsets.append(address - POINTER)
        return address - DATA in range(8)


def random_launch(rng):
    grid = (rng.choice([1, 2, 3]), rng.choice([1, 1, 2]), 1)
    return grid, (rng.choice([1, 2, 3, 4, 8]), rng.choice([1, 1, 2]), 1), rng.choices(NUMBERS, k=2)


def touched(functions, name, launch, rng):
    """The offsets that the threads of a launch write to."""
    grid, block, numbers = launch
    sizes = {"%ntid.x": block[0], "%nctaid.x": grid[0]}
    offsets = []
    for place in itertools.product(*map(range, grid[:2] + block[:2])):
        names = ("%ctaid.x", "%ctaid.y", "%tid.x", "%tid.y")
        spy = Spy(functions, sizes | dict(zip(names, place, strict=True)), rng)
        spy.call(name, [POINTER, *(emulator.cut(number, 32) for number in numbers)])
        offsets += spy.offsets
    return offsets


@pytest.fixture
def load(gpuvet, prover_for, tmp_path):
    """Gives a prover for some kernels, and the names of those that still have a check."""
    numbers = itertools.count()

    def run(kernels):
        source = tmp_path / f"source{next(numbers)}.ptx"
        source.write_text(random_indices.HEAD + "".join(kernels))
        done = gpuvet("instrument", source, "-o", tmp_path / "rewritten.ptx")
        assert done.returncode == 0, done.stderr
        assert "not covered" not in done.stdout
        parts = (tmp_path / "rewritten.ptx").read_text().split(".entry ")[1:]
        return prover_for(source), {re.match(r"\w+", part)[0] for part in parts if "call" in part}

    return run


def proves(prover, name, launch, start, end):
    grid, block, numbers = launch
    pointer = (POINTER, POINTER + start, POINTER + end)
    return prover.proves(name, grid, block, 0, [pointer, *numbers])


def array_cases(name, code, launch, offsets):
    """Kernels by name, each with whether its array is large enough."""
    low, span = min(offsets), max(offsets) + 4 - min(offsets)
    if span > LARGEST_ARRAY or abs(low) > 1 << 20 or any(offset % 4 for offset in offsets):
        return
    for kind, (shift, size) in {
        "fits": (0, span),
        "short": (0, span - 1),
        "late": (-4, span),
    }.items():
        own = f"{name}_{kind}"
        yield own, random_indices.in_array(own, code, shift - low, size), launch


@pytest.mark.parametrize("first", range(0, len(SEEDS), BATCH))
def test_no_launch_with_a_fault_is_proven_and_most_others_are(load, first):
    codes = {f"seed_{seed}": random_indices.random_code(seed) for seed in SEEDS[first:][:BATCH]}
    kernels = [random_indices.in_buffer(*pair) for pair in codes.items()]
    functions = emulator.parse("".join(kernels))
    prover, _ = load(kernels)
    tight, arrays = [], []
    for (name, code), turn in itertools.product(codes.items(), range(3)):
        rng = random.Random(f"{name} {turn}")
        launch = random_launch(rng)
        if not (offsets := touched(functions, name, launch, rng)):
            continue
        start, end = min(offsets), max(offsets) + 4
        is_aligned = not any(offset % 4 for offset in offsets)
        faulty = [(start + 1, FAR), (-FAR, end - 1)] + [(-FAR, FAR)] * (not is_aligned)
        for bounds in faulty:
            assert not proves(prover, name, launch, *bounds), f"{name} {launch} {bounds}\n{code}"
        tight += [proves(prover, name, launch, start, end)] * is_aligned
        arrays += array_cases(f"{name}_{turn}", code, launch, offsets)
    assert sum(tight) > len(tight) / 2

    prover, checked = load(kernel for _, kernel, _ in arrays)
    for name, kernel, launch in arrays:
        is_spared = name not in checked or proves(prover, name, launch, 0, 0)
        assert name.endswith("fits") or not is_spared, f"{launch}\n{kernel}"
    assert len(checked) < len(arrays)


def test_the_random_kernels_are_valid(gpuvet, load, tmp_path):
    load(
        random_indices.in_buffer(f"k{seed}", random_indices.random_code(seed)) for seed in range(8)
    )
    assemble(tmp_path / "rewritten.ptx")


class Floats(int):
    """A buffer, by its number of elements."""


# The grid, the block, dynamic shared memory and the arguments. Every buffer is used to its end.
IDIOMS = [
    ("grid_stride", [7], [128], 0, [Floats(100_003), Floats(100_003), 100_003]),
    ("unrolled_grid_stride", [7], [128], 0, [Floats(100_003), Floats(100_003), 100_003]),
    ("chunks", [8], [128], 0, [Floats(10_001), Floats(10_001), 10_001, 10]),
    ("row_and_column", [28], [256], 0, [Floats(7000), Floats(69 * 128 + 100), 70, 100, 128]),
    ("channels", [12], [256], 0, [Floats(3003), Floats(3003), 1001]),
    ("zero_padding", [4, 50], [32], 0, [Floats(5000), Floats(5000), 100, 50]),
    ("periodic", [4], [256], 0, [Floats(1000), Floats(1000), 1000]),
    ("halo", [7, 7], [16, 16], 0, [Floats(10_000), Floats(10_000), 100]),
    ("bitonic", [16], [256], 0, [Floats(4096), 512, 2048]),
    ("warp_per_row", [13], [256], 0, [Floats(100), Floats(100 * 1000), 100, 1000]),
    ("triangle", [3], [128], 0, [Floats(300), Floats(90_000), 300]),
    ("vectors_and_tail", [1], [256], 0, [Floats(1003), Floats(1003), 1003]),
    ("walking_pointer", [2], [64], 0, [Floats(128), Floats(128 * 37), 37]),
    ("up_sweep", [1], [256], 2048, [Floats(256)]),
    ("checked_index", [2], [64], 0, [Floats(77), Floats(128), 77]),
    ("optional_bias", [4], [256], 0, [Floats(1000), Floats(10), 1000, 10]),
    ("optional_bias", [4], [256], 0, [Floats(1000), 0, 1000, 10]),
]


@pytest.fixture(scope="module")
def idioms(prover_for, tmp_path_factory):
    ptx = tmp_path_factory.mktemp("idioms") / "idioms.ptx"
    succeed(toolkit("nvcc"), "-ptx", "-arch=sm_90", PROGRAMS / "idioms.cu", "-o", ptx)
    return prover_for(ptx)


@pytest.mark.parametrize("launch", IDIOMS, ids=lambda launch: launch[0])
def test_an_ordinary_kernel_is_proven_unless_a_buffer_is_a_byte_short(idioms, launch):
    name, grid, block, shared, given = launch

    def is_proven(short=None, shared=shared):
        arguments = [
            (i << 40, i << 40, (i << 40) + 4 * it - (i == short)) if type(it) is Floats else it
            for i, it in enumerate(given, 1)
        ]
        return idioms.proves(name, [*grid, 1, 1][:3], [*block, 1, 1][:3], shared, arguments)

    assert is_proven()
    assert not any(is_proven(i) for i, it in enumerate(given, 1) if type(it) is Floats)
    assert not (shared and is_proven(shared=shared - 1))


def test_threads_that_leave_a_loop_early_keep_their_own_values(load):
    code = "mov.b32 i, 0; L: add.s32 i, i, 1; setp.le.s32 g, i, tx; @g bra L;"
    prover, _ = load([random_indices.in_buffer("k", code + "mul.wide.s32 d, i, 4; ||")])
    assert proves(prover, "k", ((1, 1, 1), (1, 1, 1), [0, 0]), 4, 8)
    assert not proves(prover, "k", ((1, 1, 1), (4, 1, 1), [0, 0]), 5, FAR)
