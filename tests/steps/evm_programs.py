"""Contracts for the tests: chosen ones for each opcode, and seeded random ones."""

import itertools
import random

TOP = 2**256 - 1
# Name, value, and the kinds of its operands from the top: a word, a small number, an offset, a
# size, an account or a key.
TABLE = """
STOP 00 -  ADD 01 ww  MUL 02 ww  SUB 03 ww  DIV 04 ww  SDIV 05 ww  MOD 06 ww  SMOD 07 ww
ADDMOD 08 www  MULMOD 09 www  EXP 0a ww  SIGNEXTEND 0b nw  LT 10 ww  GT 11 ww  SLT 12 ww  SGT 13 ww
EQ 14 ww  ISZERO 15 w  AND 16 ww  OR 17 ww  XOR 18 ww  NOT 19 w  BYTE 1a nw  SHL 1b nw  SHR 1c nw
SAR 1d nw  KECCAK256 20 os  ADDRESS 30 -  BALANCE 31 a  ORIGIN 32 -  CALLER 33 -  CALLVALUE 34 -
CALLDATALOAD 35 n  CALLDATASIZE 36 -  CALLDATACOPY 37 ons  CODESIZE 38 -  CODECOPY 39 ons
GASPRICE 3a -  EXTCODESIZE 3b a  EXTCODECOPY 3c aons  RETURNDATASIZE 3d -  RETURNDATACOPY 3e ons
EXTCODEHASH 3f a  BLOCKHASH 40 n  COINBASE 41 -  TIMESTAMP 42 -  NUMBER 43 -  PREVRANDAO 44 -
GASLIMIT 45 -  CHAINID 46 -  SELFBALANCE 47 -  BASEFEE 48 -  POP 50 w  MLOAD 51 o  MSTORE 52 ow
MSTORE8 53 ow  SLOAD 54 k  SSTORE 55 kk  JUMP 56 n  JUMPI 57 nk  PC 58 -  MSIZE 59 -  GAS 5a -
JUMPDEST 5b -  LOG0 a0 os  LOG1 a1 osw  LOG2 a2 osww  LOG3 a3 oswww  LOG4 a4 oswwww  RETURN f3 os
REVERT fd os
"""
WORDS = TABLE.split()
OPERANDS = {name: kinds.strip("-") for name, kinds in zip(WORDS[::3], WORDS[2::3], strict=True)}
OPCODES = {name: int(value, 16) for name, value in zip(WORDS[::3], WORDS[1::3], strict=True)}
OPCODES |= {f"DUP{n}": 0x7F + n for n in range(1, 17)} | {
    f"SWAP{n}": 0x8F + n for n in range(1, 17)
}
ENDINGS = {"STOP", "JUMP", "JUMPI", "RETURN", "REVERT", "RETURNDATACOPY"}

CONTRACT, CALLER = int.from_bytes(b"receiver", "big"), int.from_bytes(b"sender", "big")
EDGES = [0, 1, 2, 2**32 - 1, 2**64, 2**128 + 1, 2**192 - 1, 2**255 - 1, 2**255, TOP - 6, TOP]
CHOICES = {
    "w": EDGES,
    "n": [0, 1, 7, 30, 31, 32, 63, 64, 65, 128, 255, 256, 2**64 + 1, TOP],
    "o": [0, 1, 31, 32, 40, 255, 800],
    "s": [0, 1, 32, 33, 135, 136, 137, 300],
    "a": [0, 1, 9, 10, 0xC0, CALLER, CONTRACT, CONTRACT + 2**160, CONTRACT + 2**159, TOP],
    "k": [0, 1, 2, TOP],
}
STORAGE = ((1, 1), (2, TOP))
DATA = bytes(range(200, 130, -1))


def push(value, size=None):
    size = (value.bit_length() + 7) // 8 if size is None else size
    return bytes([0x5F + size]) + value.to_bytes(size, "big")


def assemble(*parts):
    """Of numbers to push, names and bytes."""
    return b"".join(
        push(part)
        if isinstance(part, int)
        else bytes([OPCODES[part]])
        if isinstance(part, str)
        else part
        for part in parts
    )


def applied(name, *operands):
    return assemble(*reversed(operands), name)


def loop(turns, body):
    """The body may leave nothing on the stack, and the loop must start the code."""
    start = push(turns, 4)
    return assemble(start, "JUMPDEST", body, 1, "SWAP1", "SUB", "DUP1", len(start), "JUMPI")


FILLED = applied("CALLDATACOPY", 3, 0, 70)
HAS_NO_RESULT = ("COPY", "POP", "STORE", "STORE8", "JUMPDEST")


def has_result(name):
    return not name.endswith(HAS_NO_RESULT) and not name.startswith("LOG")


