"""Gives each engine, and each API's program."""

import contextlib
import subprocess

import pytest

pytest.register_assert_rewrite("scan_runs")

from scan_runs import Keeper, Scanner  # noqa: E402


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def engine(request, gpuvet):
    return Scanner(gpuvet, request.param)


@pytest.fixture
def scan(gpuvet):
    return Scanner(gpuvet, "cpu")


def keeper_fixture(*ways):
    @pytest.fixture(
        params=[
            pytest.param(way, marks=[] if way == "Portable" else pytest.mark.gpu) for way in ways
        ]
    )
    def keeper(request, gpuvet, build, tmp_path):
        program = (
            build / "tests/scan" / ("keeper-cuda" if request.param == "CUDA" else "keeper-opencl")
        )
        if not program.exists():
            pytest.skip(f"{program.name} is not built")
        return Keeper(gpuvet, program, request.param, tmp_path)

    return keeper


keeper = keeper_fixture("Portable", "NVIDIA", "CUDA")
pocl_keeper = keeper_fixture("Portable")
cuda_keeper = keeper_fixture("CUDA")


@pytest.fixture
def chains(build):
    """Starts the program. Its process has `targets`, by the names of their chains."""
    with contextlib.ExitStack() as stack:

        def start(*words, program=build / "tests/scan/chains", **more):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen([program, *words], **pipes, **more))
            stack.callback(process.kill)
            lines = [process.stdout.readline().split() for _ in range(6)]
            assert lines.pop() == ["ready"]
            process.targets = dict(lines)
            return process

        yield start
