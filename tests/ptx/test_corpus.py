"""Real modules: they survive parsing, and ptxas accepts what the pass makes of them."""

import pytest
import random_kernels
from ptx_tools import PROGRAMS, assemble, built, succeed, toolkit

# `algorithms` holds CUB and Thrust. The slowest come first.
BUILT = [
    "algorithms",
    "origins",
    "stored",
    "access",
    "legal",
    "rounding",
    "features",
    "clusters",
    "launches",
    "origins-debug",
    "stored-debug",
    "access-debug",
    "legal-debug",
]


@pytest.fixture(scope="module", params=[*BUILT, "triton_style", "random"])
def module(request, build, tmp_path_factory):
    built(build, "ptx/ptx-inspect")
    if request.param in BUILT:
        return built(build, f"cuda/{request.param}")
    if request.param == "triton_style":
        return PROGRAMS / "triton_style.ptx"
    source = tmp_path_factory.mktemp("random") / "random.cu"
    source.write_text(random_kernels.program(0))
    ptx = source.with_suffix(".ptx")
    succeed(toolkit("nvcc"), "-std=c++17", "-ptx", f"-I{PROGRAMS}", source, "-o", ptx)
    return ptx


def test_parsing_and_printing_gives_the_source_back(build, module):
    inspect = built(build, "ptx/ptx-inspect")
    source = succeed(inspect, "source", module)
    assert ".entry" in source
    assert succeed(inspect, "reprinted", module) == source


def test_rewriting_gives_the_same_text_each_time(gpuvet, module):
    # glibc then fills fresh memory with different bytes.
    first, second = (
        gpuvet("instrument", module, "-o", "-", env={"MALLOC_PERTURB_": fill}) for fill in (1, 2)
    )
    assert "__gpuvet_check" in first.stdout, first.stderr
    assert first.stdout == second.stdout


def test_ptxas_accepts_the_rewritten_module(gpuvet, module, tmp_path):
    done = gpuvet("instrument", module, "-o", tmp_path / "rewritten.ptx")
    assert done.returncode == 0, done.stderr
    assemble(tmp_path / "rewritten.ptx")


@pytest.mark.parametrize(
    ("name", "probes"),
    [("features", "totals"), ("clusters", "full"), ("legal-debug", "totals"), ("stored", "totals")],
)
def test_ptxas_accepts_a_module_with_probes(gpuvet, build, name, probes, tmp_path):
    module, rewritten = built(build, f"cuda/{name}"), tmp_path / "rewritten.ptx"
    done = gpuvet("instrument", module, "--add", probes, "-o", rewritten)
    assert done.returncode == 0, done.stderr
    assert "call.uni __gpuvet_" in rewritten.read_text()
    assemble(rewritten)
