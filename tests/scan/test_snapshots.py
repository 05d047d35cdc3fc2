"""Snapshots of live processes, core files, and refusals."""

import os
import platform
import resource
import shutil
import signal
import stat
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

import pytest
from scan_runs import FAILED

NEAR = ["--max-offset", 64]
NEXT, PAYLOAD = 24, 32
PLANTED = {
    "global": ("module", "world", [NEXT, NEXT, NEXT, PAYLOAD]),
    "local": ("stack", "thread 1", [NEXT, PAYLOAD]),
    "stack": ("stack", "thread 2", [NEXT, PAYLOAD]),
}
if platform.machine() == "x86_64":
    PLANTED |= {
        "own": ("thread-local", "thread 1", [NEXT, PAYLOAD]),
        "register": ("register", "r12", [NEXT, PAYLOAD]),
    }


def take(gpuvet, process, path):
    done = gpuvet("snapshot", "--pid", process.pid, "-o", path)
    if "does not let" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    return path


def require_chains(scan, path, process):
    for name, chain in PLANTED.items():
        assert chain in scan.named(path, "--target", process.targets[name], *NEAR), name


def answer(process):
    print("line", file=process.stdin, flush=True)
    return process.stdout.readline()


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_chains_are_found_in_a_process_that_goes_on_running(gpuvet, engine, chains, tmp_path):
    process = chains()
    path = take(gpuvet, process, tmp_path / "snapshot")
    assert answer(process) == "whole line\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.stat().st_size < 2 << 20
    require_chains(engine, path, process)


def test_a_root_is_named_by_its_module_and_symbol(gpuvet, scan, chains, build, tmp_path):
    process, program = chains(), build / "tests/scan/chains"
    words = [
        take(gpuvet, process, tmp_path / "snapshot"),
        "--target",
        process.targets["global"],
        *NEAR,
        "--no-stacks",
    ]
    (root,) = (path["root"] for path in scan(*words)["paths"] if path["root"]["symbol"] == "world")
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    (address,) = (
        int(line.split()[0], 16) for line in symbols.splitlines() if line.endswith(" world")
    )
    assert (root["module"], root["path"], root["offset"], root["symbol_offset"]) == (
        "chains",
        str(program),
        address + 8,
        8,
    )
    assert (
        f"world+0x8 (chains+{address + 8:#x}) -> +0x18 -> +0x18 -> +0x18 -> +0x20\n"
        in gpuvet("scan", *words).stdout
    )


def test_chains_are_found_in_a_core_file_from_gdb(scan, chains, tmp_path):
    if not shutil.which("gcore"):
        pytest.skip("needs gdb")
    process = chains()
    subprocess.run(
        ["gcore", "-o", tmp_path / "core", str(process.pid)], capture_output=True, check=False
    )
    if not (path := tmp_path / f"core.{process.pid}").exists():
        pytest.skip("gdb may not attach")
    require_chains(scan, path, process)


def test_chains_are_found_in_a_core_file_from_the_kernel(scan, chains, tmp_path):
    if set(Path("/proc/sys/kernel/core_pattern").read_text()) & set("|/"):
        pytest.skip("the kernel puts core files elsewhere")
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    process = chains("crash", cwd=tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (limit, limit))
    process.communicate()
    if not (cores := list(tmp_path.iterdir())):
        pytest.skip("the kernel writes no core files")
    require_chains(scan, cores[0], process)


def test_a_rescan_across_runs_keeps_the_planted_chains(gpuvet, scan, chains, tmp_path):
    first, second = chains("decoy"), chains("other")
    if first.targets == second.targets:
        pytest.skip("addresses are not randomised")
    a, b = take(gpuvet, first, tmp_path / "a"), take(gpuvet, second, tmp_path / "b")
    gpuvet("scan", b, "--save-map", tmp_path / "map")
    decoy = ("module", "decoy", [NEXT, NEXT, PAYLOAD])
    assert decoy in scan.named(a, "--target", first.targets["global"], *NEAR)
    for name, chain in PLANTED.items():
        others = [f"--rescan={path}={second.targets[name]}" for path in (b, tmp_path / "map")]
        kept = scan.named(a, "--target", first.targets[name], *NEAR, *others)
        assert chain in kept
        assert decoy not in kept


def test_no_signal_is_lost_and_a_stopped_process_stays_stopped(gpuvet, chains, tmp_path):
    process = chains("busy")
    for number in range(15):
        take(gpuvet, process, tmp_path / str(number))
    assert answer(process) == "whole line\n"
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    take(gpuvet, process, tmp_path / "stopped")
    time.sleep(0.05)
    assert state_of(process) == "T"


