/* Tells a signal to gpuvet's whole process group from one to gpuvet alone. The program has the
 * first kind already, and may take a second Ctrl-C for an order to quit at once. */
#ifndef GPUVET_CLI_WITNESS_H
#define GPUVET_CLI_WITNESS_H

#include <stdbool.h>

/* The signals in question must be blocked. */
void witness_start(void);
/* Must be asked once about each signal that gpuvet takes. False if it cannot tell. */
bool witness_saw(int number);
void witness_end(void);

#endif
