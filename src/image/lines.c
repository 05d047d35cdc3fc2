/* Runs a DWARF line program. */
#include "image/lines.h"

enum { OP_EXTENDED, OP_COPY, OP_ADVANCE_PC, OP_ADVANCE_LINE, OP_SET_FILE };
enum { OP_CONST_ADD_PC = 8, OP_FIXED_ADVANCE_PC };
enum { EXTENDED_END_SEQUENCE = 1 };
enum { LONGEST_PATH = 4096, MOST_FILES = 1 << 14, MOST_ROWS = 1 << 24 };

/* Reading past the end sets `failed`, and gives zeros. */
typedef struct {
    Span rest;
    bool failed;
} Input;

typedef struct {
    Input input;
    LineTable *table;
    uint64_t instruction_size, line_range;
    int8_t line_base;
    Span operand_counts; /* of the standard opcodes, from 1 */
    LineRow row;
} Machine;

static Span take(Input *input, uint64_t size) {
    input->failed |= size > input->rest.size;
    if (input->failed)
        return (Span){"", 0};
    Span taken = {input->rest.data, size};
    input->rest = (Span){taken.data + size, input->rest.size - size};
    return taken;
}

static uint64_t take_fixed(Input *input, size_t size) {
    uint64_t value = 0;
    Span bytes = take(input, size);
    memcpy(&value, bytes.data, bytes.size);
    return value;
}

static uint64_t take_leb128(Input *input, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_fixed(input, 1);
        value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && byte & 0x40 ? value | ~(uint64_t)0x7f << shift : value;
    }
    input->failed = true;
    return 0;
}

/* NULL for the empty string that ends a list. */
static const char *take_string(Input *input) {
    Span bytes = take(input, strnlen(input->rest.data, input->rest.size) + 1);
    input->failed |= bytes.size > LONGEST_PATH;
    return bytes.size > 1 ? bytes.data : NULL;
}

/* files = (folder NUL)* NUL (name NUL folder-number time size)* NUL */
static void take_files(Input *header, LineTable *table) {
    VEC(const char *) folders = {0};
    for (const char *folder; (folder = take_string(header));)
        header->failed |= folders.count == MOST_FILES || !vec_push(&folders, folder);
    for (const char *name; (name = take_string(header));) {
        uint64_t folder = take_leb128(header, false) - 1;
        take_leb128(header, false);
        take_leb128(header, false);
        LineFile file = {folder < folders.count ? folders.items[folder] : NULL, name};
        header->failed |= table->files.count == MOST_FILES || !vec_push(&table->files, file);
    }
    vec_free(&folders);
}

static bool take_header(Machine *machine) {
    Input *input = &machine->input;
    input->rest = take(input, take_fixed(input, 4));
    uint64_t version = take_fixed(input, 2);
    Input header = {.rest = take(input, take_fixed(input, 4))};
    machine->instruction_size = take_fixed(&header, 1);
    take(&header, version >= 4 ? 2 : 1);
    machine->line_base = (int8_t)take_fixed(&header, 1);
    machine->line_range = take_fixed(&header, 1);
    machine->operand_counts = take(&header, take_fixed(&header, 1) - 1);
    take_files(&header, machine->table);
    return !header.failed && version >= 2 && version <= 4 && machine->line_range;
}

static void start_sequence(Machine *machine) {
    machine->row = (LineRow){.sequence = machine->table->ends.count, .file = 1, .line = 1};
}

static void add_row(Machine *machine) {
    LineTable *table = machine->table;
    machine->input.failed |=
        table->rows.count == MOST_ROWS || !vec_push(&table->rows, machine->row);
}

static void run_extended(Machine *machine) {
    Span operation = take(&machine->input, take_leb128(&machine->input, false));
    if (operation.size && *operation.data == EXTENDED_END_SEQUENCE) {
        machine->input.failed |= !vec_push(&machine->table->ends, machine->row.address);
        start_sequence(machine);
    }
}

static void run_opcode(Machine *machine, uint64_t opcode) {
    Input *input = &machine->input;
    LineRow *row = &machine->row;
    uint64_t first_special = machine->operand_counts.size + 1;
    uint64_t step = machine->instruction_size;
    if (opcode >= first_special) {
        row->address += (opcode - first_special) / machine->line_range * step;
        row->line += (opcode - first_special) % machine->line_range + (uint64_t)machine->line_base;
        add_row(machine);
    } else if (opcode == OP_EXTENDED) {
        run_extended(machine);
    } else if (opcode == OP_COPY) {
        add_row(machine);
    } else if (opcode == OP_ADVANCE_PC) {
        row->address += take_leb128(input, false) * step;
    } else if (opcode == OP_ADVANCE_LINE) {
        row->line += take_leb128(input, true);
    } else if (opcode == OP_SET_FILE) {
        row->file = take_leb128(input, false);
    } else if (opcode == OP_CONST_ADD_PC) {
        row->address += (UINT8_MAX - first_special) / machine->line_range * step;
    } else if (opcode == OP_FIXED_ADVANCE_PC) {
        row->address += take_fixed(input, 2);
    } else {
        for (uint8_t left = (uint8_t)machine->operand_counts.data[opcode - 1]; left; left--)
            take_leb128(input, false);
    }
}

bool lines_decode(Span section, LineTable *out) {
    *out = (LineTable){0};
    Machine machine = {.input = {.rest = section}, .table = out};
    if (!section.size || !take_header(&machine))
        return false;
    start_sequence(&machine);
    while (machine.input.rest.size && !machine.input.failed)
        run_opcode(&machine, take_fixed(&machine.input, 1));
    return !machine.input.failed;
}

void lines_free(LineTable *table) {
    vec_free(&table->rows);
    vec_free(&table->files);
    vec_free(&table->ends);
}
