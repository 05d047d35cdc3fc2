"""Traces of the CUDA front, on the fake driver."""

import json

import pytest

FINDING = 66


@pytest.fixture
def trace(gpuvet, folder, tmp_path):
    def run(words, *options, env=None, status=0):
        env = {"LD_LIBRARY_PATH": folder / "driver", **(env or {})}
        out = tmp_path / "out.json"
        line = ["--json", out, *options, "--", folder / "client", *words.split()]
        done = gpuvet("trace", *line, env=env, cwd=folder)
        assert done.returncode == status, done.stderr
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


@pytest.mark.parametrize("options", ["--times none", "--times all", "--launch-count 1000"])
def test_a_kernels_later_launches_are_recorded_like_its_first(trace, options):
    """With nothing to time or to filter, they take a shorter way."""
    done, result = trace("numbered", "--values", "0", *options.split(), status=FINDING)
    for n, launch in enumerate(result["launches"], 1):
        sizes = (launch["grid"], launch["block"], launch["shared"], launch["stream"])
        assert sizes == ([n, 1, 1], [0 if n == 95 else 32, 2, 1], 8 * n, n // 3 % 2)
        assert (launch["index"], launch["args"][0]["buffer"], launch["args"][1]["value"]) == (
            n,
            1,
            n,
        )
        assert ("refused" in launch) == (n == 95)
    [fault] = result["findings"]
    assert (fault["kind"], fault["kernel"], fault["launch"]) == ("device-fault", "fill", 100)
    assert "99 launches traced" in done.stderr


def test_a_filter_still_applies_to_a_kernels_later_launches(trace):
    _, result = trace("repeated 100", "-q", "--times", "none", "--launch-count", "20")
    assert [launch["index"] for launch in result["launches"]] == list(range(1, 21))


def test_a_kernels_later_launches_keep_to_their_threads_own_stream(trace):
    def streams(times):
        env = {"CLIENT_WAY": "per-thread"}
        _, result = trace("numbered", "-q", "--times", times, env=env, status=FINDING)
        return [launch["stream"] for launch in result["launches"]]

    assert streams("none") == streams("all") == [1 + n // 3 % 2 for n in range(1, 101)]


def test_a_handle_that_is_given_out_again_is_another_kernel(trace):
    _, result = trace("replaced", "-q", "--times", "none")
    assert [launch["kernel"] for launch in result["launches"]] == ["fill"] * 10 + ["fall"] * 10


def test_each_of_many_kernels_keeps_its_name(trace):
    _, result = trace("crowded", "-q", "--times", "none")
    names = [f"f{number:03}" for number in range(300)]
    assert [launch["kernel"] for launch in result["launches"]] == names * 12
