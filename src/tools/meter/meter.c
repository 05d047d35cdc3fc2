/* Opens meters, gives each launch its watch, and decides when the counters are read. */
#include "base/clock.h"
#include "base/settings.h"
#include "tools/meter/state.h"

/* So that a process that is killed loses little, and reading takes a small part of the time. */
#define READOUT_PAUSE (200 * NS_PER_MS)
enum { READOUT_RATIO = 20 };

typedef struct {
    Sheet *sheet; /* NULL if it is left out */
    RecordWarped record;
    bool has_free_group;
} Member;

struct Ticket {
    Meter *meter;
    Plot plot;
    Buffers *buffers;
    size_t count;
    Member members[];
};

static _Atomic uint64_t serial_count;
static Probing probing;

static void set_probing(void) {
    probing =
        (Probing){(uint32_t)settings.full, settings.spaces ? (uint32_t)settings.spaces : ~0U,
                  interval_first(settings.instructions), interval_last(settings.instructions)};
}

const Probing *meter_probing(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_probing);
    return settings_memtrace() ? &probing : NULL;
}

void meter_add_to_key(CacheKey *key) {
    if (meter_probing())
        cache_key_add(key, &probing, sizeof probing);
}

static GvBlocks chosen_blocks(void) {
    GvBlocks blocks = {.sample = (uint32_t)MAX(settings.sample, 1),
                       .is_narrowed = settings.sample > 1 || settings.blocks[0]};
    for (size_t axis = 0; axis < COUNT_OF(blocks.first); axis++) {
        blocks.first[axis] = interval_first(settings.blocks[axis]);
        blocks.last[axis] = interval_last(settings.blocks[axis]);
    }
    return blocks;
}

size_t meter_shared_size(bool has_warps) {
    return !has_warps ? sizeof(GvPost) : settings.full ? sizeof(GvOutlet) : 0;
}

static bool open_pipe(Meter *meter) {
    GvPipe *pipe = calloc(1, sizeof *pipe);
    if (!pipe)
        return false;
    pipe->outlet = meter->device.shared_on_device;
    pipe->rings = plots_take(meter, (size_t)GV_STAGES * GV_RING, NULL).address;
    meter->pipe = pipe->rings ? plots_take(meter, sizeof *pipe, pipe).address : 0;
    free(pipe);
    return meter->pipe && (meter->outlet = outlets_open(meter->device.shared));
}

static bool open_lanes(Meter *meter) {
    GvPost *post = meter->device.shared;
    plots_keep_on_host(&meter->device);
    post->blocks = chosen_blocks();
    return (!settings.full || (meter->outlet = outlets_open(NULL))) &&
           (meter->lanes = lanes_open(post, meter->outlet));
}

static void note_scope(bool has_warps) {
    static atomic_bool is_noted[2];
    if (atomic_exchange(&is_noted[has_warps], true))
        return;
    if (!has_warps)
        model_note(NOTE_INFO, 1,
                   "the device has no warps, so 32 consecutive work-items count as one, with the "
                   "sectors and banks of an NVIDIA GPU; private memory is left out");
    if (chosen_blocks().is_narrowed || settings.spaces || settings.instructions)
        model_note(NOTE_INFO, 1,
                   "all figures are for the chosen blocks, spaces and instructions alone");
}

