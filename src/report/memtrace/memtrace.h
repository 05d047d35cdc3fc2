/* A memory trace in each format. The listeners take a TraceWriter. */
#ifndef GPUVET_REPORT_MEMTRACE_MEMTRACE_H
#define GPUVET_REPORT_MEMTRACE_MEMTRACE_H

#include "report/json.h"
#include "report/trace/writer.h"

/* text.c */
void memtrace_text(const Result *result, Text *out);
/* "stride 4096 bytes: 32 sectors a request where 4 would do"; nothing without waste. */
void memtrace_advice(const Site *site, const Costs *costs, Text *out);

/* json.c. Turns a check's document into a memory trace's, and takes the reference. */
json_t *memtrace_json(json_t *document, const Result *result);
/* What a site is, without its costs. */
json_t *memtrace_json_site(const Site *site);

/* nvbit.c. "LDG.E.64" */
void memtrace_opcode(const Site *site, Text *out);

extern const WarpListener nvbit_listener, jsonl_listener;
/* Call it after each request. Returns whether more are wanted. */
bool memtrace_wrote(TraceWriter *writer, double part);

#endif
