"""Traces a contract with py-evm, in the world of examples/evm, in the forms that gpuvet prints."""

import contextlib
import functools

import pytest
from steps_runs import address, wide

pytest.importorskip("eth", reason="needs py-evm")

from eth import constants, exceptions
from eth.db.atomic import AtomicDB
from eth.vm.execution_context import ExecutionContext
from eth.vm.forks.shanghai.computation import ShanghaiComputation
from eth.vm.forks.shanghai.state import ShanghaiState
from eth.vm.logic.invalid import InvalidOpcode
from eth.vm.message import Message
from eth.vm.transaction_context import BaseTransactionContext

CONTRACT, CALLER, COINBASE = (name.rjust(20, b"\0") for name in (b"receiver", b"sender", b"\xc0"))
SSTORE, OUT_OF_GAS = 0x55, 21
CALLS = {0xF0, 0xF1, 0xF2, 0xF4, 0xF5, 0xFA, 0xFF}
SUPPORTED = set(ShanghaiComputation.opcodes) - CALLS
ERRORS = {
    exceptions.Halt: (1, None),
    exceptions.Revert: (2, "execution reverted"),
    exceptions.InsufficientStack: (3, "stack underflow"),
    exceptions.FullStack: (4, "stack overflow"),
    exceptions.InvalidInstruction: (11, "not implemented"),
    exceptions.InvalidJumpDestination: (17, "invalid jump destination"),
    exceptions.OutOfGas: (OUT_OF_GAS, "out of gas"),
    exceptions.OutOfBoundsRead: (22, "bad memory offset"),
}
RENAMED = {"SHA3": "KECCAK256"}


def stack_of(computation):
    values = computation._stack.values
    return [value if isinstance(value, int) else int.from_bytes(value, "big") for value in values]


def world(code, storage):
    context = ExecutionContext(
        COINBASE, 1700000000, 0, 0, (0x5EED).to_bytes(32, "big"), 30000000, [], 1, 7
    )
    state = ShanghaiState(AtomicDB(), context, constants.BLANK_ROOT_HASH)
    state.set_code(CONTRACT, code)
    state.set_balance(CONTRACT, 1000)
    state.set_balance(CALLER, 10**18)
    for key, value in storage.items():
        state.set_storage(CONTRACT, key, value)
    state.lock_changes()
    for account in (CONTRACT, CALLER, COINBASE, *ShanghaiComputation._precompiles):
        state.mark_address_warm(account)
    return state


class Trace:
    """`before` is EIP-3155's lines, and `after` cuEVM's steps. A step that fails has only the keys
    that the rules decide."""

    def __init__(self, code, data, gas, storage=None):
        self.before, self.after, self.written, self.pc, self.gas = [], [], {}, 0, gas
        message = Message(gas, CONTRACT, CALLER, 0, data, code)
        context = BaseTransactionContext(10, CALLER)
        Traced.trace = self
        done = Traced.apply_computation(world(code, storage or {}), message, context)
        self.logs = len(done.get_log_entries())
        self.summary = {"output": done.output.hex(), "gasUsed": hex(done.get_gas_used())}
        self.summary |= {"error": self.error} if self.error else {}

    def state_after(self, computation):
        memory, meter = bytes(computation._memory._bytes), computation._gas_meter
        words = len(memory) // 32
        account = {"balance": wide(0), "nonce": wide(0), "code": "0x", "touch": 8}
        account["storage"] = {wide(key): wide(value) for key, value in self.written.items()}
        return {
            "stack": {"data": [wide(value) for value in stack_of(computation)]},
            "memory": {
                "size": len(memory),
                "allocated_size": len(memory),
                "memory_cost": wide(3 * words + words * words // 512),
                "data": "0x" + memory.hex(),
            },
            "touch_state": {"0x" + CONTRACT.hex(): account} if self.written else {},
            "gas_used": wide(self.gas - meter.gas_remaining),
            "gas_limit": wide(self.gas),
            "gas_refund": wide(meter.gas_refunded),
        }

    def step(self, opcode, computation):
        logic = (
            ShanghaiComputation.opcodes[opcode] if opcode in SUPPORTED else InvalidOpcode(opcode)
        )
        stack, gas = stack_of(computation), computation.get_gas_remaining()
        line = {"pc": self.pc, "op": opcode, "gas": hex(gas), "memSize": len(computation._memory)}
        line |= {"stack": [hex(value) for value in stack], "depth": 1}
        line["refund"] = computation._gas_meter.gas_refunded
        with contextlib.suppress(AttributeError):
            line |= (
                {"opName": RENAMED.get(logic.mnemonic, logic.mnemonic)}
                if opcode in SUPPORTED
                else {}
            )
        after = {
            "address": address(int.from_bytes(CONTRACT, "big")),
            "pc": self.pc,
            "opcode": opcode,
        }
        code, self.error = 0, None
        try:
            logic(computation=computation)
        except tuple(ERRORS) as ending:
            # py-evm has one exception for a bad opcode and for a jump into a PUSH's data.
            is_jump = isinstance(ending, exceptions.InvalidInstruction) and opcode in SUPPORTED
            code, self.error = ERRORS[
                exceptions.InvalidJumpDestination if is_jump else type(ending)
            ]
            raise
        finally:
            if opcode == SSTORE and not code:
                self.written[stack[-1]] = stack[-2]
            if code <= 2:
                line["gasCost"] = hex(gas - computation.get_gas_remaining())
                after |= self.state_after(computation)
            self.before.append(line | ({"error": self.error} if code > 2 else {}))
            self.after.append(after | {"error_code": code})
            self.pc = computation.code.program_counter


def traced(opcode):
    function = functools.partial(lambda computation: Traced.trace.step(opcode, computation))
    function.mnemonic = ""
    return function


class Traced(ShanghaiComputation):
    opcodes = {opcode: traced(opcode) for opcode in range(256)}  # noqa: RUF012


@functools.cache
def trace(code, data, gas, storage=()):
    return Trace(code, data, gas, dict(storage))
