/* Gives each write of a register a value of its own, and finds the value behind each read. */
#include "ptx/flow.h"

typedef struct {
    PtxBlocks written_in;
    bool needs_phis; /* some read cannot be settled by its own block or by one dominating write */
    PtxValue *current;
} Register;

typedef struct {
    PtxValue *installed, *replaced;
} Undo;

typedef struct {
    Arena *arena;
    PtxFunction *function;
    Register *registers;
    VEC(Undo) log;
} Builder;

static Register *register_at(const Builder *builder, const PtxToken *token) {
    return ptx_is_register(token) ? &builder->registers[token->symbol->id] : NULL;
}

static PtxValue *new_value(Builder *builder, PtxSymbol *reg, PtxBlock *block) {
    PtxValue *value = arena_new(builder->arena, PtxValue, 1);
    value->reg = reg;
    value->block = block;
    return value;
}

/* Whether its results depend on what their registers held: wgmma adds to them. */
static bool keeps_results(const PtxStatement *statement) {
    return statement->guard || ptx_has(statement, ".mma_async");
}

static void survey_statement(Builder *builder, PtxStatement *statement) {
    PtxBlock *block = statement->block;
    for (int writing = 0; writing < 2; writing++) {
        for (PtxToken *token = statement->first; token < statement->end; token++) {
            Register *reg = register_at(builder, token);
            bool writes = reg && ptx_writes(statement, token);
            bool reads = !writes || (keeps_results(statement) && token->symbol->writes > 1);
            if (!reg || !(writing ? writes : reads))
                continue;
            PtxBlock *last =
                reg->written_in.count ? reg->written_in.items[reg->written_in.count - 1] : NULL;
            if (last == block)
                continue;
            if (writing)
                arena_push(builder->arena, &reg->written_in, block);
            else if (token->symbol->writes > 1 || !last || !ptx_dominates(last, block))
                reg->needs_phis = true;
        }
    }
}

static void place_phis(Builder *builder, PtxSymbol *symbol) {
    PtxBlocks *work = &builder->registers[symbol->id].written_in;
    for (size_t i = 0; i < work->count; i++) {
        ptx_spend(work->items[i]->module, work->items[i]->frontier.count);
        VEC_EACH (join, &work->items[i]->frontier) {
            PtxBlock *block = *join;
            if (block->phis.count && block->phis.items[block->phis.count - 1]->reg == symbol)
                continue;
            ptx_spend(block->module,
                      2 * sizeof(PtxValue) + block->predecessors.count * sizeof(PtxValue *));
            PtxValue *phi = new_value(builder, symbol, block);
            phi->incoming = arena_new(builder->arena, PtxValue *, block->predecessors.count);
            arena_push(builder->arena, &block->phis, phi);
            arena_push(builder->arena, work, block);
        }
    }
}

static void install(Builder *builder, PtxValue *value) {
    Register *reg = &builder->registers[value->reg->id];
    arena_push(builder->arena, &builder->log, (Undo){value, reg->current});
    reg->current = value;
}

static void rename_statement(Builder *builder, PtxStatement *statement) {
    for (PtxToken *token = statement->first; token < statement->end; token++) {
        Register *reg = register_at(builder, token);
        if (!reg || ptx_writes(statement, token))
            continue;
        token->value = reg->current;
        if (!token->value)
            token->value = new_value(builder, token->symbol, builder->function->order.items[0]);
        token->value->uses++;
    }
    for (PtxToken *token = statement->first; token < statement->end; token++) {
        Register *reg = register_at(builder, token);
        if (!reg || token->value)
            continue;
        token->value = new_value(builder, token->symbol, statement->block);
        if (keeps_results(statement) && reg->current) {
            token->value->kept = reg->current;
            reg->current->uses++;
        }
        token->value->statement = statement;
        token->value->token = token;
        install(builder, token->value);
    }
}

