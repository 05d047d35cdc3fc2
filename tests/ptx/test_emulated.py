"""Rewritten kernels, in an emulator: they compute the same, and stop exactly the faulty accesses.

GPUVET_TEST_SEEDS=1000:9000 tries other random kernels.
"""

import os

import emulator
import pytest
import random_ptx
from emulated_runs import DYNAMIC, SIZE, A, B, Checked, Module, Plain
from ptx_tools import assemble, built, succeed

SEEDS = range(*map(int, os.environ.get("GPUVET_TEST_SEEDS", "0:400").split(":")))
BATCH = 200


@pytest.fixture
def rewrite(gpuvet, build, prover_for, tmp_path):
    """Gives the functions of some kernels as they are, and their rewritten module."""
    inspect = built(build, "ptx/ptx-inspect")

    def run(kernels):
        text = random_ptx.HEAD + "".join(random_ptx.kernel(*pair) for pair in kernels.items())
        source, rewritten = tmp_path / "source.ptx", tmp_path / "rewritten.ptx"
        source.write_text(text)
        done = gpuvet("instrument", source, "-o", rewritten)
        assert done.returncode == 0, done.stderr
        assert "not covered" not in done.stdout
        return emulator.parse(text), Module(
            rewritten.read_text(), succeed(inspect, "slots", source), prover_for(source)
        )

    return run


@pytest.fixture
def launch(rewrite, tmp_path):
    """Runs one rewritten kernel with a number in `n`."""

    def run(code, number):
        machine = Checked(rewrite({"k": code})[1])
        assemble(tmp_path / "rewritten.ptx")
        machine.launch("k", number)
        return machine

    return run


@pytest.mark.parametrize("first", range(0, len(SEEDS), BATCH))
def test_random_kernels_keep_their_results_and_their_faults(rewrite, first):
    kernels = {f"seed_{seed}": random_ptx.random_code(seed) for seed in SEEDS[first:][:BATCH]}
    functions, module = rewrite(kernels)
    kinds = set()
    for name, code in kernels.items():
        for number in (0, 7, 32):
            plain, checked, proven = Plain(functions), Checked(module), Checked(module, True)
            try:
                for machine in (plain, checked, proven):
                    machine.launch(name, number)
                assert sorted(checked.faults) == sorted(proven.faults) == sorted(plain.faults)
                assert checked.contents() == proven.contents() == plain.contents()
            except AssertionError as error:
                pytest.fail(f"{name} with n = {number}: {error}\n{code}", pytrace=False)
            kinds.add((bool(plain.faults), proven.is_proven))
    assert kinds >= {(False, True), (True, True), (True, False)}


