/* Kernels whose faults only inline checks see, and what those checks must leave as it is. */
#include "harness.h"

#include <unistd.h>

enum { ITEMS = 64, ROW = ITEMS * sizeof(cl_int) };

static const char accesses_source[] = {
#include "accesses.inc"
    0};

static void launch_group(cl_kernel kernel) {
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(ITEMS), SIZES(ITEMS), NOW));
}

static cl_kernel kernel_of(cl_program from, const char *name) {
    cl_kernel kernel = clCreateKernel(from, name, &status);
    OK(status);
    return kernel;
}

/* Takes over the program, whose kernel has the arguments of those in accesses.cl. */
static void run_with(cl_program from, const char *name, cl_mem in) {
    cl_kernel kernel = kernel_of(from, name);
    cl_mem out = keep(new_buffer(ROW, 0)), table = keep(new_buffer(ROW, CL_MEM_READ_ONLY));
    cl_int shift = faulty;
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    SET(kernel, 2, table);
    OK(clSetKernelArg(kernel, 3, ROW, NULL));
    SET(kernel, 4, shift);
    launch_group(kernel);
    show_buffer(out);
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(from));
}

static void run(cl_program from, const char *name) {
    run_with(from, name, keep(new_buffer(ROW, 0)));
}

static cl_program accesses(void) {
    return new_program(accesses_source, NULL);
}

/* The variable TEST_KERNELS names them, with blanks between. */
CASE(named_kernels) {
    char *names = getenv("TEST_KERNELS");
    cl_program all = accesses();
    for (const char *name; (name = strsep(&names, " "));) {
        OK(clRetainProgram(all));
        run(all, name);
    }
    OK(clReleaseProgram(all));
}

CASE(read_past_a_sub_buffer) {
    cl_mem parent = keep(new_buffer(3 * 4096, 0));
    run_with(accesses(), "read_past", keep(new_sub_buffer(parent, 4096, ROW)));
}

CASE(read_before_a_sub_buffer) {
    cl_mem parent = keep(new_buffer(3 * 4096, 0));
    run_with(accesses(), "read_before", keep(new_sub_buffer(parent, 4096, ROW)));
}

CASE(read_past_host_memory) {
    static _Alignas(4096) cl_int cells[2 * ITEMS];
    run_with(accesses(), "read_past",
             keep(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, ROW, cells, NULL)));
}

CASE(read_through_null) {
    run_with(accesses(), "read_before", faulty ? NULL : keep(new_buffer(ROW, 0)));
}

static cl_program from_source(const char *source) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

#define SIGNATURE                                                                                  \
    "(global int *out, global int *in, constant int *table, local int *scratch, int shift)"
#define READER(index)                                                                              \
    "kernel void reader" SIGNATURE " {\nint id = get_global_id(0);\nout[id] = in[" index "];\n}\n"

CASE(read_in_a_linked_library) {
    cl_program header = from_source("int fetch(global int *from, int at);\n#define STEP 1\n");
    cl_program parts[] = {
        from_source(
            "#include \"own/fetch.h\"\nkernel void reader" SIGNATURE " {\n"
            "int id = get_global_id(0); out[id] = fetch(in, id + STEP * shift) + BIAS; }\n"),
        from_source("\n\n\n\nint fetch(global int *from, int at) {\nreturn from[at];\n}\n")};
    OK(clCompileProgram(parts[0], 1, &device, "-D BIAS=3", 1, &header,
                        (const char *[]){"own/fetch.h"}, NULL, NULL));
    OK(clCompileProgram(parts[1], 1, &device, NULL, 0, NULL, NULL, NULL, NULL));
    cl_program linked = clLinkProgram(context, 1, &device, NULL, 2, parts, NULL, NULL, &status);
    OK(status);
    OK(clReleaseProgram(header));
    OK(clReleaseProgram(parts[0]));
    OK(clReleaseProgram(parts[1]));
    run(linked, "reader");
}

CASE(read_after_a_line_directive) {
    run(new_program("#line 40 \"reader.cl\"\n" READER("id + shift"), ""), "reader");
}

CASE(read_after_a_second_build) {
    cl_program twice = new_program(READER("id + STEP * shift"), "-DSTEP=0");
    OK(clRetainProgram(twice));
    run(twice, "reader");
    OK(clBuildProgram(twice, 0, NULL, "-DSTEP=1", NULL, NULL));
    run(twice, "reader");
}

static void CL_CALLBACK set_flag(cl_program built, void *flag) {
    (void)built;
    *(_Atomic bool *)flag = true;
}

CASE(read_after_a_build_with_a_callback) {
    static _Atomic bool is_built;
    cl_program later = from_source(READER("id + shift"));
    OK(clBuildProgram(later, 0, NULL, NULL, set_flag, (void *)&is_built));
    while (!is_built)
        usleep(1000);
    run(later, "reader");
}

