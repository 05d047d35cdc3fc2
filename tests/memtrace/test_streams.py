"""A full trace that is large, or meets a limit, a bad disk or damage."""

import json
import random
import re
import shutil
import signal
import tarfile
from pathlib import Path

import pytest
from memtrace_runs import FAILED, FIRST

SMALL = "flood:2,1,1:64,1,1:50"


def flood(tracer):
    """A step whose trace is more than the rings hold, and its records. It fills a GPU."""
    blocks, threads, turns = (2000, 256, 40) if tracer.has_warps else (100, 64, 50)
    return f"flood:{blocks},1,1:{threads},1,1:{turns}", blocks * threads // 32 * (turns + 1)


def bad_disk(tracer, fault):
    return {"LD_PRELOAD": tracer.program.with_name("libbad-disk.so"), "BAD_DISK": fault}


def test_warps_that_wait_for_a_slow_disk_keep_their_lanes_together(tracer):
    blocks = 900 if tracer.has_warps else 20
    steps = f"looped:{blocks},1,1:256,1,1:80 broken:{blocks},1,1:256,1,1:80"
    waited, alone = tracer(steps, "--full", env=bad_disk(tracer, "slow")), tracer(steps)
    assert waited.json["totals"] == alone.json["totals"]


def test_a_slow_disk_loses_nothing(tracer):
    step, records = flood(tracer)
    run = tracer(step, "--full", env=bad_disk(tracer, "slow"))
    assert run.is_whole, run.stderr
    assert run.json["trace"]["records"] == run.json["totals"]["requests"] == records
    assert run.report("nvbit").count("\n") == records + 1
    assert run.printed["sum"] == tracer.plain_sum(step)


@pytest.mark.parametrize(
    ("options", "fault", "words"),
    [
        ("--size-limit 200K", "", "reached --size-limit at launch"),
        ("", "full", "cannot be written: No space left on device"),
        ("--wait-limit 1", "dead", "the disk took nothing for too long"),
    ],
)
def test_a_trace_that_ends_early_says_what_it_lacks(tracer, options, fault, words):
    step, records = flood(tracer)
    run = tracer(
        f"{step} {step}", f"--full {options}", FAILED if fault else 0, bad_disk(tracer, fault)
    )
    trace = run.json["trace"]
    assert not run.is_whole
    assert words in run.notes
    assert f"lacks {trace['dropped']} of its {2 * records} records" in run.stderr
    assert trace["records"] + trace["dropped"] == run.json["totals"]["requests"] == 2 * records
    assert 0 < len(run.requests()) == trace["records"]
    assert fault or trace["bytes"] <= 200 << 10
    assert run.printed["sum"] == tracer.plain_sum(f"{step} {step}")


def test_the_program_ends_well_if_gpuvet_itself_is_stopped(either, tmp_path):
    step, _ = flood(either)
    words = ["memtrace", "--full", "-o", tmp_path / "rec", "--", either.program, step, step]
    with either.gpuvet.start(*words, env=either.env) as process:
        assert process.stdout.readline().startswith("out ")
        process.send_signal(signal.SIGSTOP)
        last = next(line for line in process.stdout if line.startswith("sum "))
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0
    assert int(last.split()[1]) == either.plain_sum(f"{step} {step}")


def test_totals_that_a_killed_process_took_with_it_are_missed(either):
    run = either(f"{SMALL} {SMALL} die", "--kernel flood", status=128 + 9)
    requests = run.json["totals"]["requests"]
    assert requests == 2 * 204 or "the totals lack all or part of a launch" in run.notes


def test_a_launch_that_the_driver_refuses_leaves_no_trace(either):
    run = either(f"flood:1,1,1:100000,1,1:1 {SMALL}", "--full")
    assert "the launch failed" in run.stderr
    (launch,) = run.trace["launch"]
    assert run.warps(launch["launch"]) == either.expected(SMALL)
    assert run.json["totals"]["requests"] == 204


def test_damage_is_reported_and_crashes_nothing(pocl, tmp_path):
    run = pocl(SMALL, "--full")
    copy = shutil.copytree(run.recording, tmp_path / "copy")
    (path,) = copy.glob("*.warps")
    whole = path.read_bytes()

    def report():
        return pocl.gpuvet("report", copy, "--format", "jsonl")

    path.write_bytes(whole[: len(whole) // 2])
    done = report()
    told = re.search(r"cut short or damaged: (\d+) of its 204 records", done.stderr)
    assert 0 < int(told[1]) == done.stdout.count('"type":"access"')
    dice = random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[dice.randrange(dice.choice([64, len(whole)]))] = dice.randrange(256)
        path.write_bytes(damaged)
        done = report()
        assert done.returncode in (0, FAILED)
        assert all(map(json.loads, done.stdout.splitlines()))
    path.unlink()
    assert path.name in report().stderr


def test_a_stored_trace_of_format_1_opens_whole(gpuvet, tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    done = gpuvet("report", tmp_path / "recording", "--format", "nvbit")
    assert done.stdout == (tmp_path / "nvbit.txt").read_text()
    result = json.loads(gpuvet("report", tmp_path / "recording", "--format", "json").stdout)
    assert result["complete"]
    assert result["totals"]["requests"] == done.stdout.count(" - CTA ") > FIRST
    assert [each["written"] > 0 for each in result["buffers"]].count(True) == 1
