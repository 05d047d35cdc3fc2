"""Gives a Tracer for each way in which accesses are traced."""

import pytest
from memtrace_runs import Tracer

WAYS = {
    "pocl": ("patterns-opencl", "Portable", []),
    "nvidia": ("patterns-opencl", "NVIDIA", []),
    "cuda": ("patterns-cuda", "", []),
    "deep": ("patterns-cuda", "", ["--mode", "deep"]),
}


def tracer_fixture(*ways):
    params = [pytest.param(way, marks=[] if way == "pocl" else pytest.mark.gpu) for way in ways]

    @pytest.fixture(scope="module", params=params)
    def tracer(request, gpuvet, build, tmp_path_factory):
        name, platform, options = WAYS[request.param]
        program = build / "tests/memtrace" / name
        if not program.exists():
            pytest.skip(f"{name} is not built")
        return Tracer(gpuvet, program, platform, options, tmp_path_factory.mktemp(request.param))

    return tracer


tracer = tracer_fixture(*WAYS)
lined = tracer_fixture("pocl", "nvidia", "cuda")
either = tracer_fixture("pocl", "cuda")
opencl = tracer_fixture("pocl", "nvidia")
cuda = tracer_fixture("cuda", "deep")
rewritten = tracer_fixture("cuda")
pocl = tracer_fixture("pocl")
