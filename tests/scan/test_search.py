"""Both engines against brute force, and searches that are long, capped or given bad files."""

import json
import random
import signal
import stat

import pytest
from heap_model import DATA, HEAPS, MODULE, Heap, random_heap
from scan_runs import FAILED, Scanner


def saved(tmp_path, heap, name="core"):
    (tmp_path / name).write_bytes(heap.core())
    return tmp_path / name


def listed(result):
    return [(int(path["root"]["address"], 16), path["offsets"]) for path in result["paths"]]


def in_order(paths):
    """The shortest first, and then by the smallest offsets from the target backwards."""
    return sorted(paths, key=lambda path: (len(path[1]), path[0], path[1]))


CASES = {
    "usual": ("", {}),
    "loops": ("--loops", {"loops": True}),
    "any root": ("--any-root", {"any_root": True}),
    "two offsets": ("--offsets-per-node 2", {"per_node": 2}),
    "unaligned": ("--align 1", {"align": 1}),
    "by four": ("--align 4", {"align": 4}),
}


@pytest.mark.parametrize("case", CASES)
def test_paths_are_exactly_those_of_brute_force(engine, tmp_path, case):
    options, traits = CASES[case]
    total = 0
    for seed in range((12 if case == "usual" else 8) if engine.engine == "cpu" else 3):
        heap, target = random_heap(seed, alignment=traits.get("align", 8))
        depth, max_offset = (4, 60) if case == "any root" else (6, 90)
        words = ["--target", target, "--depth", depth, "--max-offset", max_offset, *options.split()]
        result = engine(saved(tmp_path, heap), *words)
        assert in_order(listed(result)) == in_order(heap.paths(target, depth, max_offset, **traits))
        lengths = [len(offsets) for _, offsets in listed(result)]
        assert (lengths, result["complete"]) == (sorted(lengths), True)
        assert result["pointers"] == len(heap.pointers(traits.get("align", 8)))
        total += len(lengths)
    assert total > 5


def crowded():
    """More paths pass through each level than a queue holds."""
    heap = Heap(8 * 3, 8 * 40000)
    first, second = HEAPS
    for i in range(3):
        heap.put(DATA + 8 * i, second)
    for i in range(20000):
        heap.put(second + 8 * i, first + 8 * (i % 2))
    heap.put(first + 8, first + 8 * 39999)
    words = ["--target", first + 8 * 39999, "--depth", 3, "--max-offset", 8 * 20000]
    return (
        heap,
        words,
        [(DATA + 8 * j, [8 * i, 8 - i % 2 * 8, 0]) for i in range(20000) for j in range(3)],
    )


def test_a_full_queue_loses_nothing(engine, tmp_path):
    heap, words, expected = crowded()
    assert sorted(listed(engine(saved(tmp_path, heap), *words))) == sorted(expected)


def test_a_large_heap_gives_the_same_paths_however_the_work_is_shared(engine, scan, tmp_path):
    heap, target = random_heap(1, words=100_000)
    words = [
        saved(tmp_path, heap),
        "--target",
        target,
        "--depth",
        5,
        "--max-offset",
        400,
        "--any-root",
    ]
    one, many = (
        scan(*words, "--max-paths", 3000, "--threads", 1),
        engine(*words, "--max-paths", 3000, "--threads", 7),
    )
    assert (one["paths"], one["stopped"], len(one["paths"])) == (many["paths"], "max-paths", 3000)
    assert one["pointers"] == many["pointers"] == len(heap.pointers(8))


