"""Real OpenCL programs run clean on PoCL, with the results of a plain run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from opencl_runs import assert_inline

SCRIPT = Path(__file__).parent / "programs/saxpy.py"


@pytest.fixture(autouse=True)
def only_pocl(tmp_path, monkeypatch):
    drivers = list(Path("/etc/OpenCL/vendors").glob("*pocl*.icd"))
    if not drivers:
        pytest.skip("PoCL is not installed")
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    shutil.copy(drivers[0], vendors)
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{vendors}/")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture(scope="module")
def python():
    for candidate in (sys.executable, "/usr/bin/python3"):
        trial = [candidate, "-c", "import pyopencl"]
        if subprocess.run(trial, capture_output=True, check=False).returncode == 0:
            return candidate
    return pytest.skip("pyopencl is not installed")


def run_both(check, *command, has_images=False):
    """The checked run, which must be clean, and the output of a plain one before it."""
    if not shutil.which(command[0]):
        pytest.skip(f"{os.path.basename(command[0])} is not installed")
    reference = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    result = check(*command)
    assert (result.status, result.findings) == (0, []), result.stderr
    assert result.json["clean"] != has_images, result.stderr
    assert_inline(result)
    return result, reference.stdout


def test_clpeak(check):
    result, reference = run_both(check, "clpeak", "--kernel-latency")
    timing = re.compile(r"[\d.]+ us")
    assert timing.search(result.stdout)
    assert timing.sub("", result.stdout) == timing.sub("", reference)


def test_clblast(check):
    result, reference = run_both(check, "clblast_test_xaxpy")
    assert "test(s) passed" in result.stdout
    assert result.stdout == reference


def test_pyopencl(check, python):
    result, reference = run_both(check, python, SCRIPT, "correct")
    assert result.stdout == reference
    findings = check(python, SCRIPT, "faulty").findings
    seen = [(one["access"], one["buffer"]["argument"], one["offset"]) for one in findings]
    assert seen == [("read", "x", 4000), ("read", "y", 4000), ("write", "y", 4000)]


SCAN = """
import numpy as np, pyopencl as cl, pyopencl.array
from pyopencl.scan import GenericScanKernel
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
scan = GenericScanKernel(
    queue.context, float, "__global double *a, __global long *starts", input_expr="a[i]",
    is_segment_start_expr="starts[i]", scan_expr="a+b", neutral="0",
    output_statement="a[i] = item;")
numbers = cl.array.to_device(queue, np.arange(20.0))
scan(numbers, cl.array.to_device(queue, np.arange(20) // 19))
print(numbers.get())
"""


@pytest.mark.slow
def test_a_kernel_with_thirty_barriers_in_loops(check, python):
    result, reference = run_both(check, python, "-c", SCAN)
    assert result.stdout == reference
    assert "171." in reference


def test_pyopencl_runs_plain_from_a_cache_that_a_checked_run_filled(check, python, tmp_path):
    command = [python, SCRIPT, "correct"]
    cached = ["env", "-u", "PYOPENCL_NO_CACHE", *command]
    first, second = check(*cached), check(*cached)
    assert list(tmp_path.glob("pyopencl/**/binary"))
    assert_inline(first)
    assert_inline(second)
    later = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert first.stdout == second.stdout == later.stdout


@pytest.mark.parametrize("name", ["avgblur_opencl=3", "sobel_opencl", "unsharp_opencl"])
def test_ffmpeg(check, name):
    command = "ffmpeg -v error -init_hw_device opencl=cl -filter_hw_device cl -f lavfi"
    command += " -i testsrc2=size=128x96:duration=0.1 -f framemd5"
    command += f" -vf format=yuv420p,hwupload,{name},hwdownload,format=yuv420p -"
    result, reference = run_both(check, *command.split(), has_images=True)
    assert result.stdout.count("\n0,") == 3
    assert result.stdout == reference
