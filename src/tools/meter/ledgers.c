/* Keeps each buffer's heat and touched pieces, and the tables by which kernels find them. */
#include "base/settings.h"
#include "tools/meter/state.h"

enum {
    MOST_PIECES = 1 << 18,
    MOST_COPIES = 256,
    ROOMY_BYTES =
        32 << 20, /* each time that ledgers take this much more, new ones get half the copies */
};

_Static_assert(GV_BINS == LEDGER_BINS, "a record has the device's bins");

static _Atomic uint64_t version = 1;
static atomic_uint ledger_count;

static void hear(BufferEvent event, const Buffer *buffer) {
    (void)event, (void)buffer;
    version++;
}

static size_t heat_bytes(const GvEntry *entry) {
    return (entry->copy_mask + 1) * sizeof(GvHeat);
}

static size_t piece_count(const GvEntry *entry) {
    return ((entry->size - 1) >> entry->piece_shift) + 1;
}

/* Of the smallest power of two that cuts a buffer into so many parts, none below a sector. */
static uint32_t shift_for(uint64_t size, uint64_t parts) {
    uint32_t shift = 0;
    while (1ULL << shift < GV_SECTOR || (size - 1) >> shift >= parts)
        shift++;
    return shift;
}

static Ledger *ledger_for(Meter *meter, const Buffer *buffer) {
    Ledger *ledger = map_get(&meter->ledgers, buffer->id);
    if (ledger || !(ledger = calloc(1, sizeof *ledger)))
        return ledger;

    GvEntry *entry = &ledger->entry;
    *entry = (GvEntry){buffer->base,
                       .near_size = buffer->size <= INT32_MAX ? (uint32_t)buffer->size : 0,
                       .size = buffer->size,
                       .id = ++ledger_count,
                       .bin_shift = shift_for(buffer->size, GV_BINS),
                       .piece_shift = shift_for(buffer->size, MOST_PIECES),
                       .copy_mask = meter->lanes ? 0
                                                 : (MOST_COPIES - 1) >>
                                                       MIN(meter->ledger_bytes / ROOMY_BYTES,
                                                           __builtin_ctz(MOST_COPIES))};
    ledger->record = (RecordLedger){entry->id,
                                    buffer->kind,
                                    buffer->id,
                                    buffer->base,
                                    buffer->size,
                                    1ULL << entry->bin_shift,
                                    1ULL << entry->piece_shift,
                                    .alloc_stack = buffer->alloc_stack,
                                    .name = buffer->name};
    ledger->plot = plots_take(meter, heat_bytes(entry) + piece_count(entry), NULL);
    entry->marks = ledger->plot.address + heat_bytes(entry);
    if (ledger->plot.address && map_put(&meter->ledgers, buffer->id, ledger)) {
        meter->ledger_bytes += ledger->plot.size;
        return ledger;
    }
    plots_give(meter, ledger->plot);
    free(ledger);
    return NULL;
}

static void drop(Meter *meter, Buffers *buffers) {
    if (!buffers || --buffers->holds)
        return;
    VEC_EACH (ledger, &buffers->ledgers)
        if (*ledger)
            (*ledger)->holds--;
    meter->swept_version = 0;
    plots_give(meter, buffers->plot);
    vec_free(&buffers->ledgers);
    free(buffers);
}

static bool add(Meter *meter, Buffers *buffers, const Buffer *buffer) {
    bool is_there = buffer->id && buffer->size;
    Ledger *ledger = is_there ? ledger_for(meter, buffer) : NULL;
    if ((is_there && !ledger) || !vec_push(&buffers->ledgers, ledger))
        return false;
    if (ledger)
        ledger->holds++;
    return true;
}

static size_t entry_bytes(const Buffers *buffers) {
    return (buffers->ledgers.count + 1) * sizeof(GvEntry);
}

