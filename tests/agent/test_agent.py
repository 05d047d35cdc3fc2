"""The agent loses nothing, and changes nothing, whatever the program does around it."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

LAUNCHES_PER_THREAD = 3000


def notes(result, kind):
    return [note["text"] for note in result.json["notes"] if note["kind"] == kind]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_a_fatal_signal_loses_nothing(act, number):
    result = act(f"alloc=8 launches=20000 fault=last raise={number.value}")
    assert result.status == 66
    assert [finding["kernel"] for finding in result.findings] == ["last"]
    assert result.coverage["inline"] == 20001
    assert result.json["program_signal"] == number
    assert not result.json["data_lost"]
    assert result.json["leaks"] == []


def test_killing_gpuvet_ends_the_program_and_leaves_a_recording(toy, actor, tmp_path):
    steps = ["alloc=8", "fault=k", "pause"]
    with toy.start("check", "-q", "-o", tmp_path / "rec", "--", actor, *steps) as run:
        run.stdout.readline()
        run.kill()
        assert run.stdout.read() == ""  # the program held this pipe too
    result = json.loads(toy("report", "--format=json", tmp_path / "rec").stdout)
    assert [finding["kernel"] for finding in result["findings"]] == ["k"]
    assert result["program_status"] is None
    assert "has no end" in result["notes"][-1]["text"]


def test_parent_and_child_of_a_fork_are_both_checked(act):
    result = act("alloc=8 launch=k fork alloc=16 fault=k free exit fault=parent free")
    child, parent = sorted(result.findings, key=lambda finding: finding["kernel"])
    assert (child["kernel"], child["buffer"]["size"]) == ("k", 16)
    assert (parent["kernel"], parent["buffer"]["size"]) == ("parent", 8)
    assert child["pid"] != parent["pid"]
    assert child["stacks"]["call"][0]["function"] == "step_fault"
    assert result.coverage["inline"] == 3
    assert result.json["leaks"] == []


def test_a_child_does_not_leak_or_misfree_what_its_parent_owns(act):
    result = act("alloc=8 launch=k fork exit fork free exit free", "--leak-check=full")
    assert (result.status, result.findings) == (0, [])


def test_a_fork_amid_busy_threads_does_not_hang(act):
    result = act("background background " + "fork alloc=8 note=n launch=k free exit " * 40)
    assert (result.status, result.findings) == (0, [])
    assert {"kind": "note", "text": "n", "count": 40} in result.json["notes"]


def test_checking_goes_on_after_exec(act):
    result = act("alloc=8 fault=before exec alloc=16 fault=after free")
    assert [finding["kernel"] for finding in result.findings] == ["before", "after"]
    assert result.findings[0]["pid"] == result.findings[1]["pid"]


def test_programs_started_by_a_script_are_checked(toy, actor):
    result = toy.check("sh", "-c", '"$0" launch=a & "$0" launch=b; wait', actor)
    assert result.coverage["inline"] == 2
    assert result.json["clean"]


def test_a_process_that_outlives_the_command_rules_out_clean(toy, actor, tmp_path):
    steps = ["detach=k", "pause"]
    with toy.start("check", "--json", tmp_path / "out", "--", actor, *steps) as run:
        assert run.wait() == 0
    result = json.loads((tmp_path / "out").read_text())
    assert not result["clean"]
    assert "outlived the command" in result["notes"][0]["text"]


def test_a_survivor_that_never_uses_the_gpu_is_no_matter(toy, actor, tmp_path):
    script = 'exec 3<&0; "$0" launch=k; cat <&3 &'
    with toy.start("check", "--json", tmp_path / "out", "--", "sh", "-c", script, actor) as run:
        assert run.wait() == 0
    assert json.loads((tmp_path / "out").read_text())["clean"]


def test_every_launch_of_many_threads_is_counted(act):
    result = act("threads=32 threads=32")
    assert result.coverage["inline"] == 64 * LAUNCHES_PER_THREAD
    assert result.json["clean"]


def test_the_program_may_close_every_descriptor_and_change_folder(act, tmp_path):
    steps = "launch=k close-all chdir=/ launches=30000 alloc=8 fault=late"
    result = act(steps, "-o", "relative", cwd=tmp_path)
    assert result.coverage["inline"] == 30002
    assert result.findings[0]["stacks"]["call"][0]["function"] == "step_fault"


def test_the_program_gets_no_descriptor_of_ours(toy, actor):
    def descriptors(run):
        return sorted(os.listdir(f"/proc/{int(run.stdout.readline())}/fd"))

    with toy.start("check", "--", actor, "alloc=8", "launch=k", "pause") as run:
        assert descriptors(run) == ["0", "1", "2"]
        run.communicate()


@pytest.mark.parametrize("limit", ["", "file-limit=1"])
def test_errno_is_kept(act, limit):
    calls = "alloc=8 launches=9000 fault=k copy=9 note=n free free"
    assert act(f"{limit} set-errno=77 {calls} print-errno").stdout == "errno 77\n"


@pytest.mark.parametrize("limit", [0, 4096, 100_000])
def test_a_file_size_limit_is_a_counted_loss_and_not_a_crash(act, limit):
    result = act(f"file-limit={limit} alloc=8 launches=9000 free")
    assert result.json["program_status"] == 0
    assert result.status == 125
    assert (result.json["clean"], result.json["data_lost"]) == (False, True)
    assert "File too large" in notes(result, "loss")[0]
    assert result.json["leaks"] == []


def test_a_finding_before_a_loss_still_decides_the_status(act):
    result = act("alloc=8 fault=k file-limit=0 launches=9000")
    assert (result.status, result.json["data_lost"]) == (66, True)


def test_a_full_disk_is_a_counted_loss_and_not_a_crash(toy, actor, tmp_path):
    def on_small_disk(*command):
        script = 'mount -t tmpfs -o size=128k none "$0" && exec "$@"'
        words = ["unshare", "-rm", "sh", "-c", script, tmp_path, *command]
        return subprocess.run(words, capture_output=True, text=True, check=False)

    if not shutil.which("unshare") or on_small_disk("true").returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    done = on_small_disk(toy.path, "check", "-o", tmp_path / "rec", actor, "launches=9000", "who")
    assert done.stdout.startswith("agent")
    assert done.returncode == 125
    assert "No space left on device" in done.stderr
    assert "the check is incomplete" in done.stderr


def test_dlsym_gives_the_wrapper_and_keeps_dlerror_right(act):
    result = act("dlsym=cuToyWho dlsym=cuToyMissing dlsym=missing dlsym=cuToyWho")
    assert result.stdout.splitlines() == [
        "agent, no error",
        "null, error",
        "null, error",
        "agent, no error",
    ]


def test_rtld_next_works_in_a_library_preloaded_before_the_agent(act, actor):
    result = act("who", env={"LD_PRELOAD": actor.with_name("libtoy-shim.so")})
    assert result.stdout == "shim agent, host 1234\n"


def test_rtld_next_works_in_a_library_loaded_after_the_agent(toy, actor):
    script = 'LD_PRELOAD="$LD_PRELOAD:$1" exec "$0" who'
    result = toy.check("sh", "-c", script, actor, actor.with_name("libtoy-shim.so"))
    assert result.stdout == "agent, host 1234\n"


def test_the_agent_is_idle_without_gpuvet(build, actor, tmp_path):
    env = {"LD_PRELOAD": str(build / "lib/gpuvet/libgpuvet-agent.so"), "TMPDIR": str(tmp_path)}
    done = subprocess.run([actor, "dlsym=cuToyWho"], env=env, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"driver, no error\n", b"")
    assert list(tmp_path.iterdir()) == []


def read_agent(build, option):
    words = ["readelf", "-W", option, build / "lib/gpuvet/libgpuvet-agent.so"]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_the_agent_exports_only_entry_points(build):
    rows = [line.split() for line in read_agent(build, "--dyn-syms").splitlines()]
    names = {row[7] for row in rows if len(row) > 7 and row[6].isdigit()}
    entry = "c[ul][A-Z]|InitializeInjectionNvtxExtension$"
    own = {"dlsym", "gpuvet_finding", "gpuvet_steps_open_1", "gpuvet_steps_close_1"}
    assert {name for name in names if not re.match(entry, name)} == own


def test_the_agent_needs_only_the_c_library(build):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\.so", read_agent(build, "--dynamic"))
    assert {name for name in needed if not name.startswith("ld-")} <= {
        "libc",
        "libdl",
        "libm",
        "libpthread",
    }


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def await_pager(pid):
    """The recording's pages come and go until that thread ends, which it does once it is idle."""
    deadline = time.monotonic() + 30
    while len(list(Path(f"/proc/{pid}/task").iterdir())) > 1:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("work", ["launches=1000000", "churn=1000000"])
def test_memory_and_disk_stay_flat(toy, actor, tmp_path, work):
    def measure(run):
        """A finding shows once gpuvet has read what came before it."""
        program = int(run.stdout.readline())
        while "first by" not in run.stderr.readline():
            assert run.poll() is None
        await_pager(program)
        disk = sum(file.stat().st_blocks * 512 for file in tmp_path.glob("*/*"))
        return resident_bytes(program), resident_bytes(run.pid), disk

    steps = f"churn=5000 launches=20000 alloc=8 fault=a pause {work} alloc=8 fault=b pause"
    with toy.start("check", "--", actor, *steps.split(), env={"TMPDIR": tmp_path}) as run:
        before = measure(run)
        print(file=run.stdin, flush=True)
        after = measure(run)
        run.communicate()
    assert after[0] - before[0] < 2 << 20
    assert after[1] - before[1] < 2 << 20
    assert after[2] < 20 << 20
    assert list(tmp_path.iterdir()) == []
