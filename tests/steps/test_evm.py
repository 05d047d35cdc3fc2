"""The example's traces against py-evm's, step for step."""

import os
import random

import evm_oracle
import pytest
from evm_programs import (
    DATA,
    STORAGE,
    applied,
    assemble,
    for_each_opcode,
    loop,
    random_data,
    random_program,
)
from steps_runs import require_same_steps

STORED = [word for key, value in STORAGE for word in ("--storage", f"{key:x}={value:#x}")]
UNDERFLOW, OVERFLOW, OUT_OF_GAS, BAD_OFFSET = 3, 4, 21, 22


def run(evm, programs, inputs, gas, options=""):
    files = ["--code-file", evm.hex_lines(programs), "--calldata", evm.hex_lines(inputs)]
    recording = evm([*files, "--gas", gas, *STORED], options)
    assert recording.json["complete"], recording.stderr
    return recording


def as_far_as_decided(got, wanted):
    """A step that fails is compared by the keys that py-evm's has."""
    return [
        own
        if "gasCost" in other or "stack" not in own or "gas_used" in other
        else {key: own.get(key) for key in other}
        for own, other in zip(got, wanted, strict=False)
    ] + got[len(wanted) :]


def lacks_gas(line):
    """For its cost, for an SSTORE's stipend, or for memory that is far away."""
    is_far = line["op"] == 0x3E and max(int(word, 16) for word in line["stack"][-3::2]) >= 2**35
    return is_far or int(line["gas"], 16) < (
        2301 if line["op"] == 0x55 else int(line["gasCost"], 16)
    )


def require_trace(recording, instance, code, data, gas, last=None):
    """Returns py-evm's trace."""
    trace = evm_oracle.trace(code, data, gas, STORAGE)
    *lines, summary = recording.eip3155(instance)
    steps = recording.cuevm(instance)
    before, after = trace.before[-(last or 0) :], trace.after[-(last or 0) :]
    # Where a step has two faults, the rules do not say which is seen first.
    faults = (steps[-1]["error_code"], after[-1]["error_code"])
    if faults in ((UNDERFLOW, OUT_OF_GAS), (OUT_OF_GAS, BAD_OFFSET)):
        assert lacks_gas(lines[-1])
        lines[-1]["error"] = summary["error"] = trace.summary["error"]
        steps[-1]["error_code"] = faults[1]
    what = f"instance {instance}: {code.hex():.400}"
    require_same_steps(as_far_as_decided(lines, before), before, what)
    require_same_steps(as_far_as_decided(steps, after), after, what)
    assert summary == trace.summary, what
    return trace


def require_traces(evm, programs, inputs, gas):
    recording = run(evm, programs, inputs, gas)
    traces = [
        require_trace(recording, i, *both, gas)
        for i, both in enumerate(zip(programs, inputs, strict=True))
    ]
    for printed, trace in zip(recording.stdout.splitlines(), traces, strict=True):
        assert f"steps {len(trace.after)}, gas {int(trace.summary['gasUsed'], 16)}," in printed
        assert f"logs {trace.logs}, output 0x{trace.summary['output'][:128]}" in printed
    assert recording.json["steps"] == sum(len(trace.after) for trace in traces)
    return traces


def test_every_opcode_steps_as_in_py_evm(evm):
    programs = list(for_each_opcode())
    traces = require_traces(evm, programs, [DATA] * len(programs), 1_000_000)
    steps = [step for trace in traces for step in trace.after]
    assert {step["opcode"] for step in steps if step["error_code"] <= 2} == evm_oracle.SUPPORTED
    assert {step["error_code"] for step in steps} == {0, 1, 2, 3, 11, 17, 21, 22}


@pytest.mark.parametrize(("gas", "seeds"), [(150_000, range(300)), (9_000, range(300, 400))])
def test_random_programs_step_as_in_py_evm(evm, gas, seeds):
    programs = [random_program(seed) for seed in seeds]
    traces = require_traces(evm, programs, [random_data(seed) for seed in seeds], gas)
    assert sum(len(trace.after) for trace in traces) > 25 * len(seeds)


def test_the_stack_holds_1024_words(evm):
    recording = run(evm, [assemble(*["PC"] * 1025)], [b""], 5000, "--last 3")
    assert (
        require_trace(recording, 0, assemble(*["PC"] * 1025), b"", 5000, 3).after[-1]["error_code"]
        == OVERFLOW
    )


@pytest.mark.parametrize("gas", [0, 5, 2305, 2306, 2307, 22105, 22106])
def test_gas_runs_out_at_the_same_step(host_evm, gas):
    programs = [applied("SSTORE", 3, 1), applied("SSTORE", 1, 1), applied("SLOAD", 3)]
    require_traces(host_evm, programs, [b""] * 3, gas)


@pytest.mark.parametrize("opcode", sorted(evm_oracle.CALLS))
def test_calls_and_creation_are_not_implemented(host_evm, opcode):
    recording = host_evm(f"--code {'5f' * 7}{opcode:x} --gas 100000")
    assert recording.cuevm()[-1]["error_code"] == 11
    assert recording.eip3155()[-1]["error"] == "not implemented"


GROWING = assemble("DUP1", "DUP1", 32, "MUL", "MSTORE", "DUP1", "DUP1", 7, "AND", "SSTORE")


