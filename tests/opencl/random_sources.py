"""Seeded kernels of branches, loops and barriers, with what they must compute and report.

Each is written twice, in OpenCL C and in Python. A work-item touches only its own cells, so Python
can run one at a time. In a faulty run, all accesses of one work-item are far out of bounds.
"""

import random
import struct

ITEMS, CULPRIT = 64, 5
CELLS = struct.unpack(f"{ITEMS}I", bytes(range(4 * ITEMS)))
HEAD = f"""kernel void reader(global uint *out, global uint *in, constant uint *table,
local uint *scratch, int shift) {{
int id = get_local_id(0), far = shift * (id == {CULPRIT}) * 1000, at = id + far;
uint x = id, own[4] = {{0}};
scratch[id] = 0;"""
PLACES = {"out": "at", "in": "at", "scratch": "at", "own": "(x & 3) + far"}


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.c = HEAD.splitlines()
        self.python = ["def run(id, read, write, table):", " x = id"]
        self.block(1, meets=True)
        self.block(1, meets=False, exits=["return"])
        self.write(1)
        self.source = "\n".join([*self.c, "}"])

    def add(self, depth, c, python):
        self.c.append(c)
        self.python.append(" " * depth + python)

    def read(self):
        name = self.random.choice(list(PLACES))
        return f"{name}[{PLACES[name]}]", f"read({len(self.c) + 1}, '{name}', x)"

    def write(self, depth):
        name = self.random.choice(["out", "out", "scratch", "own"])
        python = f"write({len(self.c) + 1}, '{name}', x)"
        self.add(depth, f"{name}[{PLACES[name]}] = x;", python)

    def number(self, is_uniform):
        """An expression from 0 to 3."""
        if is_uniform:
            return (f"(table[{self.random.randrange(ITEMS)}] >> 2 & 3)",) * 2
        forms = [("id", "id"), ("id >> 1", "id >> 1"), ("x", "x"), self.read()]
        return [f"({form} & 3)" for form in self.random.choice(forms)]

    def condition(self, is_uniform):
        limit = self.random.randrange(3)
        c, python = (f"{form} > {limit}" for form in self.number(is_uniform))
        if self.random.random() < 0.8:
            return c, python
        words, more = self.random.choice([("&&", "and"), ("||", "or")]), self.condition(is_uniform)
        return f"({c} {words[0]} {more[0]})", f"({python} {words[1]} {more[1]})"

    def nested(self, depth, c, python, **rules):
        self.add(depth, f"{c} {{", f"{python}:")
        self.block(depth + 1, **rules)
        self.c.append("}")

    def statement(self, depth, meets, exits):
        """Where `meets` holds, all work-items take the same way, so there may be barriers."""
        kinds = ["read", "write", "write", "sum", *["barrier"] * 2 * meets, *["exit"] * bool(exits)]
        kind = self.random.choice(kinds + ["if", "if", "if", "for", "for"] * (depth < 4))
        is_uniform = self.random.random() < (0.6 if meets else 0.2)
        inner = {"meets": meets and is_uniform, "exits": exits if is_uniform or not meets else ()}
        if kind == "read":
            c, python = self.read()
            self.add(depth, f"x = x * 3 + {c};", f"x = (x * 3 + {python}) % 2**32")
        elif kind == "write":
            self.write(depth)
        elif kind == "sum":
            self.add(depth, "x = x * 5 + 1;", "x = (x * 5 + 1) % 2**32")
        elif kind == "barrier":
            self.add(depth, "barrier(CLK_LOCAL_MEM_FENCE);", "pass")
        elif kind == "exit":
            (c, python), word = self.condition(meets or is_uniform), self.random.choice(exits)
            self.add(depth, f"if ({c}) {word};", f"if {python}: {word}")
        elif kind == "if":
            c, python = self.condition(is_uniform)
            self.nested(depth, f"if ({c})", f"if {python}", **inner)
            if self.random.random() < 0.4:
                self.nested(depth, "else", "else", **inner)
        else:
            c, python = self.random.choice([self.number(is_uniform)] * 3 + [("3", "3")])
            inner["exits"] = [*inner["exits"], "break", "continue"]
            loop = f"int i = 0; i < {c}" if is_uniform else f"int i = 0, n = {c}; i < n"
            loop = self.random.choice([f"{loop}; i++", loop.replace("; i", "; i++") + ";"])
            self.nested(depth, f"for ({loop})", f"for _ in range({python})", **inner)

    def block(self, depth, meets, exits=("return",)):
        for _ in range(self.random.randint(1, 5 - depth // 2 - (depth > 1))):
            self.statement(depth, meets, exits)

    def run_item(self, item, is_faulty, lines):
        """Returns its cell of `out`, and adds the lines at which it faults."""
        cells = {"out": [CELLS[item]], "in": [CELLS[item]], "scratch": [0], "own": [0] * 4}

        def write(line, name, x):
            if is_faulty:
                lines.add(line)
            else:
                cells[name][x % len(cells[name])] = x

        def read(line, name, x):
            if is_faulty:
                lines.add(line)
            return 0 if is_faulty else cells[name][x % len(cells[name])]

        scope = {}
        exec("\n".join(self.python), scope)
        scope["run"](item, read, write, CELLS)
        return cells["out"][0]

    def expect(self, is_faulty):
        """What the test program prints, and the lines of the findings."""
        lines, digest = set(), 0
        for item in range(ITEMS):
            for byte in struct.pack("I", self.run_item(item, is_faulty and item == CULPRIT, lines)):
                digest = (digest * 31 + byte) % 2**32
        return f"{4 * ITEMS} bytes: {digest:08x}\ndone\n", lines
