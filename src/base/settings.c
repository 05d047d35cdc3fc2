/* Carries the settings through the environment. */
#include "base/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

HOT_DATA Settings settings;

typedef struct {
    const char *name;
    size_t offset;
    bool is_text;
} Variable;

static const Variable variables[] = {
    {"GPUVET_RECORDING", offsetof(Settings, recording), true},
    {"GPUVET_KERNELS", offsetof(Settings, kernels), true},
    {"GPUVET_PATTERNS", offsetof(Settings, patterns), true},
    {"GPUVET_ONLY_PID", offsetof(Settings, only_pid), false},
    {"GPUVET_PADDING", offsetof(Settings, padding), false},
    {"GPUVET_MODE", offsetof(Settings, mode), false},
    {"GPUVET_LAUNCH_SKIP", offsetof(Settings, launch_skip), false},
    {"GPUVET_LAUNCH_COUNT", offsetof(Settings, launch_count), false},
    {"GPUVET_QUARANTINE_BYTES", offsetof(Settings, quarantine_bytes), false},
    {"GPUVET_NO_FRONT_ZONES", offsetof(Settings, no_front_zones), false},
    {"GPUVET_ZONE_BUDGET", offsetof(Settings, zone_budget), false},
    {"GPUVET_NO_SHORTCUTS", offsetof(Settings, no_shortcuts), false},
    {"GPUVET_SYNC", offsetof(Settings, sync), false},
    {"GPUVET_WAIT_LIMIT", offsetof(Settings, wait_limit), false},
    {"GPUVET_VALUES", offsetof(Settings, values), false},
    {"GPUVET_VALUE_RANKS", offsetof(Settings, value_ranks), true},
    {"GPUVET_DIGEST", offsetof(Settings, digest), false},
    {"GPUVET_NAN", offsetof(Settings, nan), false},
    {"GPUVET_INF", offsetof(Settings, inf), false},
    {"GPUVET_TYPES", offsetof(Settings, types), true},
    {"GPUVET_TIMES", offsetof(Settings, times), false},
    {"GPUVET_CAPTURE", offsetof(Settings, capture), true},
    {"GPUVET_CAPTURE_IS_OWN", offsetof(Settings, capture_is_own), false},
    {"GPUVET_CAPTURE_LIMIT", offsetof(Settings, capture_limit), false},
    {"GPUVET_PROBES", offsetof(Settings, probes), false},
    {"GPUVET_FULL", offsetof(Settings, full), false},
    {"GPUVET_KEEPS_BULK", offsetof(Settings, keeps_bulk), false},
    {"GPUVET_SIZE_LIMIT", offsetof(Settings, size_limit), false},
    {"GPUVET_SPACES", offsetof(Settings, spaces), false},
    {"GPUVET_INSTRUCTIONS", offsetof(Settings, instructions), false},
    {"GPUVET_BLOCKS_X", offsetof(Settings, blocks[0]), false},
    {"GPUVET_BLOCKS_Y", offsetof(Settings, blocks[1]), false},
    {"GPUVET_BLOCKS_Z", offsetof(Settings, blocks[2]), false},
    {"GPUVET_SAMPLE", offsetof(Settings, sample), false},
    {"GPUVET_IS_SHORT", offsetof(Settings, is_short), false},
    {"GPUVET_HOLDS", offsetof(Settings, holds), false},
    {"GPUVET_HOLD_LAUNCH", offsetof(Settings, hold_launch), false},
    {"GPUVET_CLI", offsetof(Settings, cli), false},
    {"GPUVET_LAST", offsetof(Settings, last), false},
    {"GPUVET_INSTANCES", offsetof(Settings, instances), false},
    {"GPUVET_BUFFER_BYTES", offsetof(Settings, buffer_bytes), false},
};

void settings_import(void) {
    for (const Variable *variable = variables; variable < variables + COUNT_OF(variables);
         variable++) {
        const char *value = secure_getenv(variable->name);
        void *field = (char *)&settings + variable->offset;
        if (!value || !*value)
            continue;
        /* A copy, since programs overwrite their environment to set a process title. */
        if (variable->is_text)
            *(const char **)field = strdup(value);
        else
            *(uint64_t *)field = strtoull(value, NULL, 10);
    }
    if (settings.only_pid && settings.only_pid != (uint64_t)getpid())
        settings.recording = NULL;
}

/* A default unsets its variable, so that nothing is inherited from an enclosing run. */
static int export_variable(const Variable *variable, const Settings *wanted) {
    const void *field = (const char *)wanted + variable->offset;
    char digits[24];
    const char *value = NULL;
    if (variable->is_text) {
        value = *(const char *const *)field;
    } else if (*(const uint64_t *)field) {
        snprintf(digits, sizeof digits, "%" PRIu64, *(const uint64_t *)field);
        value = digits;
    }
    return value ? setenv(variable->name, value, 1) : unsetenv(variable->name);
}

bool settings_export(const Settings *wanted, Error *error) {
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (export_variable(&variables[i], wanted) != 0)
            return error_set(error, "cannot set %s: %s", variables[i].name, strerror(errno));
    return true;
}
