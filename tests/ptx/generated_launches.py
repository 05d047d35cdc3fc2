"""Gives each generated kernel a correct launch whose arrays just fit, and faulty ones near it.

usage: generated_launches.py SEED FOLDER, which writes the program and its plans there.
"""

import contextlib
import functools
import itertools
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import generated_kernels
import generated_model
from generated_kernels import SPACES, Kernel
from generated_model import UnusableError
from generated_patterns import PATTERNS, SCALARS

ROUNDS = 5
MOST_BYTES = {"global": 1 << 16, "static": 1 << 13, "dynamic": 1 << 13, "local": 1 << 10}
RED_ZONE = 512
MAP_LENGTH = 16
WAYS = ["direct"] * 4 + ["graph", "update"]


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    grid: tuple
    block: tuple
    scalars: dict
    table: tuple  # the contents of `map`
    sizes: dict  # in bytes, of global and dynamic arrays
    offsets: dict  # in bytes, of the pointers into global arrays
    change: str = ""  # what makes it faulty

    def indices(self):
        body, types = self.kernel.body(), self.kernel.types()
        return generated_model.indices(body, types, self.grid, self.block, self.scalars, self.table)

    def fault_at(self, array, site, index):
        size = self.sizes.get(array.name, array.length * array.width)
        start = self.offsets.get(array.name, 0) + index * array.width
        width = site.lanes * array.width
        if 0 <= start <= size - width:
            return "misaligned" if start % width else None
        # Shared and local addresses have 32 bits, and may wrap back into their array.
        if array.home != "global" and start % 2**32 <= size - width:
            raise UnusableError
        # A write that lands in another buffer is carried out, and could change `map`.
        is_far = array.home == "global" and not -RED_ZONE <= start <= size + RED_ZONE - width
        if is_far and site.access != "read" and self.kernel.mentions("map"):
            raise UnusableError
        return "out-of-bounds"

    @functools.cached_property
    def faults(self):
        """Each as its line in the body, kind, access and space."""
        arrays = {array.name: array for array in self.kernel.arrays}
        return {
            (site.line, kind, site.access, SPACES[arrays[site.array].home])
            for site, used in self.indices()
            for index in used
            if (kind := self.fault_at(arrays[site.array], site, index))
        }

    def line(self, way):
        """As generated_runner.cuh reads it."""
        buffers = [number for name, at in self.offsets.items() for number in (self.sizes[name], at)]
        dynamic = sum(size for name, size in self.sizes.items() if name not in self.offsets)
        words = [self.kernel.name, way, int(not self.change), *self.grid, *self.block, dynamic]
        words += [*self.table, len(self.offsets), *buffers, *self.scalars.values()]
        return " ".join(map(str, words))


def random_shape(rng, kernel):
    if kernel.mentions("z"):
        return (rng.randint(1, 2), rng.randint(1, 2), 2), (4, rng.randint(2, 3), rng.randint(1, 3))
    if kernel.mentions("y"):
        return (rng.randint(1, 3), rng.randint(1, 2), 1), (rng.choice([5, 8]), rng.randint(2, 4), 1)
    return (rng.randint(1, 3), 1, 1), (rng.choice([16, 24, 32, 33, 48]), 1, 1)


def random_scalars(rng, kernel):
    scalars = {"mark": rng.getrandbits(31)}
    lanes = {array.name: array.lanes for array in kernel.arrays}
    for name in list(kernel.types())[1:]:
        letter, array = name.split("_")
        scalars[name] = lanes[array] if letter == "skew" else rng.choice(SCALARS[letter][1])
    return scalars


def reach(launch, array):
    """The first element that the array's pattern uses, and the one after its last."""
    used = [index for site, some in launch.indices() if site.array == array.name for index in some]
    if len(set(used)) < 2:
        raise UnusableError
    return min(used), max(used) + array.lanes


