"""Traces of the CUDA front, on the fake driver."""

import json

import pytest


@pytest.fixture
def trace(gpuvet, folder, tmp_path):
    def run(words, *options, env=None):
        env = {"LD_LIBRARY_PATH": folder / "driver", **(env or {})}
        out = tmp_path / "out.json"
        line = ["--json", out, *options, "--", folder / "client", *words.split()]
        done = gpuvet("trace", *line, env=env, cwd=folder)
        assert done.returncode == 0, done.stderr
        return done, json.loads(out.read_text())

    return run


def test_a_launch_has_its_sizes_and_its_buffer(trace):
    done, result = trace("repeated 1", "--values", "0")
    [launch] = result["launches"]
    assert (launch["kernel"], launch["grid"], launch["block"]) == ("fill", [1, 1, 1], [256, 1, 1])
    assert ["buffer" in argument for argument in launch["args"]] == [True, False]
    assert "cuMemFree(address=buffer 1) = ok\n  released buffer 1" in done.stderr


def test_a_long_run_keeps_every_launch_in_order(trace):
    _, result = trace("repeated 30000", "-q")
    assert [launch["index"] for launch in result["launches"]] == list(range(1, 30001))


def test_the_first_call_already_has_its_rank(trace):
    done, result = trace("repeated 1", "--values", "0", env={"SLURM_PROCID": 0, "SLURM_NTASKS": 2})
    assert done.stderr.startswith("[rank 0] cuInit")
    assert result["launches"][0]["rank"] == 0
