"""The cache, temporary files and recordings: shared, damaged, full, or with awkward names."""

import concurrent.futures
import json
import os
import shutil
import stat
import subprocess

import pytest
from ptx_tools import succeed, toolkit
from stress_runs import AWKWARD, FAILED, FINDING, THREADS, assert_clean, assert_overruns

NOBODY = 65534
KERNEL = """kernel void fill(global float *out, int n) {
    if (get_global_id(0) < n)
        out[get_global_id(0)] = get_global_id(0); // größer
}
"""


def contents(cache):
    return {path.name: path.read_bytes() for path in cache.iterdir() if path.is_file()}


def identities(cache):
    """These change when an entry is read, or written again."""
    return {path.name: (path.stat().st_ino, path.stat().st_mtime) for path in cache.iterdir()}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUVET_CACHE_DIR", str(tmp_path / "caches/gpuvet"))
    return tmp_path / "caches/gpuvet"


def find_overrun(stress, **more):
    assert_overruns(stress("check", "bad work=1", **more), 1, 1)


def test_runs_share_a_cold_cache(stress, cache):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        bad, good = pool.map(lambda steps: stress("check", steps), ["bad crowd=2", "crowd=2"])
    assert_overruns(bad, THREADS, 2 * THREADS)
    assert_clean(good, 2 * THREADS)
    before = identities(cache)
    assert {len(name) for name in before} == {len("entry-") + 32}
    find_overrun(stress)
    assert {name: inode for name, (inode, _) in identities(cache).items()} == {
        name: inode for name, (inode, _) in before.items()
    }


def flip(path, whole):
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])


DAMAGES = {
    "cut": lambda path, whole: path.write_bytes(whole[:-1]),
    "flipped": flip,
    "empty": lambda path, _: path.touch(),
    "folder": lambda path, _: path.mkdir(),
    "full folder": lambda path, _: (path / "part").mkdir(parents=True),
    "pipe": lambda path, _: os.mkfifo(path),
    "link": lambda path, _: path.symlink_to("/dev/zero"),
}


def test_a_damaged_entry_is_rebuilt(stress, cache):
    """An OpenCL program has several entries, so each run meets several kinds of damage."""
    find_overrun(stress)
    whole = contents(cache)
    damages = list(DAMAGES.items())
    while damages:
        these = list(zip(whole, damages, strict=False))
        del damages[: len(these)]
        for name, (_, damage) in these:
            (cache / name).unlink()
            damage(cache / name, whole[name])
        find_overrun(stress)
        assert contents(cache) == whole, these


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, NOBODY, NOBODY)


EXPOSURES = {
    "all may write": lambda path: path.chmod(path.stat().st_mode | stat.S_IWOTH),
    "the group may write": lambda path: path.chmod(path.stat().st_mode | stat.S_IWGRP),
    "another user's": give_away,
}


@pytest.mark.parametrize("exposure", EXPOSURES)
def test_a_cache_that_others_control_is_neither_read_nor_written(fake, gpuvet, cache, exposure):
    find_overrun(fake)
    (entry,) = cache.iterdir()
    os.utime(entry, (0, 0))
    before = identities(cache)
    EXPOSURES[exposure](cache)
    find_overrun(fake)
    assert identities(cache) == before
    checks = json.loads(gpuvet("doctor", "--json", "-").stdout)["checks"]
    (row,) = (row for row in checks if row["name"] == "cache")
    assert (row["state"], f"{cache} is not used, since" in row["text"]) == ("missing", True)


@pytest.mark.parametrize("exposure", EXPOSURES)
def test_an_entry_that_others_control_is_replaced(fake, cache, exposure):
    find_overrun(fake)
    (entry,) = cache.iterdir()
    EXPOSURES[exposure](entry)
    find_overrun(fake)
    assert (entry.stat().st_uid, stat.S_IMODE(entry.stat().st_mode)) == (os.geteuid(), 0o600)


def modes(paths):
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


