// A scene is a small program that shows one thing to the layer, and checks its own results.
// A file of scenes takes the name of one as its argument.
#define _GNU_SOURCE
#include "client.h"
#include <unistd.h>

enum { N = 4096, BYTES = 4 * N, ROUNDS = 6 };

static const char *const usual =
    "#define I get_global_id(0)\n"
    "kernel void add(global uint *y, global const uint *x, uint a) { y[I] = x[I] + a; }\n"
    "kernel void say(global const uint *x) { if (I == 1) printf(\"said %u\\n\", x[1]); }\n"
    "global uint calls;\n"
    "kernel void count(global uint *y) { if (I == 0) y[0] = ++calls; }\n"
    "typedef union { struct { uchar tag; uint word; } padded; uint words[2]; } Both;\n"
    "kernel void unite(global uint *y, global const uint *x, Both a) { y[I] = x[I] + a.words[0]; }\n";

static Setup cl;
static cl_program program;
static cl_kernel add;
static cl_mem x, y;

static cl_program build(const char *source, const char *options) {
    cl_int code;
    cl_program built = clCreateProgramWithSource(cl.context, 1, &source, NULL, &code);
    CHECK(code);
    CHECK(clBuildProgram(built, 0, NULL, options, NULL, NULL));
    return built;
}

// Holds 0, 1, 2 and so on.
static cl_mem buffer(void) {
    static cl_uint iota[N];
    for (cl_uint i = 0; i < N; i++) iota[i] = i;
    cl_int code;
    cl_mem made = clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, BYTES, iota, &code);
    CHECK(code);
    return made;
}

static void launch(cl_kernel kernel, cl_event *event) {
    const size_t items = N;
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, NULL, 0, NULL, event));
}

static void apply(cl_kernel kernel, cl_mem to, cl_mem from, cl_uint a, cl_event *event) {
    CHECK(clSetKernelArg(kernel, 0, sizeof to, &to));
    CHECK(clSetKernelArg(kernel, 1, sizeof from, &from));
    CHECK(clSetKernelArg(kernel, 2, sizeof a, &a));
    launch(kernel, event);
}

// Makes `y` hold `x + a + 1`, through a temporary that it releases.
static void chain(cl_kernel kernel, cl_uint a, cl_event *event) {
    cl_mem t = buffer();
    apply(kernel, t, x, a, NULL);
    apply(add, y, t, 1, event);
    CHECK(clReleaseMemObject(t));
}

static void expect(cl_mem in, cl_uint added) {
    static cl_uint found[N], expected[N];
    CHECK(clEnqueueReadBuffer(cl.queue, in, CL_TRUE, 0, BYTES, found, 0, NULL, NULL));
    for (cl_uint i = 0; i < N; i++) expected[i] = i + added;
    compare(found, expected, N);
}

typedef struct {
    const char *name;
    void (*play)(void);
} Scene;

#define SCENE(name) {#name, name}

// Gives the exit status.
static int play(const Scene *scenes, size_t count, const char *name) {
    // A scene that hangs fails.
    alarm(100);
    for (size_t index = 0; index < count; index++) {
        if (strcmp(name, scenes[index].name) != 0) continue;
        cl = set_up(0);
        program = build(usual, "-cl-std=CL2.0");
        add = kernel_of(program, "add");
        x = buffer(), y = buffer();
        scenes[index].play();
        return 0;
    }
    return 2;
}
