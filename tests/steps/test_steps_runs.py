"""Choosing what to record, runs that go wrong, and recordings that are damaged."""

import json
import os
import random
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from steps_runs import FAILED, Recording
from test_tiny import CALLS, require_model
from tiny_model import Model, assemble

SHORT = assemble("SELF HALT")


def spinning(turns):
    return assemble(f"SELF={turns} again: STORE=1 LOOP=again HALT")


def test_the_summary_counts_instances_by_how_they_ended(host_evm):
    programs = [b"\x00", b"\x01", b"\x5f\x5f\xfd", b"\x01", b"\x00"]
    recording = host_evm(["--code-file", host_evm.hex_lines(programs), "--gas", 99])
    endings = [
        (it["error_code"], it["error"], it["instances"], it["first"])
        for it in recording.json["endings"]
    ]
    assert endings == [
        (1, "returned", 2, 0),
        (2, "execution reverted", 1, 2),
        (3, "stack underflow", 2, 1),
    ]
    assert "2 x evm: stack underflow; the first is instance 1" in recording.stderr
    assert "7 steps in 5 instances" in recording.stderr
    assert recording.report() == recording.stderr
    assert json.loads(recording.report("--format", "json")) == recording.json


def test_without_a_recording_one_instance_is_shown_and_many_are_counted(host_tiny):
    many = host_tiny(f"instances=9 {SHORT}", keeps=False)
    assert (many.json["steps"], many.json["complete"]) == (18, True)
    assert "Add -o REC" in many.stderr
    one = host_tiny(f"instances=9 {SHORT}", "--instance 4", keeps=False)
    assert "instance 4 of tiny" in one.stderr
    assert "HALT 2 [0x4] returned" in " ".join(one.stderr.split())


@pytest.mark.parametrize(
    ("options", "recorded", "reason"),
    [
        ("--instance 3-6", [3, 4, 5, 6], "--instance"),
        ("--launch-skip 1 --launch-count 1", [4, 5, 6, 7], "--launch-skip"),
        ("--kernel tin:3", [8, 9, 10, 11], "--kernel"),
    ],
)
def test_what_is_left_out_keeps_its_numbers(tiny, options, recorded, reason):
    recording = tiny(f"instances=4 batches=3 {SHORT}", options)
    assert (recording.json["instances"], recording.json["recorded"]) == (12, 4)
    assert [int(recording.cuevm(i)[0]["stack"]["data"][0], 16) % 4 for i in recorded] == [
        i % 4 for i in recorded
    ]
    assert f"not recorded: left out by {reason}" in recording.report("--instance", 0, status=FAILED)
    assert "the recording has 0 to 11" in recording.report("--instance", 12, status=FAILED)


def test_processes_number_their_instances_one_after_the_other(host_tiny, gpuvet, tmp_path):
    script = "; ".join(
        " ".join(host_tiny.command(f"instances=2 {assemble(f'SELF={n} HALT')}")) for n in (4, 8)
    )
    assert gpuvet("steps", "-o", tmp_path / "rec", "--", "sh", "-c", script).returncode == 0
    recording = Recording(gpuvet, tmp_path / "rec")
    assert [recording.eip3155(i)[1]["stack"] for i in (0, 2)] == [["0x4"], ["0x8"]]


def test_a_program_without_a_machine_is_not_called_recorded(gpuvet):
    done = gpuvet("steps", "--json", "-", "--", "true")
    assert "NOT RECORDED: true never called gpuvet_open" in done.stderr
    assert (done.returncode, json.loads(done.stdout)["complete"]) == (0, False)


def test_a_recording_is_not_replaced_unasked(host_tiny, gpuvet):
    recording = host_tiny(SHORT)
    words = ["-o", recording.path, "--", *host_tiny.command(f"instances=2 {SHORT}")]
    assert "--overwrite" in gpuvet("steps", *words).stderr
    assert gpuvet("steps", "--overwrite", *words).returncode == 0
    assert len(list(recording.path.glob("*.steps"))) == 1


def test_instances_that_never_end_are_counted_and_keep_their_steps(tiny):
    recording = tiny(f"instances=3 slice=3000 {spinning(9999)}")
    assert (recording.json["ended"], recording.json["complete"]) == (0, False)
    assert "the end of 3 of the instances of a batch is missing" in recording.stderr
    steps = recording.cuevm(2)
    assert len(steps) >= 2048
    assert steps == Model("SELF=9999 again: STORE=1 LOOP=again HALT", 2).steps[: len(steps)]


def test_a_batch_that_is_never_closed_loses_nothing(tiny):
    recording = tiny(f"instances=3 unclosed=1 {assemble(CALLS)}")
    assert recording.json["complete"]
    require_model(recording, CALLS, [2])


