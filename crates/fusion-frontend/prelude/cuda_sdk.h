// Brings in the CUDA SDK's headers, as clang would if it knew where they are.
#pragma once

#include "sdk_atomics.h"

#include <__clang_cuda_runtime_wrapper.h>

// What nvcc has and clang lacks.
#include "support.h"
#include "extremes.h"
#include "hints.h"
#include "kernel_attributes.h"
#include "libdevice.h"

// clang only declares these, yet `dim3(threadIdx)` takes the address until it is inlined.
#define __KFUSE_DEFINE(name) __attribute__((weak)) __device__ char __kfuse_##name asm(#name);
__KFUSE_DEFINE(threadIdx)
__KFUSE_DEFINE(blockIdx)
__KFUSE_DEFINE(blockDim)
__KFUSE_DEFINE(gridDim)

// What clang turns `<<<...>>>` into when it does not know the SDK's version.
extern "C" unsigned cudaConfigureCall(dim3, dim3, size_t = 0, void * = 0);
