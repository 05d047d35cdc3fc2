/* Sorts straight-line code into as few runs as its dependencies allow. Each guard ends a basic
 * block for ptxas, so loads that it would have issued together must share a run.
 *
 * A statement gets a position: 2r in the setup of run r, or 2r + 1 in its body. Statements with the
 * same position keep their order. Memory and the carry flag count as registers. */
#include "ptx/passes/routine.h"

enum {
    MOST_GROUPS = GV_MOST_OPERANDS + 1 -
                  PTX_MOST_ACCESSES, /* each holds an address in registers until its access */
    FARTHEST = 96, /* statements between two accesses of a run; the body is written twice */
};

enum { USES_GLOBAL, USES_SHARED, USES_LOCAL, USES_ORDER, USES_CARRY, OTHER_RESOURCES };

/* Positions grow through the whole function, so what an earlier stretch left here is harmless. */
typedef struct {
    uint32_t read, written;           /* the latest so far, going forwards */
    uint32_t next_read, next_written; /* the earliest so far, going backwards */
} Resource;

typedef struct {
    Resource *resource;
    bool writes;
    bool overtakes; /* a read that need not wait for earlier writes */
} Use;

typedef struct Schedule {
    Routine *routine;
    Resource *resources; /* the other resources, then one for each symbol */
    uint32_t floor;
    VEC(Use) uses; /* of the statement in hand */
    Runs runs;
    Copy copy;
} Schedule;

static Resource *register_resource(const Schedule *schedule, const PtxSymbol *reg) {
    return &schedule->resources[OTHER_RESOURCES + reg->id];
}

static void use(Schedule *schedule, Resource *resource, bool writes) {
    arena_push(schedule->routine->arena, &schedule->uses, (Use){resource, writes, false});
}

static bool reads_clock(const PtxStatement *statement) {
    if (!ptx_does(statement, OP_MOV) || statement->operands[1].kind != OPERAND_SPECIAL)
        return false;
    Span name = ptx_text(statement->operands[1].first);
    return span_starts(name, "%clock") || span_starts(name, "%globaltimer") ||
           span_starts(name, "%pm");
}

static bool is_ordinary(const PtxStatement *statement) {
    static const char *const ordered[] = {".volatile", ".acquire", ".release", ".relaxed", ".mmio"};
    for (size_t i = 0; i < COUNT_OF(ordered); i++)
        if (ptx_has(statement, ordered[i]))
            return false;
    return ptx_does(statement, OP_LD) || ptx_does(statement, OP_ST);
}

static bool is_pure(const PtxStatement *statement) {
    return ((statement->opcode->flags & OPCODE_PURE) && !reads_clock(statement)) ||
           (ptx_does(statement, OP_LD) && ptx_space(statement, 0) == PTX_PARAM);
}

/* ptxas too lets ld.global.nc pass a store. Programs do overwrite what they have read that way. */
static void use_memory(Schedule *schedule, const PtxStatement *statement) {
    use(schedule, &schedule->resources[USES_ORDER], !is_ordinary(statement));
    static const PtxSpace spaces[] = {
        [USES_GLOBAL] = PTX_GLOBAL, [USES_SHARED] = PTX_SHARED, [USES_LOCAL] = PTX_LOCAL};
    PtxSpace space = ptx_space(statement, 0);
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (space == PTX_GENERIC || space == spaces[i])
            arena_push(schedule->routine->arena, &schedule->uses,
                       (Use){&schedule->resources[i], !ptx_does(statement, OP_LD),
                             ptx_has(statement, ".nc") && ptx_does(statement, OP_LD)});
}

static void find_uses(Schedule *schedule, const PtxStatement *statement) {
    schedule->uses.count = 0;
    if (statement->kind != STATEMENT_INSTRUCTION)
        return;
    PTX_EACH_VALUE (token, statement) {
        use(schedule, register_resource(schedule, token->symbol), ptx_defines(token));
    }
    if (ptx_has(statement, ".cc") || ptx_does(statement, OP_CARRY))
        use(schedule, &schedule->resources[USES_CARRY], true);
    else if (!is_pure(statement))
        use_memory(schedule, statement);
}

/* The registers that the guard of a check reads. */
static size_t guard_inputs(const Schedule *schedule, const Check *check, Resource *out[3]) {
    size_t count = 0;
    if (check->base)
        out[count++] = register_resource(schedule, check->base->reg);
    if (check->statement->guard)
        out[count++] = register_resource(schedule, check->statement->guard->symbol);
    if (check->access.amount)
        out[count++] = register_resource(schedule, check->access.amount->base->symbol);
    return count;
}

static Run *run_at(Schedule *schedule, uint32_t position) {
    size_t index = (position - schedule->floor) / 2;
    while (schedule->runs.count <= index)
        arena_push(schedule->routine->arena, &schedule->runs, (Run){0});
    return &schedule->runs.items[index];
}

