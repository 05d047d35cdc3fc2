"""The full trace, record for record, and the totals that follow from it."""

import collections
import re

import memtrace_model as model
import pytest
from memtrace_runs import FIRST, lanes_of

# PoCL compiles a kernel anew for each size of block.
STEPS = [
    "strided:3,1,1:48,1,1:1",
    "strided:3,1,1:48,1,1:1024",
    "strided:3,1,1:48,1,1:-3",
    "strided:3,1,1:48,1,1:0",
    "strided:3,1,1:48,1,1:8191",
    "strided:2,3,2:5,3,3:2",
    "shifted:2,1,1:64,1,1:3",
    "gathered:5,1,1:72,1,1:1",
    "divergent:2,1,1:72,1,1:1",
    "looped:2,1,1:72,1,1:3",
    "broken:2,1,1:72,1,1:6",
    "neighbours:2,1,1:56,1,1:12",
    "predicated:2,1,1:72,1,1:2",
    "predicated:2,1,1:72,1,1:7",
    "predicated:2,1,1:72,1,1:100",
    "vectors:2,1,1:40,1,1:1",
    "vectors:2,1,1:40,1,1:3",
    *(f"banked:2,1,1:56,1,1:{n}" for n in (1, 2, 3, 8, 32, 33)),
    *(f"wide_banked:2,1,1:56,1,1:{n}" for n in (1, 2, 3, 16)),
    "counted:2,1,1:64,1,1:5",
    "either:2,1,1:64,1,1:3",
    "flood:2,1,1:64,1,1:50",
]
CUDA_STEPS = [
    "guarded:2,1,1:72,1,1:3",
    "generic:2,1,1:64,1,1:3",
    "spilled:2,1,1:40,1,1:5",
    "tiled:2,1,1:64,1,1:1",
    "tiled:2,1,1:64,1,1:4",
    "weighed:2,1,1:40,1,1:6",
]
ALL = " ".join(STEPS)


@pytest.fixture(scope="module")
def full(tracer):
    return tracer(ALL, "--full")


def require_same(step, seen, wanted):
    """A warp takes the two sides of a branch in either order."""
    for warps in (seen, wanted) if re.match("divergent|generic", step) else ():
        for requests in warps.values():
            requests[:2] = sorted(requests[:2], key=lambda each: each[1:3])
    assert seen == wanted, step


def totals_of(run):
    names = model.costs("global", 4, {0: 0})
    return {site["site"]: {name: site[name] for name in names} for site in run.json["sites"]}


def test_the_trace_is_the_expected_one(tracer, full):
    assert full.is_whole, full.stderr
    assert [each["launch"] for each in full.trace["launch"]] == [*range(FIRST, FIRST + len(STEPS))]
    for launch, step in zip(full.trace["launch"], STEPS, strict=True):
        assert (launch["kernel"], launch["grid"], launch["block"]) == model.parse_step(step)[:3]
        require_same(step, full.warps(launch["launch"]), tracer.expected(step))


def test_totals_are_those_of_the_trace(tracer, full):
    assert totals_of(full) == full.recomputed()
    assert full.json["trace"]["records"] == len(full.requests())
    assert {site["real_warps"] for site in full.json["sites"]} == {tracer.has_warps}
    assert ("32 consecutive work-items" in full.notes) != tracer.has_warps


def test_totals_alone_are_the_same_and_results_are_unchanged(tracer, full):
    alone = tracer(ALL)

    def costs(run):
        return sorted(
            (site["kernel"], site["instruction"], *totals_of(run)[site["site"]].values())
            for site in run.json["sites"]
        )

    assert costs(alone) == costs(full)
    assert alone.json["trace"] is None
    assert alone.printed["sum"] == full.printed["sum"] == tracer.plain_sum(ALL)


