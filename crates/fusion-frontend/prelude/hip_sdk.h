// Readies clang for the HIP SDK's headers, as it would itself if it knew where they are.
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

// SDKs before ROCm 7 read this, which clang no longer defines.
#define __AMDGCN_WAVEFRONT_SIZE __KFUSE_WAVEFRONT

#include "ockl.h"
#include <__clang_hip_runtime_wrapper.h>

// Older SDKs leave their fences to the device library. The scopes are numbered as in OpenCL C.
__device__ __attribute__((always_inline)) void __kfuse_fence(unsigned, int, int scope)
    asm("__atomic_work_item_fence");
__device__ void __kfuse_fence(unsigned, int, int scope) {
  if (scope == __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES)
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
  else if (scope == __OPENCL_MEMORY_SCOPE_DEVICE)
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
