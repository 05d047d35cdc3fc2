/* A program's *twin* is its code with checks, built for one device. The program's own objects stay
 * as they are, and a launch runs the twin's kernel instead. So no query, clone or saved binary can
 * show the checks. Thread-safe. */
#ifndef GPUVET_OPENCL_INLINE_TWINS_H
#define GPUVET_OPENCL_INLINE_TWINS_H

#include "manifest/manifest.h"
#include "opencl/programs.h"

#include <pthread.h>

#define SOURCE_NAME "<source>"

struct Twin {
    atomic_uint holds;
    Context *context; /* held */
    cl_device_id device;
    Text options; /* for the driver */
    /* A row of parts, with three for each source or header: its name, its text and its bitcode. */
    Text units;
    atomic_bool is_outdated; /* its program has been built again */

    pthread_mutex_t lock; /* held while it is being built; after that the rest is constant */
    uint32_t failure;     /* string: why there is no such code */
    cl_program program;
    Manifest manifest;
};

typedef struct {
    Span name, text, bitcode;
} Unit;

bool ocl_twins_wanted(void);
/* Comes before the driver's call, whose callback may launch. Returns what the program had. */
Twins ocl_twins_replace(const BuildRequest *request);
/* Comes after it, and puts those back if the call failed. */
void ocl_twins_settle(cl_program handle, Twins former, cl_int status);
void ocl_twins_link(const BuildRequest *request);
/* Copies a program's or a kernel's list, and holds its twins. */
Twins ocl_twins_share(const Twins *twins);
void ocl_twins_free(Twins *twins);
/* The one for a device or for its parent, not held; or NULL. The list must be constant. */
Twin *ocl_twins_find(const Twins *twins, cl_device_id device);

/* With one hold, or NULL. */
Twin *ocl_twin_new(Context *context, cl_device_id device);
void ocl_twin_drop(Twin *twin);
void ocl_twin_fail(Twin *twin, const char *cause);
/* Builds it on first use. `original` is the program's own. False if it has a failure. */
bool ocl_twin_build(Twin *twin, cl_program original);

/* units.c */
void units_add(Text *units, Unit unit);
bool units_next(Span *rest, Unit *unit);
/* Whether a file's name in the code stands for a source that the program gave as a string. */
bool units_is_unnamed(const char *file);
/* The text of a line, as #line directives number it; empty if there is not exactly one. */
Span units_line(Span units, const char *file, uint32_t line);

/* binaries.c: a binary that the program saves is known again, by its hash, when it is loaded. */
cl_int ocl_program_info(Call *call, cl_program handle, cl_program_info name, size_t room,
                        void *value, size_t *size);
void ocl_binaries_recall(cl_program handle, cl_uint count, const cl_device_id *devices,
                         const size_t *sizes, const unsigned char **binaries);

/* The two routes. Each fills in the twin's manifest and program. */
bool ocl_ptx_build(Twin *twin, cl_program original, Error *error);
bool ocl_spir_build(Twin *twin, Error *error);
/* Compiles the first unit, of which the others are headers, and sets the twin's options. */
bool ocl_spir_compile(Twin *twin, const char *options, Error *error);

/* driver.c: small jobs for the driver. */
void driver_device_text(cl_device_id device, cl_device_info name, Text *out);
/* Builds a new program, which may be NULL. On failure releases it, and quotes its log. */
bool driver_build(cl_program *program, cl_device_id device, const char *options, Error *error);
cl_program driver_load(const Twin *twin, Span binary);
/* Waits within a limit for the event of a command that had this status, and releases it. */
bool driver_await(cl_command_queue queue, cl_int status, const cl_event *event);

/* options.c */
typedef struct {
    Text clang;    /* a row of parts */
    Text macros;   /* as directives, which follow the device's own */
    Text driver;   /* what still matters once the code is compiled */
    Text standard; /* -cl-std=..., or empty */
    /* Definitions with quotes, which drivers read in different ways; and their names as a row. */
    Text quoted, quoted_names;
} Options;
bool options_translate(const char *given, Options *out, Error *error);
void options_free(Options *options);

/* dialect.c. Adds what makes clang define the macros and extensions that the device's compiler
 * does. */
bool dialect_adopt(const Twin *twin, Options *options, Text *prelude, Error *error);

#endif