def test_with_sync_a_crash_loses_no_step(either_tiny):
    program = "SELF=40 again: STORE=1 LOOP=again CRASH=8"
    status = 3 if either_tiny.is_gpu else 128 + signal.SIGSEGV
    recording = either_tiny(assemble(program), "--sync", status)
    assert not recording.json["complete"]
    assert recording.cuevm() == Model(program, 0).steps
    assert "the end of 1 of the instances" in either_tiny(assemble(program), "", status).stderr


def test_a_batch_outlives_its_context(cuda_tiny):
    require_model(cuda_tiny(f"instances=2 batches=2 reset=1 {assemble(CALLS)}"), CALLS, [1])


def test_an_instance_that_begins_twice_is_a_loss(host_tiny):
    recording = host_tiny(f"instances=2 again=1 {SHORT}", status=FAILED)
    assert "instance 0 began twice" in recording.stderr


def test_a_forked_child_does_not_wait_for_its_parents_channel(host_tiny):
    assert host_tiny(f"fork=1 {spinning(100000)}").json["steps"] == 200002


def flood(tiny):
    return f"instances={2048 if tiny.is_gpu else 8} {spinning(3000 if tiny.is_gpu else 30000)}"


def bad_disk(build, fault):
    return {"LD_PRELOAD": build / "tests/memtrace/libbad-disk.so", "BAD_DISK": fault}


def test_a_slow_disk_loses_nothing(tiny, build):
    slow = tiny(flood(tiny), env=bad_disk(build, "slow"))
    assert slow.json["complete"]
    assert slow.diff(tiny(flood(tiny))) is None


@pytest.mark.parametrize(
    ("options", "fault", "words"),
    [
        ("--size-limit 1M", "", "reached --size-limit"),
        ("", "full", "cannot be written: No space left on device"),
        ("--wait-limit 1", "dead", "the disk took nothing for too long"),
    ],
)
def test_the_program_goes_on_when_recording_cannot(tiny, build, options, fault, words):
    recording = tiny(flood(tiny), options, FAILED if fault else 0, bad_disk(build, fault))
    assert words in recording.stderr
    assert not recording.json["complete"]
    assert recording.stdout == tiny.plain(flood(tiny)).stdout
    assert fault or next(recording.path.glob("*.steps")).stat().st_size < 1.1 * 2**20


def test_reading_one_instance_does_not_load_the_others(host_tiny, gpuvet):
    recording = host_tiny(f"instances=1500 {spinning(500)}")
    assert recording.json["bytes"] > 64 << 20
    command = (
        f"ulimit -d 8192; exec {gpuvet.path} report {recording.path} --instance 1499 --format cuevm"
    )
    done = subprocess.run(["sh", "-c", command], capture_output=True, check=True)
    assert len(json.loads(done.stdout)) == 2 * 1999 + 2
    shutil.rmtree(recording.path)


def test_a_cut_file_gives_what_it_has_and_says_so(host_tiny, gpuvet):
    recording = host_tiny(spinning(5000))
    whole, file = recording.cuevm(), next(recording.path.glob("*.steps"))
    os.truncate(file, file.stat().st_size // 2)
    done = gpuvet("report", recording.path, "--format", "cuevm")
    steps = json.loads(done.stdout)
    assert (done.returncode, steps) == (FAILED, whole[: len(steps)])
    assert len(steps) > 1000
    assert "cut short" in done.stderr
    file.unlink()
    assert "cannot read" in recording.report("--instance", 0, status=FAILED)


@pytest.mark.parametrize("options", ["", "--last 30 --buffer 1"])
def test_no_damage_crashes_a_reader(host_tiny, gpuvet, options):
    recording, other = (host_tiny(f"instances=2 {assemble(CALLS)}", more) for more in (options, ""))
    file, chooser = next(recording.path.glob("*.steps")), random.Random(7)
    whole, statuses = file.read_bytes(), set()
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[chooser.randrange(len(whole))] = chooser.randrange(256)
        file.write_bytes(damaged)
        statuses.add(gpuvet("report", recording.path, "--instance", 1).returncode)
        statuses.add(gpuvet("diff", recording.path, other.path).returncode)
    assert statuses == {0, 1, FAILED}


def test_formats_of_steps_refuse_other_recordings(gpuvet, tmp_path):
    gpuvet("check", "-o", tmp_path / "rec", "--", "true")
    done = gpuvet("report", tmp_path / "rec", "--format", "cuevm")
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert "gpuvet steps -o REC" in done.stderr


def test_stored_recordings_open_whole(gpuvet, tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        for member in archive:
            if member.isfile():
                (tmp_path / member.name).parent.mkdir(exist_ok=True)
                (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    require_model(Recording(gpuvet, tmp_path / "all"), CALLS, [0, 2])
    require_model(Recording(gpuvet, tmp_path / "last"), CALLS, [0, 2], 30)
