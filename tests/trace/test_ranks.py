"""Parallel jobs: with one gpuvet around the launcher, and with one for each rank."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from trace_runs import FINDING, PAIR, SCALE, Worker

NOBODY = 65534
NAN = PAIR + SCALE + "run,divide,4,64,y,x,x"
LAUNCHERS = {
    "srun": lambda rank: {"SLURM_PROCID": rank, "SLURM_NTASKS": 3},
    "torchrun": lambda rank: {"RANK": rank, "WORLD_SIZE": 3, "TORCHELASTIC_RUN_ID": "a"},
    "torchrun in srun": lambda rank: {**LAUNCHERS["torchrun"](rank), "PMIX_RANK": 0},
}


@pytest.fixture
def mpirun(pocl, build):
    """Runs a command line as an ordinary user, who gets copies of the programs."""
    if not shutil.which("mpirun"):
        pytest.skip("needs Open MPI")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(build / "lib", folder / "lib")
        shutil.copytree(build / "bin", folder / "bin")
        shutil.copy(pocl.program, folder / "bin/work")
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if not os.getuid() else {}
        if user:
            os.chown(folder, NOBODY, NOBODY)
        env = {
            **os.environ,
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "TEST_PLATFORM": "Portable",
        }
        env |= dict.fromkeys(["HOME", "TMPDIR", "POCL_CACHE_DIR", "GPUVET_CACHE_DIR"], name)

        def run(line):
            words = line.replace("mpirun", "mpirun --oversubscribe -n 2").split()
            return subprocess.run(
                words,
                cwd=folder,
                env=env,
                capture_output=True,
                text=True,
                timeout=120,
                check=False,
                **user,
            )

        yield run, Worker(pocl.gpuvet, pocl.program, pocl.platform, folder)


def assert_merged(done, ranks):
    [finding] = done.json["findings"]
    assert (done.status, finding["kind"], finding["ranks"]) == (FINDING, "nan", ranks)


def test_one_gpuvet_around_mpirun(mpirun):
    run, work = mpirun
    live = run(f"gpuvet trace --nan -o rec --capture cap -- mpirun work {NAN}")
    assert live.returncode == FINDING, live.stderr
    assert set(re.findall(r"^\[rank (\d)\] launch", live.stderr, re.M)) == {"0"}
    assert len(list(work.folder.glob("rec/*.stream"))) == 2
    done = work.verb("report", "rec")
    assert_merged(done, [0, 1])
    assert (done.stdout.count("NaN first appears"), "  on ranks 0, 1\n" in done.stdout) == (1, True)
    # Only the rank that prints values waits for them.
    read = {(launch["rank"], "before" in launch["args"][1]) for launch in done.launches}
    assert read == {(0, True), (1, False)}
    cases = [case["case"] for case in work.verb("replay", "cap", "--kernel", "scale").json["cases"]]
    assert cases == ["cap/rank-0/scale/1", "cap/rank-1/scale/1"]
    both = run(f"gpuvet trace --ranks all -- mpirun work {PAIR} {SCALE}")
    assert both.stderr.count("after: out = buffer 1: 0 2 4") == 2


def test_one_gpuvet_for_each_rank_of_mpirun(mpirun):
    run, work = mpirun
    live = run(f"mpirun gpuvet trace --nan --error-exitcode 0 -o rec.%r --json out -- work {NAN}")
    assert live.returncode == 0, live.stderr
    assert set(re.findall(r"\[rank (\d)\] launch", live.stderr)) == {"0"}
    assert live.stderr.count("NaN first appears") == 2
    written = [json.loads(path.read_text()) for path in work.folder.glob("out*")]
    assert sorted(each["launches"][0]["rank"] for each in written) == [0, 1]
    assert_merged(work.verb("report", "rec.0", "rec.1"), [0, 1])


def test_the_agent_links_no_mpi_library(build):
    agent = build / "lib/gpuvet/libgpuvet-agent.so"
    needed = subprocess.run(["ldd", agent], capture_output=True, text=True, check=True).stdout
    assert "libc.so" in needed
    assert "libmpi" not in needed


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_that_share_a_name_lose_nothing(either, launcher):
    shown = [
        either.trace(steps, "--nan -o rec", env=LAUNCHERS[launcher](rank), status=None).stderr
        for rank, steps in enumerate([NAN, PAIR + SCALE, NAN])
    ]
    assert ["launch 1: scale" in text for text in shown] == [True, False, False]
    assert (shown[1], "NaN first appears" in shown[2]) == ("", True)
    done = either.verb("report", "rec")
    assert_merged(done, [0, 2])
    assert [launch["rank"] for launch in done.launches] == [0, 0, 1, 2, 2]


def test_a_check_shows_a_finding_once_with_its_ranks(pocl):
    for rank, count in enumerate([256, 257, 257]):
        steps = f"new,y,1024 new,x,2048 count,x run,scale,5,64,y,x,f:2,i:{count}"
        pocl.trace(steps, "-o rec", verb="check", env=LAUNCHERS["srun"](rank), status=None)
    [finding] = pocl.verb("report", "rec").json["findings"]
    assert (finding["kind"], finding["ranks"]) == ("out-of-bounds", [1, 2])


def test_diff_pairs_ranks_and_names_the_one_that_differs(pocl):
    for name, factors in [("a", "234"), ("b", "254")]:
        for rank, k in reversed(list(enumerate(factors))):
            steps = PAIR + SCALE.replace("f:2", f"f:{k}")
            pocl.record(name, steps, env=LAUNCHERS["srun"](rank))
    found = pocl.verb("diff", "a", "b").json["first_difference"]
    assert (found["rank"], found["argument"]) == (1, "k")


def test_a_smaller_job_replaces_all_of_a_larger_one(pocl):
    for rank in range(3):
        pocl.record("rec", PAIR + SCALE, env=LAUNCHERS["srun"](rank))
    pocl.record("rec", PAIR + SCALE, "--overwrite")
    assert len(pocl.verb("report", "rec").launches) == 1
