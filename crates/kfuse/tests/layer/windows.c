// Scenes about where windows end, and which buffers die in them.
#include "scene.h"
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>

static void rounds(void) {
    for (int round = 0; round < ROUNDS; round++) chain(add, 2, NULL), expect(y, 3);
}

static void counter(void) {
    for (cl_uint round = 0; round < ROUNDS; round++) chain(add, round, NULL), expect(y, round + 1);
}

// Its integer is the same in all of a run, and differs between runs.
static void seeded(void) {
    chain(add, getpid(), NULL), expect(y, getpid() + 1);
}

// Goes on until its input ends.
static void endless(void) {
    char byte;
    fcntl(0, F_SETFL, O_NONBLOCK);
    while (read(0, &byte, 1) != 0) rounds();
}

// As servers do, it leaves its children to the system, and has a file that they would inherit.
static void childless(void) {
    signal(SIGCHLD, SIG_IGN);
    dup2(STDERR_FILENO, 99);
    rounds();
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

static void CL_CALLBACK destroyed(cl_mem object, void *is_gone) {
    (void)object;
    atomic_store((atomic_bool *)is_gone, 1);
}

// A buffer that no held command names is freed at once, also while a discard is held.
static void bystander(void) {
    cl_mem t = buffer(), other = buffer();
    static atomic_bool is_gone;
    CHECK(clSetMemObjectDestructorCallback(other, destroyed, &is_gone));
    apply(add, t, x, 2, NULL), apply(add, y, t, 1, NULL);
    CHECK(clEnqueueMigrateMemObjects(cl.queue, 1, &t, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL));
    CHECK(clReleaseMemObject(other));
    CHECK(!atomic_load(&is_gone));
    expect(y, 3);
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

// A wait list with a pointer and no count is an error, but a driver may take it for an empty one.
static void empty_list(void) {
    cl_uint first;
    cl_event none;
    chain(add, 2, NULL);
    if (clEnqueueReadBuffer(cl.queue, y, CL_TRUE, 0, 4, &first, 0, &none, NULL) == CL_SUCCESS) CHECK(first - 3);
    CHECK(clFinish(cl.queue));
}

static void CL_CALLBACK context_destroyed(cl_context context, void *is_gone) {
    (void)context;
    atomic_store((atomic_bool *)is_gone, 1);
}

// Each round has a queue of its own. In the end nothing may keep the context alive.
static void fresh_queues(void) {
    for (int round = 0; round < 50 * ROUNDS; round++) {
        CHECK(clReleaseCommandQueue(cl.queue));
        cl.queue = clCreateCommandQueueWithProperties(cl.context, cl.device, NULL, NULL);
        chain(add, 2, NULL), expect(y, 3);
    }
    static atomic_bool is_gone;
    CHECK(clSetContextDestructorCallback(cl.context, context_destroyed, &is_gone));
    CHECK(clReleaseCommandQueue(cl.queue) | clReleaseMemObject(x) | clReleaseMemObject(y));
    CHECK(clReleaseKernel(add) | clReleaseProgram(program) | clReleaseContext(cl.context));
    while (!atomic_load(&is_gone)) usleep(1000);
}

// Thousands of launches that each are waited for, and then chains of another kernel.
static void second_wind(void) {
    cl_kernel other = kernel_of(build(usual, "-cl-std=CL2.0 -DOTHER"), "add");
    for (int launch = 0; launch < 10000; launch++) apply(add, y, y, 1, NULL), CHECK(clFinish(cl.queue));
    expect(y, 10000);
    for (int round = 0; round < 2000; round++) chain(other, 2, NULL), expect(y, 3);
}

// Whether the system has been asked for huge pages in the middle of a buffer.
static int has_huge_pages(cl_mem buffer, size_t bytes) {
    char *mapped = clEnqueueMapBuffer(cl.queue, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, NULL, NULL, NULL);
    FILE *regions = fopen("/proc/self/smaps", "r");
    size_t start, end, middle = (size_t)mapped + bytes / 2;
    int is_inside = 0, is_advised = 0;
    for (char line[512]; fgets(line, sizeof line, regions);) {
        if (sscanf(line, "%zx-%zx ", &start, &end) == 2) is_inside = start <= middle && middle < end;
        is_advised |= is_inside && strncmp(line, "VmFlags:", 8) == 0 && strstr(line, " hg");
    }
    fclose(regions);
    CHECK(clEnqueueUnmapMemObject(cl.queue, buffer, mapped, 0, NULL, NULL));
    return is_advised;
}

// A long chain through an ordinary buffer, a host array, and a buffer that the host cannot reach.
// Then a short one through the start of another buffer.
static void large(void) {
    enum { LARGE = 16 << 20 };
    const size_t items = LARGE / 4;
    const cl_mem_flags flags[] = {0, CL_MEM_USE_HOST_PTR, CL_MEM_HOST_NO_ACCESS, 0};
    cl_mem own[4], sparse = clCreateBuffer(cl.context, 0, LARGE, NULL, NULL);
    for (int i = 0; i < 4; i++) {
        own[i] = clCreateBuffer(cl.context, flags[i], LARGE, i == 1 ? aligned_alloc(4096, LARGE) : NULL, NULL);
    }
    CHECK(clEnqueueCopyBuffer(cl.queue, x, own[0], 0, 0, BYTES, 0, NULL, NULL) | clFinish(cl.queue));
    for (cl_uint i = 1; i < 4; i++) {
        CHECK(clSetKernelArg(add, 0, sizeof *own, &own[i]) | clSetKernelArg(add, 1, sizeof *own, &own[i - 1]));
        CHECK(clSetKernelArg(add, 2, sizeof i, &i));
        CHECK(clEnqueueNDRangeKernel(cl.queue, add, 1, NULL, &items, NULL, 0, NULL, NULL));
    }
    expect(own[3], 6);
    apply(add, sparse, x, 1, NULL), apply(add, y, sparse, 1, NULL), expect(y, 2);
    printf("%d", has_huge_pages(own[3], LARGE));
    printf(" %d %d\n", has_huge_pages(own[1], LARGE), has_huge_pages(sparse, LARGE));
    CHECK(clFinish(cl.queue));
}

int main(int argc, char **argv) {
    const Scene scenes[] = {
        SCENE(rounds), SCENE(counter), SCENE(seeded), SCENE(endless), SCENE(childless), SCENE(discard),
        SCENE(bystander), SCENE(state), SCENE(leaving), SCENE(hoard), SCENE(late_release), SCENE(empty_list),
        SCENE(fresh_queues), SCENE(second_wind), SCENE(large),
    };
    return play(scenes, sizeof scenes / sizeof *scenes, argc == 2 ? argv[1] : "");
}
