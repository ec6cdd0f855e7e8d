// Two launches over 2 by 1,048,576 items, through a temporary. It reads nothing, so any driver will do.
#include "client.h"

int main(void) {
    const char *source = "kernel void scale(global float *y, global const float *x, float a) {"
                         "  size_t i = get_global_id(1) * 2 + get_global_id(0); y[i] = a * sin(x[i]); }";
    const size_t items[] = {2, 1 << 20};
    const float gain = 2;
    Setup cl = set_up(0);
    cl_program program = clCreateProgramWithSource(cl.context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel scale = kernel_of(program, "scale");
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) buffers[i] = clCreateBuffer(cl.context, 0, 8 << 20, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        CHECK(clSetKernelArg(scale, 0, sizeof(cl_mem), &buffers[i + 1]));
        CHECK(clSetKernelArg(scale, 1, sizeof(cl_mem), &buffers[i]));
        CHECK(clSetKernelArg(scale, 2, sizeof gain, &gain));
        CHECK(clEnqueueNDRangeKernel(cl.queue, scale, 2, NULL, items, NULL, 0, NULL, NULL));
    }
    CHECK(clReleaseMemObject(buffers[1]));
    CHECK(clFinish(cl.queue));
}
