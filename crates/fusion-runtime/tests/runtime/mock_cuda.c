// As much of NVIDIA's driver API as the CUDA device calls. Device memory is host memory, and a
// launch reports its shape and arguments through the pointer that is its first argument.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, INVALID_CONTEXT = 201, INVALID_PTX = 218 };

static _Thread_local void *current;
static struct { char *start; size_t size; } allocations[256];
static int allocation_count, shared_limit = 48 << 10;

#define SUCCEEDS(name) int name(void) { return SUCCESS; }
SUCCEEDS(cuInit) SUCCEEDS(cuDevicePrimaryCtxRelease_v2) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuMemFree_v2)

int cuDeviceGetCount(int *count) { *count = 1; return SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return SUCCESS; }
int cuDeviceGetName(char *name, int size) { snprintf(name, size, "Mock"); return SUCCESS; }
int cuDeviceGetAttribute(int *value, int attribute) {
    enum { MULTIPROCESSOR_COUNT = 16, COMPUTE_CAPABILITY_MAJOR = 75 };
    *value = attribute == COMPUTE_CAPABILITY_MAJOR ? 9 : attribute == MULTIPROCESSOR_COUNT ? 66 : 0;
    return SUCCESS;
}
int cuDevicePrimaryCtxRetain(void **context) { *context = allocations; return SUCCESS; }
int cuCtxGetCurrent(void **context) { *context = current; return SUCCESS; }
int cuCtxSetCurrent(void *context) { current = context; return SUCCESS; }

// Flag 2 turns timing off.
int cuEventCreate(uintptr_t *event, unsigned flags) { *event = 8 | flags; return SUCCESS; }
int cuEventElapsedTime(float *milliseconds, uintptr_t start, uintptr_t end) {
    *milliseconds = 250;
    return (start | end) & 2 ? INVALID_VALUE : SUCCESS;
}

int cuMemAlloc_v2(char **start, size_t size) {
    allocations[allocation_count].start = *start = aligned_alloc(256, (size + 255) / 256 * 256);
    allocations[allocation_count++].size = size;
    return SUCCESS;
}

static int check(char *pointer, size_t bytes) {
    if (!current) return INVALID_CONTEXT;
    for (int i = 0; i < allocation_count; i++) {
        char *start = allocations[i].start;
        if (pointer >= start && pointer + bytes <= start + allocations[i].size) return SUCCESS;
    }
    return INVALID_VALUE;
}
static int copy(int status, char *to, char *from, size_t bytes) {
    if (!status) memcpy(to, from, bytes);
    return status;
}
int cuMemcpyHtoDAsync_v2(char *to, char *from, size_t n) { return copy(check(to, n), to, from, n); }
int cuMemcpyDtoHAsync_v2(char *to, char *from, size_t n) { return copy(check(from, n), to, from, n); }
int cuMemcpyDtoDAsync_v2(char *to, char *from, size_t n) {
    return copy(check(to, n) || check(from, n), to, from, n);
}

#define MEMSET(bits)                                                                  \
    int cuMemsetD##bits##Async(uint##bits##_t *to, uint##bits##_t value, size_t n) {  \
        int status = check((char *)to, n * sizeof value);                             \
        while (!status && n--) to[n] = value;                                         \
        return status;                                                                \
    }
MEMSET(8) MEMSET(16) MEMSET(32)

int cuModuleLoadDataEx(void **module, char *image, unsigned count, int *options, void **values) {
    enum { ERROR_LOG_BUFFER = 5 };
    if (!strstr(image, ".version")) {
        if (count == 2 && options[0] == ERROR_LOG_BUFFER)
            snprintf(values[0], (size_t)values[1], "Missing .version directive");
        return INVALID_PTX;
    }
    // The card is an sm_90, and only code for sm_90a has wgmma.
    if (strstr(image, ".target sm_1") || (strstr(image, "wgmma") && !strstr(image, ".target sm_90a")))
        return INVALID_PTX;
    *module = allocations;
    return SUCCESS;
}
// Every variable has 36 bytes. They share them, so that a test can look at them from outside.
int cuModuleGetGlobal_v2(char **start, size_t *size, void *module, char *name) {
    static char *variable;
    if (!variable) cuMemAlloc_v2(&variable, 36);
    *start = variable;
    *size = 36;
    return SUCCESS;
}
int cuModuleGetFunction(char **function, void *module, char *name) {
    *function = strdup(name);
    return SUCCESS;
}
int cuFuncGetAttribute(int *value, int attribute) {
    enum { MAX_THREADS_PER_BLOCK = 0 };
    *value = attribute == MAX_THREADS_PER_BLOCK ? 512 : shared_limit;
    return SUCCESS;
}
int cuFuncSetAttribute(void *function, int attribute, int value) {
    if (value > 227 << 10) return INVALID_VALUE;
    shared_limit = value;
    return SUCCESS;
}

int cuLaunchKernel(char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments) {
    float report[9] = {gx, gy, gz, bx, by, bz, shared};
    if (shared > shared_limit) return INVALID_VALUE;
    if (!strcmp(function, "echo")) {
        struct { short number; float *pointer; } pair;
        memcpy(&pair, arguments[2], sizeof pair);
        report[7] = *(float *)arguments[1];
        report[8] = pair.number + *pair.pointer;
    } else if (strstr(function, "shape")) {
        report[7] = *(int *)arguments[1];
        report[8] = *(float *)arguments[2];
    }
    char *out = *(char **)arguments[0];
    return copy(check(out, sizeof report), out, (char *)report, sizeof report);
}
