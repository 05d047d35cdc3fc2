"""Makes the fuzzers' first inputs.

usage: seeds.py OUT [FOLDER]...

OUT gets a folder for each fuzzer, with what is in inputs/, some made-up inputs, and the recordings,
snapshots, captures, PTX and images that lie in or below each FOLDER.
"""

import hashlib
import re
import struct
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "ptx"))
import random_ptx  # noqa: E402

LARGEST = 64 << 10
SEPARATOR = b"\n--next--\n"
SEALED = 1 << 30
PARTS = {
    "holders": b'{"pid":7,"buffer":2,"reachable":true,"text":"a -> +8","path":{"root":1}}\n'
    b'{"pid":7,"finding":1,"count":2,"text":"b","path":{}}\n{"note":"a note"}\n',
    "frameworks": b"PyTorch\tA=1\tto see\nJAX\t\ta note\n",
    "suppressions": b"known\0[a]\nkind = double-free\nstack = *\n\0",
}


def records_of(stream):
    """A stream's records, the shared lane's first."""
    lanes = {1: b"", 2: b""}
    [at], [end] = struct.unpack_from("<I", stream, 12), struct.unpack_from("<Q", stream, 32)
    while at < end:
        lane, size, state = struct.unpack_from("<III", stream, at)
        lanes[lane] += stream[at + 16 : at + state % SEALED]
        at += size
    return lanes[1] + lanes[2]


def recordings(folder):
    """As fuzz_recording.c takes them."""

    def read(path):
        return path.read_bytes() if path.exists() else b""

    first, *others = sorted(folder.glob("*.stream")) or [folder / "absent"]
    streams = [read(it) for it in [first, *others]]
    sides = [read(first.with_suffix(suffix)) for suffix in (".warps", ".steps")]
    parts = [read(folder / name) or made_up for name, made_up in PARTS.items()]
    for form in (bytes, records_of):
        own, second = (form(it) if it else b"" for it in [*streams, b""][:2])
        yield SEPARATOR.join([read(folder / "manifest"), own, *sides, second, *parts])


def kernels(ptx):
    """The module with one kernel at a time, and without what it then does not name."""
    ptx = re.sub(r"(?m)^\s*//.*\n|^\s*\.section[^}]*}", "", ptx)
    pattern = r"(?ms)^[.\w ]*\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*(?:;|\{.*?^\}$)"
    for kernel in re.finditer(pattern, ptx):
        if kernel[1] == "entry":
            own = kernel[0]
            yield re.sub(pattern, lambda it, own=own: it[0] if it[2] in own else "", ptx).encode()


def random_module(seed):
    text = random_ptx.HEAD + random_ptx.kernel("k", random_ptx.random_code(seed))
    if seed % 3 == 0:
        text = text.replace("sm_90", "sm_90, texmode_independent")
        text = re.sub(r"\.u64 ([AB]),", r".u64 .ptr .global \1,", text)
    return text.encode()


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


HEAP, NOWHERE = 0x10000, 1 << 62
MEMORY = words(*(HEAP + index * 56 % 576 for index in range(80)))


def snapshot(choices):
    """Some memory full of pointers, with a root of each kind and a buffer. `choices` ends it."""
    spans = [(HEAP + 16 * kind, HEAP + 16 * kind + 16) for kind in range(5)]
    spans.append((NOWHERE, NOWHERE + 8))
    sections = [
        words(HEAP, HEAP + 4096, HEAP + 8192, HEAP + 9000),
        words(HEAP, len(MEMORY), 264),
        b"".join(words(*span, span[0], 0, kind, 1 | 6 << 32) for kind, span in enumerate(spans)),
        words(HEAP + 256, 64, 1, 1),
        words(HEAP + 512),
        words(HEAP, HEAP + 4096),
        words(HEAP + 8, NOWHERE),
        b"\0name\0abcd\0a note\n",
        words(HEAP + 16, HEAP + 8192),
        b"",
    ]
    body, places = MEMORY, b""
    for section in sections:
        places += words(264 + len(body), len(section))
        body += section
    facts = words(1, 1, HEAP + 256, HEAP + 320, 0, 0, 0, 7, 3, 11)
    return b"gpuvetP\n" + words(1, 264 + len(body)) + facts + places + body + choices


def core():
    """The same memory as an x86-64 core file, with a thread and a mapped file."""

    def note(kind, body):
        return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body

    notes = note(1, bytes(112) + words(*[HEAP + 64] * 28)) + note(3, bytes(136))
    notes += note(6, words(3, HEAP + 64, 7, HEAP, 0, 0))
    notes += note(0x46494C45, words(1, 4096, HEAP, HEAP + 4096, 0) + b"/absent\0")
    head = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    head += words(4, 176, 0, 0, len(notes), 0, 4)
    head += words(1 | 6 << 32, 176 + len(notes), HEAP, 0, 176 + len(MEMORY), 4096, 4096)
    return head + notes + head + MEMORY + words(0x400201, 0)


