"""Input beyond each limit of docs/limits.md is refused by name, and lookalikes are not slow."""

import json
import os
import struct

import pytest
import seeds
from seeds import cubin, entry, fatbin, line_table, numbers, record, string, words

FAILED = 125
HEAD = ".version 8.3\n.target sm_90\n.address_size 64\n"


def refusal(done):
    assert done.returncode == FAILED, done.stdout[:1000]
    return done.stdout + done.stderr


# PTX and images.


@pytest.fixture
def instrument(gpuvet, build, tmp_path):
    if not (build / "src/ptx/libptx.a").exists():
        pytest.skip("this build has no CUDA support")

    def run(data):
        (tmp_path / "module").write_bytes(data if isinstance(data, bytes) else data.encode())
        return gpuvet("instrument", tmp_path / "module")

    return run


def kernel(body, before=""):
    registers = ".reg .b64 a, r<99999>; .reg .b32 x, s<99999>; .reg .pred p;"
    return f"{HEAD}{before}.entry k(.param .u64 A) {{{registers} ld.param.u64 a, [A]; {body} ret;}}"


def repeated(count, text):
    return "".join(text.format(i=i, next=i + 1) for i in range(count))


def switches(count):
    targets = "T: .branchtargets " + ", ".join(f"L{i}" for i in range(count)) + ";"
    return kernel(targets + repeated(count, "L{i}: brx.idx x, T;"))


SHAPES = {
    "following its control flow": (switches, 2000),
    "following its registers": (
        lambda count: kernel("L:" + repeated(count, "add.s32 s{i}, s{i}, 1; @p bra L;")),
        7000,
    ),
    "following its pointers": (
        lambda count: kernel("ld.u64 {a" + repeated(count, ", r{i}") + "}, [a];"),
        20000,
    ),
    "planning the code to add": (lambda count: kernel(repeated(count, "op{i} [a];")), 10000),
    "writing the new code": (
        lambda count: kernel("{ .reg" + " .b32" * count + repeated(count, " t{i},") + " t; }"),
        9000,
    ),
}


