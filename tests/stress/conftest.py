"""The stress programs, as fixtures."""

import functools
import subprocess

import pytest
from stress_runs import Stress

UNSUPPORTED = 77


@pytest.fixture(scope="session")
def stress_of(gpuvet, build):
    @functools.cache
    def find(api):
        program = build / f"tests/stress/stress-{api}"
        if not program.exists():
            pytest.skip(f"this build has no stress program for {api}")
        if api == "opencl" and not (build / "lib/gpuvet/gpuvet-spir").exists():
            pytest.skip("gpuvet is built without LLVM")
        if subprocess.run([program], check=False).returncode == UNSUPPORTED:
            pytest.skip("needs PoCL")
        return Stress(gpuvet, api, program, {"STRESS_IMAGE": build / "tests/front/kernels.ptx"})

    return find


@pytest.fixture(params=["cuda", "opencl"])
def stress(request, stress_of):
    """On the fake CUDA driver, and on PoCL."""
    return stress_of(request.param)


@pytest.fixture
def pocl(stress_of):
    return stress_of("opencl")


@pytest.fixture
def fake(stress_of):
    return stress_of("cuda")
