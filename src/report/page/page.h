/* The report page: one file with its data, style and scripts. The scripts make the whole document
 * from the data, whose layout data.d.ts gives, and never take its text for markup. */
#ifndef GPUVET_REPORT_PAGE_PAGE_H
#define GPUVET_REPORT_PAGE_PAGE_H

#include "report/export.h"
#include "report/json_value.h"

/* page.c. Takes the reference. */
void page_write(TraceWriter *writer, json_t *data);

/* Each gives one key of the data, or NULL if memory ran out. */
json_t *page_activity(const Timeline *timeline);
json_t *page_memory(const Timeline *timeline);
/* Also NULL, with the cause, if the chosen steps are not there. */
json_t *page_steps(const Export *job, Error *error);

#endif
