/* Takes a search through its phases. */
#include "scan/search.h"

enum { QUEUE_ROOM = 1 << 14 };
enum { PHASE_MARK, PHASE_REACH, PHASE_GROW };

static bool is_root(const Query *query, const Root *root) {
    return !(root->flags & ROOT_OF_GPUVET) &&
           (query->with_driver || !(root->flags & ROOT_OF_DRIVER)) &&
           !(query->no_stacks && (root->kind == ROOT_STACK || root->kind == ROOT_REGISTER));
}

static uint64_t set_at(const Search *search, uint64_t sets, uint64_t level) {
    return sets + level * search->words * sizeof(uint64_t);
}

static uint64_t row_at(uint64_t rows, uint64_t level) {
    return rows + level * (QUEUE_ROOM + 1) * sizeof(uint64_t);
}

static void write_roots(Search *search, const Snapshot *snapshot) {
    Engine *engine = search->engine;
    VEC(ScanRange) roots = {0};
    VEC_EACH (root, &snapshot->roots)
        if (is_root(&search->query, root) && !vec_push(&roots, root->range))
            engine_fail(engine, "out of memory");
    search->base.root_count = (uint32_t)roots.count;
    search->base.roots = engine->allocate(engine, (roots.count + 1) * sizeof(ScanRange));
    engine->write(engine, search->base.roots, roots.items, roots.count * sizeof(ScanRange));
    vec_free(&roots);
}

