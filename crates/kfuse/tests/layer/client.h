// What the clients in C share.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(code) check(code, __LINE__)

static void check(cl_int code, int line) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "line %d: error %d\n", line, code);
        exit(1);
    }
}

typedef struct {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
} Setup;

static Setup set_up(cl_command_queue_properties flags) {
    Setup it;
    cl_int code;
    CHECK(clGetPlatformIDs(1, &it.platform, NULL));
    CHECK(clGetDeviceIDs(it.platform, CL_DEVICE_TYPE_ALL, 1, &it.device, NULL));
    it.context = clCreateContext(NULL, 1, &it.device, NULL, NULL, &code);
    CHECK(code);
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    it.queue = clCreateCommandQueueWithProperties(it.context, it.device, properties, &code);
    CHECK(code);
    return it;
}

static cl_kernel kernel_of(cl_program program, const char *name) {
    cl_int code;
    cl_kernel kernel = clCreateKernel(program, name, &code);
    CHECK(code);
    return kernel;
}

// Ends the program if an element is not what the host computed.
static inline void compare(const cl_uint *found, const cl_uint *expected, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (found[i] != expected[i]) {
            fprintf(stderr, "element %zu is %u, not %u\n", i, found[i], expected[i]);
            exit(1);
        }
    }
}