Meter *meter_open(const MeterDevice *device, bool has_warps) {
    Meter *meter = malloc(sizeof *meter);
    if (!meter)
        return NULL;
    note_scope(has_warps);
    *meter = (Meter){*device, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (has_warps ? !settings.full || open_pipe(meter) : open_lanes(meter))
        return meter;
    meter_close(meter);
    return NULL;
}

bool meter_close(Meter *meter) {
    if (!meter)
        return true;
    lanes_close(meter->lanes);
    bool is_free = outlets_close(meter->outlet) || meter->lanes;
    sheets_close(meter);
    ledgers_close(meter);
    plots_close(meter);
    free(meter);
    return is_free;
}

void meter_forked(void) {
    outlets_forked();
}

uint64_t meter_pipe(const Meter *meter) {
    return meter->pipe;
}

static uint64_t volume(const uint32_t sizes[3]) {
    return (uint64_t)sizes[0] * sizes[1] * sizes[2];
}

static bool enrol(Ticket *ticket, const Metered *launch, Member *member, GvWatch *watch) {
    Meter *meter = ticket->meter;
    if (!(member->sheet = sheets_find(meter, launch)))
        return false;
    RecordWarped *record = &member->record;
    *record = launch->shown;
    record->index = launch->launch.index;
    record->kernel = model_kernel_id(launch->launch.kernel);
    record->first_site = member->sheet->first_site;
    memcpy(record->grid, launch->launch.grid, sizeof record->grid);
    memcpy(record->block, launch->launch.block, sizeof record->block);
    record->serials =
        volume(record->grid) * (round_up(volume(record->block), WARP_LANES) / WARP_LANES);
    /* The driver will refuse one so large, and it must not use up the numbers. */
    record->serials *= record->serials >> WARP_SHORT_SERIAL_BITS == 0;
    record->serial = atomic_fetch_add(&serial_count, record->serials);
    member->has_free_group = launch->has_free_group;
    *watch = (GvWatch){.blocks = chosen_blocks(),
                       .serial = record->serial,
                       .pipe = meter->pipe,
                       .spaces = meter_probing()->spaces,
                       .first_instruction = probing.first_instruction,
                       .last_instruction = probing.last_instruction};
    sheets_describe(member->sheet, watch);
    ledgers_describe(ticket->buffers, watch);
    ledgers_name(meter, launch);
    return true;
}

static void record_launch(const Member *member) {
    if (settings.full && member->sheet)
        model_record(RECORD_WARPED, &member->record, sizeof member->record, (Span){0});
}

/* A device without warps has no graphs. */
static bool prepare(Ticket *ticket, const Metered *launches, GvWatch *watches) {
    Meter *meter = ticket->meter;
    if (!(ticket->buffers = ledgers_list(meter, launches)))
        return false;
    for (size_t i = 0; i < ticket->count; i++)
        if (launches[i].launch.level != LEVEL_NONE &&
            !enrol(ticket, &launches[i], &ticket->members[i], &watches[i]))
            return false;
    ticket->plot = plots_take(meter, ticket->count * sizeof *watches, watches);
    return ticket->plot.address &&
           (!meter->lanes || lanes_expect(meter->lanes, launches->launch.index,
                                          (GvWatch *)ticket->plot.address, ticket->members->sheet));
}

Ticket *meter_begin(Meter *meter, const Metered *launches, size_t count) {
    Ticket *ticket = calloc(1, sizeof *ticket + count * sizeof(Member));
    GvWatch *watches = ticket ? calloc(count, sizeof *watches) : NULL;
    if (!watches) {
        free(ticket);
        return NULL;
    }
    *ticket = (Ticket){meter, .count = count};
    pthread_mutex_lock(&meter->lock);
    bool is_ready = prepare(ticket, launches, watches);
    for (size_t i = 0; is_ready && i < count; i++)
        record_launch(&ticket->members[i]);
    pthread_mutex_unlock(&meter->lock);
    free(watches);
    if (!is_ready)
        meter_end(ticket, METERED_NEVER);
    return is_ready ? ticket : NULL;
}

uint64_t meter_watch(const Ticket *ticket, size_t nth) {
    return ticket->plot.address + nth * sizeof(GvWatch);
}

static void correct_shape(const Ticket *ticket, Member *member) {
    GvWatch *watch = plots_read(ticket->meter, ticket->plot.address, sizeof *watch);
    for (size_t axis = 0; watch && volume(watch->group) && axis < COUNT_OF(watch->group); axis++) {
        uint32_t size = member->record.block[axis] = watch->group[axis];
        member->record.grid[axis] = (uint32_t)(round_up(member->record.grid[axis], size) / size);
    }
    record_launch(member);
    free(watch);
}

void meter_end(Ticket *ticket, MeteredHow how) {
    Meter *meter = ticket->meter;
    if (meter->lanes && ticket->members->sheet)
        lanes_conclude(meter->lanes, ticket->members->record.index);
    pthread_mutex_lock(&meter->lock);
    for (Member *each = ticket->members; each < ticket->members + ticket->count; each++) {
        if (!each->sheet || how == METERED_NEVER)
            continue;
        each->sheet->is_changed = true;
        meter->unsettled += how == METERED_WELL;
        if (each->has_free_group && settings.full)
            correct_shape(ticket, each);
        outlets_launch_ended(each->record.index);
    }
    if (ticket->buffers)
        ledgers_used(meter, ticket->buffers, how != METERED_NEVER);
    plots_give(meter, ticket->plot);
    pthread_mutex_unlock(&meter->lock);
    free(ticket);
}

void meter_settle(Meter *meter, bool is_last) {
    pthread_mutex_lock(&meter->lock);
    uint64_t start = clock_ns();
    if (!meter->unsettled || (!is_last && start < meter->next_readout)) {
        ledgers_record(meter, false);
    } else {
        if (sheets_record(meter) && ledgers_record(meter, true)) {
            model_record(RECORD_SETTLED, &(RecordSettled){meter->unsettled}, sizeof(RecordSettled),
                         (Span){0});
            meter->unsettled = 0;
        }
        uint64_t end = clock_ns();
        meter->next_readout = end + MAX(READOUT_PAUSE, (end - start) * READOUT_RATIO);
    }
    pthread_mutex_unlock(&meter->lock);
    if (is_last && meter->outlet)
        outlets_finish();
}
