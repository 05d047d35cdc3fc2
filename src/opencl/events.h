/* Events, and the ways in which the host learns that a command has ended. */
#ifndef GPUVET_OPENCL_EVENTS_H
#define GPUVET_OPENCL_EVENTS_H

#include "opencl/queues.h"
#include "tools/patience.h"

/* Does nothing for NULL, or for an event that is known already. */
void ocl_event_add(cl_event handle);
/* The execution status, or the error of asking for it. */
cl_int ocl_event_status(cl_event handle);
WorkState ocl_event_state(cl_event handle);

void ocl_user_event_add(cl_event handle);
cl_int ocl_user_event_set(Call *call, cl_event handle, cl_int status);
bool ocl_user_events_unset(void);
/* Whether the program has ever given one an error, which ends the commands that wait for it. */
bool ocl_user_events_cancelled(void);

cl_int ocl_wait_for_events(Call *call, cl_uint count, const cl_event *events);
cl_int ocl_event_info(Call *call, cl_event handle, cl_event_info name, size_t room, void *value,
                      size_t *size);
cl_int ocl_event_watch(Call *call, cl_event handle, cl_int when, EventNotify notify, void *data);

#endif
