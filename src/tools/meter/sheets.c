/* Keeps each kernel's counters, and records its sites and what they have done. */
#include "tools/channel.h"
#include "tools/meter/state.h"

enum {
    LINE = 128,
    USUAL_BYTES = 1 << 20,
    FEWEST_COPIES = 4,
    MOST_COPIES = 512,
    FEWEST_KEYS = 256,
    MOST_KEYS = 1 << 15,
    CODE_BYTES_PER_KEY = 32,
    TALLIES_AT_ONCE = 1024,
};

static atomic_uint site_count;

/* A copy is its notes and its sums. The keys of machine code follow the last. */
static size_t note_bytes(const Sheet *sheet) {
    return round_up(sheet->places * sizeof(GvSiteNote), LINE);
}

static size_t copy_bytes(const Sheet *sheet) {
    return note_bytes(sheet) + round_up(MAX(sheet->places, 1) * sizeof(GvSums), LINE);
}

static void free_sheet(Sheet *sheet) {
    free(sheet->models);
    free(sheet->recorded);
    free(sheet->sites);
    free(sheet);
}

static void record_site(Sheet *sheet, uint32_t place, RecordSite site) {
    site.id = sheet->first_site + place;
    sheet->sites[place] = site;
    model_record(RECORD_SITE, &site, sizeof site, (Span){0});
}

static uint32_t string_of(const Manifest *manifest, uint32_t offset) {
    return offset ? model_string(manifest_string(manifest, offset)) : 0;
}

static void record_probes(Sheet *sheet, const Metered *launch) {
    const Manifest *manifest = launch->manifest;
    uint32_t shared = manifest->facts.function_probes;
    for (uint32_t place = 0; place < sheet->places; place++) {
        const ManifestProbe *probe =
            &manifest->probes
                 .items[place < shared ? place : launch->described->first_probe + place - shared];
        RecordSite site = sheet->model;
        sheet->models[place] = MIN(probe->model, place);
        site.function = string_of(manifest, probe->function);
        site.instruction = probe->instruction;
        site.text = string_of(manifest, probe->text);
        site.file = string_of(manifest, probe->site.file);
        site.line = probe->site.line;
        site.space = channel_space(probe->space);
        site.access = channel_access(probe->access);
        site.width = probe->width;
        site.argument = probe->site.argument;
        site.name = string_of(manifest, probe->site.variable);
        if (launch->refine)
            launch->refine(launch->front, probe, &site);
        record_site(sheet, place, site);
    }
}

static uint32_t places_for(const Metered *launch) {
    if (launch->manifest)
        return launch->manifest->facts.function_probes + launch->described->probe_count;
    uint32_t keys = FEWEST_KEYS;
    while (keys < MIN(launch->code_size / CODE_BYTES_PER_KEY, MOST_KEYS))
        keys *= 2;
    return keys + 1;
}

static Sheet *make_sheet(Meter *meter, const Metered *launch) {
    Sheet *sheet = calloc(1, sizeof *sheet);
    if (!sheet)
        return NULL;
    sheet->places = places_for(launch);
    sheet->code = launch->manifest ? 0 : launch->shown.code;
    sheet->copies = meter->lanes ? 1 : MOST_COPIES;
    while (sheet->copies > FEWEST_COPIES && sheet->copies * copy_bytes(sheet) > USUAL_BYTES)
        sheet->copies /= 2;
    sheet->model = (RecordSite){.kernel = model_kernel_id(launch->launch.kernel),
                                .stack = launch->launch.stack,
                                .flags = (sheet->code ? SITE_IN_MACHINE_CODE : 0) |
                                         (meter->lanes ? SITE_WITHOUT_WARPS : 0)};
    sheet->models = calloc(sheet->places + 1, sizeof *sheet->models);
    sheet->recorded = calloc(sheet->places + 1, sizeof *sheet->recorded);
    sheet->sites = calloc(sheet->places + 1, sizeof *sheet->sites);
    size_t keys = sheet->code ? sheet->places * sizeof(uint64_t) : 0;
    if (sheet->models && sheet->recorded && sheet->sites)
        sheet->plot = plots_take(meter, sheet->copies * copy_bytes(sheet) + keys, NULL);
    if (!sheet->plot.address) {
        free_sheet(sheet);
        return NULL;
    }
    sheet->first_site = atomic_fetch_add(&site_count, sheet->places) + 1;
    if (launch->manifest)
        record_probes(sheet, launch);
    return sheet;
}

