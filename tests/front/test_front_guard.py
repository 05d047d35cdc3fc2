"""The guard's host side, against the fake driver, which carries out its tasks."""

import pytest
from front_runs import FINDING, assert_quiet, column, notes, reasons


def facts(done):
    return [
        (found["kind"], found["launch"], found["offset"], found["buffer"]["size"], found["count"])
        for found in done.findings
    ]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("guarded_overrun", ("out-of-bounds", 2, 1000, 1000, 1)),
        ("guarded_use_after_free", ("use-after-free", 2, 8, 1000, 1)),
        ("guarded_graph", ("out-of-bounds", 2, 1000, 1000, 1)),
        ("damage_elsewhere", ("out-of-bounds", 1, 1000, 1000, 1)),
        ("sweep_is_overtaken", ("out-of-bounds", 2, 1000, 1000, 1)),
        ("check_outlasts_its_block", ("use-after-free", 1, 0, 1000, 1)),
        ("many_guarded_launches", ("out-of-bounds", 1, 1000, 1000, 10000)),
    ],
)
def test_damage_is_laid_at_its_launchs_door(run, case, expected):
    done = run(f"{case} bad")
    assert (done.status, facts(done)) == (FINDING, [expected]), done.stderr
    done = run(case)
    assert_quiet(done)
    assert done.json["clean"], done.stderr
    assert done.coverage["guard"]


def test_finding_names_the_argument_and_the_command_to_go_deeper(run):
    (finding,) = run("guarded_overrun bad").findings
    assert (finding["buffer"]["argument_index"], finding["detail"]) == (0, None)
    assert "--mode deep --kernel fill" in finding["rerun"]


def test_damage_that_no_argument_leads_to_comes_with_a_doubt(run):
    (finding,) = run("damage_elsewhere bad").findings
    assert "an earlier one may have done it" in finding["detail"]


def test_damage_by_a_launch_that_is_left_out_is_not_blamed_on_the_next(run):
    done = run("guarded_overrun bad", "--kernel", "fill:3")
    assert_quiet(done)
    assert (done.coverage["guard"], done.coverage["none"]) == (1, 2)


def test_block_goes_back_to_its_pool_only_after_its_checks(run):
    assert_quiet(run("check_outlasts_its_block unquarantined", "--quarantine", "0"))


def test_blocks_that_leave_the_quarantine_serve_again_with_their_canaries(run):
    done = run("blocks_used_again", "--quarantine", "1M")
    assert_quiet(done)
    assert done.coverage["guard"] == 3000
    done = run("blocks_used_again bad", "--quarantine", "1M")
    assert facts(done) == [("out-of-bounds", 3000, 49000, 49000, 1)]


def test_damage_is_reported_once_and_while_its_kernel_runs(gpuvet, folder):
    command = ["check", "--", folder / "client", "damage_while_running", "bad"]
    with gpuvet.start(*command, env={"LD_LIBRARY_PATH": folder / "driver"}, cwd=folder) as process:
        assert "out-of-bounds write of 4 bytes" in process.stderr.readline()
        assert "launch 2" in process.stderr.readline()
        rest = process.communicate("")[1]
    assert "1 finding" in rest
    assert "times in all" not in rest


def test_sweeps_go_on_beside_a_flood_of_launches(gpuvet, folder, run):
    command = ["check", "--", folder / "client", "damage_elsewhere_while_busy", "bad"]
    with gpuvet.start(*command, env={"LD_LIBRARY_PATH": folder / "driver"}, cwd=folder) as process:
        assert "out-of-bounds write of 4 bytes" in process.stderr.readline()
        assert process.poll() is None
        process.communicate("")
    assert not run("damage_elsewhere_while_busy").findings


def test_work_for_a_launch_does_not_grow_with_live_buffers(run):
    assert column(run("tasks_per_launch"), "tasks", "count") == ["2", "2"]


def test_many_tasks_share_a_job_and_poison_that_is_there_takes_none(run):
    done = run("jobs_per_launch")
    assert (column(done, "jobs", "count"), done.findings) == (["2", "1"], [])
    done = run("jobs_per_launch bad")
    assert facts(done) == [("use-after-free", 2, 8, 1000, 1)]
    assert done.findings[0]["detail"] is None


def test_zones_shrink_to_keep_within_their_budget(run):
    def zone_bytes(done):
        return int(column(done, "zones", "bytes")[0])

    assert zone_bytes(run("zones_of_many_buffers")) == 100 * 2 * 65536
    done = run("zones_of_many_buffers", "--zone-budget", "1M")
    assert 100 * 2 * 512 <= zone_bytes(done) <= 1 << 20
    assert done.coverage["guard"] == 1


def test_padding_widens_the_zones(run):
    done = run("zones_of_many_buffers", "--padding", "100000")
    assert int(column(done, "zones", "bytes")[0]) == 100 * 2 * 131072
    assert done.coverage["guard"] == 1


def test_all_of_the_padding_is_watched(run):
    assert_quiet(run("long_overrun", "--padding", "100000"))
    (finding,) = run("long_overrun bad", "--padding", "100000").findings
    assert (finding["size"], finding["detail"]) == (80000, None)


@pytest.mark.parametrize("kind", ["device", "pitched"])
def test_padding_does_not_show(run, kind):
    assert_quiet(run(f"range {kind}", "--padding", "100000"))


def test_launch_on_a_buffer_past_the_budget_is_not_called_guarded(run):
    done = run("zones_of_many_buffers", "--zone-budget", "16K")
    assert (done.coverage["guard"], done.coverage["none"]) == (0, 1)
    assert "no room for a buffer's red zones" in reasons(done)
    assert "--zone-budget" in notes(done, "note")


def test_guard_stands_in_for_a_missing_patching_library(run):
    done = run("guarded_overrun bad", "--mode", "deep", env={"GPUVET_SANITIZER_LIBRARY": "/absent"})
    assert "cuda-sanitizer-api" in notes(done, "unchecked")
    assert (done.coverage["guard"], len(done.findings)) == (3, 1)
