// `threadIdx`, `blockIdx`, `blockDim`, `gridDim` and `warpSize`.
#pragma once

#ifdef __HIP__
#include "ockl.h"
#define __KFUSE_READ(sreg, query, axis, number) __ockl_get_##query(number)
constexpr int warpSize = __KFUSE_WAVEFRONT;
#else
#define __KFUSE_READ(sreg, query, axis, number) __nvvm_read_ptx_sreg_##sreg##_##axis()
constexpr int warpSize = 32;
#endif

// Reading a property calls its getter, so these variables take no memory.
#define __KFUSE_AXIS(sreg, query, axis, number)         \
  __declspec(property(get = get_##axis)) unsigned axis; \
  static __KFUSE_DEVICE unsigned get_##axis() { return __KFUSE_READ(sreg, query, axis, number); }
#define __KFUSE_INDEX(name, sreg, query)                                      \
  struct __kfuse_##name {                                                     \
    __KFUSE_AXIS(sreg, query, x, 0)                                           \
    __KFUSE_AXIS(sreg, query, y, 1)                                           \
    __KFUSE_AXIS(sreg, query, z, 2)                                           \
    __KFUSE_DEVICE operator uint3() const { return {get_x(), get_y(), get_z()}; } \
    __KFUSE_DEVICE operator dim3() const { return {get_x(), get_y(), get_z()}; }  \
  };                                                                          \
  constexpr __kfuse_##name name{};

__KFUSE_INDEX(threadIdx, tid, local_id)
__KFUSE_INDEX(blockIdx, ctaid, group_id)
__KFUSE_INDEX(blockDim, ntid, local_size)
__KFUSE_INDEX(gridDim, nctaid, num_groups)

#ifdef __HIP__
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif
