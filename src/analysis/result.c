/* The names of the values in a result. */
#include "analysis/result.h"

static const char *name_of(const char *const *names, size_t count, uint32_t value) {
    return value < count && names[value] ? names[value] : "unknown";
}

const char *result_access_name(uint32_t access) {
    static const char *const names[] = {
        [ACCESS_READ] = "read", [ACCESS_WRITE] = "write", [ACCESS_ATOMIC] = "atomic"};
    return access == ACCESS_NONE ? NULL : name_of(names, COUNT_OF(names), access);
}

const char *result_space_name(uint32_t space) {
    static const char *const names[] = {
        [SPACE_GLOBAL] = "global",     [SPACE_SHARED] = "shared", [SPACE_LOCAL] = "local",
        [SPACE_CONSTANT] = "constant", [SPACE_HEAP] = "heap",
    };
    return name_of(names, COUNT_OF(names), space);
}

const char *result_level_name(uint32_t level) {
    static const char *const names[] = {
        [LEVEL_NONE] = "none",
        [LEVEL_GUARD] = "guard",
        [LEVEL_DEEP] = "deep",
        [LEVEL_INLINE] = "inline",
    };
    return name_of(names, COUNT_OF(names), level);
}

const char *result_note_name(uint32_t kind) {
    static const char *const names[] = {
        [NOTE_INFO] = "note", [NOTE_UNCHECKED] = "unchecked", [NOTE_LOSS] = "loss"};
    return name_of(names, COUNT_OF(names), kind);
}

const ObjectType *result_object_type(uint32_t kind) {
    static const ObjectType types[] = {
        [OBJECT_NONE] = {"unknown", "buffer", false},
        [OBJECT_DEVICE] = {"device", "device buffer", true},
        [OBJECT_MANAGED] = {"managed", "managed buffer", true},
        [OBJECT_PINNED] = {"pinned", "pinned host buffer", true},
        [OBJECT_REGISTERED] = {"registered", "registered host buffer", true},
        [OBJECT_STREAM_ORDERED] = {"stream-ordered", "stream-ordered buffer", true},
        [OBJECT_MAPPED] = {"mapped", "mapped range", true},
        [OBJECT_GRAPH] = {"graph", "graph allocation", false},
        [OBJECT_VARIABLE] = {"variable", "variable", false},
        [OBJECT_IMPORTED] = {"imported", "imported buffer", false},
        [OBJECT_CL_BUFFER] = {"cl-buffer", "OpenCL buffer", true},
        [OBJECT_CL_SVM] = {"cl-svm", "OpenCL SVM buffer", true},
        [OBJECT_CL_IMAGE] = {"cl-image", "OpenCL image", true},
        [OBJECT_CL_KERNEL] = {"cl-kernel", "OpenCL kernel", true},
        [OBJECT_CL_PROGRAM] = {"cl-program", "OpenCL program", true},
        [OBJECT_CL_QUEUE] = {"cl-queue", "OpenCL queue", true},
        [OBJECT_CL_EVENT] = {"cl-event", "OpenCL event", true},
        [OBJECT_HEAP] = {"heap", "device heap block", true},
    };
    return &types[kind < COUNT_OF(types) && types[kind].name ? kind : OBJECT_NONE];
}
