"""Writes random PTX that works out indices from the launch, and has one access.

Statements are written as in random_ptx.py. ACCESS stands for the access at the 64-bit offset in d.
Only loops change their counters, and no loop has more than a few dozen rounds.
"""

import random

from random_ptx import expand

WORDS = {
    "x": ["x", "y", "z"],
    "given": ["n", "m", "n", "m", "$sreg"],
    "sreg": ["tx", "ty", "bx", "by", "nx", "gx", "id", "id", "id"],
    "v": ["$x", "$x", "$x", "$given", "$sreg", "$k"],
    "k": ["0", "1", "2", "3", "4", "5", "7", "8", "12", "16", "-1", "-3", "-8", "31", "$edge"],
    "edge": ["255", "0x7ffffff8", "-0x80000000", "0x40000000", "65536", "9", "6"],
    "mask": ["1", "3", "7", "6", "12", "-2", "-4", "-16", "21", "0x7ffffffc", "255", "-1", "$v"],
    "by": ["0", "1", "1", "2", "2", "3", "4", "29", "31", "32", "$given"],
    "t": ["s32", "u32"],
    "p": ["p", "q"],
    "order": ["lt", "le", "gt", "ge", "lt", "eq", "ne"],
    "if": ["", "", "", "", "@$p", "@!$p"],
    "sum": ["add", "sub"],
    "extreme": ["min", "max"],
    "flip": ["or", "xor"],
    "divide": ["div", "rem"],
    "divisor": ["2", "3", "4", "6", "8", "nx", "gx", "$given", "$x"],
    "narrow": ["u8", "s8", "u16", "s16"],
    "plain": [
        "$if $sum.s32 $x, $v, $v;",
        "$if $sum.s32 $x, $x, $v;",
        "$if mov.b32 $x, $v;",
        "$if mad.lo.s32 $x, $sreg, $given, $v;",
        "mul.lo.s32 $x, $x, $v;",
        "mul.hi.$t $x, $x, $edge;",
        "mul.wide.u32 e, $x, -1431655765; shr.u64 e, e, 33; cvt.u32.u64 $x, e;",
        "mul.hi.$t t, $x, $reciprocal; shr.$t $x, t, $start;",
        "$extreme.$t t, $x, $v; sub.s32 t, t, $sreg; shr.u32 t, t, $start; add.s32 t, t, 1;"
        "and.b32 $x, t, 3;",
        "$if and.b32 $x, $x, $mask;",
        "$flip.b32 $x, $x, $mask;",
        "shl.b32 t, $v, $by; $flip.b32 $x, t, $sreg;",
        "shl.b32 $x, $x, $by;",
        "shr.$t $x, $x, $by;",
        "bfe.$t $x, $x, $start, $length;",
        "$extreme.$t $x, $x, $v;",
        "$divide.$t $x, $x, $divisor;",
        "div.$t t, $x1, $divisor1; mul.lo.s32 u, t, $divisor1; sub.s32 $x, $x1, u; mov.b32 $x, t;",
        "$unary $x, $x;",
        "cvt.s32.$narrow $x, $x;",
        "selp.b32 $x, $v, $v, $p;",
        "cvt.s64.$t e, $x; $wide cvt.u32.u64 $x, e;",
        "ld.volatile.global.$narrow $x, [data+$half];",
        "$test",
        "$test",
    ],
    "start": ["0", "1", "2", "30"],
    "reciprocal": ["1431655766", "954437177", "-858993459", "1431655765", "1600000000"],
    "half": ["0", "2"],
    "length": ["1", "2"],
    "unary": ["neg.s32", "not.b32", "abs.s32"],
    "wide": [
        "shr.$long e, e, $by;",
        "shl.b64 e, e, 61; shr.$long e, e, 60;",
        "$extreme.$long e, e, $k;",
        "$divide.$long e, e, 3;",
        "and.b64 e, e, -4; setp.$order.$long $p, e, $k;",
        "xor.b64 e, e, $k;",
    ],
    "long": ["s64", "u64"],
    "test": [
        "setp.$order.$t $p, $x, $v;",
        "setp.$order.$t $p, $x, $given;",
        "setp.lt.$t $p, id, $given;",
        "or.b32 t, $x, $x; setp.gt.s32 $p, t, -1;",
        "setp.$order.$t g, $x, $v; $logic.pred $p, $p, g;",
        "not.pred $p, $p;",
    ],
    "logic": ["and", "or"],
    "some": ["", "$plain", "$plain", "$plain $plain", "$plain $plain $plain"],
    "leave": ["", "", "$test @$p ret;"],
    "limit": ["3", "5", "small", "tx", "nx"],
    "counter": ["$sum.s32 $x, $x, $v;", "$sum.s32 $x1, $x1, $given;", "mov.b32 $x, i;", "$some"],
    "break": ["", "", "$test @$p bra OUT;"],
    # Each has one $inner.
    "around": [
        "$some $leave $inner",
        "$some $test @$p bra $label1; $some $inner $label1:",
        "$test @$p bra $label1; $some bra $label2; $label1: $some $label2: $inner",
    ],
}