static void lay_out(Search *search) {
    Engine *engine = search->engine;
    uint64_t depth = search->query.depth, words = search->words = engine->count / 64 + 1,
             set = words * sizeof(uint64_t);
    struct {
        uint64_t *place, size;
    } parts[] = {
        {&search->marked, (depth + 1) * set},
        {&search->reached, depth * set},
        {&search->ranks, depth * set},
        {&search->spans, set},
        {&search->sums, row_at(0, depth)},
        {&search->lasts, row_at(0, depth)},
        {&search->base.queues, (depth + 1) * QUEUE_ROOM * sizeof(ScanItem)},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        search->size += parts[i].size;
    uint64_t at = search->memory = engine->allocate(engine, search->size),
             out = depth * QUEUE_ROOM * sizeof(ScanPair);
    for (size_t i = 0; i < COUNT_OF(parts); at += parts[i++].size)
        *parts[i].place = at;
    search->base.samples = engine->allocate(engine, set);
    search->scratch = engine->allocate(engine, engine_sum_scratch(MAX(words, QUEUE_ROOM + 1)));
    search->out = engine->allocate(engine, out);
    engine->has_failed =
        engine->has_failed ||
        !budget_take(engine->budget, out, "the search to this depth", &engine->cause);
    if (!engine->has_failed && !(search->taken = malloc(out)))
        engine_fail(engine, "out of memory");
}

void search_start(Search *search, const Snapshot *snapshot) {
    const Query *query = &search->query;
    uint64_t target = query->block.start;
    bool is_block = query->block.end > target;
    search->base =
        (ScanStep){.pairs = search->engine->pairs,
                   .count = search->engine->count,
                   .target = target,
                   .lowest_value = is_block ? target : target - MIN(target, query->max_offset),
                   .highest_value = is_block ? query->block.end - 1 : target,
                   .max_offset = query->max_offset,
                   .any_root = (uint32_t)query->any_root,
                   .offsets_per_node = (uint32_t)query->offsets_per_node,
                   .allows_loops = (uint32_t)query->allows_loops,
                   .queue_room = QUEUE_ROOM};
    write_roots(search, snapshot);
    lay_out(search);
    ScanStep step = search->base;
    step.operation = SCAN_SAMPLE;
    engine_run(search->engine, &step, (step.count + SCAN_SAMPLING - 1) / SCAN_SAMPLING);
}

void search_free(Search *search) {
    vec_free(&search->paths.pairs);
    vec_free(&search->paths.lengths);
    free(search->taken);
}

/* Returns whether the step has been taken for all pointers. Each offset for a node costs a look-up
 * more. */
static bool take_slice(Search *search, const ScanStep *step) {
    Engine *engine = search->engine;
    uint64_t *cursor = &search->place.cursor, first = *cursor;
    uint64_t end =
        MIN(first + round_up(engine->slice / (1 + step->offsets_per_node / 2), 64), engine->count);
    if (first < end)
        engine->step(engine, step, first, end);
    if (engine->budget->progress)
        engine->budget->progress(
            "narrowing the search",
            ((double)(search->place.phase * search->query.depth + search->place.level) +
             (double)end / (double)(engine->count + 1)) /
                (double)(2 * search->query.depth));
    *cursor = end < engine->count ? end : 0;
    return !*cursor;
}

static void finish_level(Search *search) {
    SearchPlace *place = &search->place;
    place->level = (place->level + 1) % search->query.depth;
    place->phase += !place->level;
}

/* The marked set of a level has the pointers that lead to the target in at most so many steps. */
static void mark(Search *search) {
    uint64_t level = search->place.level;
    ScanStep step = search->base;
    step.operation = level ? SCAN_MARK : SCAN_START;
    step.among = set_at(search, search->marked, level);
    step.except = level ? set_at(search, search->marked, level - 1) : 0;
    step.out = set_at(search, search->marked, level + 1);
    step.more = search->spans;
    if (!level)
        engine_run(search->engine, &step, 1);
    else if (!take_slice(search, &step))
        return;
    engine_sum(search->engine, search->spans, search->words, search->scratch);
    step.operation = SCAN_FILL;
    engine_run(search->engine, &step, search->words);
    finish_level(search);
}

static void rank_reached(Search *search, uint64_t level) {
    ScanStep step = search->base;
    step.operation = SCAN_COUNT;
    step.except = level ? set_at(search, search->reached, level - 1) : 0;
    step.out = set_at(search, search->reached, level);
    step.more = set_at(search, search->ranks, level);
    engine_run(search->engine, &step, search->words);
    engine_sum(search->engine, step.more, search->words, search->scratch);
}

/* The reached set of a level has those of them that a root leads to in at most so many steps. */
static void reach(Search *search) {
    uint64_t level = search->place.level;
    ScanStep step = search->base;
    step.operation = level ? SCAN_REACH : SCAN_ROOT;
    step.among = set_at(search, search->marked, search->query.depth - level);
    step.set = step.except = level ? set_at(search, search->reached, level - 1) : 0;
    step.ranks = level ? set_at(search, search->ranks, level - 1) : 0;
    step.out = set_at(search, search->reached, level);
    if (!take_slice(search, &step))
        return;
    rank_reached(search, level);
    finish_level(search);
}

static ScanStep step_for_queue(const Search *search, ScanOperation operation) {
    const Query *query = &search->query;
    uint64_t level = search->place.level, left = search->place.length - level - 1;
    ScanStep step = search->base;
    step.operation = operation;
    step.level = (uint32_t)level;
    step.set = set_at(search, search->reached, left);
    step.ranks = set_at(search, search->ranks, left);
    step.out = row_at(search->sums, level);
    step.more = row_at(search->lasts, level);
    step.size = search->place.queues[level].size;
    step.skip = search->place.queues[level].taken;
    step.is_exact = level < query->last_count;
    step.offset = step.is_exact ? query->last_offsets[query->last_count - 1 - level] : 0;
    return step;
}

static void open_queue(Search *search, uint64_t level, uint64_t size) {
    Engine *engine = search->engine;
    search->place.level = level;
    search->place.queues[level].size = size;
    search->place.queues[level].taken = 0;
    ScanStep step = step_for_queue(search, SCAN_CHILDREN);
    engine_run(engine, &step, size + 1);
    engine_sum(engine, step.out, size + 1, search->scratch);
    engine->read(engine, &search->place.queues[level].children, step.out + size * sizeof(uint64_t),
                 sizeof(uint64_t));
}

/* A list doubles as it grows, and the report needs little more. */
static void keep_path(Search *search, const ScanPair *pairs) {
    Paths *paths = &search->paths;
    size_t length = search->place.length;
    if (search->keeps && !search->keeps(search->data, pairs, length)) {
        search->place.dropped++;
    } else if (search->query.max_paths && paths->lengths.count == search->query.max_paths) {
        search->place.end = SEARCH_AT_CAP;
    } else if (!budget_take(search->engine->budget, 2 * (length * sizeof *pairs + 1), "", NULL) ||
               !vec_reserve(&paths->pairs, paths->pairs.count + length) ||
               !vec_push(&paths->lengths, (uint8_t)length)) {
        search->place.end = SEARCH_AT_LIMIT;
    } else {
        memcpy(paths->pairs.items + paths->pairs.count, pairs, length * sizeof *pairs);
        paths->pairs.count += length;
    }
}

static void take_paths(Search *search, uint64_t count) {
    size_t length = search->place.length;
    ScanStep step = search->base;
    step.operation = SCAN_PATH;
    step.level = (uint32_t)length;
    step.out = search->out;
    engine_run(search->engine, &step, count);
    search->engine->read(search->engine, search->taken, search->out,
                         count * length * sizeof(ScanPair));
    for (size_t i = 0; i < count && !search->place.end; i++)
        if (search->taken[i * length].location)
            keep_path(search, search->taken + i * length);
}

static void start_length(Search *search) {
    SearchPlace *place = &search->place;
    if (place->length == search->query.depth) {
        place->end = SEARCH_DONE;
        return;
    }
    place->length = MAX(place->length + 1, search->query.last_count);
    search->engine->write(search->engine, search->base.queues, &(ScanItem){SCAN_TARGET, 0},
                          sizeof(ScanItem));
    open_queue(search, 0, 1);
}

/* A queue takes as many of the children of the one before as fit. The rest have their turn later.
 */
static void grow(Search *search) {
    SearchPlace *place = &search->place;
    uint64_t level = place->level,
             count = MIN(place->queues[level].children - place->queues[level].taken, QUEUE_ROOM);
    if (!count && level) {
        place->level--;
    } else if (!count) {
        start_length(search);
    } else {
        ScanStep step = step_for_queue(search, SCAN_EXTEND);
        engine_run(search->engine, &step, count);
        place->queues[level].taken += count;
        if (level + 1 < place->length)
            open_queue(search, level + 1, count);
        else
            take_paths(search, count);
    }
    if (search->engine->budget->progress)
        search->engine->budget->progress("listing the paths",
                                         (double)(place->length - 1) / (double)search->query.depth);
}

/* No set may have, or gain from the spans, a bit beyond the last pointer. */
static bool sets_are_sound(const Search *search) {
    Engine *engine = search->engine;
    uint64_t words[1024], sum = 0, last = search->words - 1;
    for (uint64_t set = 0; set < 2 * search->query.depth + 1; set++) {
        engine->read(engine, words, set_at(search, search->marked, set) + last * sizeof *words,
                     sizeof *words);
        if (*words >> engine->count % 64)
            return false;
    }
    for (uint64_t at = 0; at < last; at += COUNT_OF(words)) {
        size_t count = MIN(last - at, COUNT_OF(words));
        engine->read(engine, words, search->spans + at * sizeof *words, count * sizeof *words);
        while (count)
            sum += words[--count];
    }
    return !sum;
}

static bool queue_is_sound(const Search *search, const SearchPlace *place, uint64_t level) {
    Engine *engine = search->engine;
    uint64_t size = place->queues[level].size;
    ScanItem *items = size - 1 < QUEUE_ROOM ? malloc(size * sizeof *items) : NULL;
    bool is_sound = items;
    if (items)
        engine->read(engine, items, search->base.queues + level * QUEUE_ROOM * sizeof *items,
                     size * sizeof *items);
    for (size_t i = 0; is_sound && i < size; i++)
        is_sound = level ? (items[i].node < engine->count || items[i].node == SCAN_LOOPED) &&
                               items[i].parent < place->queues[level - 1].size
                         : items[i].node == SCAN_TARGET;
    free(items);
    return is_sound;
}

static bool restore_queues(Search *search, const SearchPlace *place) {
    for (uint64_t level = 0; level <= place->level; level++) {
        if (!queue_is_sound(search, place, level))
            return false;
        open_queue(search, level, place->queues[level].size);
        if (place->queues[level].taken > search->place.queues[level].children)
            return false;
        search->place.queues[level].taken = place->queues[level].taken;
    }
    return true;
}

/* Ranks and running sums cost little, so they are worked out again and need no trust. */
bool search_restore(Search *search, const SearchPlace *place) {
    uint64_t depth = search->query.depth;
    if (place->phase > PHASE_GROW || place->level >= depth || place->length > depth ||
        place->cursor % 64 || place->cursor > search->engine->count ||
        place->end > SEARCH_AT_LIMIT || !sets_are_sound(search))
        return false;
    search->place = *place;
    uint64_t ranked = place->phase == PHASE_GROW    ? depth
                      : place->phase == PHASE_REACH ? place->level
                                                    : 0;
    for (uint64_t level = 0; level < ranked; level++)
        rank_reached(search, level);
    if (!place->length)
        return !place->queues->children && !place->queues->taken &&
               (place->phase != PHASE_GROW || !place->level);
    return place->phase == PHASE_GROW && place->level < place->length &&
           restore_queues(search, place);
}

bool search_advance(Search *search) {
    if (search->place.end || search->engine->has_failed)
        return false;
    (search->place.phase == PHASE_MARK    ? mark
     : search->place.phase == PHASE_REACH ? reach
                                          : grow)(search);
    return !search->place.end && !search->engine->has_failed;
}
