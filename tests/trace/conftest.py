"""Runs the steps of programs/work.c under `gpuvet trace`, through each API."""

import pytest
from trace_runs import Worker

APIS = {
    "pocl": ("work-opencl", "Portable"),
    "nvidia": ("work-opencl", "NVIDIA"),
    "cuda": ("work-cuda", None),
}
POCL = pytest.param("pocl")
NVIDIA = pytest.param("nvidia", marks=pytest.mark.gpu)
CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


@pytest.fixture
def worker(gpuvet, build, tmp_path):
    """Gives the Worker of an API."""

    def make(api):
        program, platform = APIS[api]
        if not (build / "tests/trace" / program).exists():
            pytest.skip(f"{program} is not built")
        return Worker(gpuvet, build / "tests/trace" / program, platform, tmp_path)

    return make


def worker_fixture(*apis):
    return pytest.fixture(params=apis)(lambda request, worker: worker(request.param))


work = worker_fixture(POCL, NVIDIA, CUDA)
# For what does not depend on the driver.
either = worker_fixture(POCL, CUDA)
opencl = worker_fixture(POCL, NVIDIA)
pocl = worker_fixture(POCL)
cuda = worker_fixture(CUDA)