/* The entries, an empty one, and the biases. */
static bool upload(Meter *meter, Buffers *buffers, const Metered *launch) {
    size_t size = entry_bytes(buffers) + buffers->loose_count * sizeof(uint64_t);
    GvEntry *entries = calloc(1, size);
    if (!entries)
        return false;
    uint64_t *biases = (uint64_t *)(entries + buffers->ledgers.count + 1);
    for (size_t i = 0; i < buffers->ledgers.count; i++) {
        if (buffers->ledgers.items[i])
            entries[i] = buffers->ledgers.items[i]->entry;
        if (i < buffers->loose_count) {
            entries[i].lo = GV_UNBOUND;
            biases[i] = launch->arguments[i].bias;
        }
    }
    buffers->plot = plots_take(meter, size, entries);
    free(entries);
    return buffers->plot.address;
}

static Buffers *make_list(Meter *meter, const Metered *launch) {
    Buffers *buffers = malloc(sizeof *buffers);
    if (!buffers)
        return NULL;
    *buffers = (Buffers){1, version, .loose_count = launch->loose_count};
    bool is_good = true;
    for (size_t i = 0; is_good && i < launch->loose_count; i++)
        is_good = add(meter, buffers, &launch->arguments[i].buffer);
    for (Buffer each = {0}; is_good && model_buffer_next(each.base + 1, &each);)
        if (each.size && !each.freed && meter->device.sees(meter->device.front, &each))
            is_good = add(meter, buffers, &each);
    if (is_good && upload(meter, buffers, launch))
        return buffers;
    drop(meter, buffers);
    return NULL;
}

static void drop_outdated(Meter *meter) {
    if (!meter->buffers || meter->buffers->version == version)
        return;
    drop(meter, meter->buffers);
    meter->buffers = NULL;
}

Buffers *ledgers_list(Meter *meter, const Metered *launch) {
    static atomic_bool is_listening;
    if (!is_listening) {
        model_buffer_listen(hear);
        is_listening = true;
    }
    if (launch->loose_count)
        return make_list(meter, launch);
    drop_outdated(meter);
    if (meter->buffers || (meter->buffers = make_list(meter, launch)))
        meter->buffers->holds++;
    return meter->buffers;
}

void ledgers_describe(const Buffers *buffers, GvWatch *watch) {
    watch->entries = buffers->plot.address;
    watch->entry_count = (uint32_t)buffers->ledgers.count;
    watch->loose_count = (uint32_t)buffers->loose_count;
    watch->biases = buffers->plot.address + entry_bytes(buffers);
}

void ledgers_name(Meter *meter, const Metered *launch) {
    for (size_t i = 0; i < launch->argument_count; i++) {
        const MeterArgument *given = &launch->arguments[i];
        Ledger *ledger = given->buffer.id ? map_get(&meter->ledgers, given->buffer.id) : NULL;
        if (!ledger || ledger->record.argument || ledger->record.name)
            continue;
        ledger->record.kernel = model_kernel_id(launch->launch.kernel);
        ledger->record.stack = launch->launch.stack;
        ledger->record.argument = given->argument;
        ledger->record.name = given->name;
    }
}

void ledgers_used(Meter *meter, Buffers *buffers, bool has_run) {
    size_t loose = has_run && settings.full ? buffers->loose_count : 0;
    GvEntry *entries =
        loose ? plots_read(meter, buffers->plot.address, entry_bytes(buffers)) : NULL;
    for (size_t i = 0; has_run && i < buffers->ledgers.count; i++) {
        Ledger *ledger = buffers->ledgers.items[i];
        if (ledger)
            ledger->is_changed = true;
        if (ledger && entries && i < loose && entries[i].lo != GV_UNBOUND)
            ledger->record.address = entries[i].lo;
    }
    free(entries);
    drop(meter, buffers);
}

