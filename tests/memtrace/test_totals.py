"""What the totals say, in words and against a GPU's own counters."""

import csv
import json
import re
import shutil
import subprocess

import pytest
from memtrace_runs import FAILED

STEPS = (
    "strided:4,1,1:64,1,1:1024 shifted:2,1,1:64,1,1:3 gathered:5,1,1:72,1,1:1 banked:2,1,1:56,1,1:8"
)


def test_lines_are_ranked_by_waste_and_their_patterns_named(lined):
    run = lined(STEPS)
    wanted = {
        "gathered-value": ("in", "scattered", None),
        "strided-write": ("out", "strided", 4096),
        "banked-write": (None, "strided", 32),
        "strided-read": ("in", None, None),
    }
    for mark, facts in wanted.items():
        assert tuple(run.line(mark)[key] for key in ("argument", "pattern", "stride")) == facts
    assert run.line("banked-write")["variable"] == "tile"
    ranked = re.findall(r"^ +\d\. (.*), at \S+\n.*/\* (\S+) \*/\n +(.*)", run.stderr, re.MULTILINE)
    assert [mark for _, mark, _ in ranked[:3]] == [*wanted][:3]
    assert ranked[1] == (
        "global write of `out` in strided",
        "strided-write",
        "stride 4096 bytes: 32 sectors a request where 4 would do",
    )
    assert ranked[2][2] == "stride 32 bytes: 6 bank conflicts a request"
    assert (
        "in a row, but not aligned to 32 bytes: 5 sectors a request where 4 would do" in run.stderr
    )
    assert json.loads(run.report("json"))["sites"] == run.json["sites"]
    assert ranked[1][2] in run.report("text")


def test_a_kernel_without_waste_is_said_to_have_none(tracer):
    run = tracer("strided:4,1,1:64,1,1:1")
    assert "no line wastes a sector or has a bank conflict" in run.stderr
    assert "never touched: 1047552 bytes (99%)" in run.stderr
    assert "heat [9...............................]" in run.stderr


def test_totals_have_no_records_to_print(pocl):
    done = pocl.gpuvet("report", pocl(STEPS).recording, "--format", "nvbit")
    assert done.returncode == FAILED
    assert "--full" in done.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--space heap",
        "--space global,",
        "--block 3-1",
        "--block 1,2,3,4",
        "--block -1",
        "--instructions 1-",
        "--instructions 4294967296",
        "--sample 0",
        "--size-limit lots",
        "--mode guard",
    ],
)
def test_a_bad_option_is_named(gpuvet, options):
    done = gpuvet("memtrace", *options.split(), "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert options.split()[0] in done.stderr


COUNTERS = {
    ("global", "read", "requests"): "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    ("global", "write", "requests"): "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    ("global", "read", "sectors"): "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    ("global", "write", "sectors"): "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    ("local", "write", "sectors"): "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
    (
        "shared",
        "read",
        "bank_conflicts",
    ): "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
    (
        "shared",
        "write",
        "bank_conflicts",
    ): "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
}
COUNTED = [
    "strided:8,1,1:64,1,1:1024",
    "shifted:8,1,1:72,1,1:3",
    "gathered:8,1,1:72,1,1:1",
    "divergent:8,1,1:72,1,1:1",
    "looped:3,1,1:72,1,1:3",
    "vectors:8,1,1:40,1,1:3",
    "banked:1,1,1:32,1,1:8",
    "wide_banked:1,1,1:32,1,1:4",
    "spilled:8,1,1:64,1,1:5",
]


def test_totals_are_those_of_nsight_compute(cuda):
    """Blocks that use shared memory run alone, since the counter includes waits for other warps."""
    if not shutil.which("ncu"):
        pytest.skip("needs Nsight Compute")
    command = ["ncu", "--csv", "--metrics", ",".join(COUNTERS.values()), cuda.program, *COUNTED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if "ERR_NVGPUCTRPERM" in done.stdout:
        pytest.skip("this user may not read the GPU's counters")
    rows = csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"'))
    theirs = {
        (row["Kernel Name"], row["Metric Name"]): int(row["Metric Value"].replace(",", ""))
        for row in rows
        if row["Kernel Name"] != "where"
    }
    assert len(theirs) == len(COUNTED) * len(COUNTERS), done.stdout
    ours = dict.fromkeys(theirs, 0)
    for site in cuda(" ".join(COUNTED)).json["sites"]:
        for (space, access, key), counter in COUNTERS.items():
            if (site["space"], site["access"]) == (space, access):
                ours[site["kernel"], counter] += site[key]
    assert ours == theirs
