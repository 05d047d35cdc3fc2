"""The real frameworks on a GPU. A process costs seconds, so each test judges many steps."""

import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = pytest.mark.gpu

PROGRAMS = Path(__file__).parent / "programs"
TIME_LIMIT = 240
NEEDS = {"torch": ["torch", "triton"], "cupy": ["cupy"], "jax": ["jax", "jax_plugins"]}
SETTINGS = {
    "torch": "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync",
    "cupy": "CUPY_COMPILE_WITH_PTX=1",
    "jax": "XLA_FLAGS=--xla_gpu_generate_line_info=true",
}


def program(name):
    for module in NEEDS[name.split("_")[0]]:
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    return [sys.executable, PROGRAMS / f"{name}.py"]


def environment(folder):
    """Nothing here helps gpuvet: it keeps runs apart, repeatable, and off each other's memory."""
    return {
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "CUPY_CACHE_DIR": str(folder / "cupy"),
        "XLA_FLAGS": "--xla_gpu_autotune_level=0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def steps_of(output):
    return dict(line.split(": ", 1) for line in output.splitlines() if ": " in line)


def show(title, done):
    """pytest prints this if the test fails."""
    lines = [line[:240] for line in done.stderr.splitlines()]
    if len(lines) > 120:
        lines[70:-50] = ["..."]
    print(f"---- {title}", done.stdout, *lines, sep="\n")


@pytest.fixture
def run(check, tmp_path):
    def checked(name, *options):
        env = environment(tmp_path / "checked")
        result = check(*program(name), options=options, env=env, timeout=TIME_LIMIT)
        show("checked", result)
        return result

    return checked


@pytest.mark.parametrize("framework", NEEDS)
def test_a_correct_program_prints_what_it_does_alone(run, tmp_path, framework):
    name = f"{framework}_correct"
    command, env = program(name), os.environ | environment(tmp_path / "plain")
    with ThreadPoolExecutor() as pool:
        alone = pool.submit(
            subprocess.run, command, env=env, capture_output=True, text=True, timeout=TIME_LIMIT
        )
        result, plain = run(name), alone.result()
    show("plain", plain)
    assert plain.returncode == 0
    assert "FAILED" not in plain.stdout
    assert len(steps_of(plain.stdout)) == command[1].read_text().count("\n@step\n")
    assert steps_of(result.stdout) == steps_of(plain.stdout)
    assert (result.status, result.findings, result.json["data_lost"]) == (0, [], False)
    assert result.coverage["inline"] > 0
    assert SETTINGS[framework] in [row["setting"] for row in result.json["settings"]]


def overruns(result):
    assert {finding["kind"] for finding in result.findings} == {"out-of-bounds"}
    return sorted((row["buffer"]["size"], row["access"], row["offset"]) for row in result.findings)


def test_overruns_of_tensors_are_found(run):
    result = run("torch_faulty")
    source = PROGRAMS / "torch_faulty.py"
    marks = {
        line.split("# at: ")[1]: (str(source), number)
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if "# at: " in line
    }
    assert [
        (row["buffer"]["size"], row["access"], (row["source"]["file"], row["source"]["line"]))
        for row in sorted(result.findings, key=lambda row: row["buffer"]["size"] or 0)
    ] == [
        (4000, "write", marks["store"]),
        (4016, "read", marks["load"]),
        (4032, "write", marks["captured-store"]),
        (4048, "read", marks["captured-load"]),
        (4064, "write", (None, None)),
    ]
    assert overruns(result)[-1] == (4064, "write", 4064)
    assert "FillFunctor" in max(result.findings, key=lambda row: row["buffer"]["size"])["kernel"]
    assert steps_of(result.stdout) == {
        **dict.fromkeys(["eager", "graph", "own_kernel"], "done"),
        **dict.fromkeys(["sharing", "private_pool"], "names the remedy"),
    }


@pytest.mark.parametrize("options", [[], ["--no-shortcuts"]], ids=["as usual", "no shortcuts"])
def test_products_on_tensor_cores_are_right_and_an_overrun_in_one_is_found(run, options):
    result = run("torch_products", *options)
    wanted = {"in_order": "True", "gathered": "True", "one_row_short": "done"}
    assert steps_of(result.stdout) == wanted
    assert {(size, access) for size, access, _ in overruns(result)} == {(511 * 128 * 2, "read")}
    assert result.coverage["inline"] == 3


def test_an_overrun_of_a_cupy_array_by_one_element_is_found_inline(run):
    result = run("cupy_faulty")
    assert overruns(result) == [(4000, "write", 4000)]
    assert (result.findings[0]["kernel"], result.findings[0]["thread"]) == ("fill", [232, 0, 0])
    assert steps_of(result.stdout) == {"overrun": "done"}


def test_an_overrun_of_a_jax_array_is_found(run):
    result = run("jax_faulty")
    assert steps_of(result.stdout) == {"overrun": "done"}
    assert {(size, access) for size, access, _ in overruns(result)} == {(4000, "write")}
