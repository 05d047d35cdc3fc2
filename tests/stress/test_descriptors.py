"""A program closes every descriptor, and opens files of its own under the same numbers."""

import os
import platform
import re

import pytest
from stress_runs import THREADS, assert_overruns

OWN_FILES = 16

needs_close_range = pytest.mark.skipif(
    [int(part) for part in re.findall(r"\d+", platform.release())[:2]] < [5, 9],
    reason="needs Linux 5.9",
)


def assert_untouched(folder):
    assert [path.read_bytes() for path in folder.glob("own-*")] == [b"mine"] * OWN_FILES


def test_checks_go_on_and_leave_the_programs_files_alone(stress, tmp_path):
    """The cache is cold, so the agent opens files and runs its compiler afterwards."""
    env = {"GPUVET_CACHE_DIR": tmp_path / "cache"}
    done = stress("check", "close bad crowd=5", cwd=tmp_path, env=env)
    assert_overruns(done, THREADS, 5 * THREADS)
    assert_untouched(tmp_path)
    assert os.listdir(tmp_path / "cache")


def test_a_trace_goes_on_and_leaves_them_alone(stress, tmp_path):
    done = stress("trace -q", "work=1 close work=200", "-o", "rec", cwd=tmp_path)
    assert (done.returncode, len(done.json["launches"])) == (0, 201)
    assert_untouched(tmp_path)


@needs_close_range
def test_a_write_of_warps_that_is_under_way_stays_in_its_file(pocl, tmp_path):
    done = pocl("memtrace --full", "close_amid_warps", "-o", "rec", cwd=tmp_path)
    assert_untouched(tmp_path)
    assert (done.returncode, done.json["trace"]["records"]) == (0, 2048)


@needs_close_range
def test_a_write_of_steps_that_is_under_way_stays_in_its_file(pocl, gpuvet, tmp_path):
    done = pocl("steps", "close_amid_steps", "-o", "rec", cwd=tmp_path)
    assert_untouched(tmp_path)
    assert (done.returncode, done.json["data_lost"]) == (0, False)
    assert gpuvet("report", tmp_path / "rec", "--instance", "0", "--step", "999").returncode == 0