def for_each_opcode():
    """Each with many of its operands' edges, and then each way of failing."""
    chooser = random.Random(1)
    for name, kinds in OPERANDS.items():
        cases = list(itertools.islice(itertools.product(*(CHOICES[kind] for kind in kinds)), 20000))
        cases = chooser.sample(
            cases, min(len(cases), 8 if name in ENDINGS else 160 if "s" not in kinds else 24)
        )
        tail = assemble("POP") if has_result(name) else b""
        parts = [applied(name, *case) + tail for case in cases]
        start = FILLED if "o" in kinds else b""
        yield from (start + part for part in (parts if name in ENDINGS else [b"".join(parts)]))
        yield assemble(*[1] * (len(kinds) - 1), name)
        if "o" in kinds:
            for far, size in itertools.product([2**22, 2**35, 2**64, TOP], [0, 1]):
                yield applied(name, *({"o": far, "s": size}.get(kind, 0) for kind in kinds))
        if "s" in kinds:
            yield applied(name, *(TOP if kind == "s" else 1 for kind in kinds))
    yield b"".join(push(TOP // 255 * (size + 1) >> 256 - 8 * size, size) for size in range(33))
    yield from (bytes([0x5F + size]) + b"\xab" * (size // 2) for size in (1, 2, 32))
    for n in range(1, 17):
        yield assemble(*range(n), f"DUP{n}", f"SWAP{n}", f"SWAP{min(n + 1, 16)}")
        yield assemble(*range(n - 1), f"DUP{n}")
    yield from (bytes([opcode]) for opcode in (0x0C, 0x21, 0x49, 0x5C, 0x5E, 0xA5, 0xEF, 0xFE))
    yield assemble(4, "JUMP", push(0x5B), "STOP")
    yield assemble(4, "JUMP", b"\xfe", "JUMPDEST", 1, 12, "JUMPI", "STOP", "STOP", "JUMPDEST")
    yield applied("RETURNDATACOPY", 0, 0, 0)
    yield b""
    for key, values in itertools.product([0, 1], itertools.product([0, 1, 2], repeat=3)):
        yield b"".join(applied("SSTORE", key, value) for value in values)


def random_word(chooser):
    """Digits at their extremes make long division correct its guesses."""
    digits = [chooser.choice([0, 1, 2**31, 2**32 - 1, chooser.getrandbits(32)]) for _ in range(8)]
    word = sum(digit << 32 * place for place, digit in enumerate(digits))
    return chooser.choice([word, word, chooser.getrandbits(256)]) >> chooser.choice(
        [0, chooser.randrange(256)]
    )


def random_operand(chooser, kind):
    if kind == "w":
        return chooser.choice([random_word(chooser), random_word(chooser), chooser.choice(EDGES)])
    return chooser.choice([*CHOICES[kind], chooser.randrange(40)])


def random_block(chooser, length, height=0):
    """Operands are pushed, or are what earlier steps left. Returns the code and the height."""
    names, code = sorted(OPERANDS.keys() - ENDINGS), b""
    for _ in range(length):
        name = chooser.choice(names + ["DIV", "MULMOD", "SMOD", "SSTORE", "MSTORE"] * 2)
        for pushed, kind in enumerate(reversed(OPERANDS[name])):
            reuses = kind == "w" and height and chooser.random() < 0.4
            place = pushed + 1 + chooser.randrange(min(height, 8) or 1)
            code += assemble(f"DUP{place}" if reuses else random_operand(chooser, kind))
        code += assemble(name)
        height += has_result(name)
        if height > 1 and chooser.random() < 0.3:
            code += assemble(f"SWAP{chooser.randrange(1, min(height, 17))}", "POP")
            height -= 1
    return code, height


def random_program(seed):
    """A loop, a branch on the call data and an ending. Some are then damaged."""
    chooser = random.Random(seed)
    body, height = random_block(chooser, chooser.randrange(5))
    code = loop(chooser.randrange(1, 6), body + assemble(*["POP"] * height))
    skipped, height = random_block(chooser, chooser.randrange(5))
    skipped += assemble(*["POP"] * height)
    code += assemble(0, "CALLDATALOAD", "DUP1", 1 << 248, "AND")
    code += assemble(push(len(code) + 4 + len(skipped), 2), "JUMPI", skipped, "JUMPDEST")
    code += random_block(chooser, chooser.randrange(25), 2)[0]
    ending = chooser.choice(sorted(ENDINGS))
    code += applied(ending, *(random_operand(chooser, kind) for kind in OPERANDS[ending]))
    damaged = bytearray(code)
    for _ in range(chooser.choice([0, 0, 0, 1, 3])):
        damaged[chooser.randrange(16, len(code))] = chooser.randrange(256)
    return bytes(damaged)


def random_data(seed):
    chooser = random.Random(-seed)
    return chooser.randbytes(chooser.randrange(80))
