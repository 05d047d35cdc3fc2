/* A full memory trace as the lines of NVBit's mem_trace tool. */
#include "base/escape.h"
#include "report/memtrace/memtrace.h"

#include <inttypes.h>

enum { DIGITS = 16, ADDRESS_SIZE = DIGITS + 3 };

void memtrace_opcode(const Site *site, Text *out) {
    static const char *const names[][3] = {[SPACE_GLOBAL] = {"LDG.E", "STG.E", "ATOMG.E"},
                                           [SPACE_SHARED] = {"LDS", "STS", "ATOMS"},
                                           [SPACE_LOCAL] = {"LDL", "STL", "ATOM"},
                                           [SPACE_CONSTANT] = {"LDC", "LDC", "LDC"}};
    const RecordSite *facts = &site->facts;
    text_puts(out, names[facts->space < COUNT_OF(names) ? facts->space : SPACE_GLOBAL]
                        [MIN(facts->access - ACCESS_READ, 2)]);
    if (facts->width == 4)
        return;
    text_puts(out, facts->width < 4 ? ".U" : ".");
    text_put_number(out, facts->width * 8ULL);
}

/* With the space after it. */
static void spell_address(uint64_t address, char *out) {
    out[0] = '0';
    out[1] = 'x';
    for (int i = DIGITS + 1; i > 1; i--, address >>= 4)
        out[i] = "0123456789abcdef"[address & 15];
    out[ADDRESS_SIZE - 1] = ' ';
}

static void write_launch(void *data, const WarpedLaunch *launch) {
    TraceWriter *writer = data;
    const RecordWarped *facts = &launch->facts;
    escape_line(&writer->out,
                "MEMTRACE: CTX 0x%016" PRIx64 " - LAUNCH - Kernel pc 0x%016" PRIx64
                " - Kernel name %s - grid launch id %" PRIu64
                " - grid size %u,%u,%u - block size %u,%u,%u - nregs %u - shmem %u - cuda stream "
                "id %" PRIu64,
                facts->context, facts->code, launch->kernel, facts->index - 1, facts->grid[0],
                facts->grid[1], facts->grid[2], facts->block[0], facts->block[1], facts->block[2],
                facts->registers, facts->shared, facts->stream);
    writer_settle(writer);
}

static bool write_request(void *data, const WarpRequest *request, double part) {
    TraceWriter *writer = data;
    Text *out = &writer->out;
    char digits[WARP_LANES * ADDRESS_SIZE];
    if (request->site->facts.space == SPACE_CONSTANT)
        return true;
    text_puts(out, "MEMTRACE: CTX ");
    spell_address(request->launch->facts.context, digits);
    text_append(out, digits, ADDRESS_SIZE);
    text_puts(out, "- grid_launch_id ");
    text_put_number(out, request->launch->facts.index - 1);
    for (size_t axis = 0; axis < COUNT_OF(request->block); axis++) {
        text_puts(out, axis ? "," : " - CTA ");
        text_put_number(out, request->block[axis]);
    }
    text_puts(out, " - warp ");
    text_put_number(out, request->warp);
    text_puts(out, " - ");
    memtrace_opcode(request->site, out);
    text_puts(out, " - ");
    for (size_t lane = 0; lane < WARP_LANES; lane++)
        spell_address(request->record->addresses[lane], digits + lane * ADDRESS_SIZE);
    text_append(out, digits, sizeof digits);
    text_puts(out, "\n");
    return memtrace_wrote(writer, part);
}

const WarpListener nvbit_listener = {NULL, write_launch, write_request};