Sheet *sheets_find(Meter *meter, const Metered *launch) {
    const Manifest *manifest = launch->manifest;
    const uint64_t same[] = {(uintptr_t)launch->launch.kernel, places_for(launch),
                             manifest ? manifest->facts.tag : launch->shown.code,
                             manifest ? manifest->strings.size : launch->code_size};
    uint64_t key = hash_bytes(same, sizeof same, 0);
    Sheet *sheet = map_get(&meter->sheets, key);
    if (!sheet && (sheet = make_sheet(meter, launch)) && !map_put(&meter->sheets, key, sheet)) {
        free_sheet(sheet);
        return NULL;
    }
    return sheet;
}

void sheets_describe(const Sheet *sheet, GvWatch *watch) {
    watch->sheet = sheet->plot.address + note_bytes(sheet);
    watch->copy_size = (uint32_t)copy_bytes(sheet);
    watch->copy_mask = sheet->copies - 1;
    watch->keys = sheet->plot.address + sheet->copies * copy_bytes(sheet);
    watch->key_mask = sheet->places - 2;
    watch->code = sheet->code;
}

static void record_key(Sheet *sheet, uint32_t place, uint64_t key) {
    RecordSite site = sheet->model;
    site.instruction = (uint32_t)((GV_KEY_PC(key) - sheet->code) >> GV_INSTRUCTION_SHIFT);
    site.space = channel_space(GV_KEY_SPACE(key));
    site.access = channel_access(GV_PROBE_ACCESS(key));
    site.width = GV_PROBE_WIDTH(key);
    record_site(sheet, place, site);
}

static RecordTally take_tally(Sheet *sheet, const char *bytes, uint32_t place) {
    GvSums all = {0};
    GvSiteNote best = {0};
    uint32_t counted = place - sheet->models[place];
    for (size_t copy = 0; copy < sheet->copies; copy++) {
        const char *middle = bytes + copy * copy_bytes(sheet) + note_bytes(sheet);
        const GvSums *sums = (const GvSums *)middle + counted;
        const GvSiteNote *note = (const GvSiteNote *)middle - 1 - counted;
        all = (GvSums){all.requests + sums->requests, all.idle_lanes + sums->idle_lanes,
                       all.excess + sums->excess, all.fewest + sums->fewest};
        best = (GvSiteNote){0, MAX(best.ledger, note->ledger), MAX(best.worst, note->worst)};
    }
    GvSums old = sheet->recorded[place];
    sheet->recorded[place] = all;
    return (RecordTally){sheet->first_site + place,
                         best.ledger,
                         all.requests - old.requests,
                         (all.requests - old.requests) * WARP_LANES -
                             (all.idle_lanes - old.idle_lanes),
                         all.excess - old.excess,
                         all.fewest - old.fewest,
                         (int64_t)(best.worst << (64 - GV_STEP_BITS)) >> (64 - GV_STEP_BITS),
                         GV_WORST_EXCESS(best.worst),
                         GV_WORST_LANES(best.worst),
                         .agreeing = GV_WORST_AGREEING(best.worst)};
}

static void record_tallies(Text *tallies) {
    if (tallies->size)
        model_record(RECORD_TALLY, NULL, 0, text_span(tallies));
    text_clear(tallies);
}

/* A kernel may be running, so the keys are read after the sums that they explain. */
static bool record_sheet(Meter *meter, Sheet *sheet) {
    size_t size = sheet->copies * copy_bytes(sheet);
    char *bytes = plots_read(meter, sheet->plot.address, size);
    uint64_t *keys =
        sheet->code ? plots_read(meter, sheet->plot.address + size, sheet->places * sizeof *keys)
                    : NULL;
    Text tallies = {0};
    bool is_read = bytes && (keys || !sheet->code) &&
                   text_reserve(&tallies, TALLIES_AT_ONCE * sizeof(RecordTally));
    for (uint32_t place = 0; is_read && place < sheet->places; place++) {
        RecordTally tally = take_tally(sheet, bytes, place);
        if (!tally.requests && !tally.accesses && !tally.excess && !tally.fewest)
            continue;
        if (keys && keys[place] && !sheet->sites[place].id)
            record_key(sheet, place, keys[place]);
        if (sheet->sites[place].id)
            text_append(&tallies, &tally, sizeof tally);
        else
            model_note(NOTE_LOSS, 1, "a kernel has more instructions than can be told apart");
        if (tallies.size == TALLIES_AT_ONCE * sizeof tally)
            record_tallies(&tallies);
    }
    record_tallies(&tallies);
    text_free(&tallies);
    free(keys);
    free(bytes);
    return is_read;
}

bool sheets_record(Meter *meter) {
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&meter->sheets, &cursor));) {
        Sheet *sheet = slot->value;
        if (sheet->is_changed && !record_sheet(meter, sheet))
            return false;
        sheet->is_changed = false;
    }
    return true;
}

void sheets_close(Meter *meter) {
    size_t cursor = 0;
    for (MapEntry *slot; (slot = map_next(&meter->sheets, &cursor));)
        free_sheet(slot->value);
    map_free(&meter->sheets);
}
