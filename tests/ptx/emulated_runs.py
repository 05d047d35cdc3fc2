"""Launches a kernel in the emulator, as it was or rewritten, with the layouts of abi.h.

A kernel takes (A, B, T, N): two buffers of SIZE bytes, a table of pointers into them, and a number.
"""

import random
import re

import emulator
from emulator import WINDOWS, cut

SIZE = 256
A, B, TABLE, STATE, ENTRY = (number << 40 for number in range(1, 6))
POINTERS = [A, B, A + SIZE // 2, B + SIZE]
SHARED_RESERVED = 1024
DYNAMIC = WINDOWS["shared"] + SHARED_RESERVED
ZONE = 4096  # a pointer this near belongs to a buffer
BUFFERS = [(A, A + SIZE), (B, B + SIZE), (TABLE, TABLE + 8 * len(POINTERS))]
SYMBOLS = {
    "dynamic": SHARED_RESERVED,
    "%dynamic_smem_size": SIZE,
    "%total_smem_size": SIZE,
    "%tid.x": 3,
    "__gpuvet_entry": ENTRY,
}
STAMP = 1 << 14
LAST, LOOKUP, ALONE, ARRAY, SHORT, LIMITED, KEEP = 1, 2, 32, 64, 128, 256, 512
SPACES = [0, WINDOWS["shared"], WINDOWS["local"]]
ROUTINE = 0xC0DE


def bounds_of(pointer):
    owners = [(lo, hi) for lo, hi in BUFFERS if lo - ZONE <= pointer <= hi]
    return owners[0] if owners else (pointer, pointer)


def holds(bounds, address, size):
    return bounds[0] <= address <= bounds[1] - size


def is_legal(address, size):
    places = [*BUFFERS, (DYNAMIC, DYNAMIC + SIZE)]
    return address % size == 0 and any(holds(place, address, size) for place in places)


class Plain(emulator.Machine):
    """Skips and lists the accesses that are misaligned or in no buffer."""

    def __init__(self, functions):
        super().__init__(functions, SYMBOLS, {})
        self.faults = []
        rng = random.Random(0)
        for start in (A, B, DYNAMIC):
            self.memory.update(enumerate(rng.randbytes(SIZE), start))
        for i, pointer in enumerate(POINTERS):
            self.write(TABLE + 8 * i, 8, pointer)

    def permits(self, address, size):
        if not is_legal(address, size):
            self.faults.append((address, size))
        return is_legal(address, size)

    def launch(self, kernel, number):
        self.call(kernel, [A, B, TABLE, number])

    def contents(self):
        return [f"{self.read(start, SIZE):x}" for start in (A, B, DYNAMIC)]


class Checked(Plain):
    """Stands in for the agent and the device's routine. No faulty access may get past them."""

    def __init__(self, module, may_prove=False):
        super().__init__(module.functions)
        self.may_prove = may_prove
        self.is_proven = False
        self.module = module
        self.precise_calls = 0
        self.kept = {}  # bounds by pointer
        self.write(ENTRY, 16, ROUTINE)

    def permits(self, address, size):
        ours = address >> 32 == WINDOWS["local"] >> 32 or STATE <= address < ENTRY + 16
        assert ours or is_legal(address, size), f"a fault at {address:#x} is carried out"
        return True

    def launch(self, kernel, number):
        arguments = [A, B, TABLE, number]
        words = [STATE, STAMP, 0]
        for parameter in self.module.slots[kernel]:
            words += bounds_of(arguments[parameter])
        pointers = [(pointer, *bounds_of(pointer)) for pointer in arguments[:3]]
        launch = ((1, 1, 1), (SYMBOLS["%tid.x"] + 1, 1, 1), SIZE, [*pointers, number])
        self.is_proven = self.may_prove and self.module.prover.proves(kernel, *launch)
        words.append(self.is_proven)
        self.call(kernel, [*arguments, sum(word << 64 * i for i, word in enumerate(words))])

    def call(self, name, arguments):
        if name != ROUTINE:
            return super().call(name, arguments)
        frame, first = WINDOWS["local"] + cut(arguments[0], 32), cut(arguments[1], 64) // 16
        assert self.read(frame, 16) == STATE | STAMP << 64
        allowed = 0
        for nth, (site, rest) in enumerate(self.module.requests[first:]):
            operands = frame + 32 + 32 * (rest >> 48 & 255)
            flags = rest >> 32 & 0xFFFF
            address = self.read(operands, 8) + cut(rest, 32, signed=True)
            if flags & KEEP:
                self.kept[address] = (self.read(operands + 8, 8), self.read(operands + 16, 8))
            elif flags & LOOKUP:
                lo, hi = self.kept.get(address) or bounds_of(address)
                self.write(operands + 8, 16, lo | hi << 64)
            else:
                self.precise_calls += nth == 0
                allowed |= self.answer(site, flags, SPACES[rest >> 56], address, operands) << nth
            if flags & LAST:
                break
        return [allowed]

    def answer(self, site, flags, window, address, operands):
        if flags & LIMITED and not self.read(operands + 24, 4):
            return True
        size, lo, hi = site & 63, self.read(operands + 8, 8), self.read(operands + 16, 8)
        address = window + cut(address, 32 if window or flags & SHORT else 64)
        if flags & ARRAY:
            lo, hi = window + lo, window + lo + cut(hi, 32)
        known = lo != hi and not flags & ALONE
        if known and not holds((lo, hi), address, size):
            self.faults.append((address, size))
            return False
        return super().permits(address, size)


class Module:
    """Rewritten PTX, what `ptx-inspect slots` says of its source, and a prover for that."""

    def __init__(self, text, slots, prover):
        self.prover = prover
        requests = re.search(r"__gpuvet_requests\[\d+\] = \{(.*?)\}", text, re.S)
        words = [int(word, 0) for word in requests[1].split(",")]
        self.requests = list(zip(words[::2], words[1::2], strict=True))
        self.functions = emulator.parse(text[requests.end() :])
        self.slots = {
            name: list(map(int, rest)) for name, *rest in map(str.split, slots.splitlines())
        }
