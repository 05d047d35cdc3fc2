"""What programs/tiny.h does, with a copy of the whole state after each step."""

from dataclasses import dataclass, field

from steps_runs import address, wide

NAMES = "HALT CONST SELF ADD DROP CALL GOSUB LOOP STORE BALANCE NONCE CODE SLOT DELETE CRASH"
OPCODES = {name: number for number, name in enumerate(NAMES.split())} | {"FAR": 5000}
TOUCHES = {"BALANCE": 1, "NONCE": 2, "CODE": 4, "SLOT": 8, "DELETE": 16}
MASK, DEPTHS, TOO_DEEP = 2**64 - 1, 4, 12


def parse(text):
    """Of `name:` labels, and instructions such as `CONST=3` and `LOOP=name`."""
    labels, code = {}, []
    for word in text.split():
        if word.endswith(":"):
            labels[word[:-1]] = len(code)
        else:
            code.append(word.partition("=")[::2])
    return [(name, labels[what] if what in labels else int(what or 0)) for name, what in code]


def assemble(text):
    return " ".join(f"{OPCODES[name]}:{operand}" for name, operand in parse(text))


def widen(value):
    return wide(value | (value & 1) * (MASK ^ value) << 64 | (value >> 1 & 1) * value << 192)


@dataclass
class Own:
    address: int
    limit: int
    stack: list
    gas: int = 0
    memory: bytearray = field(default_factory=lambda: bytearray(64))


def account_of(values):
    return {
        "balance": wide(values.get("BALANCE", 0)),
        "nonce": wide(values.get("NONCE", 0)),
        "code": "0x"
        + (values["CODE"].to_bytes(8, "little")[1:4].hex() if "CODE" in values else ""),
        "storage": {wide(7): wide(values["SLOT"])} if "SLOT" in values else {},
        "touch": sum(TOUCHES[name] for name in values),
    }


def state_of(own, keyed, pc, name, error):
    return {
        "address": address(own.address),
        "pc": pc,
        "opcode": OPCODES[name],
        "stack": {"data": [widen(value) for value in own.stack]},
        "memory": {
            "size": 64,
            "allocated_size": 128,
            "memory_cost": wide(3),
            "data": "0x" + own.memory.hex(),
        },
        "touch_state": {address(who): account_of(values) for who, values in keyed.items()},
        "gas_used": wide(own.gas),
        "gas_limit": wide(own.limit),
        "gas_refund": wide(5),
        "error_code": error,
    }


class Model:
    """`steps` is in cuEVM's form. `before` has each step's depth and the stack before it."""

    def __init__(self, text, instance):
        self.code, self.instance = parse(text), instance
        self.steps, self.before, self.keyed = [], [], {}
        self.run(0, Own(0, 1_000_000, []), 1)

    def execute(self, name, operand, own):
        top = own.stack[-1] if own.stack else 0
        if name in ("CONST", "SELF"):
            own.stack.append(operand + (name == "SELF") * self.instance)
        elif name == "ADD":
            own.stack[-2:] = [sum(own.stack[-2:]) & MASK]
        elif name == "LOOP":
            own.stack[-1] = (top - 1) & MASK
        elif name == "DROP":
            del own.stack[-operand:]
        elif name == "STORE":
            own.memory[8 * operand : 8 * operand + 8] = top.to_bytes(8, "little")
        elif name in TOUCHES:
            self.keyed.setdefault(operand, {})[name] = top | 1
        return top

    def run(self, pc, own, depth):
        """Returns the frame's result, or None if the instance has failed."""
        while self.code[pc][0] != "CRASH":
            name, operand = self.code[pc]
            far = (name == "FAR") << 40
            self.before.append((depth, [widen(value) for value in own.stack]))
            own.gas += 1 + far
            top = self.execute(name, operand, own)
            calls = name in ("CALL", "GOSUB")
            error = TOO_DEEP if calls and depth == DEPTHS else int(name == "HALT")
            self.steps.append(step := state_of(own, self.keyed, pc + far, name, error))
            if error:
                return top if name == "HALT" else None
            if calls:
                callee = Own(0x100 + operand, 1_000_000 >> depth, [top]) if name == "CALL" else own
                if (result := self.run(operand, callee, depth + 1)) is None:
                    return None
            if name == "CALL":
                own.stack[-1] = result
                step["stack"]["data"][-1] = widen(result)
            pc = operand if name == "LOOP" and top > 1 else pc + 1
        return None
