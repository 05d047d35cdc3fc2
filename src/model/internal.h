/* What the model's files need from each other.
 *
 * Locks are taken in this order: notes or modules, names, the writer's. None is held while the
 * dynamic loader is called. After a fork, each part drops its state without freeing it, since
 * another thread may have been changing it. */
#ifndef GPUVET_MODEL_INTERNAL_H
#define GPUVET_MODEL_INTERNAL_H

#include "model/process.h"

/* Call before appending a record: starts the model, and in the child of a fork first records the
 * names that it inherited. */
void names_prepare(void);
/* The same, and then appends to the shared lane. */
void names_append(RecordType type, const void *body, size_t size);

/* Records each module that holds one of these return addresses, unless it is recorded already. */
void modules_record(const uint64_t *frames, size_t count);
/* Whether an address is in the agent's library. Never so where the model is part of a program. */
bool modules_is_agent(uint64_t address);

void notes_flush(void);
void notes_out_of_memory(void);

extern const BreakListener *breaks_listener; /* or NULL */
/* Keeps a finding for model_break. */
void breaks_add(const RecordFinding *finding);

void launches_start(void);

void breaks_forked(void);
void buffers_forked(void);
void launches_forked(void);
void modules_forked(void);
void names_forked(void);
void notes_forked(void);
void stacks_forked(void);

#endif
