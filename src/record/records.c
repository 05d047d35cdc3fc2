/* The names of values that both the agent and the CLI show. */
#include "record/records.h"

#include "base/util.h"

const char *record_kind_name(uint32_t kind) {
    static const char *const names[] = {
        [FINDING_OUT_OF_BOUNDS] = "out-of-bounds",
        [FINDING_MISALIGNED] = "misaligned",
        [FINDING_NULL_ACCESS] = "null-access",
        [FINDING_USE_AFTER_FREE] = "use-after-free",
        [FINDING_DOUBLE_FREE] = "double-free",
        [FINDING_INVALID_FREE] = "invalid-free",
        [FINDING_LEAK] = "leak",
        [FINDING_DEVICE_FAULT] = "device-fault",
        [FINDING_NAN] = "nan",
    };
    return kind < COUNT_OF(names) && names[kind] ? names[kind] : "unknown";
}
