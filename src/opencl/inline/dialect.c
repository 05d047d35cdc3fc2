/* Makes clang read a source as the device's own compiler would. No query lists that compiler's
 * macros, so a small kernel that it builds spells them out. Its answer is kept on disk. */
#include "base/cache.h"
#include "base/parts.h"
#include "opencl/inline/twins.h"

#include <ctype.h>

enum { LONGEST_ANSWER = 1 << 16 };

/* These are asked about always, since a header on disk may test them. They include all that clang
 * defines for SPIR of its own accord. */
static const char usual_names[] =
    "__OPENCL_VERSION__ __OPENCL_C_VERSION__ __ENDIAN_LITTLE__ __IMAGE_SUPPORT__ "
    "__EMBEDDED_PROFILE__ FP_FAST_FMA FP_FAST_FMAF FP_FAST_FMA_HALF "
    "CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE __SPIR__ __SPIR64__ __SPIR __SPIR64 __x86_64__ __aarch64__ "
    "POCL_DEVICE_ADDRESS_BITS __opencl_c_int64 __opencl_c_fp64 __opencl_c_images "
    "__opencl_c_3d_image_writes __opencl_c_read_write_images __opencl_c_atomic_order_acq_rel "
    "__opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device "
    "__opencl_c_atomic_scope_all_devices __opencl_c_device_enqueue __opencl_c_pipes "
    "__opencl_c_generic_address_space __opencl_c_program_scope_global_variables "
    "__opencl_c_subgroups __opencl_c_work_group_collective_functions cl_khr_fp16 cl_khr_fp64 "
    "cl_khr_subgroup_extended_types cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_ballot "
    "cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_shuffle cl_khr_subgroup_rotate "
    "cl_khr_subgroup_shuffle_relative cl_khr_subgroup_clustered_reduce cl_khr_extended_bit_ops "
    "cl_khr_integer_dot_product cl_ext_float_atomics ";

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static Span next_word(const char **at, const char *end) {
    while (*at < end && !is_word(**at))
        ++*at;
    const char *start = *at;
    while (*at < end && is_word(**at))
        ++*at;
    return (Span){start, (size_t)(*at - start)};
}

static bool starts_with_any(Span name, const char *const *prefixes) {
    while (*prefixes && !span_starts(name, *prefixes))
        prefixes++;
    return *prefixes;
}

/* Not the preprocessor's own, nor what an option sets, nor a header's guard. */
static bool may_be_the_devices(Span name) {
    static const char *const likely[] = {"__", "cl_", "CL_", "_CL", "POCL", "LLVM", NULL};
    static const char *const never[] = {"__has_", "__is_",  "__FILE",    "__LINE",   "__COUNTER",
                                        "__VA_",  "__DATE", "__TIME",    "__FAST_R", "__FINITE_M",
                                        "__INCL", "__BASE", "__builtin", NULL};
    while (name.size > 2 && name.data[name.size - 1] == '_')
        name.size--;
    bool is_guard = name.size > 2 && memcmp(name.data + name.size - 2, "_H", 2) == 0;
    return starts_with_any(name, likely) && !starts_with_any(name, never) && !is_guard;
}

/* `names` has a blank before and after each. */
static void add_name(Text *names, Span name) {
    size_t before = names->size;
    text_printf(names, "%.*s ", SPAN_ARGS(name));
    if (!names->failed && memmem(names->data, before, names->data + before - 1, name.size + 2))
        names->data[names->size = before] = '\0';
}

static void add_words(Text *names, Span text, bool (*wants)(Span)) {
    const char *at = text.data, *end = at + text.size;
    for (Span word; (word = next_word(&at, end)).size;)
        if (!wants || wants(word))
            add_name(names, word);
}

static void add_tested_names(Text *names, Span source) {
    const char *end = source.data + source.size;
    for (const char *at = source.data; (at = memchr(at, '#', (size_t)(end - at)));) {
        const char *last = at;
        while (last < end && (*last != '\n' || last[last[-1] == '\r' ? -2 : -1] == '\\'))
            last++;
        Span directive = next_word(&at, last);
        if (span_starts(directive, "if") || span_starts(directive, "elif"))
            add_words(names, (Span){at, (size_t)(last - at)}, may_be_the_devices);
        at = last;
    }
}

static void list_names(const Twin *twin, const Options *options, Text *names) {
    Text extensions = {0};
    driver_device_text(twin->device, CL_DEVICE_EXTENSIONS, &extensions);
    text_printf(names, " %s", usual_names);
    add_words(names, text_span(&extensions), NULL);
    text_free(&extensions);
    Span rest = text_span(&twin->units), name;
    for (Unit unit; units_next(&rest, &unit);)
        add_tested_names(names, unit.text);
    for (rest = text_span(&options->quoted_names); parts_next(&rest, &name);)
        add_name(names, name);
}

/* The answer has a line NAME(VALUE) for each macro that is defined. */
static void write_probe(Span names, Text *out) {
    text_puts(out, "#define GPUVET_QUOTE(x) #x\n#define GPUVET_VALUE(x) GPUVET_QUOTE((x))\n"
                   "constant char gpuvet_answer[] = \"\\n\"\n");
    const char *at = names.data;
    for (Span name; (name = next_word(&at, names.data + names.size)).size;)
        text_printf(out, "#ifdef %.*s\n\"%.*s\" GPUVET_VALUE(%.*s) \"\\n\"\n#endif\n",
                    SPAN_ARGS(name), SPAN_ARGS(name), SPAN_ARGS(name));
    text_printf(out,
                ";\nkernel void gpuvet_macros(global char *gpuvet_out) {\n"
                "for (int gpuvet_at = 0; gpuvet_at < sizeof gpuvet_answer && gpuvet_at < %d;\n"
                "gpuvet_at++) gpuvet_out[gpuvet_at] = gpuvet_answer[gpuvet_at];\n}\n",
                LONGEST_ANSWER);
}

