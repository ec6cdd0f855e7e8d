// Uses Intel's unified shared memory as a SYCL runtime does: on an out-of-order queue, with an event
// for each command, and with pointers both as arguments and inside structs.
#include "client.h"

enum { N = 4096, ROUNDS = 30 };

static const char *source =
    "typedef struct {\n"
    "  uchar shift; global uint *out; float gain;\n"
    "  __attribute__((aligned(32))) ulong in;\n"
    "} Closure;\n"
    "kernel void add(global uint *out, global const uint *a, global const uint *b) {\n"
    "  size_t i = get_global_id(0); out[i] = a[i] + b[i]; }\n"
    "kernel void wrapped(Closure c) {\n"
    "  size_t i = get_global_id(0); uint x = ((global const uint *)c.in)[i];\n"
    "  c.out[i] = (x << c.shift) + (uint)(c.gain * (x & 255)); }\n";

typedef struct {
    cl_uchar shift;
    cl_uint *out;
    cl_float gain;
    _Alignas(32) cl_ulong in;
} Closure;

#define FIND(name) \
    const name##_fn name = (name##_fn)clGetExtensionFunctionAddressForPlatform(it.platform, #name)

int main(void) {
    const Setup it = set_up(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    FIND(clDeviceMemAllocINTEL);
    FIND(clSharedMemAllocINTEL);
    FIND(clMemBlockingFreeINTEL);
    FIND(clSetKernelArgMemPointerINTEL);
    FIND(clEnqueueMemcpyINTEL);
    FIND(clEnqueueMemFillINTEL);

    cl_int code;
    cl_program program = clCreateProgramWithSource(it.context, 1, &source, NULL, &code);
    CHECK(code);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
    cl_kernel add = kernel_of(program, "add"), wrapped = kernel_of(program, "wrapped");
    const cl_bool yes = CL_TRUE;
    CHECK(clSetKernelExecInfo(wrapped, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, 4, &yes));

    static cl_uint expected[N], found[N];
    const size_t n = N, bytes = sizeof expected;
    for (cl_uint i = 0; i < N; i++) expected[i] = i * 2654435761u;
    cl_uint *state = clDeviceMemAllocINTEL(it.context, it.device, NULL, bytes, 0, &code);
    CHECK(code);
    cl_uint *offsets = clDeviceMemAllocINTEL(it.context, it.device, NULL, 2 * bytes, 0, &code);
    CHECK(code);
    cl_uint *seen = clSharedMemAllocINTEL(it.context, it.device, NULL, bytes, 0, &code);
    CHECK(code);
    CHECK(clEnqueueMemcpyINTEL(it.queue, CL_TRUE, state, expected, bytes, 0, NULL, NULL));

    for (int round = 0; round < ROUNDS; round++) {
        cl_uint *scratch = clDeviceMemAllocINTEL(it.context, it.device, NULL, bytes, 0, &code);
        CHECK(code);
        cl_event events[5];
        const cl_uint three = 3;
        CHECK(clEnqueueMemFillINTEL(it.queue, offsets + N, &three, 4, bytes, 0, NULL, &events[0]));

        // scratch = state + 3
        const void *first[] = {scratch, state, offsets + N};
        for (cl_uint i = 0; i < 3; i++) CHECK(clSetKernelArgMemPointerINTEL(add, i, first[i]));
        CHECK(clEnqueueNDRangeKernel(it.queue, add, 1, NULL, &n, NULL, 1, &events[0], &events[1]));

        // The padding holds garbage, and in every other round a pointer to a live allocation.
        Closure closure;
        cl_ulong garbage[sizeof closure / 8] = {0};
        for (size_t i = 0; i < sizeof closure / 8; i++) {
            garbage[i] = round % 2 ? (cl_ulong)seen + 4 * round : 0x9e3779b97f4a7c15u * (round + i);
        }
        memcpy(&closure, garbage, sizeof closure);
        const cl_float gain = 0.25f * round;
        closure.shift = 1;
        closure.out = offsets;
        closure.gain = gain;
        closure.in = (cl_ulong)scratch;
        CHECK(clSetKernelArg(wrapped, 0, sizeof closure, &closure));
        CHECK(clEnqueueNDRangeKernel(it.queue, wrapped, 1, NULL, &n, NULL, 1, &events[1], &events[2]));

        const void *second[] = {state, offsets, scratch};
        for (cl_uint i = 0; i < 3; i++) CHECK(clSetKernelArgMemPointerINTEL(add, i, second[i]));
        CHECK(clEnqueueNDRangeKernel(it.queue, add, 1, NULL, &n, NULL, 2, &events[1], &events[3]));
        CHECK(clEnqueueMemcpyINTEL(it.queue, CL_FALSE, seen, state, bytes, 1, &events[3], &events[4]));

        // Nothing has been waited for yet, so this must.
        CHECK(clMemBlockingFreeINTEL(it.context, scratch));
        CHECK(clWaitForEvents(1, &events[4]));
        for (int i = 0; i < 5; i++) CHECK(clReleaseEvent(events[i]));
        for (int i = 0; i < N; i++) {
            const cl_uint x = expected[i] + 3;
            expected[i] = (x << 1) + (cl_uint)(gain * (x & 255)) + x;
        }
        compare(seen, expected, N);
    }
    CHECK(clEnqueueMemcpyINTEL(it.queue, CL_TRUE, found, state, bytes, 0, NULL, NULL));
    compare(found, expected, N);
    printf("result: %u\n", found[N - 1]);
}
