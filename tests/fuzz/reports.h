/* Does with a recording what `gpuvet report` and `gpuvet diff` do, in this process. */
#ifndef GPUVET_TESTS_REPORTS_H
#define GPUVET_TESTS_REPORTS_H

#include "analysis/analysis.h"

/* Reads it into the analysis, and concludes. False if it is refused. */
bool reports_read(Analysis *analysis, const char *folder, Error *error);
/* Writes it in each format that its kind has, and checks that JSON is JSON. */
void reports_write_all(const char *folder);
/* Writes it as the page or one of the exports, whichever the number picks. */
void reports_export(const char *folder, size_t pick);
/* Compares two traces, or two recordings of steps. */
void reports_compare(const char *first, const char *second);

#endif
