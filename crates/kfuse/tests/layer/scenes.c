// Small programs, each of which shows one thing to the layer. Each checks its own results.
// usage: scenes SCENE
#define _GNU_SOURCE
#include "client.h"
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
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

static void rounds(void) {
    for (int round = 0; round < ROUNDS; round++) chain(add, 2, NULL), expect(y, 3);
}

static void counter(void) {
    for (cl_uint round = 0; round < ROUNDS; round++) chain(add, round, NULL), expect(y, round + 1);
}

// Goes on until its input ends.
static void endless(void) {
    char byte;
    fcntl(0, F_SETFL, O_NONBLOCK);
    while (read(0, &byte, 1) != 0) rounds();
}

static void discard(void) {
    cl_mem t = buffer();
    for (int round = 0; round < ROUNDS; round++) {
        apply(add, t, x, 2, NULL), apply(add, y, t, 1, NULL);
        CHECK(clEnqueueMigrateMemObjects(cl.queue, 1, &t, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL));
        // What is written after the discard counts again.
        if (round == ROUNDS - 1) apply(add, t, y, 4, NULL), expect(t, 7);
        expect(y, 3);
    }
}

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

// What the driver predefines is found out from a launch that is alone.
static void macros(void) {
    const char *source = "kernel void more(global uint *y, global const uint *x, uint a) {\n"
                         "#ifdef cl_intel_vec_len_hint\n a += 1000;\n#endif\n"
                         "#if __OPENCL_C_VERSION__ < 200\n a += 2000;\n#endif\n"
                         "  y[get_global_id(0)] = x[get_global_id(0)] + a + __OPENCL_VERSION__; }";
    cl_kernel more = kernel_of(build(source, NULL), "more");
    cl_uint added;
    apply(more, y, x, 0, NULL);
    CHECK(clEnqueueReadBuffer(cl.queue, y, CL_TRUE, 0, 4, &added, 0, NULL, NULL));
    chain(more, 0, NULL), expect(y, added + 1);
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

// A kernel with state stands between two chains.
static void state(void) {
    cl_kernel count = kernel_of(program, "count");
    cl_mem tally = buffer();
    CHECK(clSetKernelArg(count, 0, sizeof tally, &tally));
    for (cl_uint round = 1; round <= ROUNDS; round++) {
        chain(add, 2, NULL), launch(count, NULL), chain(add, 2, NULL);
        cl_uint calls;
        CHECK(clEnqueueReadBuffer(cl.queue, tally, CL_TRUE, 0, 4, &calls, 0, NULL, NULL));
        compare(&calls, &round, 1);
    }
}

// It ends with launches that nothing has waited for.
static void leaving(void) {
    cl_kernel say = kernel_of(program, "say");
    CHECK(clSetKernelArg(say, 0, sizeof y, &y));
    chain(add, 2, NULL), launch(say, NULL);
}

static sem_t called;

static void CL_CALLBACK wake(cl_event event, cl_int status, void *data) {
    (void)data;
    // It calls OpenCL, which must not find the layer locked.
    CHECK(status | clReleaseEvent(event));
    sem_post(&called);
}

// It never flushes, but waits for a callback, and then spins on a status.
static void unflushed(void) {
    cl_event event;
    sem_init(&called, 0, 0);
    chain(add, 2, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, wake, NULL));
    sem_wait(&called);
    chain(add, 2, &event);
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE;) {
        CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    }
    expect(y, 3);
}

// Eight chains in one window release 131 kB.
static void hoard(void) {
    for (int round = 0; round < 8; round++) chain(add, 2, NULL);
    expect(y, 3);
}

// As SYCL does, it releases a temporary only after a wait. Another queue reads the result.
static void late_release(void) {
    cl_command_queue other = clCreateCommandQueueWithProperties(cl.context, cl.device, NULL, NULL), own = cl.queue;
    for (int round = 0; round < ROUNDS; round++) {
        cl_mem t = buffer();
        cl.queue = own;
        apply(add, t, y, 2, NULL), apply(add, y, t, 1, NULL);
        CHECK(clFinish(own));
        CHECK(clReleaseMemObject(t));
    }
    cl.queue = other;
    expect(y, 3 * ROUNDS);
}

int main(int argc, char **argv) {
#define SCENE(name) {#name, name}
    const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(rounds), SCENE(counter), SCENE(endless),   SCENE(discard), SCENE(headers), SCENE(macros),
                  SCENE(unions), SCENE(state),   SCENE(unflushed), SCENE(leaving), SCENE(hoard),   SCENE(late_release)};
    for (size_t index = 0; argc == 2 && index < sizeof scenes / sizeof *scenes; index++) {
        if (strcmp(argv[1], scenes[index].name) != 0) continue;
        cl = set_up(0);
        program = build(usual, "-cl-std=CL2.0");
        add = kernel_of(program, "add");
        x = buffer(), y = buffer();
        scenes[index].play();
        return 0;
    }
    return 2;
}
