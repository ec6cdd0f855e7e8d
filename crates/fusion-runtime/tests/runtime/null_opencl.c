// An OpenCL driver that accepts every call and runs nothing, for timing what stands in front of it.
//
// With NULL_OPENCL_NVIDIA set, it is like NVIDIA's: it takes no SPIR-V, and builds only binaries that
// are PTX for its architecture. It then prints each launch, and saves the last PTX as that file.
// Every program has the kernels `scale`, of three parameters, and `fused_0`.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define _GNU_SOURCE
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct Object {
    const cl_icd_dispatch *table;
    size_t size;
    int references;
} Object;

static cl_icd_dispatch table;
static Object platform = {&table, 0, 1}, device = {&table, 0, 1}, context = {&table, 0, 1};

static const char *ptx_file;

static int is_nvidia(void) { return ptx_file != NULL; }

static void *create(size_t size, cl_int *error) {
    Object *object = malloc(sizeof *object);
    if (object) *object = (Object){&table, size, 1};
    if (error) *error = object ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    return object;
}

static cl_int retain(Object *object) { return __atomic_add_fetch(&object->references, 1, __ATOMIC_RELAXED), CL_SUCCESS; }

static cl_int release(Object *object) {
    if (__atomic_sub_fetch(&object->references, 1, __ATOMIC_ACQ_REL) == 0) free(object);
    return CL_SUCCESS;
}

static cl_int succeed(void) { return CL_SUCCESS; }

static cl_int answer(const void *bytes, size_t count, size_t size, void *value, size_t *size_out) {
    if (value && size < count) return CL_INVALID_VALUE;
    if (value) memcpy(value, bytes, count);
    if (size_out) *size_out = count;
    return CL_SUCCESS;
}

#define QUERY cl_uint name, size_t size, void *value, size_t *size_out
#define TEXT(text) return answer(text, strlen(text) + 1, size, value, size_out)
#define VALUES(type, ...) return answer((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), size, value, size_out)

static cl_int platform_info(cl_platform_id id, QUERY) {
    switch (name) {
    case CL_PLATFORM_EXTENSIONS: TEXT("cl_khr_icd");
    case CL_PLATFORM_VERSION: TEXT("OpenCL 3.0 null");
    default: TEXT("null");
    }
}

