// Two programs that fusion cannot help, to show what the layer costs them.
// usage: overhead SIZE LAUNCHES --never-repeats | --always-waits
//   --never-repeats  reads a result after every 8 launches, whose kernels and buffers are random.
//   --always-waits   makes the same launches, and waits after each.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { KERNELS = 4, BUFFERS = 4, WINDOW = 8, WARM_UP = 8 * WINDOW };

static const char *source =
    "#define KERNEL(name, value) \\\n"
    "  kernel void name(global uint *out, global const uint *a, global const uint *b) { \\\n"
    "    size_t i = get_global_id(0); out[i] = value; }\n"
    "KERNEL(sum, a[i] + b[i] + 1)\n"
    "KERNEL(difference, 3 * a[i] - b[i] + 5)\n"
    "KERNEL(parity, a[i] ^ (b[i] >> 3))\n"
    "KERNEL(product, a[i] * (b[i] | 1) + 7)\n";

static void check(cl_int code) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", code);
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static unsigned below(unsigned limit) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (state >> 33) % limit;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const size_t n = atol(argv[1]);
    const int launches = atoi(argv[2]), waits = strcmp(argv[3], "--always-waits") == 0;

    cl_platform_id platform;
    cl_device_id device;
    cl_int code;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &code);
    check(code);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check(code);
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernels[KERNELS];
    check(clCreateKernelsInProgram(program, KERNELS, kernels, NULL));
    cl_mem buffers[BUFFERS];
    for (cl_uint i = 0; i < BUFFERS; i++) {
        buffers[i] = clCreateBuffer(context, 0, 4 * n, NULL, &code);
        check(code);
        check(clEnqueueFillBuffer(queue, buffers[i], &i, 4, 0, 4 * n, 0, NULL, NULL));
    }

    double start = 0;
    cl_uint total = 0;
    for (int launch = -WARM_UP; launch < launches; launch++) {
        if (launch == 0) start = now();
        cl_kernel kernel = kernels[below(KERNELS)];
        for (cl_uint i = 0; i < 3; i++) {
            check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[below(BUFFERS)]));
        }
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &n, NULL, 0, NULL, NULL));
        if (waits) check(clFinish(queue));
        if ((launch + 1) % WINDOW == 0) {
            cl_uint first;
            check(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, 4, &first, 0, NULL, NULL));
            total += first;
        }
    }
    check(clFinish(queue));
    printf("result: %u\nseconds: %.6f\n", total, now() - start);
}
