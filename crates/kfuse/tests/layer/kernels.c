// Scenes about what sources and arguments mean.
#include "scene.h"

static void write_header(const char *text) {
    FILE *file = fopen("step.h", "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0) exit(1);
}

// One source is built twice, with a header that has changed and is gone before the first launch.
static void headers(void) {
    const char *source = "#include \"step.h\"\n"
                         "kernel void more(global uint *y, global const uint *x, uint a) {"
                         "  y[get_global_id(0)] = x[get_global_id(0)] + a + STEP; }";
    write_header("#define STEP 10");
    cl_kernel first = kernel_of(build(source, "-I ."), "more");
    write_header("#define STEP 20");
    cl_kernel second = kernel_of(build(source, "-I ."), "more");
    unlink("step.h");
    chain(first, 0, NULL), expect(y, 11);
    chain(second, 0, NULL), expect(y, 21);
}

// A kernel that does this to `a` must do the same in a chain as in a launch that is alone.
static void agrees_with_driver(const char *lines, const char *options) {
    char source[1000];
    snprintf(source, sizeof source,
             "kernel void more(global uint *y, global const uint *x, uint a) {\n%s\n"
             "  y[get_global_id(0)] = x[get_global_id(0)] + a; }", lines);
    cl_kernel more = kernel_of(build(source, options), "more");
    cl_uint added;
    apply(more, y, x, 0, NULL);
    CHECK(clEnqueueReadBuffer(cl.queue, y, CL_TRUE, 0, 4, &added, 0, NULL, NULL));
    chain(more, 0, NULL), expect(y, added + 1);
}

static void macros(void) {
    agrees_with_driver("#ifdef cl_intel_vec_len_hint\n a += 1000;\n#endif\n"
                       "#if __OPENCL_C_VERSION__ < 200\n a += 2000;\n#endif\n a += __OPENCL_VERSION__;", NULL);
    agrees_with_driver("#if INT_MIN < 0 && ULONG_MAX > UINT_MAX\n a += sizeof UINT_MAX;\n#endif", NULL);
}

// No condition names what the driver predefines.
static void hidden_macros(void) {
    agrees_with_driver("#define HINT cl_intel_vec_len_hint\n#define HAS(it) (it && HINT)\n#if HAS(1)\n a++;\n#endif", NULL);
    agrees_with_driver("/* The options say */ #if HINT\n a += 1000;\n#endif", "-D HINT=cl_intel_vec_len_hint");
    agrees_with_driver("#ifdef ATOMIC_VAR_INIT\n a++;\n#endif\n a += __OPENCL_C_VERSION__;", NULL);
}

// With a guard, a header that includes itself is read once. Without one it is read again.
static void recursive_header(void) {
    write_header("#ifndef STEP\n#define STEP\n#include \"step.h\"\n a += 10;\n#endif");
    agrees_with_driver("#include \"step.h\"", "-I .");
    write_header("#ifndef STEP\n#define STEP\n#include \"step.h\"\n#endif\n a += 10;");
    agrees_with_driver("#include \"step.h\"", "-I .");
}

// Two programs in one window have a kernel, a function and a table of one name.
static void namesakes(void) {
    const char *source = "constant uint table[] = {STEP, 0};\n"
                         "__attribute__((noinline)) uint step_of(uint a) { return table[a] * STEP; }\n"
                         "kernel void more(global uint *y, global const uint *x, uint a) {"
                         "  y[get_global_id(0)] = x[get_global_id(0)] + step_of(a); }";
    apply(kernel_of(build(source, "-DSTEP=3"), "more"), y, x, 0, NULL);
    apply(kernel_of(build(source, "-DSTEP=5"), "more"), y, y, 0, NULL);
    expect(y, 34);
}

// It asks for a kernel's sub-group size after the launch, to make sense of the results.
static void late_question(void) {
    const size_t group = 64;
    size_t size;
    chain(add, 2, NULL);
    CHECK(clGetKernelSubGroupInfo(add, cl.device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof group, &group,
                                  sizeof size, &size, NULL));
    expect(y, 3);
}

// The bytes that are padding in one member of a union are data in the other.
static void unions(void) {
    cl_kernel unite = kernel_of(program, "unite");
    for (cl_uint round = 1; round <= 2; round++) {
        cl_mem t = buffer();
        const cl_uint words[2] = {round << 16, 0};
        CHECK(clSetKernelArg(unite, 0, sizeof t, &t));
        CHECK(clSetKernelArg(unite, 1, sizeof x, &x));
        CHECK(clSetKernelArg(unite, 2, sizeof words, words));
        launch(unite, NULL), apply(add, y, t, 1, NULL);
        CHECK(clReleaseMemObject(t));
        expect(y, words[0] + 1);
    }
}

// Applies a kernel with one argument of any type, and checks that it has added this much.
static void apply_with(cl_kernel kernel, size_t size, const void *value, cl_uint added) {
    cl_mem t = buffer();
    CHECK(clSetKernelArg(kernel, 0, sizeof t, &t));
    CHECK(clSetKernelArg(kernel, 1, sizeof x, &x));
    CHECK(clSetKernelArg(kernel, 2, size, value));
    launch(kernel, NULL), apply(add, y, t, 1, NULL);
    CHECK(clReleaseMemObject(t));
    expect(y, added + 1);
}

static cl_kernel adding(const char *types, const char *parameter, const char *term) {
    char source[1000];
    snprintf(source, sizeof source,
             "%s\nkernel void more(global uint *y, global const uint *x, %s) {"
             "  y[get_global_id(0)] = x[get_global_id(0)] + (%s); }", types, parameter, term);
    return kernel_of(build(source, "-cl-std=CL2.0"), "more");
}

// Every bit of every field arrives, also of signalling NaNs, and also when it has changed.
static void odd_fields(void) {
    cl_kernel more = adding("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                            "typedef struct __attribute__((packed)) { char c; float f; short3 v; double d; half h; } Odd;",
                            "Odd a", "a.c + as_uint(a.f) + a.v.z + (uint)(as_ulong(a.d) >> 24) + as_ushort(a.h)");
    for (int round = 0; round < 3; round++) {
        const struct __attribute__((packed)) {
            cl_char c; cl_uint f; cl_short v[4]; cl_ulong d; cl_ushort h;
        } odd = {-1 - round, 0xff800001 + round, {1, 2, -300 * round, round}, 0x7ff0000005000000 + (round << 24), 0x7c01 + round};
        apply_with(more, sizeof odd, &odd, odd.c + odd.f + odd.v[2] + (cl_uint)(odd.d >> 24) + odd.h);
    }
}

// A number is no buffer, even if it equals a handle, and SVM behind a number is still reached.
static void disguises(void) {
    apply_with(adding("", "ulong a", "(uint)a"), sizeof x, &x, (cl_uint)(size_t)x);
    apply_with(adding("typedef struct { ulong it; } One;", "One a", "(uint)a.it"), sizeof x, &x, (cl_uint)(size_t)x);
    cl_kernel more = adding("", "ulong a", "*(global uint *)a");
    cl_uint *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0);
    CHECK(clSetKernelExecInfo(more, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof svm, &svm));
    for (cl_uint round = 0; round < 2; round++) {
        cl_uint *at = svm + round;
        apply_with(more, sizeof at, &at, *at = 7 + round);
    }
}

// OpenCL 3.1 allows local memory of no bytes.
static void empty_local(void) {
    cl_kernel more = adding("", "local uint *a", "5");
    if (clSetKernelArg(more, 2, 0, NULL) == CL_SUCCESS) apply_with(more, 0, NULL, 5);
}

int main(int argc, char **argv) {
    const Scene scenes[] = {
        SCENE(headers), SCENE(macros), SCENE(hidden_macros), SCENE(recursive_header), SCENE(namesakes), SCENE(unions),
        SCENE(odd_fields), SCENE(disguises), SCENE(empty_local), SCENE(late_question),
    };
    return play(scenes, sizeof scenes / sizeof *scenes, argc == 2 ? argv[1] : "");
}
