"""Runs one thread of a PTX kernel, with the integer instructions that the tests and the pass use.

It shows whether rewritten code computes the same and checks what it should. It says nothing about
ptxas, warps or the device's own routine, for which `Machine.call` has a hook.
"""

import itertools
import operator
import re
from dataclasses import dataclass

# Where each space lies among generic addresses.
WINDOWS = {"shared": 0x7E00 << 32, "local": 0x7E01 << 32}
UNWRITTEN = 0x5A5A5A5A5A5A5A5A
MOST_STEPS = 200_000


def quotient(a, b):
    """Rounds towards 0. PTX leaves a division by 0 open."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else UNWRITTEN


ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "div": quotient,
    "rem": lambda a, b: a - quotient(a, b) * b if b else UNWRITTEN,
    "abs": abs,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "neg": operator.neg,
    "shl": lambda a, by: a << min(cut(by, 32), 64),
    "shr": lambda a, by: a >> min(cut(by, 32), 64),
    "min": min,
    "max": max,
    "mov": lambda a: a,
    "selp": lambda a, b, first: a if first else b,
    "bfe": lambda a, start, count: a >> start & (1 << count) - 1,
}


@dataclass
class Instruction:
    guard: str | None
    name: str
    modifiers: list[str]
    operands: list[str]
    bits: int  # of its last type
    signed: bool


@dataclass
class Function:
    results: list[str]
    parameters: list[str]
    code: list[Instruction]
    labels: dict[str, int]
    locals: dict[str, int]  # sizes


def cut(value, bits, signed=False):
    value &= (1 << bits) - 1
    return value - (1 << bits) if signed and value >> bits - 1 else value


def type_of(modifiers):
    types = [word for word in modifiers if re.fullmatch(r"[bsu]\d+", word)]
    return (int(types[-1][1:]), types[-1][0] == "s") if types else (1, False)


def items(operand):
    return re.findall(r"[^\s,(){}]+", operand)


def parse_instruction(text):
    guard, opcode, rest = re.fullmatch(r"(?:@(\S+)\s+)?(\S+)(.*)", text, re.S).groups()
    name, *modifiers = opcode.split(".")
    operands = re.findall(r"[{(][^})]*[})]|[^,]+", re.sub(r"\s", "", rest))
    return Instruction(guard, name, modifiers, operands, *type_of(modifiers))


def parse_function(results, parameters, body):
    names = [re.findall(r"(\w+)(?:\[\d+\])?\s*(?:,|$)", text) for text in (results, parameters)]
    function = Function(*names, [], {}, {})
    for statement in body.split(";"):
        prefix, text = re.fullmatch(r"((?:[\s{}]|[\w$]+:)*)(.*)", statement, re.S).groups()
        function.labels |= dict.fromkeys(re.findall(r"([\w$]+):", prefix), len(function.code))
        if array := re.fullmatch(r"\.local .* (\w+)\[(\d+)\]", text):
            function.locals[array[1]] = int(array[2])
        elif text and not text.startswith("."):
            function.code.append(parse_instruction(text))
    return function


def parse(text):
    """A module's functions by name. Each must end with a brace at the start of a line."""
    text = re.sub(r"//.*|\.loc\b.*", "", text)
    pattern = r"\.(?:entry|func)\s*(?:\(([^)]*)\))?\s*(\w+)\(([^)]*)\)\s*\{(.*?)\n\}"
    return {
        name: parse_function(results, parameters, body)
        for results, name, parameters, body in re.findall(pattern, text, re.S)
    }


class Machine:
    """Memory is a dictionary of bytes. An access that `permits` refuses is skipped."""

    def __init__(self, functions, symbols, memory):
        self.functions = functions
        self.symbols = symbols  # addresses in their own spaces, and special registers
        self.memory = memory
        self.stack = 4096
        self.carry = 0
        self.steps = 0

    def permits(self, address, size):
        raise NotImplementedError

    def read(self, address, size):
        return sum(self.memory.get(address + i, 0x5A) << 8 * i for i in range(size))

    def write(self, address, size, value):
        self.memory.update((address + i, value >> 8 * i & 255) for i in range(size))

    def call(self, name, arguments):
        """Arguments and results are numbers, whose bytes are the parameters'."""
        function = self.functions[name]
        names = {**self.symbols, **dict(zip(function.parameters, arguments, strict=True))}
        stack = self.stack
        for array, size in function.locals.items():
            names[array] = self.stack
            self.stack += (size + 4096) // 4096 * 4096
        Frame(self, names).run(function)
        self.stack = stack
        return [names[result] for result in function.results]