# Each leaves a pointer to A's first word in w.
ROUTES = {
    "argument": "mov.b64 w, a;",
    "select": "setp.ne.u32 p, n, 0; selp.b64 w, a, b, p;",
    "branch": "mov.b64 w, b; setp.eq.u32 p, n, 0; @p bra L; mov.b64 w, a; L:",
    "loop": "mov.b64 w, b; mov.u32 i, 0; L: mov.b64 d, w; mov.b64 w, a; mov.b64 a, d;"
    "add.u32 i, i, 1; setp.lt.u32 g, i, 3; @g bra L;",
    "memory": "ld.u64 w, [table];",
    "difference": "sub.s64 d, a, b; add.s64 w, b, d;",
    "call": "{ .param .b64 p0; .param .b64 p1; .param .b64 r; st.param.b64 [p0], a;"
    "st.param.b64 [p1], a; call (r), pick, (p0, p1); ld.param.b64 w, [r]; }",
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_index_that_reaches_another_buffer_is_a_fault(launch, route):
    code = f"{route} cvt.u64.u32 d, n; shl.b64 d, d, 32; add.s64 w, w, d; st.u32 [w], x;"
    assert launch(code, B - A >> 32).faults == [(B, 4)]


def test_store_does_not_overtake_a_read_only_load(launch):
    machine = launch(
        "st.u32 [b], 0; st.u32 [b+4], 5; ld.u32 t, [b]; mad.wide.u32 w, t, 4, b;"
        "ld.global.nc.u32 x, [w+4]; st.u32 [b+4], 9; st.u32 [a], x;",
        0,
    )
    assert (machine.read(A, 4), machine.read(B + 4, 4)) == (5, 9)


LOOP = "mov.u32 i, 0; L: {} add.u32 i, i, 1; setp.lt.u32 g, i, n; @g bra L;"
QUICK = {
    "global loop": LOOP.format("mad.wide.u32 w, i, 4, b; st.u32 [w], i;"),
    "shared loop": LOOP.format("mad.lo.u32 j, i, 4, s; st.shared.u32 [j], i;"),
    "last word": "mad.wide.u32 w, n, 4, b; st.u32 [w+-4], x;",
}


@pytest.mark.parametrize("code", QUICK.values(), ids=QUICK)
def test_quick_checks_suffice_up_to_the_last_byte(launch, code):
    assert launch(code, SIZE // 4).precise_calls == 0
    assert len(launch(code, SIZE // 4 + 1).faults) == 1


@pytest.mark.parametrize("around", ["{}", LOOP], ids=["once", "in a loop"])
def test_fixed_address_in_dynamic_shared_memory_gets_a_quick_check(launch, around):
    code = around.format("ld.shared.u32 x, [dynamic]; st.shared.u32 [dynamic+END], x;")
    assert launch(code.replace("END", str(SIZE - 4)), 2).precise_calls == 0
    assert set(launch(code.replace("END", str(SIZE)), 2).faults) == {(DYNAMIC + SIZE, 4)}


# Each leaves a pointer 8 bytes into dynamic shared memory in w.
STORED = {
    "constant offset": "add.s64 w, d, 8;",
    "select": "add.s64 w, d, 8; setp.ne.u32 p, n, 0; selp.b64 w, w, b, p;",
    "stored before": "st.u64 [a], d; ld.u64 w, [a]; add.s64 w, w, 8;",
}


@pytest.mark.parametrize("route", STORED.values(), ids=STORED)
def test_stored_pointer_to_a_shared_array_keeps_its_bounds(launch, route):
    code = (
        f"mov.u64 d, dynamic; cvta.shared.u64 d, d; {route} st.u64 [a+8], w; ld.u64 w, [a+8];"
        "mad.wide.u32 w, n, 4, w; st.u32 [w], x;"
    )
    machine = launch(code, SIZE // 4 - 3)
    assert machine.kept[DYNAMIC + 8] == (DYNAMIC, DYNAMIC + SIZE)
    assert machine.precise_calls == 0
    assert launch(code, SIZE // 4 - 2).faults == [(DYNAMIC + SIZE, 4)]


def test_stored_pointer_to_a_buffer_costs_no_call(launch):
    assert not launch("add.s64 w, b, 8; st.u64 [a], w;", 0).kept


def test_a_proven_launch_has_no_check_left_but_for_indices_from_memory(rewrite):
    code = "st.u32 [b+252], n; ld.u32 t, [b+252]; mad.wide.u32 w, t, 4, a; st.u32 [w], x;"
    module = rewrite({"k": code})[1]
    for number, faults in [(SIZE // 4 - 1, []), (SIZE // 4, [(A + SIZE, 4)])]:
        checked, proven = Checked(module), Checked(module, may_prove=True)
        checked.launch("k", number)
        proven.launch("k", number)
        assert proven.is_proven
        assert proven.faults == checked.faults == faults
        assert proven.steps < checked.steps


@pytest.mark.parametrize("space", ["shared", "local"])
def test_a_function_checks_a_small_array_quickly_and_with_all_bits_of_the_offset(launch, space):
    code = (
        f"mov.u64 d, {'dynamic' if space == 'shared' else 'own'}; cvta.{space}.u64 d, d; OFFSET"
        "{ .param .b64 p0; .param .b64 p1; st.param.b64 [p0], d; st.param.b64 [p1], e;"
        f"call poke_{space}, (p0, p1); }}"
    )
    near, far = "cvt.s64.s32 e, n;", "cvt.u64.u32 e, n; shl.b64 e, e, 32;"
    for offset in (0, SIZE - 4):
        assert launch(code.replace("OFFSET", near), offset).precise_calls == 0
    for offset in (SIZE, -4):
        assert len(launch(code.replace("OFFSET", near), offset).faults) == 1
    assert launch(code.replace("OFFSET", far), 1).precise_calls == 1
