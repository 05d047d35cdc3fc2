"""Traces, captures and differences of PyTorch and Triton on a GPU."""

import importlib.util
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs PyTorch and Triton"),
]
PROGRAM = Path(__file__).parent / "programs/torch_traced.py"


@pytest.fixture
def run(gpuvet, tmp_path):
    def verb(name, line, *more):
        env = {"TRITON_CACHE_DIR": tmp_path / "triton"}
        first, *rest = line.split()
        done = gpuvet(first, "--json", f"{name}.json", *rest, *more, env=env, cwd=tmp_path)
        print(done.stdout[-3000:], done.stderr[-3000:])
        return done, json.loads((tmp_path / f"{name}.json").read_text())

    return verb


def test_a_triton_kernel_and_pytorchs_own_are_captured_and_replayed(run, tmp_path):
    done, trace = run("trace", "trace -q --capture cap --", sys.executable, PROGRAM)
    assert (done.returncode, trace["captured"]) == (0, len(trace["launches"]))
    done, replay = run("replay", "replay cap")
    assert done.returncode == 0
    assert [case["result"] for case in replay["cases"]] == ["same"] * trace["captured"]
    assert "cap/blend/1" in [case["case"] for case in replay["cases"]]

    ptx = (tmp_path / "cap/blend/1/code.ptx").read_text()
    (tmp_path / "edited.ptx").write_text(ptx.replace("add.f32", "sub.f32"))
    done, replay = run("edited", "replay cap/blend --code edited.ptx --type float")
    assert (done.returncode, replay["cases"][0]["differences"][0]["name"]) == (1, "arg0")


def test_a_replayed_triton_kernel_is_checked_inline(run, gpuvet):
    run("trace", "trace -q --capture cap --kernel blend --", sys.executable, PROGRAM)
    done, check = run("check", "check --", gpuvet.path, "replay", "cap")
    assert (done.returncode, check["coverage"]["inline"], check["findings"]) == (0, 1, [])


def test_two_runs_differ_first_where_a_change_was_planted(run):
    def record(name):
        return run(
            name,
            f"trace -q --digest --nan --type float -o {name} --",
            sys.executable,
            PROGRAM,
            name,
        )

    with ThreadPoolExecutor() as pool:
        traces = [trace for _, trace in pool.map(record, ["one", "two", "changed", "nan"])]
    assert [len(trace["findings"]) for trace in traces] == [0, 0, 0, 1]
    assert "sqrt" in traces[3]["findings"][0]["kernel"]
    done, same = run("same", "diff one two")
    assert (done.returncode, same["first_difference"], same["only_in_first"]) == (0, None, 0)
    found = run("other", "diff one changed")[1]["first_difference"]
    assert (found["kernel"], found["argument"]) == ("blend", "arg3")


def test_torchrun_gives_each_rank_a_stream(run):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", "--master-port=29641"]
    done, trace = run(
        "ranks", "trace --nan --type float --show names --", *torchrun, PROGRAM, "nan"
    )
    assert [finding["ranks"] for finding in trace["findings"]] == [[0, 1]]
    assert {launch["rank"] for launch in trace["launches"]} == {0, 1}
    assert set(re.findall(r"^\[rank (\d)\] launch", done.stderr, re.M)) == {"0"}


def test_a_memory_trace_reaches_triton_inline_and_pytorch_in_machine_code(run):
    done, result = run("memtrace", "memtrace --full --", sys.executable, PROGRAM)
    assert (done.returncode, result["coverage"]["none"]) == (0, 0)
    assert result["trace"]["records"] == result["totals"]["requests"]
    own = [line for line in result["lines"] if line["kernel"] == "blend"]
    assert PROGRAM.name in {Path(line["source"]["file"]).name for line in own}
    assert {line["access"] for line in own} == {"read", "write"}
    assert {site["level"] for site in result["sites"]} == {"inline", "deep"}
