/* Pairs the launches of two runs. Those of one kernel with equal inputs pair first, in whatever
 * order they came. Each of the rest then seeks one that has the same such pair before it in its
 * stream, or the same after it, and at last any of its kernel. What remains is extra. */
#include "analysis/diff/diff.h"

/* Among one kernel's launches, around the latest match. Only the first searches that fail go far.
 */
enum { LOOK_BACK = 32, LOOK_AHEAD = 64, LOOK_FAR = 1 << 16, FAR_SEARCHES = 64 };

typedef struct {
    VEC(DiffLaunch *) launches;
    size_t next, failures;
} Queue;

static uint64_t hash_text(Span text, uint64_t seed) {
    return hash_bytes(text.data, text.size, seed);
}

static Span renamed(const DiffOptions *options, const Signature *signature) {
    VEC_EACH (renaming, &options->renamings) {
        Span first = {*renaming, strcspn(*renaming, "=")};
        if (span_is(first, signature->bare))
            return span_of(*renaming + first.size + 1);
    }
    return span_of(signature->bare);
}

/* A symbol that both runs have stands for itself. Any other goes by its bare name. */
static bool set_keys(DiffProcess *const both[2], const DiffOptions *options) {
    Map symbols[2] = {0};
    bool good = true;
    for (size_t side = 0; side < 2; side++) {
        VEC_EACH (launch, &both[side]->launches) {
            (*launch)->key = hash_text(span_of((*launch)->signature->symbol), 0);
            good &= map_put(&symbols[side], (*launch)->key, *launch);
        }
    }
    for (size_t side = 0; side < 2; side++) {
        VEC_EACH (each, &both[side]->launches) {
            const Signature *signature = (*each)->signature;
            if (!map_get(&symbols[!side], (*each)->key))
                (*each)->key =
                    hash_text(side ? span_of(signature->bare) : renamed(options, signature), 0);
        }
    }
    map_free(&symbols[0]);
    map_free(&symbols[1]);
    return good;
}

static bool enqueue(Map *queues, uint64_t key, DiffLaunch *launch) {
    Queue *queue = map_get(queues, key);
    if (!queue && (queue = calloc(1, sizeof *queue)) && !map_put(queues, key, queue)) {
        free(queue);
        return false;
    }
    return queue && vec_push(&queue->launches, launch);
}

static void free_queues(Map *queues) {
    size_t cursor = 0;
    for (MapEntry *entry; (entry = map_next(queues, &cursor));) {
        vec_free(&((Queue *)entry->value)->launches);
        free(entry->value);
    }
    map_free(queues);
}

static void join(DiffLaunch *a, DiffLaunch *b) {
    a->partner = b;
    b->partner = a;
}

static void seek_equal(Comparer *comparer, DiffLaunch *launch, Queue *queue) {
    size_t end = MIN(queue->launches.count,
                     queue->next + (queue->failures < FAR_SEARCHES ? LOOK_FAR : LOOK_AHEAD));
    for (size_t i = queue->next - MIN(queue->next, LOOK_BACK); i < end; i++) {
        DiffLaunch *other = queue->launches.items[i];
        if (!other->partner && compare_inputs(comparer, launch, other)) {
            join(launch, other);
            queue->next = i + 1;
            return;
        }
    }
    queue->failures++;
}

static bool pair_equals(Comparer *comparer, DiffProcess *const both[2]) {
    Map queues = {0};
    bool good = true;
    VEC_EACH (launch, &both[1]->launches)
        good &= enqueue(&queues, (*launch)->key, *launch);
    VEC_EACH (launch, &both[0]->launches) {
        Queue *queue = map_get(&queues, (*launch)->key);
        if (queue)
            seek_equal(comparer, *launch, queue);
    }
    free_queues(&queues);
    return good;
}

typedef enum { BY_PAIR_BEFORE, BY_PAIR_AFTER, BY_KERNEL } Clue;

/* For each launch without a partner, a key that its partner must share. NULL if memory ran out. */
static uint64_t *clues_of(const DiffProcess *process, size_t side, Clue clue) {
    size_t count = process->launches.count;
    uint64_t *keys = calloc(count + 1, sizeof *keys);
    Map nearest = {0}; /* by stream: a pair, as its launch in the first run */
    for (size_t step = 0; keys && step < count; step++) {
        size_t i = clue == BY_PAIR_AFTER ? count - 1 - step : step;
        DiffLaunch *launch = process->launches.items[i];
        if (!launch->partner) {
            uint64_t same[] = {
                launch->key,
                clue == BY_KERNEL ? 0 : (uintptr_t)map_get(&nearest, launch->stream + 1ULL)};
            keys[i] = hash_bytes(same, sizeof same, 0);
        } else {
            map_put(&nearest, launch->stream + 1ULL, side ? launch->partner : launch);
        }
    }
    map_free(&nearest);
    return keys;
}

