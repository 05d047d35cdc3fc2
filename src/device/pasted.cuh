/* For a function whose body the pass pastes into a kernel, since ptxas inlines nothing. It takes
 * and gives values in registers that the pass declares, and may leave by a label of the pass. */
#pragma once

#include "device/probe.cuh"

#define GIVEN(bits, constraint, name)                                                              \
    uint##bits##_t name;                                                                           \
    asm("mov.b" #bits " %0, %%gvq_" #name ";" : "=" constraint(name))

#define GIVE(bits, constraint, name, value)                                                        \
    asm volatile("mov.b" #bits " %%gvq_" #name ", %0;" ::constraint(value))