def test_required_last_offsets_keep_only_their_paths(engine, tmp_path):
    heap, target = random_heap(3)
    every = heap.paths(target, 6, 90)
    last = every[len(every) // 2][1][-2:]
    words = [
        "--target",
        target,
        "--depth",
        6,
        "--max-offset",
        90,
        "--last-offsets",
        f"{last[0]:#x},{last[1]}",
    ]
    assert in_order(listed(engine(saved(tmp_path, heap), *words))) == in_order(
        path for path in every if path[1][-2:] == last
    )


def test_what_no_root_reaches_costs_no_time(engine, tmp_path):
    """Backwards there are 60 to the power of 200 ways."""
    heap = Heap(8, 8 * 600)
    for i in range(600):
        heap.put(HEAPS[0] + 8 * i, HEAPS[0] + 8 * (i * 7 % 600))
    heap.put(DATA, HEAPS[1])
    heap.put(HEAPS[1], HEAPS[0] + 8 * 599 + 1)
    result = engine(
        saved(tmp_path, heap),
        "--target",
        HEAPS[0] + 8 * 599 + 4,
        "--depth",
        200,
        "--max-offset",
        480,
    )
    assert (listed(result), result["complete"]) == ([(DATA, [0, 3])], True)


def test_the_text_names_the_root_and_what_is_left_out(gpuvet, tmp_path):
    heap = Heap(16, 64)
    heap.put(DATA + 8, HEAPS[0])
    heap.put(HEAPS[0] + 16, HEAPS[1])
    done = gpuvet("scan", saved(tmp_path, heap), "--target", hex(HEAPS[1] + 5))
    assert done.stdout.splitlines() == [
        f"\\x1b[1mapp+{DATA + 8 - MODULE:#x} -> +0x10 -> +0x5",
        "gpuvet: left out: paths that loop (--loops); pointers that are not aligned to 8 (--align)",
        "gpuvet: 1 path of at most 7 steps with offsets to 4095, among 2 pointers.",
    ]


def test_the_text_shortens_a_long_list(gpuvet, tmp_path):
    heap = Heap(8, 1000)
    for place in range(0, 900, 24):
        heap.put(HEAPS[0] + place - 16 if place else DATA, HEAPS[0] + place)
    words = ["--target", HEAPS[0] + 24 * 37, "--depth", 50, "--max-offset", 8]
    assert " -> +0x8 (37 times) -> +0x0\n" in gpuvet("scan", saved(tmp_path, heap), *words).stdout


def explosive(tmp_path):
    heap, target = random_heap(2, words=2000, share=0.9)
    return [saved(tmp_path, heap), "--target", target]


def test_an_explosion_stops_at_a_stated_cap(scan, gpuvet, tmp_path):
    words = explosive(tmp_path)
    text = gpuvet("scan", *words, "--max-paths", 70).stdout
    assert "CAPPED" in text
    assert "and 20 more" in text
    result = scan(*words, "--max-paths", 0, "--memory-limit", "9M")
    assert (result["stopped"], result["complete"]) == ("memory-limit", False)
    assert result["paths"][:70] == scan(*words, "--max-paths", 70)["paths"]
    assert "raise --memory-limit" in scan(*words, "--memory-limit", "1M", status=FAILED)


def test_a_saved_map_is_searched_like_its_snapshot(engine, scan, gpuvet, tmp_path):
    heap, target = random_heap(4)
    words, saved_map = ["--target", target, "--depth", 5, "--max-offset", 90], tmp_path / "map"
    wanted = engine(saved(tmp_path, heap), *words, "--save-map", saved_map)
    assert (
        scan(saved_map, *words)["paths"]
        == engine(saved_map, *words)["paths"]
        == wanted["paths"]
        != []
    )
    assert stat.S_IMODE(saved_map.stat().st_mode) == 0o600
    assert "--overwrite" in scan(tmp_path / "core", "--save-map", saved_map, status=FAILED)
    assert "saved with --align 8" in scan(saved_map, *words, "--align", 1, status=FAILED)


def test_a_search_can_stop_anywhere_and_go_on_with_either_engine(engine, scan, tmp_path):
    heap, words, _ = crowded()
    whole, state = scan(saved(tmp_path, heap), *words), tmp_path / "state"
    result, stops = engine(tmp_path / "core", *words, "--state", state, "--time-limit", 1e-9), 0
    while result["stopped"] == "unfinished":
        assert (result["state"], result["paths"]) == (
            str(state),
            whole["paths"][: len(result["paths"])],
        )
        result, stops = (scan if stops % 4 else engine)(state, "--time-limit", 1e-9), stops + 1
    assert (result["paths"], result["complete"]) == (whole["paths"], True)
    assert stops > 12
    assert "its own options" in scan(state, "--depth", 2, status=FAILED)
    damaged = bytearray(state.read_bytes())
    damaged[len(damaged) - 5000] ^= 1
    state.write_bytes(damaged)
    assert "saved search is damaged" in scan(state, status=FAILED)


def test_a_long_search_shows_progress_and_ctrl_c_saves_it(gpuvet, tmp_path):
    core, *words = explosive(tmp_path)
    empty = saved(tmp_path, Heap(128, 8 * 2000), "empty")
    with gpuvet.start("scan", core, *words, "--rescan", empty, cwd=tmp_path) as process:
        assert "listing the paths" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "go on with `gpuvet scan core.resume`" in process.communicate()[0]
        assert process.returncode == 128 + signal.SIGINT
    first, second = (
        Scanner(gpuvet, "cpu")(tmp_path / "core.resume", "--time-limit", 0.01) for _ in range(2)
    )
    assert second["dropped_by_rescan"] > first["dropped_by_rescan"] > 10**6


def test_a_rescan_keeps_the_paths_that_hold_at_other_addresses(engine, tmp_path):
    first, target = random_heap(5)
    shift, chooser = 0x123000, random.Random(1)
    second = Heap(128, 8 * 300, shift)
    for place, value in first.pointers(8).items():
        second.put(place + shift, value + shift if chooser.random() < 0.8 else 0)
    words = ["--target", target, "--depth", 6, "--max-offset", 90]
    result = engine(
        saved(tmp_path, first),
        *words,
        "--rescan",
        f"{saved(tmp_path, second, 'b')}={target + shift}",
    )
    other = [(root - shift, offsets) for root, offsets in second.paths(target + shift, 6, 90)]
    assert in_order(listed(result)) == in_order(
        path for path in first.paths(target, 6, 90) if path in other
    )
    assert result["paths"]
    assert result["dropped_by_rescan"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--target 0x5000", "the target 0x5000 is not mapped"),
        ("--target 7f00", "is no target"),
        ("--target buffer:1", "has no buffer 1"),
        ("", "give --target"),
        ("--target 0x402000 --depth 0", "expected a number from 1 to 255"),
        ("--target 0x402000 --last-offsets 8,x", "expected at most 8 offsets"),
        ("--target 0x402000 --rescan /absent=0x1", "cannot read /absent"),
    ],
)
def test_a_bad_question_is_refused(scan, tmp_path, words, message):
    assert message in scan(saved(tmp_path, Heap(8, 8)), *words.split(), status=FAILED)


