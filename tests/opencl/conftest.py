"""Fixtures for the OpenCL cases, on PoCL and on NVIDIA's platform."""

import pytest
from opencl_runs import UNSUPPORTED


@pytest.fixture(
    params=[
        pytest.param("Portable", id="pocl"),
        pytest.param("NVIDIA", id="nvidia", marks=pytest.mark.gpu),
    ]
)
def platform(request, monkeypatch, build):
    if request.param == "Portable" and not (build / "lib/gpuvet/gpuvet-spir").exists():
        pytest.skip("gpuvet is built without LLVM")
    monkeypatch.setenv("TEST_PLATFORM", request.param)
    return request.param


@pytest.fixture(scope="session")
def programs(build):
    folder = build / "tests/opencl"
    if not (folder / "opencl-cases").exists():
        pytest.skip("the OpenCL test programs are not built")
    return folder


@pytest.fixture
def checked(check, platform):
    def run(*command, **more):
        result = check(*command, timeout=60, **more)
        if result.json and result.json["program_status"] == UNSUPPORTED:
            pytest.skip(result.stderr.splitlines()[0])
        return result

    return run


@pytest.fixture
def cases(programs):
    return programs / "opencl-cases"