def test_buffers_have_the_traffic_of_the_trace(full):
    for name in ("in", "out"):
        start = full.printed[name]
        (buffer,) = [each for each in full.json["buffers"] if int(each["address"], 16) == start]
        heat, touched = collections.Counter(), set()
        for record, site in full.requests():
            for offset in (address - start for address in lanes_of(record).values()):
                if site["space"] == "global" and 0 <= offset < buffer["size"]:
                    place = offset // buffer["heat"]["bin"]
                    heat["read", place] += site["width"] * (site["access"] != "write")
                    heat["written", place] += site["width"] * (site["access"] != "read")
                    touched.add(offset // 32)
        for way in ("read", "written"):
            assert buffer["heat"][way] == [heat[way, place] for place in range(32)]
            assert buffer[way] == sum(buffer["heat"][way])
        assert buffer["untouched"]["bytes"] == buffer["size"] - 32 * len(touched)
        pieces = "".join("x" if n in touched else "." for n in range(buffer["size"] // 32))
        longest = max(re.finditer(r"\.+", pieces), key=lambda gap: len(gap[0]))
        wanted = {"offset": longest.start() * 32, "size": len(longest[0]) * 32}
        assert buffer["untouched"]["largest"][0] == wanted


def test_the_nvbit_lines_hold_the_same_records(full):
    number, address = r"(\d+)", r"0x[0-9a-f]{16}"
    triple = r"(\d+,\d+,\d+)"
    launch = re.compile(
        f"MEMTRACE: CTX {address} - LAUNCH - Kernel pc {address} - Kernel name (\\w+) - grid "
        f"launch id {number} - grid size {triple} - block size {triple} - nregs \\d+ - shmem "
        "\\d+ - cuda stream id \\d+"
    )
    access = re.compile(
        f"MEMTRACE: CTX {address} - grid_launch_id {number} - CTA {triple} - warp {number} - "
        f"(\\S+) - ((?:{address} ){{32}})"
    )
    names = {"read": "LD", "write": "ST", "atomic": "ATOM"}
    widths = {1: ".U8", 4: "", 8: ".64", 16: ".128"}

    def joined(numbers):
        return ",".join(map(str, numbers))

    lines = full.report("nvbit").splitlines()
    assert [launch.fullmatch(line).groups() for line in lines if "LAUNCH" in line] == [
        (each["kernel"], str(each["launch"] - 1), joined(each["grid"]), joined(each["block"]))
        for each in full.trace["launch"]
    ]
    assert [access.fullmatch(line).groups() for line in lines if "LAUNCH" not in line] == [
        (
            str(record["launch"] - 1),
            joined(record["block"]),
            str(record["warp"]),
            names[site["access"]]
            + ("G.E" if site["space"] == "global" else "S")
            + widths[site["width"]],
            "".join(f"0x{lanes_of(record).get(lane, 0):016x} " for lane in range(32)),
        )
        for record, site in full.requests()
    ]


def test_what_only_cuda_has_is_traced(cuda):
    """The patching library is not told of constant memory."""
    steps = CUDA_STEPS[: None if cuda.has_lines else -1]
    run = cuda(" ".join(steps), "--full")
    for launch, step in enumerate(steps, FIRST):
        require_same(step, run.warps(launch), cuda.expected(step))
    assert totals_of(run) == run.recomputed()
    assert run.printed["sum"] == cuda.plain_sum(" ".join(steps))


@pytest.mark.parametrize(("way", "launches"), [("graph", 2), ("streams", 4)])
def test_each_launch_of_a_graph_or_of_several_streams_has_its_own_records(cuda, way, launches):
    step = "flood:20,1,1:96,1,1:20"
    run = cuda(f"{way}_{step} {STEPS[0]}", "--full")
    for launch in range(FIRST, FIRST + launches):
        assert run.warps(launch) == cuda.expected(step)
    assert run.warps(FIRST + launches) == cuda.expected(STEPS[0])
    assert totals_of(run) == run.recomputed()


def test_lanes_that_wait_for_each_other_go_on(cuda):
    step = "locked:4,1,1:64,1,1:0"
    run = cuda(step, "--full")
    assert run.printed["sum"] == cuda.plain_sum(step)
    assert totals_of(run) == run.recomputed()


def test_a_grid_that_must_fit_on_the_gpu_at_once_still_does(rewritten):
    step = "gathering:0,1,1:256,1,1:0"
    assert rewritten(step, "--full").printed["sum"] == rewritten.plain_sum(step)


def test_a_size_of_group_that_the_driver_chose_is_found_out(opencl):
    run = opencl("strided:144,1,1:0,0,0:1", "--full")
    (launch,) = run.trace["launch"]
    (groups, *_), (size, *_) = launch["grid"], launch["block"]
    assert groups * size == 144
    assert run.warps(FIRST) == opencl.expected(f"strided:{groups},1,1:{size},1,1:1")


def test_a_sub_buffer_counts_in_its_parent_and_shared_virtual_memory_by_itself(opencl):
    run = opencl(f"part_{STEPS[0]} svm_{STEPS[0]}")
    written = {each["size"]: each for each in run.json["buffers"] if each["written"]}
    assert {size: each["written"] for size, each in written.items()} == {4096: 576, 1 << 20: 576}
    assert written[1 << 20]["untouched"]["largest"][1] == {"offset": 0, "size": 4096}


def test_a_regular_request_takes_16_bytes(tracer):
    run = tracer(f"{STEPS[0]} {STEPS[1]} {STEPS[3]}", "--full")
    assert run.json["trace"] == {"records": 36, "bytes": 36 * 16, "dropped": 0, "kept": True}


SELECTIONS = {
    "--block 1": lambda block, request: block == (1, 0, 0),
    "--block 0-1,2,1": lambda block, request: block[1:] == (2, 1),
    "--sample 5": lambda block, request: (block[2] * 6 + block[1] * 2 + block[0]) % 5 == 0,
    "--space shared": lambda block, request: request[1] == "shared",
    "--space global,local --block 1": lambda b, request: (*b, request[1]) == (1, 0, 0, "global"),
}


@pytest.mark.parametrize("options", SELECTIONS)
def test_blocks_and_spaces_can_be_chosen(tracer, options):
    step = "banked:2,3,2:56,1,1:2"
    run = tracer(step, f"--full {options}")
    wanted = {
        warp: kept
        for warp, requests in tracer.expected(step).items()
        if (kept := [each for each in requests if SELECTIONS[options](warp[0], each)])
    }
    assert run.warps(FIRST) == wanted
    assert totals_of(run) == run.recomputed()
    assert "for the chosen blocks, spaces and instructions alone" in run.notes


def test_instructions_can_be_chosen(tracer, full):
    step = "gathered:5,1,1:72,1,1:1"
    numbers = sorted(site["instruction"] for site in full.json["sites"] if site["kernel"] in step)
    run = tracer(step, f"--full --instructions {numbers[1]}-{numbers[2]}")
    assert run.warps(FIRST) == {warp: own[1:] for warp, own in tracer.expected(step).items()}


def test_kernels_and_launches_can_be_chosen(tracer):
    steps = " ".join(STEPS[:3] + STEPS[6:8])
    run = tracer(steps, "--full --kernel strided:2 --kernel gath")
    assert [each["launch"] for each in run.trace["launch"]] == [FIRST + 1, FIRST + 4]
    assert run.warps(FIRST + 1) == tracer.expected(STEPS[1])
    assert totals_of(run) == run.recomputed()
    assert run.printed["sum"] == tracer.plain_sum(steps)
