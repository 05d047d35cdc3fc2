"""Lists each access that a generated kernel makes in a launch, by C's rules for integers.

It reads a little of CUDA C, cut into statements, whose expressions are also Python's. Of memory it
knows only `map`, so nothing else that is loaded may decide an index or a branch.
"""

import ast
import functools
import itertools
import re
from types import SimpleNamespace
from typing import NamedTuple

TYPES = ["int", "unsigned", "size_t"]  # by rank
OPERATORS = {
    ast.Add: "{} + {}",
    ast.Sub: "{} - {}",
    ast.Mult: "{} * {}",
    ast.Div: "divide({}, {})",
    ast.Mod: "remainder({}, {})",
    ast.BitAnd: "{} & {}",
    ast.BitOr: "{} | {}",
    ast.BitXor: "{} ^ {}",
    ast.LShift: "{} << {}",
    ast.RShift: "{} >> {}",
    ast.Lt: "{} < {}",
    ast.LtE: "{} <= {}",
    ast.Gt: "{} > {}",
    ast.GtE: "{} >= {}",
    ast.Eq: "{} == {}",
    ast.NotEq: "{} != {}",
}
CASTS = {
    "int": "(({}) + 0x80000000 & 0xFFFFFFFF) - 0x80000000",
    "unsigned": "({}) & 0xFFFFFFFF",
    "size_t": "({}) & 0xFFFFFFFFFFFFFFFF",
}
# What cannot fault, and decides nothing.
IGNORED = ("_Pragma", "__sync", "__threadfence", "atomicAdd(total", "write_all", "sum += read_one")
MOST_TURNS = 4000  # of all loops in a launch


class UnusableError(Exception):
    """The launch has undefined behaviour, takes too long or has no certain outcome."""


class Site(NamedTuple):
    line: int  # in the body, from 0
    array: str
    access: str
    lanes: int  # elements in one access


def signed(value):
    if not -0x80000000 <= value <= 0x7FFFFFFF:
        raise UnusableError
    return value


def divide(a, b):
    if not b:
        raise UnusableError
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a, b):
    return a - divide(a, b) * b


def cast(value, wanted):
    code, kind = value
    return code if kind == wanted else f"({CASTS[wanted].format(code)})"


def combine(form, left, right):
    """Applies the usual arithmetic conversions."""
    kind = max(left[1], right[1], key=TYPES.index)
    return f"({form.format(cast(left, kind), cast(right, kind))})", kind


def value_of(node, types):
    """Python code for an expression, and its type in C."""
    inner = functools.partial(value_of, types=types)
    match node:
        case ast.Constant(value):
            return str(value), "int"
        case ast.Name(name):
            return name, types[name]
        case ast.Attribute():
            return ast.unparse(node), "unsigned"
        case ast.Subscript(ast.Name("map"), index):
            return f"map[{inner(index)[0]}]", "int"
        case ast.Call(ast.Name(name), [operand]):
            return cast(inner(operand), name), name
        case ast.Call(ast.Name("min" | "max" as name), [left, right]):
            return combine(name + "({}, {})", inner(left), inner(right))
        case ast.Compare(left, [operator], [right]):
            return combine(OPERATORS[type(operator)], inner(left), inner(right))[0], "int"
        case ast.BoolOp(operator, operands):
            word = " and " if isinstance(operator, ast.And) else " or "
            return f"({word.join(inner(operand)[0] for operand in operands)})", "int"
        case ast.BinOp(left, operator, right):
            code, kind = combine(OPERATORS[type(operator)], inner(left), inner(right))
            return f"signed{code}" if kind == "int" else f"({CASTS[kind].format(code)})", kind
    raise SyntaxError(ast.unparse(node))


class Translation:
    """Turns a kernel's body into a Python function for one thread."""

    def __init__(self, body, types):
        self.types = dict(types)
        self.sites = []
        self.code = [f"def thread(gridDim, blockDim, blockIdx, threadIdx, {', '.join(types)}):"]
        self.endings = []  # for each open block, its last statement
        for number, line in enumerate(body):
            for statement in line:
                self.statement(number, statement)

    def emit(self, code):
        self.code.append(" " * (1 + len(self.endings)) + code)

    def value(self, text):
        return value_of(ast.parse(text, mode="eval").body, self.types)

    def assignment(self, text):
        kind, name, operator, value = re.fullmatch(r"(?:(\w+) )?(\w+) (\S*)= (.*)", text).groups()
        self.types[name] = kind or self.types[name]
        value = f"{name} {operator} ({value})" if operator else value
        return f"{name} = {cast(self.value(value), self.types[name])}"

    def open(self, word, condition, ending="pass"):
        self.emit(f"{word} {self.value(condition)[0]}:")
        self.endings.append(ending)
        if word == "while":
            self.emit("turn()")

    def accesses(self, number, text):
        access = "atomic" if "atomic" in text else "read" if text.startswith("sum") else "write"
        vector = re.search(r"\(uint(\d) \*\)", text)
        for array, index in re.findall(r"\b([ab])\[(.*?)\]", text):
            self.emit(f"touched[{len(self.sites)}].add({self.value(index)[0]})")
            self.sites.append(Site(number, array, access, int(vector[1]) if vector else 1))

    def statement(self, number, text):
        if text == "{":
            self.open("if", "1")
        elif text == "}":
            self.emit(self.endings[-1])
            self.endings.pop()
        elif text in ("return;", "break;"):
            self.emit(text)
        elif loop := re.fullmatch(r"for \((.*); (.*); (.*)\) \{", text):
            self.emit(self.assignment(loop[1]))
            self.open("while", loop[2], self.assignment(loop[3]))
        elif block := re.fullmatch(r"(if|while) \((.*)\) \{", text):
            self.open(*block.groups())
        elif re.search(r"\b[ab]\[", text):
            self.accesses(number, text)
        elif not text.startswith(IGNORED):
            self.emit(self.assignment(text.removesuffix(";")))


@functools.lru_cache(maxsize=8)
def compiled(body, types):
    translation = Translation(body, dict(types))
    return compile("\n".join(translation.code), "kernel", "exec"), translation.sites


def places(extent):
    return [SimpleNamespace(x=x, y=y, z=z) for x, y, z in itertools.product(*map(range, extent))]


def indices(body, types, grid, block, scalars, table):
    """The indices that each site uses. `types` and `scalars` go by name, and `table` is `map`."""
    code, sites = compiled(body, tuple(types.items()))
    touched = [set() for _ in sites]
    turns = itertools.count()

    def turn():
        if next(turns) > MOST_TURNS:
            raise UnusableError

    scope = {"signed": signed, "divide": divide, "remainder": remainder}
    scope |= {"map": table, "touched": touched, "turn": turn}
    exec(code, scope)
    extents = [SimpleNamespace(x=x, y=y, z=z) for x, y, z in (grid, block)]
    values = [scalars[name] for name in types]
    for place in itertools.product(places(grid), places(block)):
        scope["thread"](*extents, *place, *values)
    # An address has 64 bits, so a size_t that has wrapped goes backwards.
    return [
        (site, {index - (1 << 64) if index >> 63 > 0 else index for index in used})
        for site, used in zip(sites, touched, strict=True)
    ]
