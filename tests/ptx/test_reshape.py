"""Loops that are rotated and unrolled for OpenCL make the same accesses, in an emulator."""

import itertools

import emulator
import random_ptx
from emulated_runs import Plain
from ptx_tools import assemble, built, succeed

BODY = "and.b32 t, i, 60; cvt.u64.u32 d, t; add.s64 w, a, d; ld.u32 y, [w]; add.u32 x, x, y;"
BODY += "mad.lo.s32 x, x, 77, i; st.u32 [b], x;"
FORMS = [
    "L: {body} {step} {test} @{sense}g bra L;",
    "L: {body} {test} {step} @{sense}g bra L;",
    "L: {body} {step} {test} @{opposite}g bra E; bra L; E:",
    "bra H; L: {body} {step} H: {test} @{sense}g bra L;",
    "H: {test} @{opposite}g bra E; {body} {step} bra.uni H; E:",
]
# The comparison, whether the loop goes on if it holds, and the direction of the counter.
TESTS = [
    ("lt.{} g, i, j", True, 1),
    ("le.{} g, i, j", True, 1),
    ("ne.{} g, i, j", True, 1),
    ("gt.{} g, j, i", True, 1),
    ("ge.{} g, i, j", False, 1),
    ("eq.{} g, i, j", False, -1),
    ("gt.{} g, i, j", True, -1),
    ("lt.{} g, i, j", False, -1),
]


def loops():
    choices = itertools.product(FORMS, TESTS, ["s32", "u32"], [1, 3])
    for form, (test, holds, way), kind, step in choices:
        # The counter passes the place where a comparison of the other kind would turn.
        start = (0 if kind == "s32" else 1 << 31) - 6 * way
        loop = form.format(
            body=BODY,
            step=f"add.s32 i, i, {way * step};",
            test=f"setp.{test.format(kind)};",
            sense="" if holds else "!",
            opposite="!" if holds else "",
        )
        yield f"mov.u32 i, {start}; mad.lo.s32 j, n, {way * step}, i; {loop} st.u32 [b+4], i;"


def test_reshaped_loops_compute_the_same(build, tmp_path):
    kernels = {f"loop_{number}": code for number, code in enumerate(loops())}
    source, reshaped = tmp_path / "source.ptx", tmp_path / "reshaped.ptx"
    source.write_text(
        random_ptx.HEAD + "".join(itertools.starmap(random_ptx.kernel, kernels.items()))
    )
    reshaped.write_text(succeed(built(build, "ptx/ptx-inspect"), "reshaped", source))
    assemble(reshaped)
    assert reshaped.read_text().count('"nounroll"') == len(kernels)
    before, after = (emulator.parse(path.read_text()) for path in (source, reshaped))
    for (name, code), number in itertools.product(kernels.items(), [-5, 1, 3, 4, 8, 9, 11]):
        if number < 0 and ("setp.ne" in code or "setp.eq" in code):
            continue
        plain, changed = Plain(before), Plain(after)
        plain.launch(name, number % 2**32)
        changed.launch(name, number % 2**32)
        assert changed.contents() == plain.contents(), f"n = {number}: {code}"
