"""`diff` between recordings of steps, and against other clients' traces."""

import json

import pytest
from evm_programs import TOP, applied, assemble
from steps_runs import FAILED
from tiny_model import assemble as assemble_tiny

CODE = assemble(
    *(0, "CALLDATALOAD", "DUP1", 3, "MSTORE", TOP - 1, 1, "SSTORE", 0, 1, "SSTORE", "POP"),
    applied("REVERT", 30, 5),
)


def record(evm, inputs=(b"\xab" * 32,), code=CODE, gas=50000, options=""):
    return evm(["--code", code.hex(), "--gas", gas, "--calldata", evm.hex_lines(inputs)], options)


@pytest.fixture(scope="module")
def one(host_evm):
    return record(host_evm)


def place(found):
    return found and (found["instance"], found["step"], found["field"])


def test_the_first_instance_and_step_that_differ_are_named(host_evm, gpuvet):
    first, second = (
        record(host_evm, [b"a", b"b", third, last]) for third, last in ((b"c", b"d"), (b"C", b"D"))
    )
    assert place(first.diff(second)) == (2, 1, "stack")
    assert place(first.diff(second, "--instance", 3)) == (3, 1, "stack")
    assert first.diff(second, "--instance", 1) is None
    assert place(first.diff(second, "--ignore", "stack")) == (2, 4, "memory")
    text = gpuvet("diff", first.path, second.path).stdout
    assert "instance 2, step 1, CALLDATALOAD at pc 1" in text
    assert f"in {second.path}: 0x43{'00' * 31}" in text


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("CONST=4 STORE=1 HALT", "CONST=4 STORE=2 HALT", (0, 1, "memory")),
        ("CONST=4 SLOT=1 HALT", "CONST=4 SLOT=2 HALT", (0, 1, "storage")),
        ("CONST=4 DELETE=1 HALT", "CONST=4 DELETE=0 HALT", (0, 1, "deleted")),
        ("CONST=4 DROP=1 HALT", "CONST=4 STORE=1 HALT", (0, 1, "opcode")),
        ("CONST=4 LOOP=2 HALT HALT", "CONST=4 LOOP=3 HALT HALT", (0, 2, "pc")),
        ("SELF CALL=3 HALT CONST=4 HALT", "SELF CALL=3 HALT CONST=8 HALT", (0, 2, "stack")),
    ],
)
def test_each_part_of_the_state_is_compared(host_tiny, first, second, expected):
    assert place(host_tiny(assemble_tiny(first)).diff(host_tiny(assemble_tiny(second)))) == expected


def test_gas_and_the_number_of_instances_are_compared(host_evm, one):
    assert place(one.diff(record(host_evm, gas=60000))) == (0, 0, "gas_limit")
    assert one.diff(record(host_evm, gas=60000), "--ignore", "gas") is None
    assert place(one.diff(record(host_evm, [b"\xab" * 32] * 2))) == (1, 0, "instances")


def test_what_only_one_run_has_is_named_as_not_compared(host_evm, gpuvet):
    first, second, third = (
        record(host_evm, [b""] * 3, options=more) for more in ("", "--instance 1", "--instance 2")
    )
    assert "NOT COMPARED: 2 instances" in gpuvet("diff", first.path, second.path).stdout
    done = gpuvet("diff", second.path, third.path)
    assert (done.returncode, done.stderr) == (
        FAILED,
        "gpuvet: no instance was recorded in both runs\n",
    )


