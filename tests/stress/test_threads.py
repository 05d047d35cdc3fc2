"""32 threads allocate, launch and free at once, also under ThreadSanitizer, and programs fork amid
them."""

import dataclasses
import shutil
import subprocess

import pytest
from stress_runs import THREADS, assert_clean, assert_overruns

ROUNDS = 10
LAUNCHES = THREADS * ROUNDS
CROWD = f"crowd={ROUNDS}"
LEVELS = {"inline": "check", "guard": "check --mode guard"}


@pytest.fixture(scope="session")
def sanitized_gpuvet(gpuvet, build, tmp_path_factory):
    agent = build / "tests/stress/libtsan-agent.so"
    if not agent.exists():
        pytest.skip("needs GCC's ThreadSanitizer")
    prefix = tmp_path_factory.mktemp("tsan")
    shutil.copytree(build / "lib", prefix / "lib")
    shutil.copy(agent, prefix / "lib/gpuvet/libgpuvet-agent.so")
    (prefix / "bin").mkdir()
    return type(gpuvet)(shutil.copy(gpuvet.path, prefix / "bin"), prefix)


def sanitized(stress, tmp_path, ignored=""):
    """The same program under ThreadSanitizer, which gives it the status 66 for a race."""
    program = stress.program.with_name(f"{stress.program.name}-tsan")
    if not program.exists():
        pytest.skip("needs GCC's ThreadSanitizer")
    # The fake driver's one lock would put all calls in order, and so hide races between them.
    (tmp_path / "ignored").write_text(f"called_from_lib:libcuda.so.1\n{ignored}\n")
    env = {"TSAN_OPTIONS": f"atexit_sleep_ms=0 suppressions='{tmp_path}/ignored'"}
    trial = subprocess.run([program], env=env, capture_output=True, text=True, check=False)
    if "FATAL: ThreadSanitizer" in trial.stderr or trial.returncode < 0:
        pytest.skip("ThreadSanitizer cannot run with this kernel's layout of memory")
    return dataclasses.replace(stress, program=program, env={**stress.env, **env})


@pytest.fixture(params=["plain", "tsan"])
def crowd(request, stress, tmp_path):
    if request.param == "plain":
        return stress
    gpuvet = request.getfixturevalue("sanitized_gpuvet")
    return dataclasses.replace(sanitized(stress, tmp_path), gpuvet=gpuvet)


@pytest.mark.parametrize("level", LEVELS)
def test_each_threads_overrun_is_counted_and_the_twin_is_clean(crowd, level):
    assert_overruns(crowd(LEVELS[level], f"bad {CROWD}"), THREADS, LAUNCHES, level)
    # With so small a quarantine, threads give back each other's blocks.
    options = ["--quarantine", "64K", "--leak-check", "full"]
    assert_clean(crowd(LEVELS[level], f"work=1 {CROWD}", *options), 1 + LAUNCHES, level)


def test_a_trace_has_each_launch_once_with_a_buffer_of_its_own(crowd):
    done = crowd("trace -q", CROWD)
    launches = done.json["launches"]
    assert (done.returncode, done.json["data_lost"]) == (0, False)
    assert sorted(launch["index"] for launch in launches) == list(range(1, LAUNCHES + 1))
    assert len({launch["args"][0]["buffer"] for launch in launches}) == LAUNCHES


def test_a_memory_trace_has_each_access(crowd):
    is_real = crowd.api == "opencl"
    done = crowd("memtrace --full" if is_real else "memtrace", CROWD)
    assert (done.returncode, done.json["complete"]) == (0, True), done.stderr
    assert done.json["coverage"]["inline"] == LAUNCHES
    if is_real:
        assert [buffer["written"] for buffer in done.json["buffers"]] == [1000] * LAUNCHES
        assert done.json["trace"]["records"] == 8 * LAUNCHES


def test_a_program_with_thread_sanitizer_survives_the_agents_compiler(pocl, tmp_path):
    done = sanitized(pocl, tmp_path)("check", "crowd=1", env={"GPUVET_CACHE_DIR": tmp_path / "new"})
    assert_clean(done, THREADS)


@pytest.mark.parametrize("verb", [*LEVELS.values(), "trace -q", "memtrace"])
def test_a_programs_thread_sanitizer_sees_no_race_in_the_plain_agent(stress, tmp_path, verb):
    ignored = "race:libgpuvet-agent.so" * (verb == "memtrace")
    done = sanitized(stress, tmp_path, ignored)(verb, CROWD)
    assert (done.returncode, "ThreadSanitizer" in done.stderr) == (0, False), done.stderr


# The child of a fork can launch only on PoCL's device without threads.
FORKING = {"POCL_DEVICES": "basic"}


@pytest.mark.parametrize("verb", ["check", "trace -q", "memtrace"])
def test_children_go_on_or_exit_while_threads_are_inside_calls(stress, verb):
    children = 3 if stress.api == "opencl" else 10
    done = stress(verb, f"forks={children}", env=FORKING)
    result = done.json
    assert (done.returncode, result["findings"], result["data_lost"]) == (0, [], False), done.stderr
    if verb == "check":
        assert (result["clean"], result["leaks"]) == (True, []), done.stderr
    if stress.api == "opencl":
        counted = len(result["launches"]) if "trace -q" in verb else result["coverage"]["inline"]
        assert counted == THREADS + children


def test_a_child_does_not_inherit_the_loaders_lock_from_the_agent(pocl):
    assert_clean(pocl("check", "fork_amid_walk", env=FORKING), 1)
