// Enough of the host's interface for the code beside the kernels to compile. None of it is ever
// run, so a function takes any arguments and a constant has any value.
#pragma once

#define __CONSTANT(name) __KFUSE_API(name),
#define __HANDLE(name) typedef struct __kfuse_##name *__KFUSE_API(name##_t);
#define __CALL(name) template <class... Any> __KFUSE_API(Error_t) __KFUSE_API(name)(Any...);

typedef enum __KFUSE_API(Error) {
__CONSTANT(Success) __CONSTANT(ErrorInvalidValue) __CONSTANT(ErrorMemoryAllocation)
__CONSTANT(ErrorOutOfMemory) __CONSTANT(ErrorNoDevice) __CONSTANT(ErrorInvalidDevice)
__CONSTANT(ErrorInvalidConfiguration) __CONSTANT(ErrorLaunchFailure) __CONSTANT(ErrorNotReady)
__CONSTANT(ErrorNotSupported) __CONSTANT(ErrorUnknown)
} __KFUSE_API(Error_t);

enum __KFUSE_API(MemcpyKind) {
__CONSTANT(MemcpyHostToHost) __CONSTANT(MemcpyHostToDevice) __CONSTANT(MemcpyDeviceToHost)
__CONSTANT(MemcpyDeviceToDevice) __CONSTANT(MemcpyDefault)
};

enum {
__CONSTANT(HostAllocDefault) __CONSTANT(HostAllocPortable) __CONSTANT(HostAllocMapped)
__CONSTANT(HostAllocWriteCombined) __CONSTANT(HostMallocDefault) __CONSTANT(HostMallocNonCoherent)
__CONSTANT(HostRegisterDefault) __CONSTANT(MemAttachGlobal) __CONSTANT(CpuDeviceId)
__CONSTANT(DeviceMapHost) __CONSTANT(StreamDefault) __CONSTANT(StreamNonBlocking)
__CONSTANT(StreamCaptureModeGlobal) __CONSTANT(EventDefault) __CONSTANT(EventBlockingSync)
__CONSTANT(EventDisableTiming) __CONSTANT(FuncCachePreferNone) __CONSTANT(FuncCachePreferShared)
__CONSTANT(FuncCachePreferL1) __CONSTANT(FuncAttributeMaxDynamicSharedMemorySize)
__CONSTANT(DevAttrMultiProcessorCount) __CONSTANT(DevAttrMaxThreadsPerBlock)
__CONSTANT(DevAttrMaxSharedMemoryPerBlock) __CONSTANT(DevAttrWarpSize)
__CONSTANT(DeviceAttributeMultiprocessorCount) __CONSTANT(DeviceAttributeMaxThreadsPerBlock)
__CONSTANT(DeviceAttributeWarpSize)
__CONSTANT(DevAttrComputeCapabilityMajor) __CONSTANT(DevAttrComputeCapabilityMinor)
__CONSTANT(DevAttrMemoryClockRate) __CONSTANT(DevAttrGlobalMemoryBusWidth)
__CONSTANT(DevAttrL2CacheSize) __CONSTANT(DevAttrMaxThreadsPerMultiProcessor)
__CONSTANT(DevAttrMaxSharedMemoryPerBlockOptin) __CONSTANT(LimitMallocHeapSize)
__CONSTANT(LimitStackSize) __CONSTANT(MemAdviseSetReadMostly)
__CONSTANT(MemAdviseSetPreferredLocation)
};

__HANDLE(Stream) __HANDLE(Event) __HANDLE(Graph) __HANDLE(GraphExec)
constexpr __KFUSE_API(Stream_t) __KFUSE_API(StreamPerThread) = nullptr;

typedef struct __KFUSE_API(DeviceProp) {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin,
      sharedMemPerMultiprocessor;
  int major, minor, warpSize, multiProcessorCount, regsPerBlock, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate, memoryClockRate,
      memoryBusWidth, l2CacheSize, integrated, canMapHostMemory, managedMemory, concurrentKernels,
      computeMode;
} __KFUSE_API(DeviceProp_t);

__CALL(Malloc) __CALL(MallocAsync) __CALL(MallocHost) __CALL(MallocManaged) __CALL(MallocPitch)
__CALL(HostAlloc) __CALL(HostMalloc) __CALL(HostFree) __CALL(HostRegister) __CALL(HostUnregister)
__CALL(HostGetDevicePointer) __CALL(Free) __CALL(FreeAsync) __CALL(FreeHost) __CALL(Memcpy)
__CALL(MemcpyAsync) __CALL(Memcpy2D) __CALL(Memcpy2DAsync) __CALL(MemcpyToSymbol)
__CALL(MemcpyToSymbolAsync) __CALL(MemcpyFromSymbol) __CALL(MemcpyFromSymbolAsync)
__CALL(GetSymbolAddress) __CALL(Memset) __CALL(MemsetAsync) __CALL(MemGetInfo)
__CALL(MemPrefetchAsync) __CALL(GetLastError) __CALL(PeekAtLastError) __CALL(GetDevice)
__CALL(SetDevice) __CALL(SetDeviceFlags) __CALL(GetDeviceCount) __CALL(GetDeviceProperties)
__CALL(DeviceGetAttribute) __CALL(DeviceSynchronize) __CALL(DeviceReset)
__CALL(DeviceSetCacheConfig) __CALL(ThreadSynchronize) __CALL(ThreadExit) __CALL(DriverGetVersion)
__CALL(RuntimeGetVersion) __CALL(StreamCreate) __CALL(StreamCreateWithFlags)
__CALL(StreamCreateWithPriority) __CALL(StreamDestroy) __CALL(StreamSynchronize)
__CALL(StreamQuery) __CALL(StreamWaitEvent) __CALL(StreamBeginCapture) __CALL(StreamEndCapture)
__CALL(EventCreate) __CALL(EventCreateWithFlags) __CALL(EventDestroy) __CALL(EventRecord)
__CALL(EventQuery) __CALL(EventSynchronize) __CALL(EventElapsedTime) __CALL(GraphInstantiate)
__CALL(GraphLaunch) __CALL(GraphDestroy) __CALL(GraphExecDestroy) __CALL(FuncSetAttribute)
__CALL(FuncSetCacheConfig) __CALL(OccupancyMaxActiveBlocksPerMultiprocessor)
__CALL(OccupancyMaxPotentialBlockSize) __CALL(ProfilerStart) __CALL(ProfilerStop)
__CALL(MemAdvise) __CALL(Memset2D) __CALL(DeviceSetLimit) __CALL(DeviceGetLimit)

const char *__KFUSE_API(GetErrorName)(__KFUSE_API(Error_t));
const char *__KFUSE_API(GetErrorString)(__KFUSE_API(Error_t));

#undef __CONSTANT
#undef __HANDLE
#undef __CALL

// What clang turns `<<<...>>>` into.
extern "C" {
__KFUSE_API(Error_t) __KFUSE_API(LaunchKernel)(const void *, dim3, dim3, void **, size_t = 0, __KFUSE_API(Stream_t) = 0);
__KFUSE_API(Error_t) __KFUSE_API(ConfigureCall)(dim3, dim3, size_t = 0, __KFUSE_API(Stream_t) = 0);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
unsigned __hipPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
}

#ifdef __HIP__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
  kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)
#endif
