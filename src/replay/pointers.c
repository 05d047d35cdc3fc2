/* Mends the pointers in a case whose buffers are not all at their old addresses. */
#include "replay/session.h"
#include "types/type.h"

typedef struct {
    uint64_t old, size, now;
} Move;

typedef struct {
    VEC(Move) moves; /* by old address */
    uint64_t changed;
} Relocation;

static int by_address(const void *a, const void *b) {
    uint64_t first = ((const Move *)a)->old, second = ((const Move *)b)->old;
    return (first > second) - (first < second);
}

/* A pointer may be at its buffer's end. */
static const Move *move_for(const Relocation *relocation, uint64_t word) {
    size_t low = 0, high = relocation->moves.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (relocation->moves.items[middle].old <= word)
            low = middle + 1;
        else
            high = middle;
    }
    const Move *move = low ? &relocation->moves.items[low - 1] : NULL;
    return move && word - move->old <= move->size ? move : NULL;
}

static void relocate(Relocation *relocation, Mapping mapping) {
    uint64_t *words = (uint64_t *)mapping.bytes;
    for (size_t i = 0; i < mapping.size / sizeof *words; i++) {
        const Move *move = move_for(relocation, words[i]);
        if (move && move->now != move->old) {
            words[i] += move->now - move->old;
            relocation->changed++;
        }
    }
}

static bool looks_like_address(uint64_t word) {
    return word >> 32 && !(word >> 48);
}

/* The loader puts addresses of functions and constants into variables, and the old ones mean
 * nothing here. They are known by being addresses both then and now, and in no buffer. */
static bool keep_loaded_addresses(Session *session, const Relocation *relocation, size_t index) {
    Held *held = &session->held[index];
    uint64_t *loaded = malloc(held->input.size + 1);
    uint64_t *input = (uint64_t *)held->input.bytes, *expected = (uint64_t *)held->expected.bytes;
    bool good = loaded ? session->backend->copy(session, index, NULL, loaded)
                       : error_set(session->error, "out of memory");
    for (size_t i = 0; good && i < held->input.size / sizeof *loaded; i++) {
        if (!looks_like_address(loaded[i]) || !looks_like_address(input[i]) ||
            move_for(relocation, input[i]))
            continue;
        if (i < held->expected.size / sizeof *loaded && expected[i] == input[i])
            expected[i] = loaded[i];
        input[i] = loaded[i];
    }
    free(loaded);
    return good;
}

static bool list_moves(Session *session, Relocation *out) {
    for (size_t i = 0; i < session->launch.buffers.count; i++) {
        const CaseBuffer *buffer = &session->launch.buffers.items[i];
        if (buffer->address && !session->held[i].is_absent &&
            !vec_push(&out->moves, (Move){buffer->address, buffer->size, session->held[i].address}))
            return error_set(session->error, "out of memory");
    }
    if (out->moves.count)
        qsort(out->moves.items, out->moves.count, sizeof(Move), by_address);
    return true;
}

bool pointers_relocate(Session *session) {
    const Case *launch = &session->launch;
    Relocation relocation = {0};
    bool good = list_moves(session, &relocation);
    for (size_t i = 0; good && i < launch->buffers.count; i++) {
        const Held *held = &session->held[i];
        if (launch->buffers.items[i].variable && !held->is_absent && held->input.size)
            good = keep_loaded_addresses(session, &relocation, i);
        if (launch->buffers.items[i].holds_pointers) {
            relocate(&relocation, held->input);
            relocate(&relocation, held->expected);
        }
    }
    for (size_t i = 0; good && i < launch->arguments.count; i++) {
        Type type =
            type_parse(launch->arguments.items[i].type ? launch->arguments.items[i].type : "");
        if (type_may_point(&type))
            relocate(&relocation, session->values[i]);
    }
    if (relocation.changed)
        session_remark(session, "its stored pointers were changed to new addresses");
    vec_free(&relocation.moves);
    return good;
}
