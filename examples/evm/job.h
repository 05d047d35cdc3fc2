/* What the host and the machines share: the opcodes, and the layout of a batch. */
#ifndef EVM_JOB_H
#define EVM_JOB_H

#ifndef __OPENCL_VERSION__
#include "word.h"
#endif

/* Name, value, words taken and left, and fixed gas. The numbered families are not listed. */
// clang-format off
#define EVM_OPCODES(X) \
    X(STOP, 0x00, 0, 0, 0) X(ADD, 0x01, 2, 1, 3) X(MUL, 0x02, 2, 1, 5) X(SUB, 0x03, 2, 1, 3) \
    X(DIV, 0x04, 2, 1, 5) X(SDIV, 0x05, 2, 1, 5) X(MOD, 0x06, 2, 1, 5) X(SMOD, 0x07, 2, 1, 5) \
    X(ADDMOD, 0x08, 3, 1, 8) X(MULMOD, 0x09, 3, 1, 8) X(EXP, 0x0a, 2, 1, 10) \
    X(SIGNEXTEND, 0x0b, 2, 1, 5) X(LT, 0x10, 2, 1, 3) X(GT, 0x11, 2, 1, 3) X(SLT, 0x12, 2, 1, 3) \
    X(SGT, 0x13, 2, 1, 3) X(EQ, 0x14, 2, 1, 3) X(ISZERO, 0x15, 1, 1, 3) X(AND, 0x16, 2, 1, 3) \
    X(OR, 0x17, 2, 1, 3) X(XOR, 0x18, 2, 1, 3) X(NOT, 0x19, 1, 1, 3) X(BYTE, 0x1a, 2, 1, 3) \
    X(SHL, 0x1b, 2, 1, 3) X(SHR, 0x1c, 2, 1, 3) X(SAR, 0x1d, 2, 1, 3) \
    X(KECCAK256, 0x20, 2, 1, 30) X(ADDRESS, 0x30, 0, 1, 2) X(BALANCE, 0x31, 1, 1, 100) \
    X(ORIGIN, 0x32, 0, 1, 2) X(CALLER, 0x33, 0, 1, 2) X(CALLVALUE, 0x34, 0, 1, 2) \
    X(CALLDATALOAD, 0x35, 1, 1, 3) X(CALLDATASIZE, 0x36, 0, 1, 2) X(CALLDATACOPY, 0x37, 3, 0, 3) \
    X(CODESIZE, 0x38, 0, 1, 2) X(CODECOPY, 0x39, 3, 0, 3) X(GASPRICE, 0x3a, 0, 1, 2) \
    X(EXTCODESIZE, 0x3b, 1, 1, 100) X(EXTCODECOPY, 0x3c, 4, 0, 100) \
    X(RETURNDATASIZE, 0x3d, 0, 1, 2) X(RETURNDATACOPY, 0x3e, 3, 0, 3) \
    X(EXTCODEHASH, 0x3f, 1, 1, 100) X(BLOCKHASH, 0x40, 1, 1, 20) X(COINBASE, 0x41, 0, 1, 2) \
    X(TIMESTAMP, 0x42, 0, 1, 2) X(NUMBER, 0x43, 0, 1, 2) X(PREVRANDAO, 0x44, 0, 1, 2) \
    X(GASLIMIT, 0x45, 0, 1, 2) X(CHAINID, 0x46, 0, 1, 2) X(SELFBALANCE, 0x47, 0, 1, 5) \
    X(BASEFEE, 0x48, 0, 1, 2) X(POP, 0x50, 1, 0, 2) X(MLOAD, 0x51, 1, 1, 3) \
    X(MSTORE, 0x52, 2, 0, 3) X(MSTORE8, 0x53, 2, 0, 3) X(SLOAD, 0x54, 1, 1, 100) \
    X(SSTORE, 0x55, 2, 0, 0) X(JUMP, 0x56, 1, 0, 8) X(JUMPI, 0x57, 2, 0, 10) \
    X(PC, 0x58, 0, 1, 2) X(MSIZE, 0x59, 0, 1, 2) X(GAS, 0x5a, 0, 1, 2) \
    X(JUMPDEST, 0x5b, 0, 0, 1) X(PUSH0, 0x5f, 0, 1, 2) X(CREATE, 0xf0, 0, 0, 0) \
    X(CALL, 0xf1, 0, 0, 0) X(CALLCODE, 0xf2, 0, 0, 0) X(RETURN, 0xf3, 2, 0, 0) \
    X(DELEGATECALL, 0xf4, 0, 0, 0) X(CREATE2, 0xf5, 0, 0, 0) X(STATICCALL, 0xfa, 0, 0, 0) \
    X(REVERT, 0xfd, 2, 0, 0) X(INVALID, 0xfe, 0, 0, 0) X(SELFDESTRUCT, 0xff, 0, 0, 0)
// clang-format on

#define EVM_ENUMERATE(name, value, taken, left, gas) OP_##name = (value),
enum { EVM_OPCODES(EVM_ENUMERATE) OP_DUP1 = 0x80, OP_SWAP1 = 0x90, OP_LOG0 = 0xa0, OP_LOG4 = 0xa4 };

/* The numbers are cuEVM's. */
enum {
    EVM_RUNNING,
    EVM_RETURNED,
    EVM_REVERTED,
    EVM_UNDERFLOW,
    EVM_OVERFLOW,
    EVM_NOT_IMPLEMENTED = 11,
    EVM_BAD_JUMP = 17,
    EVM_OUT_OF_GAS = 21,
    EVM_BAD_OFFSET,
    EVM_ERRORS
};

enum { EVM_STACK = 1024, EVM_SHOWN = 64, EVM_COLD_SLOT = 2100 };
/* Zeros after the code, for a PUSH that is cut short and the STOP that follows. Then comes a byte
 * for each of the code's, which says whether a jump may land there. */
enum { EVM_PADDING = 33 };

typedef struct {
    u8 needs, pops, pushes, grows; /* words; `needs` counts those that are only looked at too */
    u32 gas;
} Rule;

/* An account that is warm, or a slot of the contract's storage. */
typedef struct {
    Word key, original, value;
    u32 is_account;
    u8 is_warm, is_written;
} Entry;

typedef struct {
    u64 code, data; /* offsets */
    u32 code_size, data_size;
} Task;

typedef struct {
    u64 gas_used, refund, steps, output_size;
    u32 error, logs;
    u8 output[EVM_SHOWN];
} Outcome;

/* All of a batch is in one block of memory, and these are offsets in that. */
typedef struct {
    u64 rules, storage, tasks, outcomes, stacks, memories, tables;
    u64 gas, memory_room;
    u32 count, stored, table_room;
    u32 stride; /* this many neighbours have their stacks interleaved */
} Job;

#endif