static bool run_takes(const Run *run, const Note *note, const Check *check) {
    if ((run->latest && check->statement - run->latest > FARTHEST) ||
        run->check_count + note->check_count > GV_MOST_REQUESTS)
        return false;
    return run->groups.count < MOST_GROUPS ||
           (note->check_count == 1 && guard_group_for(&run->groups, check));
}

/* Moves an access into the first body whose guard can vouch for it. False if it is no access. */
static bool place_access(Schedule *schedule, const PtxStatement *statement, Note *note) {
    const Check *first = NULL;
    EACH_CHECK(check, note, schedule->copy) {
        Resource *inputs[3];
        for (size_t i = guard_inputs(schedule, check, inputs); i-- > 0;)
            note->earliest = MAX(note->earliest, inputs[i]->written + 1);
        first = first ? first : check;
    }
    if (!first)
        return false;
    note->earliest |= 1;
    while (!run_takes(run_at(schedule, note->earliest), note, first)) {
        spend(schedule->routine, 2);
        note->earliest += 2;
    }
    Run *run = run_at(schedule, note->earliest);
    run->latest = statement;
    run->check_count += note->check_count;
    EACH_CHECK(check, note, schedule->copy) {
        guard_add(schedule->routine, &run->groups, check);
    }
    return true;
}

static void place_early(Schedule *schedule, PtxStatement *first, const PtxStatement *end) {
    uint32_t natural = schedule->floor;
    for (PtxStatement *statement = first; statement < end; statement++) {
        Note *note = note_of(schedule->routine, statement);
        find_uses(schedule, statement);
        note->earliest = schedule->floor;
        VEC_EACH (used, &schedule->uses) {
            note->earliest = MAX(note->earliest, used->overtakes ? 0 : used->resource->written);
            note->earliest = MAX(note->earliest, used->writes ? used->resource->read : 0);
        }
        if (place_access(schedule, statement, note))
            natural = MAX(natural, note->earliest);
        note->natural = natural;
        VEC_EACH (used, &schedule->uses) {
            uint32_t *last = used->writes ? &used->resource->written : &used->resource->read;
            *last = MAX(*last, note->earliest);
        }
    }
}

static uint32_t sooner(const Schedule *schedule, uint32_t position, uint32_t limit) {
    return limit >= schedule->floor ? MIN(position, limit) : position;
}

/* Where a statement would best be: near its old neighbours, but outside a body if it can. Copies
 * of integer arithmetic would hide from ptxas what is uniform and what counts a loop. */
static uint32_t wanted_position(Schedule *schedule, const PtxStatement *statement,
                                const Note *note) {
    if (note->natural % 2 == 0)
        return note->natural;
    if (!run_at(schedule, note->natural)->has_later)
        return note->natural + 1;
    bool early = statement->opcode && is_pure(statement) &&
                 (!ptx_type(statement, 0).is_float || ptx_does(statement, OP_LD) ||
                  ptx_does(statement, OP_MOV));
    return MAX(note->earliest, note->natural - early);
}

static void place_late(Schedule *schedule, const PtxStatement *statement) {
    Note *note = note_of(schedule->routine, statement);
    find_uses(schedule, statement);
    note->position = wanted_position(schedule, statement, note);
    VEC_EACH (used, &schedule->uses) {
        note->position = sooner(schedule, note->position, used->resource->next_written);
        if (used->writes)
            note->position = sooner(schedule, note->position, used->resource->next_read);
    }
    EACH_CHECK(check, note, schedule->copy) {
        note->position = note->earliest;
        run_at(schedule, note->position)->has_later = true;
    }
    VEC_EACH (used, &schedule->uses) {
        uint32_t *next = used->writes ? &used->resource->next_written : &used->resource->next_read;
        *next = used->overtakes ? *next : sooner(schedule, note->position, *next);
    }
    EACH_CHECK(check, note, schedule->copy) {
        Resource *inputs[3];
        for (size_t i = guard_inputs(schedule, check, inputs); i-- > 0;)
            inputs[i]->next_read = sooner(schedule, note->position - 1, inputs[i]->next_read);
    }
}

Runs schedule_runs(Routine *routine, PtxStatement *first, PtxStatement *end, Copy copy) {
    Arena *arena = routine->arena;
    if (!routine->schedule) {
        routine->schedule = arena_new(arena, Schedule, 1);
        *routine->schedule = (Schedule){
            routine, arena_new(arena, Resource, OTHER_RESOURCES + routine->function->symbols.count),
            .floor = 2};
    }
    Schedule *schedule = routine->schedule;
    schedule->runs = (Runs){0};
    schedule->copy = copy;
    place_early(schedule, first, end);
    for (const PtxStatement *statement = end; statement > first;)
        place_late(schedule, --statement);
    for (PtxStatement *statement = first; statement < end; statement++) {
        uint32_t position = note_of(routine, statement)->position;
        Run *run = run_at(schedule, position);
        if (position % 2)
            arena_push(arena, &run->body, statement);
        else
            arena_push(arena, &run->setup, statement);
    }
    schedule->floor += 2 * (uint32_t)schedule->runs.count;
    return schedule->runs;
}
