// Builds one SPIR-V module with several values of its specialization constants, and launches them
// in the same way. usage: constants MODULE
#include "client.h"

enum { N = 1024, ROUNDS = 20, CHAIN = 4 };

int main(int argc, char **argv) {
    static char module[1 << 14];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) return 2;
    const size_t length = fread(module, 1, sizeof module, file);
    fclose(file);

    const Setup it = set_up(0);
    static cl_uint expected[N], found[N];
    const size_t n = N;
    for (cl_uint i = 0; i < N; i++) expected[i] = i;
    cl_int code;
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = clCreateBuffer(it.context, CL_MEM_COPY_HOST_PTR, sizeof expected, expected, &code);
        CHECK(code);
    }

    // The first row has the module's defaults, which are left unset.
    const cl_uint values[][2] = {{3, 1}, {5, 1}, {5, 9}};
    for (int row = 0; row < 3; row++) {
        const cl_uint gain = values[row][0], wrong = 1000;
        const cl_ulong bias = (cl_ulong)values[row][1] << 32;
        cl_program program = clCreateProgramWithIL(it.context, module, length, &code);
        CHECK(code);
        if (row > 0) {
            CHECK(clSetProgramSpecializationConstant(program, 0, sizeof wrong, &wrong));
            CHECK(clSetProgramSpecializationConstant(program, 0, sizeof gain, &gain));
        }
        if (row > 1) CHECK(clSetProgramSpecializationConstant(program, 7, sizeof bias, &bias));
        CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        // This counts only for a later build.
        CHECK(clSetProgramSpecializationConstant(program, 0, sizeof wrong, &wrong));
        cl_kernel kernel = kernel_of(program, "affine");

        for (int round = 0; round < ROUNDS; round++) {
            for (int link = 0; link < CHAIN; link++) {
                CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[1 - link % 2]));
                CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[link % 2]));
                CHECK(clEnqueueNDRangeKernel(it.queue, kernel, 1, NULL, &n, NULL, 0, NULL, NULL));
            }
            CHECK(clEnqueueReadBuffer(it.queue, buffers[0], CL_TRUE, 0, sizeof found, found, 0, NULL, NULL));
            for (int i = 0; i < N * CHAIN; i++) expected[i % N] = expected[i % N] * gain + values[row][1];
            compare(found, expected, N);
        }
        printf("result: %u\n", found[N - 1]);
        CHECK(clReleaseKernel(kernel));
        CHECK(clReleaseProgram(program));
    }
}
