/* What a request would cost an NVIDIA GPU. Unlike there, an access may have any width, and need not
 * be aligned. */
#include "tools/meter/state.h"

enum { BANKS = 32, WORD = 4, WIDEST_IN_BANKS = 64 };

typedef struct {
    uint64_t addresses[WARP_LANES];
    unsigned count;
} Sorted;

static Sorted sort_lanes(const WarpRecord *request, uint32_t mask) {
    Sorted sorted = {.count = 0};
    for (; mask; mask &= mask - 1) {
        uint64_t address = request->addresses[__builtin_ctz(mask)];
        unsigned at = sorted.count++;
        for (; at && sorted.addresses[at - 1] > address; at--)
            sorted.addresses[at] = sorted.addresses[at - 1];
        sorted.addresses[at] = address;
    }
    return sorted;
}

/* How many aligned units the accesses reach. `by_bank` counts them too, unless it is NULL. */
static uint64_t count_units(const Sorted *sorted, uint32_t width, unsigned shift,
                            uint8_t *by_bank) {
    uint64_t count = 0, end = 0;
    for (unsigned i = 0; i < sorted->count; i++) {
        uint64_t start = MAX(sorted->addresses[i] >> shift, end);
        end = MAX(((sorted->addresses[i] + width - 1) >> shift) + 1, start);
        count += end - start;
        for (uint64_t unit = start; by_bank && unit < end; unit++)
            by_bank[unit % BANKS]++;
    }
    return count;
}

/* The banks serve 128 bytes at once, so wide accesses go in phases of fewer lanes. Each phase takes
 * as many turns as its busiest bank has different words. */
static uint64_t bank_conflicts(const WarpRecord *request, uint32_t width) {
    unsigned lanes = WARP_LANES;
    while (lanes > 1 && lanes * width > BANKS * WORD)
        lanes /= 2;
    uint64_t conflicts = 0;
    for (unsigned first = 0; first < WARP_LANES && width <= WIDEST_IN_BANKS; first += lanes) {
        Sorted sorted = sort_lanes(request, request->mask & ~0U >> (WARP_LANES - lanes) << first);
        uint8_t by_bank[BANKS] = {0}, turns = 1;
        count_units(&sorted, width, __builtin_ctz(WORD), by_bank);
        for (unsigned bank = 0; bank < BANKS; bank++)
            turns = MAX(turns, by_bank[bank]);
        conflicts += turns - 1U;
    }
    return conflicts;
}

static uint64_t describe_worst(const WarpRecord *request, uint64_t excess) {
    uint64_t previous = request->addresses[__builtin_ctz(request->mask)], usual = 0;
    unsigned lanes = 1, agreeing = 0;
    for (uint32_t rest = request->mask & (request->mask - 1); rest; rest &= rest - 1, lanes++) {
        uint64_t step = request->addresses[__builtin_ctz(rest)] - previous;
        usual = lanes == 1 ? step : usual;
        agreeing += step == usual;
        previous += step;
    }
    return GV_WORST(MIN(excess, UINT8_MAX), lanes, agreeing, usual);
}

static const GvEntry *find_entry(const GvWatch *watch, uint64_t address) {
    const GvEntry *entries = (const GvEntry *)watch->entries;
    uint32_t from = 0;
    while (from < watch->loose_count && address - entries[from].lo >= entries[from].size)
        from++;
    for (uint32_t to = from < watch->loose_count ? 0 : watch->entry_count; from + 1 < to;) {
        uint32_t middle = (from + to) / 2;
        *(entries[middle].lo <= address ? &from : &to) = middle;
    }
    return address - entries[from].lo < entries[from].size ? &entries[from] : NULL;
}

static void add_to_ledger(const GvEntry *entry, const RecordSite *site, uint64_t address) {
    GvHeat *heat = (GvHeat *)entry->marks - 1;
    uint8_t *marks = (uint8_t *)entry->marks;
    uint64_t offset = address - entry->lo;
    heat->read[offset >> entry->bin_shift] += site->access == ACCESS_WRITE ? 0 : site->width;
    heat->written[offset >> entry->bin_shift] += site->access == ACCESS_READ ? 0 : site->width;
    uint64_t last = (MIN(offset + site->width, entry->size) - 1) >> entry->piece_shift;
    for (uint64_t piece = offset >> entry->piece_shift; piece <= last; piece++)
        marks[piece] = 1;
}

void costs_count(const GvWatch *watch, const RecordSite *site, const WarpRecord *request) {
    GvSums *sums = (GvSums *)watch->sheet + request->place;
    GvSiteNote *note = (GvSiteNote *)watch->sheet - 1 - request->place;
    uint64_t excess = site->space == SPACE_SHARED ? bank_conflicts(request, site->width) : 0;
    if (site->space == SPACE_GLOBAL) {
        Sorted sorted = sort_lanes(request, request->mask);
        uint64_t fewest =
            round_up(count_units(&sorted, site->width, 0, NULL), GV_SECTOR) / GV_SECTOR;
        excess = count_units(&sorted, site->width, __builtin_ctz(GV_SECTOR), NULL) - fewest;
        sums->fewest += fewest;
        const GvEntry *entry = NULL;
        for (const uint64_t *at = sorted.addresses; at < sorted.addresses + sorted.count; at++) {
            if ((!entry || *at - entry->lo >= entry->size) && !(entry = find_entry(watch, *at)))
                continue;
            note->ledger = entry->id;
            add_to_ledger(entry, site, *at);
        }
    }
    sums->requests++;
    sums->idle_lanes += WARP_LANES - (unsigned)__builtin_popcount(request->mask);
    sums->excess += excess;
    if (MIN(excess, UINT8_MAX) > GV_WORST_EXCESS(note->worst))
        note->worst = describe_worst(request, excess);
}