@pytest.mark.parametrize("task", SHAPES)
def test_ptx_whose_work_grows_faster_than_its_text_is_refused(instrument, task):
    shape, count = SHAPES[task]
    assert f"too complex: {task} exceeds the limit on work" in refusal(instrument(shape(count)))
    assert instrument(shape(count // 10)).returncode == 0


@pytest.mark.parametrize(
    ("message", "shape", "most"),
    [
        ("nested too deeply", lambda count: "{" * count + "}" * count, 256),
        ("more than 64 modifiers", lambda count: "nop" + ".x" * count + ";", 64),
        ("longer than 1 MiB", lambda count: "L" * count + ":", 1 << 20),
    ],
)
def test_ptx_is_taken_up_to_a_limit_and_no_further(instrument, message, shape, most):
    assert instrument(kernel(shape(most))).returncode == 0
    assert message in refusal(instrument(kernel(shape(most + 1))))


def spaced_ptx(size):
    """A fat binary with a zstd frame of some PTX, and then `size` spaces in runs."""

    def block(kind, length, data, is_last=False):
        return (length << 3 | kind << 1 | is_last).to_bytes(3, "little") + data

    ptx, run = kernel("").encode(), 128 << 10
    frame = b"\x28\xb5\x2f\xfd\xe0" + words(len(ptx) + size) + block(1, run, b" ") * (size // run)
    return fatbin(entry(1, frame + block(0, len(ptx), ptx, True), 0x8000, len(ptx) + size))


def test_a_fat_binary_that_expands_beyond_reason_is_refused(instrument):
    assert instrument(spaced_ptx(1 << 20)).returncode == 0
    assert "more than 1000 times its size" in refusal(instrument(spaced_ptx(1 << 30)))


def test_a_fat_binary_with_too_many_entries_is_refused(instrument):
    most = entry(1, kernel("").encode()) + entry(9) * 65535
    assert instrument(fatbin(most)).returncode == 0
    assert "more than 65536 entries" in refusal(instrument(fatbin(most + entry(9))))


def test_a_cubin_with_too_many_lines_is_refused(instrument):
    text = cubin({".nv_debug_ptx_txt": bytes((1 << 24) + 1)})
    assert "more than 16777216 lines" in refusal(instrument(text))


@pytest.mark.parametrize(
    ("length", "files", "is_used"), [(4095, 1, True), (4096, 1, False), (1, 16385, False)]
)
def test_an_outsized_line_table_is_left_out(instrument, gpuvet, tmp_path, length, files, is_used):
    table = line_table(b"d" * length, files)
    sections = {".nv_debug_line_sass": table, ".debug_line": table}
    assert instrument(cubin({".nv_debug_ptx_txt": kernel("").encode(), **sections})).returncode == 0
    assert ("d/a.cu" in gpuvet("instrument", tmp_path / "module", "-o", "-").stdout) == is_used


# Recordings.


def write_recording(folder, verb, records):
    """One stream, with up to 4096 of the records in each chunk."""
    folder.mkdir(exist_ok=True)
    manifest = b"gpuvetR\n" + numbers(1, 48, 2, 0, 0, 0) + words(1, 1) + f"{verb}\0app\0".encode()
    (folder / "manifest").write_bytes(manifest)
    chunks = b""
    for first in range(0, len(records), 4096):
        body = b"".join(records[first : first + 4096])
        size = max(16 + len(body), 4096)
        chunks += (numbers(1, size, 16 + len(body), 0) + body).ljust(size, b"\0")
    head = b"gpuvetS\n" + numbers(1, 296, 7, 0) + words(0, 296 + len(chunks)) + bytes(256)
    (folder / "1-7.stream").write_bytes(head + chunks)
    return folder


def call(number):
    return string(number, f"f{number}()") + record(15, words(0) + numbers(1, number))


def batch(count):
    return record(31, words(0, count, 0, count, 0) + numbers(1, 0, 0, 0, 0, 2))


def endings(count):
    tail = b"".join(words(1, 0, error) for error in range(count))
    return [batch(count), record(32, words(0, 0, 0, 0) + numbers(1, 1), tail)]


COUNTS = {
    "frames": ("check", 1024, lambda count: [record(3, numbers(1, count), bytes(8 * count))]),
    "programs and libraries": ("check", 16384, lambda count: [record(2, bytes(32))] * count),
    "functions": ("trace", 4096, lambda count: [call(i + 1) for i in range(count)]),
    "devices": (
        "trace",
        4096,
        lambda count: [record(23, words(0, 0) + numbers(1, i, 0, 0)) for i in range(count)],
    ),
    "views": ("trace", 8192, lambda count: [record(21, bytes(56))] * count),
    "ways": ("steps", 4096, endings),
}


@pytest.mark.parametrize("things", COUNTS)
def test_a_recording_with_too_many_of_something_has_lost_data(gpuvet, tmp_path, things):
    verb, most, records = COUNTS[things]
    assert gpuvet("report", write_recording(tmp_path, verb, records(most))).returncode == 0
    done = gpuvet("report", write_recording(tmp_path, verb, records(most + 1)))
    assert f"more than {most} {things}" in refusal(done)


@pytest.mark.parametrize("name", ["manifest", "holders", "frameworks", "suppressions"])
def test_an_outsized_file_of_a_recording_is_not_read(gpuvet, tmp_path, name):
    write_recording(tmp_path, "check", [])
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, (64 << 20) + 1)
    assert "larger than 64 MiB" in refusal(gpuvet("report", tmp_path))


def test_a_damaged_line_of_holders_is_a_loss(gpuvet, tmp_path):
    (write_recording(tmp_path, "check", []) / "holders").write_text("[" * 100000)
    assert "holders is damaged" in refusal(gpuvet("report", tmp_path))


def write_steps(folder, instances, entries, body):
    """`entries` has an instance and its steps for each chunk, which is all of `body`."""
    head = len(body) // 8 | 7 << 21
    block = b"".join(words(instance, steps << 16, head) for instance, steps in entries)
    block = numbers(len(entries), len(body) // 8) + block + body
    write_recording(folder, "steps", [batch(instances)])
    (folder / "1-7.steps").write_bytes(b"gpuvetV\n" + numbers(1, 16) + block)
    return folder


RESET, END, STEP = words(1 << 1), words(2 << 1), words(1)


def test_instances_that_left_nothing_are_counted_and_not_visited(gpuvet, tmp_path):
    count = (1 << 32) - 1
    first = write_steps(tmp_path / "a", count, [(count - 5, 1)], RESET + STEP + END)
    second = write_steps(tmp_path / "b", count, [(count - 5, 2)], RESET + STEP * 2 + END)
    done = gpuvet("diff", first, second)
    assert (done.returncode, f"instance {count - 5}" in done.stdout) == (1, True), done.stdout
    assert f"{count - 1} " in refusal(gpuvet("diff", first, first))


def test_chunks_cannot_share_their_words(gpuvet, tmp_path):
    write_steps(tmp_path, 2, [(0, 1), (1, 1)], RESET + STEP + END)
    assert gpuvet("report", tmp_path, "--instance", 0).returncode == 0
    assert "no step of instance 1" in refusal(gpuvet("report", tmp_path, "--instance", 1))


def test_much_keyed_state_is_taken_in_any_order_and_shown_in_order(gpuvet, tmp_path):
    keys = range(300000, 0, -1)
    stores = b"".join(words(20 << 1 | 1 << 14, key) for key in keys)
    write_steps(tmp_path, 1, [(0, 1)], RESET + stores + STEP + END)
    write_recording(tmp_path, "steps", [batch(1)[:-4] + numbers(0)])
    lines = gpuvet("report", tmp_path, "--instance", 0).stdout.splitlines()
    assert [int(line.split()[2], 16) for line in lines if "storage at" in line] == sorted(keys)


# Snapshots.


def changed_snapshot(path, offset, data):
    whole = seeds.snapshot(b"")
    path.write_bytes(whole[:offset] + data + whole[offset + len(data) :])
    return path


SIZE, ALIGNMENT, RANGES, EXTENTS = 16, 92, 104, 120


def test_a_snapshot_with_an_outsized_list_is_refused(gpuvet, tmp_path):
    path = changed_snapshot(tmp_path / "snapshot", RANGES, words(0, (1 << 30) + 16))
    with path.open("r+b") as file:
        file.truncate(2 << 30)
        file.seek(SIZE)
        file.write(words(2 << 30))
    assert "a list of more than 1 GiB" in refusal(gpuvet("scan", path, "--list"))


@pytest.mark.parametrize(("copies", "status"), [(1, 0), (9, FAILED)])
def test_a_snapshot_cannot_have_more_memory_than_bytes(gpuvet, tmp_path, copies, status):
    extents = b"".join(words(seeds.HEAP * i, 640, 0) for i in range(copies))
    path = changed_snapshot(tmp_path / "snapshot", EXTENTS, words(264, len(extents)))
    path.write_bytes(path.read_bytes()[:264] + extents + path.read_bytes()[264 + len(extents) :])
    assert gpuvet("scan", path, "--list").returncode == status


def test_a_map_with_an_impossible_alignment_is_refused(gpuvet, tmp_path):
    path = changed_snapshot(tmp_path / "map", ALIGNMENT, numbers(3))
    assert "is damaged" in refusal(gpuvet("scan", path))


def test_a_core_file_cannot_have_more_memory_than_bytes(gpuvet, tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("the core file is one of x86-64")
    core = seeds.core()
    whole = b"".join(words(1 | 6 << 32, 0, i << 20, 0, 1024, 1024, 8) for i in range(1, 9))
    head = core[:32] + words(len(core)) + core[40:56] + struct.pack("<H", 9)
    (tmp_path / "core").write_bytes(head + core[58:] + core[64:120] + whole)
    assert "its segments overlap" in refusal(gpuvet("scan", tmp_path / "core", "--list"))


# JSON and text.

JSON = {
    "maximum parsing depth": lambda: "[" * 100000,
    "more than 2097152 values": lambda: "[" + "0," * (1 << 21) + "0]",
}


def replay(gpuvet, folder, manifest):
    (folder / "problem_size").touch()
    (folder / "manifest.json").write_text(manifest)
    return gpuvet("replay", folder)


@pytest.mark.parametrize("message", JSON)
def test_json_that_is_too_deep_or_has_too_many_values_is_refused(gpuvet, tmp_path, message):
    text = '{"pc":' + JSON[message]() + "}"
    assert message in refusal(replay(gpuvet, tmp_path, text))
    steps = write_steps(tmp_path / "steps", 1, [(0, 1)], RESET + STEP + END)
    assert message in refusal(gpuvet("diff", steps, tmp_path / "manifest.json"))


@pytest.mark.parametrize("key", ["arguments", "buffers"])
def test_a_case_with_too_many_arguments_or_buffers_is_refused(gpuvet, tmp_path, key):
    manifest = json.dumps({"arguments": [], "buffers": [], key: [{}] * 32769})
    assert "more than 32768 arguments or buffers" in refusal(replay(gpuvet, tmp_path, manifest))


def test_an_outsized_manifest_of_a_case_is_not_read(gpuvet, tmp_path):
    (tmp_path / "problem_size").touch()
    (tmp_path / "manifest.json").touch()
    os.truncate(tmp_path / "manifest.json", (64 << 20) + 1)
    assert "too large" in refusal(gpuvet("replay", tmp_path))


def test_a_line_without_an_end_is_refused(gpuvet, tmp_path):
    steps = write_steps(tmp_path / "steps", 1, [(0, 1)], RESET + STEP + END)
    (tmp_path / "zeros").touch()
    os.truncate(tmp_path / "zeros", 1 << 30)
    assert "the limit is 64 MiB" in refusal(gpuvet("diff", steps, tmp_path / "zeros"))
    done = gpuvet("report", steps, "--suppressions", tmp_path / "zeros")
    assert "the limit is 16 MiB" in refusal(done)
