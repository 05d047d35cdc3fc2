/* Adds the options, and takes them away again. */
#include "opencl/additions.h"

#include "base/parts.h"
#include "opencl/inline/twins.h"

#include <stdio.h>

#define NAMES_OPTION "-cl-kernel-arg-info"
#define LINES_OPTION "-nv-line-info"

static bool is_nvidia(const Program *program) {
    return program->context && program->context->is_nvidia;
}

/* Of binaries, only a CPU's respond to the option for names. */
static unsigned wanted_for(const Program *program, const char *options) {
    bool names = program->from_source || (program->context && program->context->on_host);
    bool lines = program->from_source && is_nvidia(program) && ocl_twins_wanted();
    options = options ? options : "";
    return (names && !strstr(options, NAMES_OPTION) ? ADDED_NAMES : 0) |
           (lines && !strstr(options, LINES_OPTION) ? ADDED_LINES : 0);
}

/* Additions go first, where no unfinished option can swallow them. */
static cl_int forward(Program *program, const BuildRequest *request, unsigned added,
                      ProgramNotify notify, void *data) {
    static const char *const texts[] = {"", NAMES_OPTION, LINES_OPTION,
                                        (LINES_OPTION " " NAMES_OPTION)};
    const char *options = request->options;
    char *extended = NULL;
    if (added &&
        asprintf(&extended, "%s%s%s", texts[added], options ? " " : "", options ? options : "") < 0)
        extended = NULL;
    if (program) {
        program->added = extended ? added : 0;
        program->had_options = options != NULL;
    }
    options = extended ? extended : options;
    cl_int status = request->only_compiles
                        ? ocl.clCompileProgram(request->handle, request->device_count,
                                               request->devices, options, request->part_count,
                                               request->parts, request->header_names, notify, data)
                        : ocl.clBuildProgram(request->handle, request->device_count,
                                             request->devices, options, notify, data);
    free(extended);
    return status;
}

static bool is_failure(cl_int status) {
    return status == CL_BUILD_PROGRAM_FAILURE || status == CL_COMPILE_PROGRAM_FAILURE ||
           status == CL_LINK_PROGRAM_FAILURE;
}

/* As in "<kernel>:4:11: error: ". Such a build is not repeated, since the compiler prints too. */
static bool has_error_in_source(const Program *program) {
    Text log;
    ocl_program_text(program->object.handle, program->context->first_device, CL_PROGRAM_BUILD_LOG,
                     &log);
    const char *error = log.size ? strstr(log.data, ": error: ") : NULL, *column = error;
    while (column && column > log.data && column[-1] >= '0' && column[-1] <= '9')
        column--;
    bool has_place = column != error && column > log.data && column[-1] == ':';
    text_free(&log);
    return has_place;
}

static void note_loss(unsigned lost) {
    model_note(NOTE_INFO, 1,
               "NVIDIA's compiler failed when gpuvet asked it for %s, and may have said so. The "
               "program was built without, so its findings have none",
               lost == ADDED_LINES   ? "line numbers"
               : lost == ADDED_NAMES ? "the names of arguments"
                                     : "lines and names");
}

/* The options, and then the name and the text of each header. Each ends in a NUL. */
static void keep_recipe(Program *program, const BuildRequest *request) {
    Text recipe = {0};
    const char *options = request->options ? request->options : "";
    parts_add(&recipe, (Span){options, strlen(options) + 1});
    for (cl_uint i = 0; i < request->part_count; i++) {
        Text source;
        ocl_program_text(request->parts[i], NULL, CL_PROGRAM_SOURCE, &source);
        parts_add(&recipe, (Span){request->header_names[i], strlen(request->header_names[i]) + 1});
        parts_add(&recipe, (Span){source.size ? source.data : "", source.size + 1});
        text_free(&source);
    }
    ocl_lock();
    text_free(&program->recipe);
    program->recipe = recipe;
    ocl_unlock();
}

/* The program must not hear of a failed try, so its callback is called from here. */
cl_int additions_build(Program *program, const BuildRequest *request, ProgramNotify notify,
                       void *data) {
    unsigned wanted = program ? wanted_for(program, request->options) : 0, added = wanted;
    if (!wanted || !is_nvidia(program) || (data && !notify))
        return forward(program, request, wanted, notify, data);
    cl_int status = forward(program, request, added, NULL, NULL);
    while (added && is_failure(status) && !has_error_in_source(program)) {
        added = (added - 1) & wanted;
        status = forward(program, request, added, NULL, NULL);
    }
    if (status == CL_SUCCESS && added != wanted)
        note_loss(wanted & ~added);
    if (status == CL_SUCCESS && request->only_compiles)
        keep_recipe(program, request);
    if (notify && (status == CL_SUCCESS || is_failure(status)))
        notify(request->handle, data);
    return status;
}

static void compile_again(Program *part, Span recipe) {
    VEC(cl_program) headers = {0};
    VEC(const char *) names = {0};
    Span options, name, text;
    bool done = parts_next(&recipe, &options);
    while (done && parts_next(&recipe, &name) && parts_next(&recipe, &text))
        done = vec_push(&names, name.data) &&
               vec_push(&headers, ocl.clCreateProgramWithSource(part->context->object.handle, 1,
                                                                &text.data, NULL, NULL));
    if (done)
        forward(part,
                &(BuildRequest){part->object.handle,
                                .options = part->had_options ? options.data : NULL, true,
                                (cl_uint)headers.count, headers.items, names.items},
                0, NULL, NULL);
    VEC_EACH (header, &headers)
        if (*header)
            ocl.clReleaseProgram(*header);
    vec_free(&headers);
    vec_free(&names);
}

static bool links(cl_context context, const BuildRequest *request) {
    cl_int status;
    cl_program trial =
        ocl.clLinkProgram(context, request->device_count, request->devices, request->options,
                          request->part_count, request->parts, NULL, NULL, &status);
    if (trial)
        ocl.clReleaseProgram(trial);
    return !is_failure(status);
}

void additions_ready_link(cl_context context, const BuildRequest *request) {
    enum { UNTRIED, SOUND, BROKEN } link = UNTRIED;
    unsigned lost = 0;
    for (cl_uint i = 0; request->parts && i < request->part_count && link != SOUND; i++) {
        Program *part = ocl_object_find(CLASS_PROGRAM, request->parts[i]);
        Text recipe = {0};
        ocl_lock();
        if (part && part->added)
            text_append(&recipe, part->recipe.data, part->recipe.size);
        ocl_unlock();
        if (part && recipe.size && link == UNTRIED)
            link = links(context, request) ? SOUND : BROKEN;
        if (part && recipe.size && link == BROKEN) {
            lost |= part->added;
            compile_again(part, text_span(&recipe));
        }
        text_free(&recipe);
        ocl_object_drop(part);
    }
    if (lost && links(context, request))
        note_loss(lost);
}

static size_t cut_out(char *options, const char *option) {
    char *start = strstr(options, option);
    if (!start)
        return 0;
    const char *rest = start + strlen(option);
    rest += *rest == ' ';
    memmove(start, rest, strlen(rest) + 1);
    return (size_t)(rest - start);
}

size_t additions_hide(const Program *program, char *options) {
    size_t cut = program->added & ADDED_LINES ? cut_out(options, LINES_OPTION) : 0;
    return cut + (program->added & ADDED_NAMES ? cut_out(options, NAMES_OPTION) : 0);
}
