/* NVIDIA's compiler fails on some correct programs if it is asked for line numbers, CLBlast's among
 * them. Those are then built as the program asked. */
#include "opencl/inline/twins.h"

bool lines_may_be_to_blame(const Program *program, cl_int status) {
    if (status != CL_BUILD_PROGRAM_FAILURE && status != CL_COMPILE_PROGRAM_FAILURE)
        return false;
    Text log;
    ocl_program_text(program->object.handle, program->context->first_device, CL_PROGRAM_BUILD_LOG,
                     &log);
    bool has_place = log.size && strstr(log.data, ": error: ");
    text_free(&log);
    return !has_place;
}

void lines_note_loss(void) {
    model_note(
        NOTE_INFO, 1,
        "NVIDIA's compiler failed when gpuvet asked it for line numbers, and may have said so. "
        "The program was built without, so its findings have none");
}

static void compile_again(const Program *part, const Twin *twin) {
    VEC(cl_program) headers = {0};
    VEC(char *) names = {0};
    Span rest = text_span(&twin->units);
    Unit unit;
    bool done = units_next(&rest, &unit);
    while (done && units_next(&rest, &unit)) {
        const char *text = unit.text.size ? unit.text.data : "";
        done = vec_push(&names, strndup(unit.name.data, unit.name.size)) &&
               vec_push(&headers, ocl.clCreateProgramWithSource(twin->context->object.handle, 1,
                                                                &text, &unit.text.size, NULL));
    }
    Text options = {0};
    text_printf(&options, "%s %.*s", part->added ? ARGUMENTS_OPTION : "",
                SPAN_ARGS(text_span(&twin->options)));
    if (done && !options.failed)
        ocl.clCompileProgram(part->object.handle, 1, &twin->device, options.data,
                             (cl_uint)headers.count, headers.items, (const char **)names.items,
                             NULL, NULL);
    VEC_EACH (header, &headers)
        if (*header)
            ocl.clReleaseProgram(*header);
    VEC_EACH (name, &names)
        free(*name);
    vec_free(&headers);
    vec_free(&names);
    text_free(&options);
}

bool lines_remove(const cl_program *parts, cl_uint count) {
    bool had_some = false;
    for (cl_uint i = 0; parts && i < count; i++) {
        Program *part = ocl_object_find(CLASS_PROGRAM, parts[i]);
        Twins twins = part && atomic_exchange(&part->added_lines, false)
                          ? ocl_twins_share(&part->twins)
                          : (Twins){0};
        VEC_EACH (twin, &twins)
            compile_again(part, *twin);
        had_some |= twins.count > 0;
        ocl_twins_free(&twins);
        ocl_object_drop(part);
    }
    return had_some;
}