def text_of(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def respelled(lines, spell):
    """Of each number, whichever way it was written."""

    def change(value):
        if isinstance(value, list):
            return [change(item) for item in value]
        return spell(int(value, 16) if isinstance(value, str) else value)

    words = ("opName", "output", "error")
    return text_of(
        {key: value if key in words else change(value) for key, value in line.items()}
        for line in lines
    )


def as_geth(lines):
    """It repeats a step that fails, and counts a refund one step early."""
    *steps, summary = lines
    early = [
        {**line, "refund": after["refund"]}
        for line, after in zip(steps, [*steps[1:], steps[-1]], strict=True)
    ]
    return text_of([*early, {**early[-1], "error": "execution reverted"}, summary])


LOG = 'INFO [12-29|10:00:00] {worker 1} "run"\n\n  \n'
LOG += '{"level":"info","msg":"pc load","op":"start"}\n[1/2] done\n'
FORMS = {
    "plain": text_of,
    "crlf": lambda lines: text_of(lines).replace("\n", "\r\n"),
    "cr": lambda lines: text_of(lines).replace("\n", "\r"),
    "bom": lambda lines: "\ufeff" + text_of(lines),
    "utf-16": lambda lines: text_of(lines).replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda lines: text_of(lines).strip(),
    "logs": lambda lines: text_of(lines).replace("\n", "\n" + LOG).encode() + b"caf\xe9\n",
    "prefixed": lambda lines: "".join(f"12:00 {{evm}} {text_of([line])}" for line in lines),
    "upper case": lambda lines: respelled(lines, lambda number: f"0X{number:X}"),
    "padded": lambda lines: respelled(lines, lambda number: f"0x{number:064x}"),
    "padded, bare": lambda lines: respelled(lines, lambda number: f"{number:064x}"),
    "decimal": lambda lines: respelled(lines, int),
    "decimal strings": lambda lines: respelled(lines, str),
    "no summary": lambda lines: text_of(lines[:-1]),
    "more fields": lambda lines: text_of(
        [*({**line, "time": -1.5e3} for line in lines), {"stateRoot": "0x0"}]
    ),
    "geth": as_geth,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_read_in_any_form(host_evm, one, form):
    lines = one.eip3155()
    assert one.diff(host_evm.file(FORMS[form](lines))) is None
    lines[6]["stack"][-1] = hex(TOP - 2)
    assert place(one.diff(host_evm.file(FORMS[form](lines)))) == (0, 6, "stack")


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        (3, "pc", 9),
        (3, "op", 1),
        (0, "gas", "0x1"),
        (4, "gasCost", "0x3"),
        (5, "memSize", 32),
        (2, "depth", 2),
        (11, "refund", 0),
        (2, "stack", []),
        (5, "memory", "0x0001"),
        (5, "error", "out of gas"),
        (-1, "output", "ababababac"),
        (-1, "gasUsed", "0x1"),
    ],
)
def test_each_field_of_a_file_is_compared(host_evm, one, gpuvet, line, key, value):
    lines = one.eip3155()
    lines[line][key] = value
    file = host_evm.file("a log line\n" + text_of(lines))
    found = one.diff(file)
    assert place(found) == (0, line % (len(lines) - 1), key)
    assert found["line"] == line % len(lines) + 2
    swapped = json.loads(gpuvet("diff", file, one.path, "--json", "-").stdout)["first_difference"]
    assert (swapped["first"], swapped["second"]) == (found["second"], found["first"])


def test_a_file_with_fewer_or_more_steps_differs(host_evm, one):
    *steps, summary = one.eip3155()
    assert place(one.diff(host_evm.file(text_of([*steps[:5], summary])))) == (0, 5, "steps")
    assert place(one.diff(host_evm.file(text_of([*steps, steps[0]])))) == (0, len(steps), "steps")


def test_a_file_is_compared_with_the_chosen_instance_and_its_last_steps(host_evm, one):
    file = host_evm.file(text_of(one.eip3155()))
    ends = record(host_evm, [b"", b"\xab" * 32], options="--last 6")
    assert ends.diff(file, "--instance", 1) is None
    assert place(ends.diff(file)) == (0, 9, "stack")


def test_fields_that_a_file_lacks_are_named(host_evm, one, gpuvet):
    lines = [
        {key: value for key, value in line.items() if key != "stack"} for line in one.eip3155()
    ]
    done = gpuvet("diff", one.path, host_evm.file(text_of(lines)))
    assert (done.returncode, 'NOT COMPARED: "stack"' in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"pc":3,"op":96,"gas":"0x1', "expected one whole JSON object"),
        ('{"p', "expected one whole JSON object"),
        ('{"pc":3,"op":96}{"pc":4,"op":0}', "it has more"),
        ('{"pc":3}', 'has no "op"'),
        ('{"pc":3,"op":96,"gas":"0xZZ"}', '"gas" is not a whole number'),
        ('{"pc":-3,"op":96}', '"pc" is not a whole number'),
        ('{"pc":1.5,"op":96}', '"pc" is not a whole number'),
        (f'{{"pc":3,"op":96,"stack":["0x1{"0" * 64}"]}}', "at most 256 bits"),
        ('{"pc":3,"op":96,"stack":"0x1"}', '"stack" is not a list'),
        ('{"output":"abc","gasUsed":1}', '"output" is not bytes in hex'),
    ],
)
def test_a_line_that_cannot_be_read_is_refused_by_number(host_evm, one, gpuvet, bad, message):
    lines = one.eip3155()
    file = host_evm.file(f"{text_of(lines[:2])}\r\n{bad}\n{text_of(lines[2:])}")
    done = gpuvet("diff", one.path, file)
    assert (done.returncode, done.stdout) == (FAILED, "")
    assert f"{file}, line 4: " in done.stderr
    assert message in done.stderr


def test_a_file_must_hold_one_trace(host_evm, one, gpuvet):
    assert "no line has a step" in gpuvet("diff", one.path, host_evm.file("")).stderr
    twice = host_evm.file(text_of(one.eip3155()) * 2)
    assert "line 17: a second trace begins" in gpuvet("diff", one.path, twice).stderr
    assert "would overwrite" in gpuvet("diff", one.path, twice, "--json", twice).stderr
    assert twice.stat().st_size