def test_the_cache_and_temporary_files_are_private_under_any_umask(stress, cache, tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    with stress.start("check", "work=1 pause", env={"TMPDIR": temporary}, umask=0) as run:
        assert run.stdout.readline() == "paused\n"
        assert modes(temporary.iterdir()) == {(True, 0o700)}
        run.communicate()
    assert modes([cache.parent, cache, *cache.iterdir()]) == {(True, 0o700), (False, 0o600)}
    assert (run.returncode, os.listdir(temporary)) == (0, [])


def test_a_programs_strict_umask_does_not_spoil_the_cache(fake, gpuvet, cache):
    done = gpuvet.check("sh", "-c", 'umask 177; exec "$0" work=1', fake.program, env=fake.env)
    assert done.status == 0
    assert modes([cache.parent, cache, *cache.iterdir()]) == {(True, 0o700), (False, 0o600)}


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk"


@pytest.fixture
def on_small_disk(disk):
    """Runs gpuvet with so many KiB free in `disk`, and then lists that on standard output."""

    def run(free, *words, env):
        script = f"""mount -t tmpfs -o size={free + 4}k,mode=700 none "$0" || exit
            echo >"$0/.full"; "$@"; status=$?; ls "$0"; exit $status"""
        command = ["unshare", "-rm", "sh", "-c", script, disk, *words]
        env = {**os.environ, **{name: str(value) for name, value in env.items()}}
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=300, check=False
        )

    if not shutil.which("unshare") or run(0, "true", env={}).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    return run


@pytest.mark.parametrize("verb", ["check", "trace", "memtrace"])
def test_a_disk_that_fills_under_many_threads_is_a_counted_loss(stress, on_small_disk, disk, verb):
    words = stress.words(verb, "crowd=10", "-q", "--json", "-")
    done = on_small_disk(40, stress.gpuvet.path, *words, env={**stress.env, "TMPDIR": disk})
    result = json.loads(done.stdout)  # so the listing is empty
    assert (done.returncode, result["program_status"], result["data_lost"]) == (FAILED, 0, True)
    assert "No space left on device" in done.stderr
    assert result["findings"] == []


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_disk_that_is_full_already_is_named_and_nothing_runs(
    gpuvet, on_small_disk, disk, is_kept
):
    words = ["check", *["-o", disk / "rec"] * is_kept, "--", "echo", "ran"]
    done = on_small_disk(0, gpuvet.path, *words, env={"TMPDIR": disk})
    assert (done.returncode, done.stdout) == (FAILED, "rec\n" * is_kept)
    assert f"{disk}/" in done.stderr
    assert "No space left on device" in done.stderr


def test_a_full_cache_costs_only_time(stress, on_small_disk, disk):
    words = stress.words("check", "bad work=1", "--json", "-")
    env = {**stress.env, "GPUVET_CACHE_DIR": disk}
    done = on_small_disk(0, stress.gpuvet.path, *words, env=env)
    done.json = json.loads(done.stdout)  # so the listing is empty
    assert_overruns(done, 1, 1)


@pytest.fixture
def awkward(tmp_path):
    """A folder, and the variables that put gpuvet's own files there."""
    folder = tmp_path / AWKWARD
    (folder / "tmp ü").mkdir(parents=True)
    return folder, {"GPUVET_CACHE_DIR": folder / "cache é", "TMPDIR": folder / "tmp ü"}


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_every_path_may_have_spaces_and_any_letters(pocl, gpuvet, awkward, locale):
    folder, env = awkward
    header, program, recording = folder / "kern ü.h", folder / "my prög", folder / "rec ß"
    header.write_text(KERNEL, encoding="utf-8")
    shutil.copy(pocl.program, program)
    env |= {"STRESS_SOURCE": f'#include "{header}"\n', "LC_ALL": locale}
    options = ["-o", recording] * (locale == "C")
    done = gpuvet.check(program, "bad", "work=1", options=options, env=env)
    (finding,) = done.findings
    text = KERNEL.splitlines()[2]
    assert (done.status, finding["source"]) == (
        FINDING,
        {"file": str(header), "line": 3, "text": text},
    )
    frame = finding["stacks"]["call"][0]
    assert (frame["function"], frame["module"]) == ("api_start", str(program))
    assert "kern ü.h:3" in done.stderr
    assert (bool(contents(env["GPUVET_CACHE_DIR"])), os.listdir(env["TMPDIR"])) == (True, [])
    if options:
        again = gpuvet("report", "--format=json", recording, env=env)
        assert json.loads(again.stdout)["findings"] == done.findings


@pytest.mark.parametrize(
    ("form", "name"), [("ptx", "kérn.cu"), ("cubin", "kérn.cu"), ("cubin", "k.cu")]
)
def test_a_cuda_source_may_have_any_letters(fake, awkward, form, name):
    source, image = awkward[0] / name, awkward[0] / "image"
    text = "    out[threadIdx.x] = n; // größer"
    code = f'extern "C" __global__ void fill(float *out, int n) {{\n{text}\n}}\n'
    source.write_text(code, encoding="utf-8")
    succeed(toolkit("nvcc"), "-arch=sm_90", "-lineinfo", f"-{form}", source, "-o", image)
    (finding,) = fake("check", "bad work=1", env={"STRESS_IMAGE": image}).json["findings"]
    assert finding["source"] == {"file": str(source), "line": 2, "text": text}
