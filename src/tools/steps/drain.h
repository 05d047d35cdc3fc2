/* Takes one batch's parcels out of its ring, counts them, and writes them to the recording. Kernels
 * wait for that, so its thread calls no driver, and a second one lets them go if a write does not
 * come back. Thread-safe. */
#ifndef GPUVET_TOOLS_STEPS_DRAIN_H
#define GPUVET_TOOLS_STEPS_DRAIN_H

#include "record/steps_records.h"
#include "tools/steps/steps.h"

typedef struct Drain Drain;

size_t drain_port_size(uint32_t ring_units);
/* NULL if memory or threads ran out. */
Drain *drain_start(const RecordBatch *batch, const StepsMemory *memory);
/* Waits until what has arrived is kept. */
void drain_catch_up(Drain *drain);
/* The same, and frees it. False if a write still uses the port, which must then be left alone. */
bool drain_end(Drain *drain);
void drain_forked(void);

#endif