def fitted(launch):
    """Each array ends with the last element that is used, and none that is used lies before it."""
    arrays, sizes, offsets = [], {}, {}
    for array in launch.kernel.arrays:
        first, end = reach(launch, array)
        shift = max(-first, 0)
        if array.home == "local":  # a frame is rounded up, and the rest counts as the array's
            shift += -(end + shift) % (16 // array.width)
        length = (max(end, 0) if array.home == "global" else end) + shift
        if length < 4 or length * array.width > MOST_BYTES[array.home]:
            raise UnusableError
        if array.home in ("global", "dynamic"):
            sizes[array.name] = length * array.width
        if array.home == "global":
            offsets[array.name], shift = shift * array.width, 0
        arrays.append(replace(array, length=length, shift=shift))
    kernel = replace(launch.kernel, arrays=tuple(arrays))
    return replace(launch, kernel=kernel, sizes=sizes, offsets=offsets)


def correct_launch(rng, pattern):
    while True:
        kernel = generated_kernels.random_kernel(rng, pattern)
        table = tuple(rng.randrange(24) for _ in range(MAP_LENGTH))
        shape, scalars = random_shape(rng, kernel), random_scalars(rng, kernel)
        with contextlib.suppress(UnusableError):
            return fitted(Launch(kernel, *shape, scalars, table, {}, {}))


def smaller_buffers(launch):
    for array in launch.kernel.arrays:
        if size := launch.sizes.get(array.name):
            sizes = launch.sizes | {array.name: size - array.width}
            yield replace(launch, sizes=sizes, change=f"{array.name} is one element shorter")


def moved_pointers(launch):
    for array in launch.kernel.arrays:
        if array.home != "global":
            continue
        for step in sorted({array.width, -array.width, array.width * array.lanes}):
            offsets = launch.offsets | {array.name: launch.offsets[array.name] + step}
            yield replace(launch, offsets=offsets, change=f"{array.name} moves by {step} bytes")


def misaligned_pointers(launch):
    """The buffer grows too, so that alignment is all that is wrong."""
    for array in launch.kernel.arrays:
        if array.home == "global" and array.width * array.lanes > 1:
            step = array.width * array.lanes // 2
            sizes = launch.sizes | {array.name: launch.sizes[array.name] + step}
            offsets = launch.offsets | {array.name: launch.offsets[array.name] + step}
            change = f"{array.name} is misaligned by {step} bytes"
            yield replace(launch, sizes=sizes, offsets=offsets, change=change)


def other_scalars(launch, steps):
    for name, kind in list(launch.kernel.types().items())[1:]:
        least = -(2**31) if kind == "int" else 0
        for step in steps:
            value = (launch.scalars[name] + step - least) % 2**32 + least
            change = f"{name} is {value}, not {launch.scalars[name]}"
            yield replace(launch, scalars=launch.scalars | {name: value}, change=change)


def near_scalars(launch):
    return other_scalars(launch, [1, -1, 2, -2])


def far_scalars(launch):
    return other_scalars(launch, [-12, 100, -100, 1 << 20, 1 << 30, 1 << 31])


def misaligning_skews(launch):
    return (other for other in other_scalars(launch, [-1]) if other.change.startswith("skew"))


def larger_shapes(launch):
    for field in ("grid", "block"):
        old = getattr(launch, field)
        for axis in range(3):
            new = tuple(extent + (i == axis) for i, extent in enumerate(old))
            yield replace(launch, **{field: new}, change=f"the {field} is {new}, not {old}")


def other_tables(launch):
    for value in (max(launch.table) + 1, -1, 100) if launch.kernel.mentions("map") else ():
        yield replace(launch, table=(value, *launch.table[1:]), change=f"map[0] is {value}")


CHANGES = [
    smaller_buffers,
    moved_pointers,
    misaligned_pointers,
    misaligning_skews,
    near_scalars,
    far_scalars,
    larger_shapes,
    other_tables,
]


def is_faulty(launch):
    try:
        return bool(launch.faults)
    except UnusableError:
        return False


def faulty_launches(rng, correct):
    """At most one of each kind of change, and no more than there are rounds."""
    chosen = []
    for change in rng.sample(CHANGES, len(CHANGES)):
        candidates = list(change(correct)) if len(chosen) < ROUNDS else []
        rng.shuffle(candidates)
        chosen += itertools.islice(filter(is_faulty, candidates), 1)
    return chosen


def faulty_twins(rng, correct):
    """An array that the kernel declares has its size in the code, so it takes another kernel."""
    for array in correct.kernel.arrays:
        if array.home not in ("static", "local"):
            continue
        before = array.shift - reach(correct, array)[0] - array.lanes
        options = [{"shift": array.shift + array.lanes}, {"shift": before}]
        options += [{"length": array.length - 1}] * 2 * (array.home == "static")
        option = rng.choice(options)
        twin = replace(array, **option)
        arrays = tuple(twin if other is array else other for other in correct.kernel.arrays)
        kernel = Kernel(f"{correct.kernel.name}_twin_{array.name}", arrays)
        yield replace(correct, kernel=kernel, change=f"{array.name} has {option}")


class Program:
    """A program's source, and the plans that it can be run with: lists of launches with their way.

    Plan 0 has the correct launches. A process reports each instruction once, so the others have at
    most one faulty launch of a kernel. That comes right after the correct one, and would be
    missed if the proof of that one were used again.
    """

    def __init__(self, seed):
        rng = random.Random(seed)
        self.plans = [[] for _ in range(1 + ROUNDS)]
        for pattern in PATTERNS:
            correct = correct_launch(rng, pattern)
            self.plans[0].append((correct, rng.choice(["direct", "direct", "graph"])))
            rounds = rng.sample(self.plans[1:], ROUNDS)
            for plan, faulty in zip(rounds, faulty_launches(rng, correct), strict=False):
                way = rng.choice(WAYS)
                plan += [(correct, "graph" if way == "update" else way), (faulty, way)]
            for twin in filter(is_faulty, faulty_twins(rng, correct)):
                rounds[-1].append((twin, "direct"))
        kernels = {launch.kernel: None for plan in self.plans for launch, _ in plan}
        self.source, self.starts = generated_kernels.source(kernels)

    def write(self, folder):
        (folder / "program.cu").write_text(self.source)
        for number, plan in enumerate(self.plans):
            lines = [launch.line(way) + "\n" for launch, way in plan]
            (folder / f"{number}.plan").write_text("".join(lines))

    def expected(self, number):
        """A plan's findings, each as its kernel, line, kind, access and space."""
        return {
            (launch.kernel.name, self.starts[launch.kernel.name] + line, *facts)
            for launch, _ in self.plans[number]
            for line, *facts in launch.faults
        }


if __name__ == "__main__":
    Program(int(sys.argv[1])).write(Path(sys.argv[2]))
