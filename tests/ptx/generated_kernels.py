"""Writes kernels that walk over one or two arrays, `a` and `b`, each by a pattern.

Threads that write one place write the same value, so a correct launch has one result.
"""

import re
from dataclasses import dataclass

from generated_patterns import CONSTANTS, PATTERNS, SCALARS

ELEMENTS = {"uint8_t": 1, "uint16_t": 2, "uint32_t": 4, "uint64_t": 8}
HOMES = ["global"] * 4 + ["static", "static", "dynamic", "local"]
SPACES = {"global": "global", "static": "shared", "dynamic": "shared", "local": "local"}
PLACES = [f"int {axis} = blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis};" for axis in "xyz"]
PLACES += ["int t = threadIdx.x;"]
STATEMENT = re.compile(r"for \(.*?\) \{|[^ {};][^{};]*[{;]|\}")


@dataclass(frozen=True)
class Array:
    name: str
    home: str
    element: str
    lanes: int  # elements in one access
    access: str
    pattern: str
    pragma: str
    is_skewed: bool  # an argument is added to a vector's index, which can misalign it
    length: int = 1  # if it is declared in the kernel
    shift: int = 0  # added to each index, where no pointer is passed that could be moved

    @property
    def width(self):
        return ELEMENTS[self.element]

    def place(self, access, index):
        if self.lanes > 1:
            # The compiler splits some skewed stores outside global memory, which hides the fault.
            may_split = access == "write" and self.home != "global"
            skew = self.lanes if may_split else f"skew_{self.name}"
            index = f"{self.lanes} * ({index})" + f" + {skew}" * self.is_skewed
        if self.shift:
            index = f"int({index}) {'+' if self.shift > 0 else '-'} {abs(self.shift)}"
        place = f"{self.name}[{index}]"
        return f"*(uint{self.lanes} *)&{place}" if self.lanes > 1 else place

    def statement(self, access, indices):
        places = [self.place(access, index) for index in indices]
        if access == "read":
            return f"sum = sum * 3 + {' + '.join(f'fold({place})' for place in places)};"
        if access == "atomic" and self.home == "global":
            return " ".join(f"atomicAdd(&{place}, mark);" for place in places)
        if access == "atomic":
            return " ".join(f"sum += atomicOr(&{place}, mark);" for place in places)
        marks = ", ".join(f"mark + {lane}" for lane in range(self.lanes))
        value = f"make_uint{self.lanes}({marks})" if self.lanes > 1 else "mark"
        return " ".join(f"{place} = {value};" for place in places)

    def walk(self, access):
        yield "{"
        for statement in STATEMENT.findall(self.pattern):
            if statement.startswith("for") and self.pragma:
                yield self.pragma
            indices = re.findall(r"@\[(.*?)\]", statement)
            yield self.statement(access, indices) if indices else statement
        yield "}"

    def statements(self, barrier):
        """Nothing is read before it is written, and nothing is written that could go unread."""
        if self.home == "global":
            return [*self.walk(self.access)]
        if self.home != "local":
            second = "atomic" if self.access == "atomic" else "read"
            return [*self.walk("write"), barrier, *self.walk(second)]
        name = self.name
        return [
            f"write_all({name}, mark);",
            *self.walk(self.access),
            f"sum += read_one({name}, mark);",
        ]

    def declaration(self):
        if self.home == "dynamic":
            return f"{self.element} *{self.name} = ({self.element} *)dynamic;"
        prefix = "__shared__ " * (self.home == "static") + "__align__(16) " * (self.lanes > 1)
        return f"{prefix}{self.element} {self.name}[{self.length}];"


@dataclass(frozen=True)
class Kernel:
    name: str
    arrays: tuple[Array, ...]

    def mentions(self, word):
        return any(re.search(rf"\b{word}\b", array.pattern) for array in self.arrays)

    def types(self):
        """Of the arguments that follow the pointers."""
        types = {"mark": "unsigned"}
        for array in self.arrays:
            types |= {f"skew_{array.name}": "int"} if array.is_skewed else {}
            for letter, (kind, _) in SCALARS.items():
                name = f"{letter}_{array.name}"
                types |= {name: kind} if self.mentions(name) else {}
        return types

    def head(self):
        pointers = [
            f"{array.element} *{'__restrict__ ' * (array.access == 'read')}{array.name}"
            for array in self.arrays
            if array.home == "global"
        ]
        scalars = [f"{kind} {name}" for name, kind in self.types().items()]
        parameters = ", ".join(["const int *map", "unsigned *total", *pointers, *scalars])
        declarations = [array.declaration() for array in self.arrays if array.home != "global"]
        return [f'extern "C" __global__ void {self.name}({parameters}) {{', *declarations]

    def body(self):
        """The statements of each line. An array has one line, which a hoisted load stays on."""
        # A thread reads only what it wrote, so where some have left, a fence does for a barrier.
        barrier = "__threadfence_block();" if self.mentions("return") else "__syncthreads();"
        # A variable has no dot before it, as the x of threadIdx.x has.
        places = [line for line in PLACES if self.mentions(rf"(?<!\.){line.split()[1]}")]
        walks = [tuple(array.statements(barrier)) for array in self.arrays]
        return ((*places, "unsigned sum = 0;"), *walks, ("atomicAdd(total, sum);",))


def random_array(rng, name, pattern, home):
    for word, values in CONSTANTS.items():
        pattern = re.sub(rf"\b{word}\b", str(rng.choice(values)), pattern)
    pattern = re.sub(rf"\b[{''.join(SCALARS)}]\b", rf"\g<0>_{name}", pattern)
    access = rng.choice(["read", "write"] * 2 + ["atomic"] * (home != "local"))
    lanes = 1 if access == "atomic" else rng.choice([1, 1, 1, 1, 2, 4])
    element = "uint32_t" if access == "atomic" or lanes > 1 else rng.choice(list(ELEMENTS))
    pragma = rng.choice(["", "", '_Pragma("unroll 1")', '_Pragma("unroll 2")'])
    is_skewed = lanes > 1 and rng.random() < 0.7
    return Array(name, home, element, lanes, access, pattern, pragma, is_skewed)


def random_kernel(rng, name):
    """Its first array has the pattern of that name."""
    arrays = [random_array(rng, "a", PATTERNS[name], rng.choice(HOMES))]
    if rng.random() < 0.3:
        # The compiler would move the first array's loads behind a `return`.
        pattern = rng.choice([text for text in PATTERNS.values() if "return" not in text])
        arrays.append(random_array(rng, "b", pattern, rng.choice(["global", "global", "static"])))
    return Kernel(f"walk_{name}", tuple(arrays))


def source(kernels):
    """A program's text, and the line at which each kernel's body starts."""
    lines, starts = ['#include "generated_runner.cuh"'], {}
    for kernel in kernels:
        lines += ["", *kernel.head()]
        starts[kernel.name] = len(lines) + 1
        lines += [*map(" ".join, kernel.body()), "}"]
    table = [f'{{"{kernel.name}", (const void *){kernel.name}}},' for kernel in kernels]
    lines += ["", "const std::map<std::string, const void *> KERNELS = {", *table, "};", ""]
    return "\n".join(lines), starts
