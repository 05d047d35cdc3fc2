/* Lines that start as compute-sanitizer's do, among the text. CTest takes each that goes on with a
 * capitalised word for a defect of that name. They never have the program's text. */
#ifndef GPUVET_REPORT_MARKS_H
#define GPUVET_REPORT_MARKS_H

#include "analysis/result.h"
#include "base/text.h"

void marks_finding(const Finding *finding, Text *out);
/* A defect for whatever escaped the check against the user's wish, and the number of all. */
void marks_end(const Result *result, Text *out);

#endif