static cl_int device_info(cl_device_id id, QUERY) {
    switch (name) {
    case CL_DEVICE_IL_VERSION: TEXT(is_nvidia() ? "" : "SPIR-V_1.4");
    case CL_DEVICE_EXTENSIONS: TEXT(is_nvidia() ? "cl_nv_device_attribute_query" : "");
    case CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: VALUES(cl_uint, 8);
    case CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: VALUES(cl_uint, 6);
    case CL_DEVICE_TYPE: VALUES(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM: VALUES(void *, &platform);
    case CL_DEVICE_VENDOR_ID:
    case CL_DEVICE_MAX_COMPUTE_UNITS: VALUES(cl_uint, 64);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: VALUES(cl_uint, 3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: VALUES(size_t, 1024, 1024, 64);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_LOCAL_MEM_SIZE: VALUES(cl_ulong, 1ul << 34);
    default: TEXT("null");
    }
}

static cl_int queue_info(cl_command_queue queue, QUERY) {
    switch (name) {
    case CL_QUEUE_DEVICE: VALUES(void *, &device);
    case CL_QUEUE_CONTEXT: VALUES(void *, &context);
    default: VALUES(cl_ulong, 0);
    }
}

static cl_int buffer_info(cl_mem buffer, QUERY) {
    switch (name) {
    case CL_MEM_TYPE: VALUES(cl_uint, CL_MEM_OBJECT_BUFFER);
    case CL_MEM_CONTEXT: VALUES(void *, &context);
    case CL_MEM_SIZE: VALUES(size_t, ((Object *)buffer)->size);
    default: VALUES(size_t, 0);
    }
}

static cl_int program_info(cl_program program, QUERY) {
    if (name == CL_PROGRAM_KERNEL_NAMES) TEXT("scale;fused_0");
    return CL_INVALID_VALUE;
}

static cl_int build_info(cl_program program, cl_device_id id, QUERY) { TEXT(""); }

static cl_int kernel_info(cl_kernel kernel, QUERY) {
    if (name == CL_KERNEL_FUNCTION_NAME) TEXT("scale");
    VALUES(cl_uint, 3);
}

static cl_int group_info(cl_kernel kernel, cl_device_id id, QUERY) {
    if (name == CL_KERNEL_COMPILE_WORK_GROUP_SIZE) VALUES(size_t, 0, 0, 0);
    VALUES(size_t, 1024);
}

static cl_int event_info(cl_event event, QUERY) {
    if (name == CL_EVENT_CONTEXT) VALUES(void *, &context);
    VALUES(cl_int, CL_COMPLETE);
}

static cl_int devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *found, cl_uint *count) {
    if (found) *found = (cl_device_id)&device;
    if (count) *count = 1;
    return CL_SUCCESS;
}

static void *create_context(void *properties, cl_uint count, void *ids, void *notify, void *data, cl_int *error) {
    if (error) *error = CL_SUCCESS;
    return &context;
}

static void *create_queue(void *owner, void *id, size_t properties, cl_int *error) { return create(0, error); }
static void *create_buffer(void *owner, cl_mem_flags flags, size_t size, void *host, cl_int *error) { return create(size, error); }
static void *from_source(void *owner, cl_uint count, void *texts, void *lengths, cl_int *error) { return create(0, error); }
static void *from_il(void *owner, void *code, size_t size, cl_int *error) { return is_nvidia() ? NULL : create(0, error); }
static void *create_kernel(void *program, void *name, cl_int *error) { return create(0, error); }
static void *create_event(void *owner, cl_int *error) { return create(0, error); }

static void *from_binary(void *owner, cl_uint count, void *ids, const size_t *sizes, const char **codes, cl_int *status, cl_int *error) {
    const char target[] = ".target sm_86";
    FILE *file = is_nvidia() && memmem(*codes, *sizes, target, strlen(target)) ? fopen(ptx_file, "w") : NULL;
    if (file) {
        fwrite(*codes, 1, *sizes, file);
        fclose(file);
        return create(0, error);
    }
    if (error) *error = CL_INVALID_BINARY;
    return NULL;
}

#define WAITS cl_uint count, const cl_event *waits, cl_event *event

static cl_int marker(void *queue, WAITS) {
    if (event) *event = create(0, NULL);
    return CL_SUCCESS;
}

static cl_int launch(void *queue, void *kernel, cl_uint rank, void *offset, const size_t *global, const size_t *local, WAITS) {
    for (cl_uint axis = 0; is_nvidia() && axis < rank; axis++)
        printf("%s%zu by %zu%s", axis ? "" : "launch ", global[axis], local ? local[axis] : 0, axis + 1 < rank ? ", " : "\n");
    return marker(queue, count, waits, event);
}

static cl_int transfer(void *queue, void *buffer, cl_bool blocks, size_t offset, size_t size, void *host, WAITS) {
    return marker(queue, count, waits, event);
}

CL_API_ENTRY cl_int CL_API_CALL clIcdGetPlatformIDsKHR(cl_uint room, cl_platform_id *found, cl_uint *count) {
#define SET(name, function) table.name = (void *)function
#define COUNTED(kind) SET(clRetain##kind, retain), SET(clRelease##kind, release)
    SET(clGetPlatformInfo, platform_info), SET(clGetDeviceIDs, devices), SET(clGetDeviceInfo, device_info);
    SET(clCreateContext, create_context), SET(clRetainContext, succeed), SET(clReleaseContext, succeed);
    SET(clCreateCommandQueue, create_queue), SET(clCreateCommandQueueWithProperties, create_queue);
    SET(clGetCommandQueueInfo, queue_info), SET(clFlush, succeed), SET(clFinish, succeed);
    SET(clCreateBuffer, create_buffer), SET(clGetMemObjectInfo, buffer_info);
    SET(clCreateProgramWithSource, from_source), SET(clCreateProgramWithIL, from_il);
    SET(clCreateProgramWithBinary, from_binary), SET(clBuildProgram, succeed);
    SET(clGetProgramInfo, program_info), SET(clGetProgramBuildInfo, build_info);
    SET(clCreateKernel, create_kernel), SET(clGetKernelInfo, kernel_info), SET(clSetKernelArg, succeed);
    SET(clGetKernelWorkGroupInfo, group_info), SET(clEnqueueNDRangeKernel, launch);
    SET(clEnqueueReadBuffer, transfer), SET(clEnqueueWriteBuffer, transfer), SET(clEnqueueMarkerWithWaitList, marker);
    SET(clCreateUserEvent, create_event), SET(clSetUserEventStatus, succeed);
    SET(clGetEventInfo, event_info), SET(clWaitForEvents, succeed);
    COUNTED(CommandQueue), COUNTED(MemObject), COUNTED(Program), COUNTED(Kernel), COUNTED(Event);
    ptx_file = getenv("NULL_OPENCL_NVIDIA");
    if (found) *found = (cl_platform_id)&platform;
    if (count) *count = 1;
    return CL_SUCCESS;
}

CL_API_ENTRY void *CL_API_CALL clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clGetPlatformInfo") == 0) return (void *)platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)clIcdGetPlatformIDsKHR : NULL;
}