def entry(kind, data=b"", flags=0, plain=0):
    packed = len(data) if flags else 0
    return struct.pack("<HHIQI8xI8xQ8xQ", kind, 1, 64, len(data), packed, 90, flags, plain) + data


def fatbin(entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def cubin(sections):
    body = b"".join(b"\0" + name.encode() for name in sections) + b"\0"
    table = struct.pack("<24xQQ24x", 64, len(body))
    for name, data in sections.items():
        table += struct.pack("<I20xQQ24x", body.index(name.encode()), 64 + len(body), len(data))
        body += data
    fields = (2, 190, 1, 0, 0, 64 + len(body), 90, 64, 0, 0, 64, len(sections) + 1, 0)
    return struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", *fields) + body + table


def line_table(folder, files):
    head = b"\1\1\0\1\1" + folder + b"\0\0" + b"a.cu\0\1\0\0" * files + b"\0"
    unit = struct.pack("<HI", 2, len(head)) + head + b"\0\1\1"
    return struct.pack("<I", len(unit)) + unit


def images():
    ptx = random_ptx.HEAD.encode()[:200] + b"\n.visible .global .u32 count = 1;\n"
    table = line_table(b"folder", 2)
    code = cubin({".nv_debug_ptx_txt": ptx, ".nv_debug_line_sass": table, ".debug_line": table})
    as_lz4 = bytes([0xF0, len(ptx) - 15]) + ptx
    both = fatbin(entry(2, code) + entry(1, as_lz4, 0x2000, len(ptx)))
    return [code, both, fatbin(entry(1, ptx))]


def record(kind, body, tail=b""):
    padding = bytes(-len(body + tail) % 8)
    return struct.pack("<HHI", kind, len(body), len(tail)) + body + tail + padding


def numbers(*values):
    return struct.pack(f"<{len(values)}I", *values)


def string(number, text):
    return record(1, numbers(number), text.encode())


def findings():
    """A check of two ranks, with a finding of each kind in a kernel that has a long name."""
    name = "_ZN12_GLOBAL__N_16kernelIN2ns5outerINS1_" + "99" + "a" * 99 + "EEEZ4mainEUlvE_EEvPT_T0_"
    own = string(1, name) + string(2, "a.cu") + record(5, numbers(1, 1, 1, 2))
    for kind in range(1, 10):
        facts = numbers(kind, kind % 4, kind % 5, kind * 3, 1, 0, 0, 2, kind, 0, 1, 0, 0, 2, kind)
        own += record(9, words(kind, 2, 1, HEAP, 4, 8, 8) + facts + bytes(28), b"a[i] = 0;")
    manifest = b"gpuvetR\n" + numbers(1, 48, 3, 0, 0, 0) + words(2, 2) + b"check\0app\0"
    first, second = (record(14, numbers(rank, 2)) + own for rank in range(2))
    return SEPARATOR.join([manifest, first, b"", b"", second, *PARTS.values()])


def made_up():
    yield "recording", findings()
    yield from (("image", each) for each in images())
    yield from (("ptx", random_module(seed)) for seed in range(24))
    for flags, slices in [(0, 0), (0x2F, 0), (0x10, 0), (0x40, 1), (0x40, 4), (0x41, 9)]:
        yield "snapshot", snapshot(bytes([flags, 2, 64, 0, slices, 7, 0, 0]) + bytes(8))
    # Saved searches whose hashes hold, with a wrong depth, level, path, set, sum or item.
    for part, place in [(0, 2), (0, 10), (1, 1), (1, 6), (2, 0), (3, 3), (3, 10), (4, 0), (14, 0)]:
        for slices in (2, 12):
            choices = bytes([0x41, 2, 64, 0, slices, part, place, 0]) + words(0xFFFFFFF0FFFFFF00)
            yield "snapshot", snapshot(choices)
    yield "snapshot", core()


def found(path):
    data = path.read_bytes()
    if data.startswith(b"gpuvetR\n"):
        yield from (("recording", each) for each in recordings(path.parent))
    elif data.startswith(b"gpuvetP\n"):
        yield "snapshot", data
    elif path.name == "manifest.json":
        yield "capture", data
    elif path.suffix == ".supp":
        yield "suppressions", data
    elif path.suffix in {".ptx", ".cubin", ".fatbin", ".o"}:
        yield "image", data
    if path.suffix == ".ptx":
        yield from (("ptx", each) for each in kernels(data.decode()))


def main(out, *folders):
    seeds = [(path.parent.name, path.read_bytes()) for path in HERE.glob("inputs/*/*")]
    seeds += made_up()
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        try:
            seeds += found(path) if path.is_file() else []
        except (struct.error, KeyError, UnicodeError):
            print(f"seeds.py: {path} is damaged, and left out", file=sys.stderr)
    for fuzzer, data in seeds:
        if len(data) <= LARGEST:
            Path(out, fuzzer).mkdir(parents=True, exist_ok=True)
            Path(out, fuzzer, hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
