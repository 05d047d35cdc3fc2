"""Gives a runner of each machine for each back end."""

import pytest

pytest.register_assert_rewrite("steps_runs")

from steps_runs import BACKENDS, Machine  # noqa: E402


def machine_fixture(kind, *backends):
    params = [
        pytest.param(name, marks=[] if name in ("host", "pocl") else pytest.mark.gpu)
        for name in backends
    ]

    @pytest.fixture(scope="module", params=params)
    def machine(request, gpuvet, build, tmp_path_factory):
        return Machine(kind, request.param, gpuvet, build, tmp_path_factory.mktemp(request.param))

    return machine


evm = machine_fixture("evm", *BACKENDS)
gpu_evm = machine_fixture("evm", "cuda", "nvidia")
host_evm = machine_fixture("evm", "host")
tiny = machine_fixture("tiny", *BACKENDS)
host_tiny = machine_fixture("tiny", "host")
cuda_tiny = machine_fixture("tiny", "cuda")
either_tiny = machine_fixture("tiny", "host", "cuda")
uneven = machine_fixture("uneven", "host")