def test_other_files_are_refused(scan, gpuvet, tmp_path):
    (tmp_path / "text").write_text("hello")
    (tmp_path / "empty").touch()
    messages = {
        "text": "neither a snapshot nor",
        "empty": "is empty",
        ".": "not a file",
        gpuvet.path: "not a core file",
    }
    for name, message in messages.items():
        assert message in scan(tmp_path / name, "--target", 1, status=FAILED)
    assert (
        "would overwrite"
        in gpuvet("scan", saved(tmp_path, Heap(8, 8)), "--list", "--json", tmp_path / "core").stderr
    )


def test_a_cut_core_gives_what_it_has_and_says_so(scan, tmp_path):
    heap = Heap(8, 4096)
    heap.put(DATA, HEAPS[1])
    (tmp_path / "core").write_bytes(heap.core()[:-1000])
    result = scan(tmp_path / "core", "--target", HEAPS[1])
    assert (listed(result), result["complete"]) == ([(DATA, [0])], False)
    assert "lacks 1000 bytes" in result["notes"][0]
    (tmp_path / "core").write_bytes(heap.core()[:300])
    assert "cut short" in scan(tmp_path / "core", "--target", HEAPS[1], status=FAILED)


@pytest.mark.parametrize("name", ["core", "map"])
def test_no_damage_crashes_a_scan(gpuvet, tmp_path, name):
    heap, target = random_heap(6, words=50)
    words, chooser = ["--target", target, "--max-offset", 50, "--json", "-"], random.Random(1)
    gpuvet("scan", saved(tmp_path, heap), "--save-map", tmp_path / "map")
    whole, statuses = (tmp_path / name).read_bytes(), set()
    places = [at for at in range(len(whole)) if any(whole[at // 8 * 8 : at // 8 * 8 + 8])]
    for _ in range(120):
        damaged = bytearray(whole)
        for at in chooser.sample(places, 6):
            damaged[at] = chooser.randrange(256)
        (tmp_path / "bad").write_bytes(damaged)
        done = gpuvet("scan", tmp_path / "bad", *words, "--rescan", tmp_path / "bad")
        statuses.add(done.returncode)
        assert done.returncode or json.loads(done.stdout)["verb"] == "scan"
    assert statuses == {0, FAILED}