static void rename_block(Builder *builder, PtxBlock *block) {
    while (builder->log.count) {
        const Undo *undo = &builder->log.items[builder->log.count - 1];
        if (ptx_dominates(undo->installed->block, block))
            break;
        builder->registers[undo->installed->reg->id].current = undo->replaced;
        builder->log.count--;
    }
    VEC_EACH (phi, &block->phis) {
        install(builder, *phi);
    }
    for (PtxStatement *statement = block->first; statement < block->end; statement++)
        if (statement->kind == STATEMENT_INSTRUCTION)
            rename_statement(builder, statement);
    VEC_EACH (next, &block->successors) {
        size_t edge = ptx_edge(block, *next);
        VEC_EACH (phi, &(*next)->phis) {
            PtxSymbol *reg = (*phi)->reg;
            PtxValue *held = builder->registers[reg->id].current;
            if (!held && reg->parameter >= 0)
                held = new_value(builder, reg, builder->function->order.items[0]);
            (*phi)->incoming[edge] = held;
        }
    }
}

/* Counts the uses by phis that are themselves used, and drops the other phis. */
static void prune_phis(Builder *builder) {
    VEC(PtxValue *) live = {0};
    VEC_EACH (block, &builder->function->order) {
        VEC_EACH (phi, &(*block)->phis) {
            if ((*phi)->uses)
                arena_push(builder->arena, &live, *phi);
        }
    }
    for (size_t i = 0; i < live.count; i++) {
        const PtxValue *phi = live.items[i];
        for (size_t edge = 0; edge < phi->block->predecessors.count; edge++) {
            PtxValue *value = phi->incoming[edge];
            if (value && value->uses++ == 0 && value->incoming)
                arena_push(builder->arena, &live, value);
        }
    }
    VEC_EACH (block, &builder->function->order) {
        size_t kept = 0;
        VEC_EACH (phi, &(*block)->phis) {
            if ((*phi)->uses)
                (*block)->phis.items[kept++] = *phi;
        }
        (*block)->phis.count = kept;
    }
}

static void number(Builder *builder, PtxValue *value) {
    value->id = (uint32_t)builder->function->values.count;
    arena_push(builder->arena, &builder->function->values, value);
}

/* Id 0 is shared by all that registers hold on entry, about which nothing is known. */
static void number_values(Builder *builder) {
    PtxFunction *function = builder->function;
    number(builder,
           new_value(builder, arena_new(builder->arena, PtxSymbol, 1), *function->order.items));
    VEC_EACH (block, &function->order) {
        VEC_EACH (phi, &(*block)->phis) {
            number(builder, *phi);
        }
        for (PtxStatement *statement = (*block)->first; statement < (*block)->end; statement++) {
            PTX_EACH_VALUE (token, statement) {
                if (ptx_defines(token))
                    number(builder, token->value);
            }
        }
    }
}

void ptx_ssa(PtxModule *module, PtxFunction *function) {
    Builder builder = {.arena = &module->arena, .function = function};
    module->task = "following its registers";
    builder.registers = arena_new(builder.arena, Register, function->symbols.count);
    PtxBlock **preorder = arena_new(builder.arena, PtxBlock *, function->order.count);
    VEC_EACH (block, &function->order) {
        preorder[(*block)->enter] = *block;
        for (PtxStatement *statement = (*block)->first; statement < (*block)->end; statement++)
            if (statement->kind == STATEMENT_INSTRUCTION)
                survey_statement(&builder, statement);
    }
    VEC_EACH (symbol, &function->symbols) {
        if (builder.registers[(*symbol)->id].needs_phis)
            place_phis(&builder, *symbol);
    }
    for (size_t i = 0; i < function->order.count; i++)
        rename_block(&builder, preorder[i]);
    prune_phis(&builder);
    number_values(&builder);
}

bool ptx_constant(const PtxOperand *operand, int64_t *number) {
    const PtxStatement *move;
    while (ptx_does(move = ptx_step_back(ptx_value(operand)), OP_MOV))
        operand = &move->operands[1];
    *number = operand->offset;
    return operand->kind == OPERAND_NUMBER;
}