static bool run_probe(const Twin *twin, cl_program program, Text *answer) {
    cl_context context = twin->context->object.handle;
    cl_command_queue queue = ocl.clCreateCommandQueue(context, twin->device, 0, NULL);
    cl_kernel kernel = ocl.clCreateKernel(program, "gpuvet_macros", NULL);
    cl_mem buffer = ocl.clCreateBuffer(context, CL_MEM_WRITE_ONLY, LONGEST_ANSWER, NULL, NULL);
    const size_t one = 1;
    cl_event ran;
    bool done =
        queue && kernel && buffer && text_reserve(answer, LONGEST_ANSWER) &&
        !ocl.clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&buffer) &&
        driver_await(queue,
                     ocl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, &ran),
                     &ran) &&
        !ocl.clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, LONGEST_ANSWER, answer->data, 0, NULL,
                                 NULL);
    answer->size = done ? strnlen(answer->data, LONGEST_ANSWER) : 0;
    if (buffer)
        ocl.clReleaseMemObject(buffer);
    if (kernel)
        ocl.clReleaseKernel(kernel);
    if (queue)
        ocl.clReleaseCommandQueue(queue);
    return done && answer->size && answer->size < LONGEST_ANSWER;
}

static bool ask_device(const Twin *twin, const char *source, const char *options, Text *answer,
                       Error *error) {
    static const cl_device_info facts[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
    Text question = {0};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        driver_device_text(twin->device, facts[i], &question);
    text_printf(&question, "%s%s", options, source);
    CacheKey key = cache_key_new("OpenCL macros");
    cache_key_add(&key, question.data, question.size);
    text_free(&question);
    if (cache_get(&key, answer))
        return true;
    cl_program program =
        ocl.clCreateProgramWithSource(twin->context->object.handle, 1, &source, NULL, NULL);
    if (!driver_build(&program, twin->device, options, error))
        return false;
    bool done = run_probe(twin, program, answer);
    ocl.clReleaseProgram(program);
    if (done)
        cache_put(&key, answer->data, answer->size);
    return done || error_set(error, "the device did not tell its macros");
}

static bool value_in(Span answer, Span name, Span *value) {
    const char *end = answer.data + answer.size;
    for (const char *at = answer.data, *next; at < end; at = next + 1) {
        next = memchr(at, '\n', (size_t)(end - at));
        next = next ? next : end;
        if ((size_t)(next - at) >= name.size + 2 && memcmp(at, name.data, name.size) == 0 &&
            at[name.size] == '(') {
            *value = (Span){at + name.size + 1, (size_t)(next - at) - name.size - 2};
            return true;
        }
    }
    return false;
}

static void imitate(Span names, Span answer, Options *options, Text *prelude) {
    Text extensions = {0}, standard = {0};
    text_puts(&extensions, "-cl-ext=-all");
    const char *at = names.data;
    for (Span name, value; (name = next_word(&at, names.data + names.size)).size;) {
        bool is_defined = value_in(answer, name, &value);
        if (is_defined && span_equal(name, value)) /* it takes arguments */
            text_printf(prelude, "#ifndef %.*s\n#define %.*s %.*s\n#endif\n", SPAN_ARGS(name),
                        SPAN_ARGS(name), SPAN_ARGS(name));
        else
            text_printf(prelude, "#undef %.*s\n", SPAN_ARGS(name));
        if (is_defined && !span_equal(name, value))
            text_printf(prelude, "#define %.*s %.*s\n", SPAN_ARGS(name), SPAN_ARGS(value));
        if (is_defined && (span_starts(name, "cl_") || span_starts(name, "__opencl_c_")))
            text_printf(&extensions, ",+%.*s", SPAN_ARGS(name));
        if (is_defined && span_is(name, "__OPENCL_C_VERSION__") && value.size == 3)
            text_printf(&standard, "-cl-std=CL%c.%c", value.data[0], value.data[1]);
    }
    parts_add(&options->clang, span_of("-Xclang"));
    parts_add(&options->clang, text_span(&extensions));
    if (options->standard.size || standard.size)
        parts_add(&options->clang,
                  text_span(options->standard.size ? &options->standard : &standard));
    prelude->failed |= extensions.failed || standard.failed;
    text_free(&extensions);
    text_free(&standard);
}

bool dialect_adopt(const Twin *twin, Options *options, Text *prelude, Error *error) {
    Text names = {0}, source = {0}, given = {0}, answer = {0};
    list_names(twin, options, &names);
    write_probe(text_span(&names), &source);
    text_printf(&given, "-w %.*s%.*s", SPAN_ARGS(text_span(&options->standard)),
                SPAN_ARGS(text_span(&options->quoted)));
    bool done = names.failed || source.failed || given.failed
                    ? error_set(error, "out of memory")
                    : ask_device(twin, source.data, given.data, &answer, error);
    if (done)
        imitate(text_span(&names), text_span(&answer), options, prelude);
    text_free(&names);
    text_free(&source);
    text_free(&given);
    text_free(&answer);
    return done;
}
