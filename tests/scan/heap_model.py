"""Seeded heaps as ELF core files, and the paths in them by brute force."""

import platform
import random
import struct

MODULE, DATA, HEAPS = 0x400000, 0x402000, (0x10000000, 0x7F0000001000)
MACHINE, STATUS_SIZE = {"x86_64": (62, 336), "aarch64": (183, 392)}[platform.machine()]


def elf_start(kind, segments):
    header = struct.pack(
        "<4sBBB9xHHIQQQIHHHHHH",
        b"\x7fELF",
        2,
        1,
        1,
        kind,
        MACHINE,
        1,
        0,
        64,
        0,
        0,
        64,
        56,
        len(segments),
        0,
        0,
        0,
    )
    return header + b"".join(struct.pack("<IIQQQQQQ", *segment) for segment in segments)


def note(kind, body):
    return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)


class Heap:
    """`memory` has the bytes of a module's data and of two heaps, by their addresses."""

    def __init__(self, data_size, heap_size, shift=0):
        self.data = DATA + shift
        self.memory = {self.data: bytearray(data_size)} | {
            start + shift: bytearray(heap_size) for start in HEAPS
        }
        size = len(self.memory[self.data])
        page = elf_start(
            3, [(1, 4, 0, 0, 0, 4096, 4096, 4096), (1, 6, 4096, DATA - MODULE, 0, size, size, 4096)]
        )
        self.page = {MODULE + shift: page.ljust(4096, b"\0")}

    def put(self, location, value):
        start = max(start for start in self.memory if start <= location)
        struct.pack_into("<Q", self.memory[start], location - start, value)

    def core(self):
        parts = sorted((self.page | self.memory).items())
        files = (
            struct.pack("<5Q", 1, 4096, parts[0][0], parts[0][0] + 4096, 0)
            + b"/absent/\x1b[1mapp\0"
        )
        notes = note(1, bytes(STATUS_SIZE)) + note(0x46494C45, files)
        at = 64 + 56 * (len(parts) + 1)
        segments = [(4, 0, at, 0, 0, len(notes), 0, 4)]
        for start, content in parts:
            at += segments[-1][5]
            segments.append(
                (1, 6 if start in self.memory else 4, at, start, 0, len(content), len(content), 1)
            )
        return elf_start(4, segments) + notes + b"".join(content for _, content in parts)

    def pointers(self, alignment):
        mapped = [
            range(start, start + len(content))
            for start, content in (self.page | self.memory).items()
        ]
        words = {
            start + at: int.from_bytes(content[at : at + 8], "little")
            for start, content in (self.page | self.memory).items()
            for at in range(0, len(content), alignment)
        }
        return {place: value for place, value in words.items() if any(value in it for it in mapped)}

    def paths(self, target, depth, max_offset, align=8, loops=False, any_root=False, per_node=0):
        """Tries every offset at every step, forwards. A path is a root's address and offsets."""
        pointers, found = self.pointers(align), []
        values = set(pointers.values())

        def is_near(address, offset):
            return (
                not per_node or sum(address - less in values for less in range(offset)) < per_node
            )

        def extend(places, offsets):
            for offset in range(max_offset + 1):
                address = pointers[places[-1]] + offset
                if (address != target and address not in pointers) or not is_near(address, offset):
                    continue
                if address in places and not loops:
                    continue
                if address == target:
                    found.append((places[0], [*offsets, offset]))
                if address in pointers and len(places) < depth and (loops or address != target):
                    extend([*places, address], [*offsets, offset])

        for place in pointers:
            if (any_root or place - self.data in range(len(self.memory[self.data]))) and (
                loops or place != target
            ):
                extend([place], [])
        return found


def random_heap(seed, words=300, share=0.3, alignment=8):
    """With cycles, many pointers to a few places, and numbers that are no pointers."""
    chooser, heap = random.Random(seed), Heap(128, 8 * words)
    places = [
        start + at
        for start, content in heap.memory.items()
        for at in range(0, len(content) - 7, alignment)
    ]
    popular = chooser.sample(places, 3)
    for place in chooser.sample(places, int(len(places) * share * alignment / 8)):
        near = [place, chooser.choice(popular), chooser.choice(places) + chooser.randrange(8)]
        heap.put(
            place,
            chooser.choice([*near, *chooser.choices(places, k=8), 5, HEAPS[0] - 8, 2**64 - 1]),
        )
    return heap, chooser.choice(popular) + chooser.choice([0, 3, 8])