static bool pair_rest(DiffProcess *const both[2], Clue clue) {
    uint64_t *keys[] = {clues_of(both[0], 0, clue), clues_of(both[1], 1, clue)};
    Map queues = {0};
    bool good = keys[0] && keys[1];
    for (size_t i = 0; good && i < both[1]->launches.count; i++)
        good = !keys[1][i] || enqueue(&queues, keys[1][i], both[1]->launches.items[i]);
    for (size_t i = 0; good && i < both[0]->launches.count; i++) {
        Queue *queue = keys[0][i] ? map_get(&queues, keys[0][i]) : NULL;
        if (queue && queue->next < queue->launches.count)
            join(both[0]->launches.items[i], queue->launches.items[queue->next++]);
    }
    free_queues(&queues);
    free(keys[0]);
    free(keys[1]);
    return good;
}

static void compare_processes(Comparer *comparer, DiffProcess *const both[2]) {
    DiffResult *result = comparer->result;
    result->failed |= !set_keys(both, comparer->options) || !pair_equals(comparer, both) ||
                      !pair_rest(both, BY_PAIR_BEFORE) || !pair_rest(both, BY_PAIR_AFTER) ||
                      !pair_rest(both, BY_KERNEL);
    VEC_EACH (each, &both[0]->launches) {
        const DiffLaunch *launch = *each;
        if (!launch->partner)
            continue;
        result->paired++;
        Difference difference = compare_launches(comparer, launch, launch->partner);
        if (difference.kind &&
            (!result->first.kind || launch->index < result->first.launches[0]->index)) {
            result->first = difference;
            result->process = both[0];
        }
    }
}

static int by_rank(const void *a, const void *b) {
    const DiffProcess *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return (first->index > second->index) - (first->index < second->index);
}

static int by_index(const void *a, const void *b) {
    uint64_t first = (*(DiffLaunch *const *)a)->index, second = (*(DiffLaunch *const *)b)->index;
    return (first > second) - (first < second);
}

static void put_in_order(DiffRun *run) {
    if (run->processes.count)
        qsort(run->processes.items, run->processes.count, sizeof(DiffProcess), by_rank);
    VEC_EACH (process, &run->processes) {
        if (!process->launches.count)
            continue;
        qsort((void *)process->launches.items, process->launches.count, sizeof(DiffLaunch *),
              by_index);
        process->launches.items[process->launches.count - 1]->is_last = true;
    }
}

static void count_extras(const DiffRun *run, size_t side, DiffResult *result) {
    VEC_EACH (process, &run->processes)
        VEC_EACH (launch, &process->launches)
            if (!(*launch)->partner && !result->extra[side]++)
                result->first_extra[side] = *launch;
}

DiffResult diff_runs(DiffRun runs[2], const DiffOptions *options) {
    DiffResult result = {.failed = runs[0].failed || runs[1].failed};
    Comparer comparer = {options, .result = &result};
    put_in_order(&runs[0]);
    put_in_order(&runs[1]);
    for (size_t i = 0, j = 0; i < runs[0].processes.count && j < runs[1].processes.count;) {
        DiffProcess *const both[] = {&runs[0].processes.items[i], &runs[1].processes.items[j]};
        /* Two lone processes are compared whatever their ranks. */
        bool are_alone = runs[0].processes.count == 1 && runs[1].processes.count == 1;
        if (both[0]->rank == both[1]->rank || are_alone)
            compare_processes(&comparer, both);
        i += both[0]->rank <= both[1]->rank;
        j += both[0]->rank >= both[1]->rank;
    }
    compare_free(&comparer);
    count_extras(&runs[0], 0, &result);
    count_extras(&runs[1], 1, &result);
    if (!result.paired && (result.extra[0] || result.extra[1]))
        result.first = (Difference){
            DIFFERS_WHOLLY, {result.first_extra[0], result.first_extra[1]}, .distance = -1};
    return result;
}