# HERE is before or after the end of the loop, and each is used once in a kernel.
LOOPS = [
    "mov.b32 i, 0; L: $counter $break HERE add.s32 i, i, 1; setp.lt.$t g, i, $limit; @g bra L;",
    "mov.b32 i, $limit; L: $counter HERE $break sub.s32 i, i, 1; setp.gt.s32 g, i, 0; @g bra L;",
    "mov.b32 i, id; L: setp.ge.s32 g, i, small; @g bra OUT; mov.b32 $x, i; HERE "
    "mad.lo.s32 i, nx, gx, i; bra L;",
    "mov.b32 i, 1; L: $counter HERE shl.b32 i, i, 1; setp.lt.u32 g, i, small; @g bra L;",
    "ld.volatile.global.u8 i, [data]; and.b32 i, i, 3; L: $counter HERE sub.s32 i, i, 1;"
    "setp.ne.s32 g, i, -1; @g bra L;",
    "ld.volatile.global.u32 j, [data+4]; mov.b32 i, 0; L: $counter HERE add.s32 i, i, 1;"
    "setp.lt.s32 g, i, j; @g bra L;",
    "mov.b32 i, 0; L: mov.b32 j, 0; M: $counter $break HERE add.s32 j, j, 1; setp.le.s32 g, j, i;"
    "@g bra M; $counter add.s32 i, i, 1; setp.lt.s32 g, i, $limit; @g bra L;",
    "setp.ge.s32 g, id, small; @g ret; mul.lo.s32 j, nx, gx; not.b32 t, id; add.s32 t, t, small;"
    "div.u32 i, t, j; add.s32 u, i, 1; and.b32 y, u, 3; mov.b32 x, id;"
    "L: HERE add.s32 x, x, j; sub.s32 i, i, 1;"
    "setp.ne.s32 g, i, -1; @g bra L;",
]

OFFSETS = [
    "mul.wide.$t d, $x, 4;",
    "mul.wide.s32 d, $x, 4; mad.wide.s32 d, $x, 64, d;",
    "cvt.s64.$t d, $x; shl.b64 d, d, 2;",
    "mul.wide.s32 d, $x, 4; $test",
    "mul.wide.s32 d, $x, 2;",
]

HEAD = ".version 8.3\n.target sm_90\n.address_size 64\n.global .align 4 .b8 data[8];\n"

KERNEL = """\
.entry {name}(.param .u64 A, .param .u32 N, .param .u32 M) {{
.reg .b64 a, d, e, w; .reg .b32 x, y, z, i, j, n, m, t, u, tx, ty, bx, by, nx, gx, id, small;
.reg .pred p, q, g; {array}
ld.param.u64 a, [A]; ld.param.u32 n, [N]; ld.param.u32 m, [M]; and.b32 small, n, 31;
mov.u32 tx, %tid.x; mov.u32 ty, %tid.y; mov.u32 bx, %ctaid.x; mov.u32 by, %ctaid.y;
mov.u32 nx, %ntid.x; mov.u32 gx, %nctaid.x; mad.lo.s32 id, bx, nx, tx;
mov.b32 x, id; mov.b32 y, ty; mov.b32 z, by; setp.lt.s32 p, id, n; setp.lt.u32 q, ty, m;
{code}
ret;
}}
"""


def in_buffer(name, code):
    access = "add.s64 w, a, d; GUARD st.global.u32 [w], x;"
    return KERNEL.format(name=name, array="", code=place(code, access))


def in_array(name, code, shift, size):
    """The access goes to a shared array of `size` bytes, at its offset plus `shift`."""
    access = f"mov.u64 w, array; add.s64 w, w, d; GUARD st.shared.u32 [w+{shift}], x;"
    array = f".shared .align 4 .b8 array[{size}];"
    return KERNEL.format(name=name, array=array, code=place(code, access))


def place(code, access):
    before, guard, after = code.split("|")
    return before + access.replace("GUARD", guard) + after


def random_code(seed):
    """The access's guard stands between two bars."""
    rng = random.Random(seed)
    code = f"$some {rng.choice(OFFSETS)} |$if|"
    for depth in range(rng.randrange(4)):
        around = rng.choice(WORDS["around"]).replace("$label", f"B{depth}_")
        code = around.replace("$inner", code)
    if rng.random() < 0.6:
        loop = rng.choice(LOOPS)
        inside = rng.random() < 0.7
        code = f"$some {loop.replace('HERE', code * inside)} OUT: {code * (not inside)}"
    return expand(code, WORDS, rng)