static void add_gap(RecordLedger *record, RecordHeat *heat, uint64_t start, uint64_t end) {
    uint64_t size = MIN(end * record->piece, record->size) - start * record->piece;
    record->untouched += size;
    size_t at = LEDGER_GAPS;
    for (; at && heat->gaps[at - 1].size < size; at--)
        if (at < LEDGER_GAPS)
            heat->gaps[at] = heat->gaps[at - 1];
    if (at < LEDGER_GAPS) {
        heat->gaps[at].offset = start * record->piece;
        heat->gaps[at].size = size;
    }
}

static void find_gaps(RecordLedger *record, RecordHeat *heat, const uint8_t *marks) {
    const uint8_t *last = marks + round_up(record->size, record->piece) / record->piece;
    record->untouched = 0;
    for (const uint8_t *start, *end = marks; (start = memchr(end, 0, (size_t)(last - end)));) {
        end = memchr(start, 1, (size_t)(last - start));
        end = end ? end : last;
        add_gap(record, heat, (uint64_t)(start - marks), (uint64_t)(end - marks));
    }
}

static uint64_t sum_heat(const GvHeat *copies, size_t count, RecordHeat *out) {
    uint64_t bytes = 0;
    for (const GvHeat *copy = copies; copy < copies + count; copy++) {
        for (size_t bin = 0; bin < GV_BINS; bin++) {
            out->read[bin] += copy->read[bin];
            out->written[bin] += copy->written[bin];
            bytes += copy->read[bin] + copy->written[bin];
        }
    }
    return bytes;
}

static bool record_ledger(Meter *meter, Ledger *ledger) {
    size_t size = heat_bytes(&ledger->entry);
    GvHeat *copies = plots_read(meter, ledger->plot.address, size);
    if (!copies)
        return false;
    RecordHeat heat = {0};
    uint64_t bytes = sum_heat(copies, size / sizeof *copies, &heat);
    free(copies);
    /* The marks of a launch that was running may have come after its bytes. */
    bool is_news = bytes != ledger->recorded_bytes || (bytes && ledger->record.untouched);
    uint8_t *marks =
        is_news ? plots_read(meter, ledger->plot.address + size, piece_count(&ledger->entry))
                : NULL;
    if (is_news && !marks)
        return false;
    uint64_t untouched = ledger->record.untouched;
    if (marks)
        find_gaps(&ledger->record, &heat, marks);
    if (bytes != ledger->recorded_bytes || untouched != ledger->record.untouched)
        model_record(RECORD_LEDGER, &ledger->record, sizeof ledger->record,
                     (Span){(const char *)&heat, sizeof heat});
    free(marks);
    ledger->recorded_bytes = bytes;
    ledger->is_changed = false;
    return true;
}

static bool is_gone(const Ledger *ledger) {
    Buffer buffer;
    return !ledger->holds && (!model_buffer_get(ledger->record.buffer, &buffer) || buffer.freed);
}

bool ledgers_record(Meter *meter, bool all) {
    drop_outdated(meter);
    if (!all && meter->swept_version == version)
        return true;
    meter->swept_version = version;
    VEC(Ledger *) gone = {0};
    bool is_good = true;
    size_t cursor = 0;
    for (MapEntry *slot; is_good && (slot = map_next(&meter->ledgers, &cursor));) {
        Ledger *ledger = slot->value;
        bool ends = is_gone(ledger);
        is_good = !ledger->is_changed || (!all && !ends) || record_ledger(meter, ledger);
        if (is_good && ends)
            (void)vec_push(&gone, ledger);
    }
    VEC_EACH (ledger, &gone) {
        meter->ledger_bytes -= (*ledger)->plot.size;
        plots_give(meter, (*ledger)->plot);
        free(map_remove(&meter->ledgers, (*ledger)->record.buffer));
    }
    vec_free(&gone);
    return is_good;
}

void ledgers_close(Meter *meter) {
    drop(meter, meter->buffers);
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&meter->ledgers, &cursor));)
        free(slot->value);
    map_free(&meter->ledgers);
}
