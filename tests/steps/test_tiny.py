"""The whole of gpuvet/steps.h, through a machine with calls."""

import shutil
import subprocess
from pathlib import Path

import pytest
from steps_runs import require_same_steps
from tiny_model import Model, assemble

ROOT = Path(__file__).resolve().parents[2]
CALLS = """
    CONST=9 SELF=3 again: STORE=1 BALANCE=2 SELF=1099511627776 CALL=outer SLOT=1 DROP=1 LOOP=again
        FAR GOSUB=shared DELETE=3 HALT
    outer: CONST=18446744073709551610 ADD STORE=7 CODE=0 CALL=inner GOSUB=shared ADD HALT
    inner: NONCE=2 CONST=6 spin: LOOP=spin ADD CONST=2 ADD HALT
    shared: CONST=5 STORE=0 HALT
"""
TOO_DEEP = "SELF down: CALL=down HALT"


def require_model(recording, program, instances, last=0):
    for instance in instances:
        model = Model(program, instance)
        require_same_steps(recording.cuevm(instance), model.steps[-last:], f"instance {instance}")
        lines = recording.eip3155(instance)[:-1]
        got = [
            (line["depth"], [f"0x{int(word, 16):064x}" for word in line["stack"]]) for line in lines
        ]
        require_same_steps(got, model.before[-last:], f"instance {instance}")


@pytest.mark.parametrize("program", [CALLS, TOO_DEEP], ids=["calls", "too deep"])
def test_frames_and_amended_stacks_are_rebuilt(tiny, program):
    recording = tiny(f"instances=40 {assemble(program)}")
    assert recording.json["complete"]
    require_model(recording, program, [0, 1, 39])


def test_a_call_shows_its_result_though_that_came_later(host_tiny):
    recording = host_tiny(assemble("CONST=4 CALL=double HALT double: CONST=4 ADD HALT"))
    tops = [(step["pc"], int(step["stack"]["data"][-1], 16)) for step in recording.cuevm()]
    assert tops == [(0, 4), (1, 8), (3, 4), (4, 8), (5, 8), (2, 8)]
    assert [line["depth"] for line in recording.eip3155()[:-1]] == [1, 1, 2, 2, 2, 1]


@pytest.mark.parametrize(
    "options", ["--last 7", "--last 70", "--last 100 --buffer 1", "--last 9 --sync"]
)
def test_the_last_steps_may_start_within_a_call(tiny, options):
    recording = tiny(f"instances=20 {assemble(CALLS)}", options)
    require_model(recording, CALLS, [0, 3, 4, 11, 19], int(options.split()[1]))


@pytest.mark.parametrize("options", ["--buffer 1", "--sync"])
def test_any_buffer_gives_the_same_steps(tiny, options):
    words = f"instances=35 {assemble(CALLS)}"
    assert tiny(words, options).diff(tiny(words)) is None


@pytest.mark.parametrize(("members", "last"), [(4, 0), (8, 30), (32, 0)])
def test_a_group_of_threads_is_one_instance(tiny, members, last):
    recording = tiny(
        f"instances=50 members={members} {assemble(CALLS)}", f"--last {last}" * bool(last)
    )
    assert recording.json["ended"] == 50
    assert "disagreements 0" in recording.stdout
    require_model(recording, CALLS, [0, 49], last)


@pytest.mark.parametrize("last", [0, 40])
def test_an_instance_may_go_on_in_later_launches(tiny, last):
    recording = tiny(
        f"instances=3 slice=50 launches=4 {assemble(CALLS)}", f"--last {last}" * bool(last)
    )
    require_model(recording, CALLS, [2], last)


def test_the_short_level_stops_after_the_stack(tiny):
    words = f"instances=2 {assemble(CALLS)}"
    short, full = tiny(words, "--level short"), tiny(words)
    keys = ["address", "pc", "opcode", "stack"]
    assert short.cuevm(1) == [{key: step[key] for key in keys} for step in Model(CALLS, 1).steps]
    assert short.json["bytes"] < full.json["bytes"]
    assert "--level short" in short.report("--format", "eip3155", status=125)
    assert short.diff(full) is None


def test_text_shows_the_whole_state_at_a_step(host_tiny):
    recording = host_tiny(assemble("CONST=4 STORE=5 SLOT=1 CODE=2 GOSUB=end HALT end: DROP=1 HALT"))
    assert [" ".join(line.split()) for line in recording.report("--step", "2-4").splitlines()] == [
        "instance 0 of tiny",
        "step in pc opcode gas used stack after, from the top",
        "2 1 2 opcode 0xc 3 [0x4]",
        "storage at 0x7 of 0x1 = 0x5",
        "3 1 3 opcode 0xb 4 [0x4]",
        "code of 0x2: 3 bytes",
        '4 1 4 GO\\x1b[31m"SUB 5 [0x4]',
        "after step 4, at depth 1 in the code of 0x0:",
        "stack: 1 word",
        "0x4",
        "gas: 5 used of 1000000, refund 5",
        "memory: 64 bytes, 128 allocated, cost 3; rows of zeros are left out",
        f"0x000020 {'00' * 8}04{'00' * 23}",
        "storage at 0x7 of 0x1 = 0x5",
        "code of 0x2: 3 bytes, 0x000000",
    ]
    assert recording.eip3155()[4]["opName"] == 'GO\x1b[31m"SUB'


def test_nothing_is_recorded_under_another_verb(host_tiny, gpuvet):
    done = gpuvet("check", "--", *host_tiny.command(assemble(CALLS)))
    assert done.stdout == host_tiny.plain(assemble(CALLS)).stdout
    assert "never used a GPU" in done.stderr


USE = """
#include "gpuvet/steps.h"
int work(int sum) {
    %s
    return sum + 1;
}
"""
RECORDING = """
    void *channel = gpuvet_open(GPUVET_HOST, 0, 0, 1);
    GpuvetRecorder r = gpuvet_begin((GpuvetChannel *)channel, 0);
    if (gpuvet_wants_state(&r))
        gpuvet_push(&r, gpuvet_word(1));
    gpuvet_step(&r, 0, 1, 0, (gpuvet_u64)sum);
    gpuvet_end(&r, 1, 0, 0, 0);
    gpuvet_close(channel);
"""


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11", "clang-15 -x c"])
def test_the_header_is_strict_c_and_compiles_out_to_nothing(compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler.split()[0]}")

    def compiled(body, *flags):
        warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
        command = [
            *compiler.split(),
            "-O2",
            "-S",
            "-o-",
            f"-I{ROOT}/include",
            *warnings,
            *flags,
            "-",
        ]
        done = subprocess.run(
            command, input=USE % body, capture_output=True, text=True, check=False
        )
        assert not done.stderr
        return [
            line for line in done.stdout.splitlines() if line.startswith("\t") and line[1] != "."
        ]

    assert compiled(RECORDING, "-DGPUVET_NO_STEPS") == compiled("") != compiled(RECORDING)