@pytest.mark.parametrize(
    "options", ["--last 1", "--last 64", "--last 150 --buffer 512", "--last 5000"]
)
def test_the_last_steps_have_the_whole_state(evm, options):
    programs = [assemble(loop(turns, GROWING), turns, "NOT") for turns in (1, 3, 4, 7, 8, 30, 61)]
    recording = run(evm, programs, [b""] * len(programs), 400_000, options)
    for instance, code in enumerate(programs):
        require_trace(recording, instance, code, b"", 400_000, int(options.split()[1]))


def test_the_last_steps_are_whole_where_values_differ_in_size(evm):
    body = assemble(0, "CALLDATALOAD", "DUP2", "MUL", "DUP1", 255, "AND", "SHR", 0, "MSTORE")
    inputs = [random_data(seed) for seed in range(64)]
    recording = run(evm, [loop(40, body)] * 64, inputs, 9000, "--last 70")
    for instance in (0, 17, 63):
        require_trace(recording, instance, loop(40, body), inputs[instance], 9000, 70)


def test_last_keeps_little_of_a_long_run(evm):
    words = [
        "--code",
        loop(20000, assemble("DUP1", 0, "MSTORE")).hex(),
        "--gas",
        10**6,
        "--instances",
        40,
    ]
    whole, ends = evm(words), evm(words, "--last 10")
    assert whole.json["steps"] == ends.json["steps"] == 40 * 200002
    assert ends.json["bytes"] < 40 * 4000
    assert whole.json["bytes"] <= 32 * whole.json["steps"]
    assert ends.cuevm(39) == whole.cuevm(39, "--step", "199992-200001")
    assert ends.diff(whole, "--instance", 39) is None


def test_instances_are_numbered_on_when_they_need_several_batches(host_evm):
    inputs = [bytes([number]) for number in range(40)]
    code = assemble(0, "CALLDATALOAD")
    recording = host_evm(
        ["--code", code.hex(), "--calldata", host_evm.hex_lines(inputs), "--gas", 10**12]
    )
    assert len(recording.json["batches"]) > 2
    assert [recording.eip3155(i)[2]["stack"] for i in (1, 39)] == [
        [hex(1 << 248)],
        [hex(39 << 248)],
    ]


def diverging():
    """Hashes its input as often as that says, and stores the hashes that are even."""
    start = assemble(0, "CALLDATALOAD", "DUP1", 0, "MSTORE", 252, "SHR", 1, "ADD")
    test = assemble("JUMPDEST", 32, 0, "KECCAK256", "DUP1", 0, "MSTORE", "DUP1", 1, "AND")
    store = assemble("DUP1", "DUP1", 6, "AND", "SSTORE")
    rest = assemble("JUMPDEST", "POP", 1, "SWAP1", "SUB", "DUP1", len(start), "JUMPI")
    skip = assemble(len(start + test + store) + 3, "JUMPI")
    return start + test + skip + store + rest + applied("RETURN", 0, 32)


DIVERGING = diverging()


def test_a_sample_of_65536_instances_steps_as_in_py_evm(gpu_evm, host_evm):
    count, gas = 65536, 120_000
    inputs = [random_data(seed) for seed in range(count)]
    pool = [random_program(seed) for seed in range(500)]
    programs = [pool[i % 500] if i >= count // 2 else DIVERGING for i in range(count)]
    whole, ends = (run(gpu_evm, programs, inputs, gas, more) for more in ("", "--last 20"))
    for instance in [0, count - 1, *random.Random(1).sample(range(count), 254)]:
        require_trace(whole, instance, programs[instance], inputs[instance], gas)
        require_trace(ends, instance, programs[instance], inputs[instance], gas, 20)
    on_host = run(host_evm, programs, inputs, gas)
    assert whole.stdout == on_host.stdout
    assert whole.diff(on_host) is None
    assert ends.diff(on_host) is None


def test_the_machine_prints_the_same_without_gpuvet(evm):
    words = ["--code", DIVERGING.hex(), "--input", "ff", "--gas", 200000, "--instances", 70]
    recorded = evm(words)
    assert recorded.stdout == evm.plain(words).stdout
    assert recorded.json["steps"] > 70 * 300


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--gas 1", "it needs --code and --gas"),
        ("--code 601 --gas 1", "--code: it has an odd number of digits"),
        ("--code 60zz --gas 1", "no hex digit"),
        ("--code 00 --gas -1", "--gas: expected a number"),
        ("--code 00 --gas 1 --instances 0", "--instances: expected a number from 1"),
        ("--code 00 --gas 1 --backend metal", "expected cpu, opencl or cuda"),
        ("--code 00 --gas 1 --storage 5", "expected KEY=VALUE"),
        ("--code 00 --gas 1 --calldata /absent", "cannot read /absent"),
        (f"--code 00 --gas 1 --calldata {os.devnull}", "is empty"),
    ],
)
def test_a_bad_command_line_is_refused(host_evm, words, message):
    done = host_evm.plain(words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_call_data_is_read_as_people_save_it(host_evm):
    words = [
        "--code",
        assemble("CALLDATASIZE", 0, "MSTORE8", 1, 0, "RETURN").hex(),
        "--gas",
        99,
        "--calldata",
    ]
    done = host_evm.plain([*words, host_evm.file("\ufeff0xAB\r\n\r\n  0102 \r\n0x\r\n\r\n")])
    assert [line[-2:] for line in done.stdout.splitlines()] == ["01", "00", "02", "00"]
    assert ":2: it has an odd number" in host_evm.plain([*words, host_evm.file("00\n1\n")]).stderr
    assert (
        "for 1 of the 2" in host_evm.plain([*words, host_evm.file("00"), "--instances", 2]).stderr
    )
