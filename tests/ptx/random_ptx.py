"""Writes random PTX for the emulator, which often leaves its buffers by a little.

Registers are reused, as in inline assembly. Statements are written as in random_kernels.py, and
`$label` is a new label. Only loops change i, j and w.
"""

import itertools
import random
import re

WORDS = {
    "x": ["x", "y", "z"],
    "u": ["a", "b", "u", "v"],
    "p": ["p", "q"],
    "if": ["", "", "", "@$p", "@!$p"],
    "k": ["0", "0", "4", "8", "12", "60", "-4", "124", "128", "2"],
    "step": ["4", "4", "8", "-4", "20", "2"],
    "count": ["1", "2", "3", "8", "16", "17", "31", "32", "33"],
    "space": ["", ".global"],
    "type": ["s32", "u32"],
    "order": ["lt", "le", "ne"],
    "edge": ["0", "1", "-3", "0x7ffffffc", "-0x80000000"],
    "use": ["ld.u32 $x, [w+$k]; add.u32 $x, $x, $x;", "st$space.u32 [w+$k], $x;"],
    "uses": ["$use", "$use $use", "$use $plain", "$plain $use $plain"],
    "plain": [
        "$if add.u32 $x, $x, $x;",
        "$if mad.lo.s32 $x, $x, 77, $x;",
        "setp.lt.$type $p, $x, $x;",
        "add.cc.u32 $x, $x, $x;",
        "addc.cc.u32 $x, $x, $x;",
        "$if ld$space.u32 $x, [$u+$k];",
        "$if ld.volatile.u8 $x, [$u+$k];",
        "$if ld.v2.u32 {x, y}, [$u+$k];",
        "$if st$space.u32 [$u+$k], $x;",
        "$if st.u16 [$u+$k], $x;",
        "$if st.v4.u32 [$u+$k], {$x, $x, $x, $x};",
        "$if atom.add.u32 $x, [$u+$k], $x;",
        "$if ld.shared.u32 $x, [s+$k];",
        "$if st.shared.u32 [s+$k], $x;",
        "$if ld.shared.u32 $x, [dynamic+$k];",
        "st.shared.u32 [dynamic+$end], $x;",
    ],
    "end": ["248", "252", "256"],
}

POINTERS = [
    "$if add.s64 $u1, $u1, $step;",
    "$if mov.b64 $u, $u;",
    "selp.b64 $u, $u, $u, $p;",
    "ld.param.u64 $u, [A];",
    "ld.param.u64 $u1, [B]; cvta.to.global.u64 $u1, $u1;",
    "and.b32 t, $x, 15; mad.wide.u32 $u, t, 4, $u;",
    "and.b32 t, $x, 3; mad.wide.u32 d, t, 8, table; $if ld.u64 $u, [d];",
    "sub.s64 d, $u, $u1; add.s64 $u, $u1, d;",
    "sub.s64 d, $u, $u1; sub.s64 e, $u, $u1; selp.b64 d, d, e, $p; add.s64 d, d, $u1;"
    "st.u32 [d], $x;",
    "not.b64 d, $u1; add.s64 d, d, $u; add.s64 d, d, $u1; st.u32 [d+1], $x;",
    "add.s64 once$new1, $u, $k; add.s64 once$new2, once$new1, 8; ld.u32 $x, [once$new2];"
    "$plain st.u32 [once$new1+$k], $x;",
    "and.b32 t, $x, 124; mov.u32 s, dynamic; add.s32 s, s, t;",
    "cvta.shared.u64 d, dynamic; $if st.u32 [d+$k], $x; ld.shared.u32 $x, [s];",
    "{ .param .b64 p0; .param .b64 p1; .param .b64 r; mov.b64 d, $u; st.param.b64 [p0], d;"
    "mov.b64 d, $u; $plain st.param.b64 [p1], d; call (r), pick, (p0, p1); ld.param.b64 $u, [r]; }",
    "ld.u32 t, [$u]; add.cc.u32 $x, t, $x; $plain add.cc.u32 $x, $x, -1; addc.u32 t, 0, 0;"
    "mad.wide.u32 d, t, 4, $u; st.u32 [d], $x;",
    "bar.sync 0;",
]