/* The binary is in the file TEST_BINARY, which the first run writes. */
CASE(read_in_a_saved_binary) {
    static unsigned char binary[1 << 22];
    FILE *file = fopen(getenv("TEST_BINARY"), "rb");
    size_t size = file ? fread(binary, 1, sizeof binary, file) : 0;
    cl_program made;
    if (file) {
        made = clCreateProgramWithBinary(context, 1, &device, &size,
                                         (const unsigned char *[]){binary}, NULL, NULL);
        OK(clBuildProgram(made, 1, &device, "", NULL, NULL));
    } else {
        made = new_program(READER("id + shift"), "");
        OK(clGetProgramInfo(made, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        OK(clGetProgramInfo(made, CL_PROGRAM_BINARIES, sizeof(char *), (unsigned char *[]){binary},
                            NULL));
        file = fopen(getenv("TEST_BINARY"), "wb");
        OK(!file || fwrite(binary, 1, size, file) != size);
    }
    fclose(file);
    run(made, "reader");
}

/* The options are in TEST_OPTIONS, and the source of `reader` in TEST_SOURCE. */
CASE(given_source) {
    cl_program given = from_source(getenv("TEST_SOURCE"));
    cl_int built = clBuildProgram(given, 0, NULL, getenv("TEST_OPTIONS"), NULL, NULL);
    if (built == CL_SUCCESS) {
        run(given, "reader");
        return;
    }
    static char log[1 << 16];
    OK(clGetProgramBuildInfo(given, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    printf("%d: %s\n", built, log);
    OK(clReleaseProgram(given));
}

/* The source is in TEST_SOURCE, and may include "seven.h". */
CASE(given_part) {
    cl_program part = from_source(getenv("TEST_SOURCE")), header = from_source("#define SEVEN 7");
    OK(clCompileProgram(part, 0, NULL, "-DTWO=2", 1, &header, (const char *[]){"seven.h"}, NULL,
                        NULL));
    OK(clReleaseProgram(header));
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 1, &part, NULL, NULL, &status);
    OK(status);
    OK(clReleaseProgram(part));
    run(linked, "reader");
}

CASE(read_in_two_dimensions_with_an_offset) {
    cl_program own = new_program("kernel void rows(global int *out, global int *in, int shift) {\n"
                                 "int id = (get_global_id(1) - 20) * 8 + get_global_id(0) - 10;\n"
                                 "out[id] = in[id + shift];\n}\n",
                                 "");
    cl_kernel kernel = kernel_of(own, "rows");
    cl_mem out = keep(new_buffer(ROW, 0)), in = keep(new_buffer(ROW, 0));
    cl_int shift = faulty;
    SET(kernel, 0, out);
    SET(kernel, 1, in);
    SET(kernel, 2, shift);
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, SIZES(10, 20), SIZES(8, 8), SIZES(4, 2), NOW));
    show_buffer(out);
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(own));
}

CASE(svm_freed_behind_a_stored_pointer) {
    cl_int *block = new_svm(BYTES), *table = new_svm(sizeof block);
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, table, (const void *)&block, sizeof block, NOW));
    cl_kernel kernel = kernel_named("follow");
    OK(clSetKernelArgSVMPointer(kernel, 0, table));
    OK(launch(kernel, 1));
    OK(clFinish(queue));
    if (faulty)
        clSVMFree(context, block);
    OK(launch(kernel, 1));
    OK(clFinish(queue));
    if (!faulty)
        clSVMFree(context, block);
    clSVMFree(context, table);
}

CASE(svm_in_a_struct) {
    cl_program own = new_program("typedef struct { int shift; ulong address; } View;\n"
                                 "kernel void view(global int *out, View in) {\n"
                                 "int id = get_global_id(0);\n"
                                 "out[id] = ((global int *)in.address)[id + in.shift];\n}\n",
                                 "");
    struct {
        cl_int shift;
        cl_int *address;
    } view = {faulty, new_svm(ROW)};
    cl_kernel kernel = kernel_of(own, "view");
    cl_mem out = keep(new_buffer(ROW, 0));
    SET(kernel, 0, out);
    SET(kernel, 1, view);
    launch_group(kernel);
    show_buffer(out);
    clSVMFree(context, view.address);
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(own));
}

CASE(attributes_survive) {
    cl_program own = new_program(
        "__attribute__((reqd_work_group_size(32, 1, 1))) __attribute__((vec_type_hint(float4)))\n"
        "kernel void sized(global int *out) {\n"
        "local int all[32]; all[get_local_id(0)] = get_local_size(0);\n"
        "barrier(CLK_LOCAL_MEM_FENCE); out[get_global_id(0)] = all[31 - get_local_id(0)]; }\n",
        "");
    cl_kernel kernel = kernel_of(own, "sized"), clone = clCloneKernel(kernel, NULL);
    cl_mem out = keep(new_buffer(ROW, 0));
    SET(kernel, 0, out);
    SHOW(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(ITEMS), SIZES(32), NOW));
    SHOW(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(ITEMS), SIZES(16), NOW));
    SHOW(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(ITEMS), NULL, NOW));
    show_buffer(out);
    for (cl_kernel each = kernel; each; each = each == kernel ? clone : NULL) {
        char attributes[256] = "";
        cl_uint count;
        size_t sizes[3];
        cl_ulong memory;
        OK(clGetKernelInfo(each, CL_KERNEL_ATTRIBUTES, sizeof attributes, attributes, NULL));
        OK(clGetKernelInfo(each, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
        OK(clGetKernelWorkGroupInfo(each, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sizes,
                                    sizes, NULL));
        OK(clGetKernelWorkGroupInfo(each, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof memory, &memory,
                                    NULL));
        printf("%s, %u, %zu, %lu\n", attributes, count, sizes[0], (unsigned long)memory);
        SHOW(clSetKernelArg(each, 1, 32, attributes));
    }
    if (clone)
        OK(clReleaseKernel(clone));
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(own));
}