def test_a_process_that_exits_midway_leaves_a_message_and_no_file(gpuvet, chains, tmp_path):
    process = chains("large")
    with gpuvet.start("snapshot", "--pid", process.pid, "-o", tmp_path / "snapshot") as taker:
        while not any(path.stat().st_size for path in tmp_path.iterdir()) and taker.poll() is None:
            continue
        process.kill()
        assert "exited while it was being read" in taker.communicate()[1]
    assert (taker.returncode, list(tmp_path.iterdir())) == (FAILED, [])


def refusal(gpuvet, pid, path, **more):
    done = gpuvet("snapshot", "--pid", pid, "-o", path, **more)
    assert (done.returncode, path.exists()) == (FAILED, False)
    return done.stderr


def test_a_process_that_is_gone_is_named_as_such(gpuvet, chains, tmp_path):
    process = chains()
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert "has exited" in refusal(gpuvet, process.pid, tmp_path / "snapshot")
    process.wait()
    assert f"there is no process {process.pid}" in refusal(
        gpuvet, process.pid, tmp_path / "snapshot"
    )


def test_a_debugger_is_named_as_the_obstacle(gpuvet, chains, tmp_path):
    if not shutil.which("gdb"):
        pytest.skip("needs gdb")
    process = chains()
    with subprocess.Popen(
        ["gdb", "-q", "-nx", "-p", str(process.pid)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as gdb:
        while not gdb.stdout.read1().endswith(b"(gdb) "):
            assert gdb.poll() is None
        assert f"is being traced by process {gdb.pid}" in refusal(
            gpuvet, process.pid, tmp_path / "snapshot"
        )


def test_missing_rights_are_explained(gpuvet, chains, build):
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        own = type(gpuvet)(Path(shutil.copy(gpuvet.path, folder)), folder)
        private = chains(
            "private", program=shutil.copy(build / "tests/scan/chains", folder), **user
        )
        assert "asked not to be dumped" in refusal(own, private.pid, folder / "snapshot", **user)
        if user:
            assert "belongs to user 0" in refusal(own, chains().pid, folder / "snapshot", **user)


def test_a_file_is_not_replaced_unasked_and_a_cut_one_is_refused(gpuvet, scan, chains, tmp_path):
    process = chains()
    path = take(gpuvet, process, tmp_path / "snapshot")
    whole = path.read_bytes()
    assert "--overwrite" in gpuvet("snapshot", "--pid", process.pid, "-o", path).stderr
    assert "--overwrite" in gpuvet("snapshot", "-o", path, "--", "true").stderr
    assert path.read_bytes() == whole
    for size in (20, 5000, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert "cut short" in scan(path, "--list", status=FAILED)
    path.write_bytes(whole[:8] + b"\x63" + whole[9:])
    assert "use a newer gpuvet" in scan(path, "--list", status=FAILED)


def test_a_command_without_a_gpu_is_saved_at_its_exit(gpuvet, scan, build, tmp_path):
    done = gpuvet(
        "snapshot", "-o", tmp_path / "snapshot", "--", build / "tests/scan/chains", input=""
    )
    assert done.returncode == 0, done.stderr
    targets = dict(line.split() for line in done.stdout.splitlines()[:-1])
    assert PLANTED["global"] in scan.named(
        tmp_path / "snapshot", "--target", targets["global"], *NEAR
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--pid 1", "add -o FILE"),
        ("-o x", "either --pid PID or a command"),
        ("-o x --pid 1 -- true", "either --pid PID or a command"),
        ("-o x --pid 1 --at exit", "only for a command"),
        ("-o x --launch 3 -- true", "the program made no such launch"),
        ("-o . --overwrite -- true", "not an ordinary file"),
    ],
)
def test_a_snapshot_that_cannot_be_taken_is_a_failure(gpuvet, tmp_path, words, message):
    done = gpuvet("snapshot", *words.split(), cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (FAILED, [])
    assert message in done.stderr


@pytest.mark.parametrize("name", ["snapshot", "map"])
def test_stored_snapshots_open_whole(scan, tmp_path, name):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        (tmp_path / name).write_bytes(archive.extractfile(name).read())
        targets = dict(
            line.split() for line in archive.extractfile("targets").read().decode().splitlines()
        )
    for chain, (kind, _, offsets) in PLANTED.items():
        found = scan.named(tmp_path / name, "--target", targets[chain], *NEAR)
        assert (kind, offsets) in [(own, path) for own, _, path in found]
