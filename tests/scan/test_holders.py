"""Paths through GPU buffers, in snapshots and in `check`."""

import json

import pytest
from scan_runs import FINDING, brief

NEAR = ["--max-offset", 64, "--depth", 5]
LINK, NEXT, BUFFER = 16, 40, 48


def paths_of(finding):
    return [brief(path) for path in finding["holders"]["paths"]]


def classes(findings):
    return {
        size: it["holders"] and (it["holders"]["lost"], it["holders"]["reachable"])
        for size, it in findings.items()
    }


def test_a_chain_leads_from_a_global_through_a_list_on_the_device(keeper, scan, gpuvet):
    path = keeper.snapshot("list")
    words = [path, "--target", scan.number_of(path, 4024), *NEAR, "--no-stacks"]
    (found,) = (it for it in scan(*words)["paths"] if it["root"]["symbol"] == "list")
    assert found["offsets"] == [LINK, LINK, LINK, 0]
    assert [f"buffer:{number}" for number in found["buffers"]] == [
        scan.number_of(path, 4000 + 8 * i) for i in range(4)
    ]
    assert (
        f"+0x10 [buffer {found['buffers'][2]}+0x10] -> +0x0 [buffer {found['buffers'][3]}]\n"
        in gpuvet("scan", *words).stdout
    )


def test_a_rescan_finds_a_buffer_by_its_number_in_another_run(keeper, scan):
    first, second = keeper.snapshot("keep list", name="a"), keeper.snapshot("keep list", name="b")
    for size, chain in {
        4024: ("module", "list", [LINK] * 3 + [0]),
        1100: ("module", "cache", [NEXT, BUFFER, 0]),
    }.items():
        assert chain in scan.named(
            first, "--target", scan.number_of(first, size), *NEAR, "--rescan", second
        )


def test_a_launch_has_its_arguments_as_roots_and_its_work_done(keeper, scan):
    for name, options in {"a": ["--launch", 2], "b": ["--kernel", "set:2"]}.items():
        path = keeper.snapshot("list", *options, name=name)
        found = scan.named(path, "--target", scan.number_of(path, 4024), *NEAR, "--no-stacks")
        assert (
            "argument",
            "arg0" if keeper.platform == "CUDA" else "link",
            [LINK, LINK, 0],
        ) in found
        assert "list" not in [symbol for _, symbol, _ in found]
        assert scan(path, "--list")["launch"] == 2


def test_at_a_finding_its_block_is_the_target(keeper, scan):
    path = keeper.snapshot("stale", "--at", "finding", status=FINDING)
    assert ("module", "cache", [BUFFER, 0]) in scan.named(path, *NEAR)
    done = keeper.run(
        ["snapshot", "-o", keeper.folder / "none", "--at", "finding"], "tidy stale", 0
    )
    assert "there was no finding" in done.stderr


def test_leaks_are_lost_or_still_reachable(keeper):
    text, findings = keeper.check("keep lose thread list", "--leak-check", "full")

    assert classes(findings) == {
        **dict.fromkeys([1000, 1100, 1200, 1300, 3000], (0, 1)),
        **dict.fromkeys([2000, 2100], (1, 0)),
        2200: (2, 1),
        4000: (0, 4),
    }
    assert paths_of(findings[1000]) == [("module", "direct", [0])]
    assert paths_of(findings[1100]) == [("module", "cache", [NEXT, BUFFER, 0])]
    assert paths_of(findings[3000])[0][0] == "stack"
    assert (
        "nothing points to 2 of them\n  still reachable: 1 of them\n  held by       handed ("
        in text
    )


def test_a_tidy_program_has_no_leaked_buffer(keeper):
    status = 0 if keeper.platform == "CUDA" else FINDING  # for its kernel, program and queue
    assert (
        keeper.check("tidy keep lose thread list", "--leak-check", "full", status=status)[1] == {}
    )


def test_a_kept_recording_has_the_classes_unless_they_are_turned_off(pocl_keeper, gpuvet):
    recording = pocl_keeper.folder / "recording"
    _, findings = pocl_keeper.check("keep lose", "--leak-check", "full", "-o", recording, "-q")
    again = json.loads(gpuvet("report", recording, "--format", "json").stdout)["findings"]
    assert [it for it in again if it["buffer"]["size"]] == list(findings.values())
    assert classes(findings)[2000] == (1, 0)
    _, findings = pocl_keeper.check(
        "keep lose", "--leak-check", "full", "--no-leak-paths", "-o", recording
    )
    assert set(classes(findings).values()) == {None}


def test_a_use_after_free_lists_what_points_into_the_block(keeper):
    text, findings = keeper.check("stale", "--holders")
    assert findings[5000]["kind"] == "use-after-free"
    assert ("module", "cache", [BUFFER, 0]) in paths_of(findings[5000])
    assert "direct" not in [symbol for _, symbol, _ in paths_of(findings[5000])]
    assert "cache (keeper-" in text
    assert keeper.check("tidy stale", "--holders", status=0)[1] == {}


def test_a_device_variable_is_a_root_and_the_device_heap_is_followed(cuda_keeper, engine):
    path = cuda_keeper.snapshot("heap")
    assert ("variable", "device_head", [LINK, LINK, 0]) in engine.named(
        path, "--target", engine.number_of(path, 6000), *NEAR
    )


def test_pinned_managed_and_stream_ordered_memory_is_followed(cuda_keeper, scan):
    path = cuda_keeper.snapshot("kinds")
    assert ("module", "list", [LINK] * 3 + [0]) in scan.named(
        path, "--target", scan.number_of(path, 8300), *NEAR
    )


def test_a_buffer_that_is_full_of_pointers_loses_none(cuda_keeper, scan):
    path = cuda_keeper.snapshot("dense")
    words = [path, "--target", scan.number_of(path, 7000), "--depth", 2, "--max-offset", 40_000_000]
    assert sorted(
        offsets[0] for _, symbol, offsets in scan.named(*words) if symbol == "direct"
    ) == [8 * (10**6 * i + 7) for i in range(5)]
    assert scan(*words)["pointers"] > 5_000_000


@pytest.mark.parametrize("ending", ["reset", "graph"])
def test_leaks_are_classed_where_some_memory_is_gone(cuda_keeper, ending):
    found = classes(cuda_keeper.check(f"keep lose {ending}", "--leak-check", "full")[1])
    assert (found[1100], found[2100]) == ((0, 1), (1, 0))