class Frame:
    """One call. A method `do_NAME` carries out the instruction NAME."""

    def __init__(self, machine, names):
        self.machine = machine
        self.names = names

    def value(self, operand):
        if operand[0] == "!":
            return not self.value(operand[1:])
        if operand[0] in "-0123456789":
            return int(operand, 0)
        return self.names.get(operand, UNWRITTEN)

    def sources(self, step):
        return [cut(self.value(operand), step.bits, step.signed) for operand in step.operands[1:]]

    def run(self, function):
        at = 0
        while at < len(function.code):
            step = function.code[at]
            at += 1
            self.machine.steps += 1
            assert self.machine.steps < MOST_STEPS, "the kernel does not end"
            if step.guard and not self.value(step.guard):
                continue
            if step.name == "ret":
                return
            if step.name == "bra":
                at = function.labels[step.operands[0]]
            else:
                getattr(self, f"do_{step.name}", self.compute)(step)

    def compute(self, step):
        bits = step.bits * (2 if "wide" in step.modifiers else 1)
        sources = self.sources(step)
        if step.name == "mad":
            sources[2] = self.value(step.operands[3])
        result = ARITHMETIC[step.name](*sources)
        if "hi" in step.modifiers:
            result >>= bits
        if step.name == "bfe":
            result = cut(result, sources[2], step.signed)
        if "cc" in step.modifiers:
            self.machine.carry = result >> bits & 1
        self.names[step.operands[0]] = cut(result, bits)

    def do_addc(self, step):
        result = sum(self.sources(step)) + self.machine.carry
        if "cc" in step.modifiers:
            self.machine.carry = result >> step.bits
        self.names[step.operands[0]] = cut(result, step.bits)

    def do_setp(self, step):
        a, b, *other = self.sources(step)
        result = getattr(operator, step.modifiers[0])(a, b)
        self.names[step.operands[0]] = (
            ARITHMETIC[step.modifiers[1]](result, *other) if other else result
        )

    def do_cvt(self, step):
        self.names[step.operands[0]] = cut(*self.sources(step), type_of(step.modifiers[:1])[0])

    def do_cvta(self, step):
        window = WINDOWS.get(step.modifiers[-2], 0) * (-1 if "to" in step.modifiers else 1)
        self.names[step.operands[0]] = cut(self.value(step.operands[1]) + window, 64)

    def do_isspacep(self, step):
        window = WINDOWS[step.modifiers[0]]
        self.names[step.operands[0]] = self.value(step.operands[1]) >> 32 == window >> 32

    def do_call(self, step):
        has_results = step.operands[0][0] == "("
        callee, arguments = step.operands[has_results:][:2]
        callee = callee if callee in self.machine.functions else self.value(callee)
        results = self.machine.call(callee, [self.names[name] for name in items(arguments)])
        self.names.update(zip(items(step.operands[0]), results, strict=False))

    def lanes(self, step, address, data):
        """Each lane's register and generic address; the address is None if it is skipped."""
        base, _, offset = address[1:-1].partition("+")
        start = self.value(base) + int(offset or 0)
        for space in WINDOWS.keys() & step.modifiers:
            start = WINDOWS[space] + cut(start, 32)
        start, registers, size = cut(start, 64), items(data), step.bits // 8
        allowed = self.machine.permits(start, size * len(registers))
        return zip(
            registers,
            itertools.count(start, size) if allowed else itertools.repeat(None),
            strict=False,
        )

    def parameter(self, address):
        name, _, offset = address[1:-1].partition("+")
        return name, 8 * int(offset or 0)

    def do_ld(self, step):
        if "param" in step.modifiers:
            name, shift = self.parameter(step.operands[1])
            self.names[step.operands[0]] = cut(self.names[name] >> shift, step.bits)
            return
        for register, address in self.lanes(step, step.operands[1], step.operands[0]):
            word = self.machine.read(address, step.bits // 8) if address else 0
            self.names[register] = cut(word, step.bits, step.signed)

    def do_st(self, step):
        if "param" in step.modifiers:
            name, shift = self.parameter(step.operands[0])
            rest = self.names.get(name, 0) & ~(cut(-1, step.bits) << shift)
            self.names[name] = rest | self.sources(step)[0] << shift
            return
        for register, address in self.lanes(step, *step.operands):
            if address:
                self.machine.write(address, step.bits // 8, self.value(register))

    def do_atom(self, step):
        [(register, address)] = self.lanes(step, step.operands[1], step.operands[0])
        old = self.machine.read(address, step.bits // 8) if address else 0
        if address:
            self.machine.write(address, step.bits // 8, old + self.value(step.operands[2]))
        self.names[register] = old

    def do_bar(self, step):
        """One thread waits for nobody."""
