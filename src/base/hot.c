/* The variables of hot.h. */
#include "base/hot.h"

_Thread_local int *hot_own_errno;