# The test of each loop is in g.
LOOPS = [
    "mov.b64 w, $u; mov.u32 i, 0; $label1: $uses add.s64 w, w, $step; add.u32 i, i, 1;"
    "setp.$order.$type g, i, $count; @g bra $label1;",
    "mov.u32 i, n; $label1: mad.wide.s32 w, i, 4, $u; $uses sub.s32 i, i, $stride;"
    "setp.lt.s32 g, i, 0; @g bra $label2; bra $label1; $label2:",
    "mov.b64 w, $u; mad.wide.u32 e, n, 4, w; $label1: $uses setp.lt.u64 g, w, e;"
    "add.s64 w, w, 4; @g bra $label1;",
    "mov.u32 i, $edge1; add.u32 j, i, n; $label1: sub.u32 t, i, $edge1; cvt.u64.u32 d, t;"
    "shl.b64 d, d, 2; add.s64 w, $u, d; $uses setp.ne.u32 g, j, i; add.u32 i, i, 1;"
    "@g bra $label1;",
    "mov.u32 i, $edge; add.u32 j, i, n; mul.wide.$type1 d, i, 4; sub.s64 e, $u, d;"
    "$label1: mad.wide.$type1 w, i, 4, e; $uses setp.eq.u32 g, i, j; add.u32 i, i, 1;"
    "@!g bra $label1;",
    "mov.b64 w, $u; sub.u32 i, 0x7fffffff, n; $label1: $uses add.s64 w, w, $step; add.u32 i, i, 1;"
    "setp.gt.s32 g, i, 0; @g bra $label1;",
    "mov.u32 i, 0; mov.u32 j, 0; $label1: mad.wide.u32 w, j, 4, $u; $uses add.u32 j, j, n;"
    "add.u32 i, i, 1; setp.gt.u32 g, 5, i; @g bra $label1;",
    "mov.u32 i, n; mov.u32 j, s; $label1: ld.shared.u32 $x, [j+$k]; $plain st.shared.u32 [j], $x;"
    "add.s32 j, j, $step; sub.u32 i, i, 1; setp.ge.s32 g, i, 0; @g bra $label1;",
    "mov.u32 i, 0; $label1: $simple $simple $simple add.u32 i, i, 1; setp.lt.u32 g, i, 3;"
    "@g bra $label1;",
    "@$p bra $label1; $simple $simple bra $label2; $label1: $simple $label2:",
]

WORDS |= {
    "stride": ["1", "2", "3"],
    "simple": ["$plain"] * len(POINTERS) * 2 + POINTERS,
    "statement": ["$simple"] * len(LOOPS) * 4 + LOOPS,
}

HEAD = """\
.version 8.3
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.func (.param .b64 chosen) pick(.param .b64 first, .param .b64 second) {
.reg .b64 u, v; .reg .b32 x; .reg .pred p;
ld.param.u64 u, [first]; ld.param.u64 v, [second]; ld.u32 x, [u]; st.u32 [v+4], x;
setp.lt.s32 p, x, 0; selp.b64 u, u, v, p; st.param.b64 [chosen], u; ret;
}
""" + "".join(
    f""".func poke_{space}(.param .b64 array, .param .b64 offset) {{
.reg .b64 u, v; ld.param.u64 u, [array]; ld.param.u64 v, [offset]; cvta.to.{space}.u64 u, u;
shl.b64 v, v, 0; add.s64 u, u, v; st.{space}.u32 [u], 1; ret;
}}
"""
    for space in ("shared", "local")
)

KERNEL = """\
.entry {name}(.param .u64 A, .param .u64 B, .param .u64 T, .param .u32 N) {{
.reg .b64 a, b, u, v, w, d, e, table, once<999>; .reg .b32 x, y, z, i, j, n, s, t;
.reg .pred p, q, g; .local .align 4 .b8 own[256];
ld.param.u64 a, [A]; ld.param.u64 b, [B]; ld.param.u64 table, [T]; ld.param.u32 n, [N];
add.s64 u, a, 64; add.s64 v, b, 128; mov.u32 s, dynamic; mov.u32 x, %tid.x;
mul.lo.u32 y, n, 0x9e3779b1; add.cc.u32 z, y, y; setp.lt.s32 p, y, 0; setp.lt.s32 q, z, 0;
{code}
ld.param.u64 d, [A]; st.v4.u32 [d+240], {{x, y, z, n}}; ret;
}}
"""


def kernel(name, code):
    return KERNEL.format(name=name, code=code)


def expand(template, words, rng, numbers=None):
    kept = {}

    def fill(match):
        if match[1] in ("label", "new"):
            word = f"{'L' * (match[1] == 'label')}{next(numbers)}"
        else:
            word = expand(rng.choice(words[match[1]]), words, rng, numbers)
        return kept.setdefault(match[0], word) if match[2] else word

    return re.sub(r"\$([a-z]+)(\d?)", fill, template)


def random_code(seed):
    rng = random.Random(seed)
    numbers = itertools.count()
    count = rng.choice([3, 8, 24])
    return "\n".join(expand("$statement", WORDS, rng, numbers) for _ in range(count))
