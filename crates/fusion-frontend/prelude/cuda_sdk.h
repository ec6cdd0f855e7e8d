// Brings in the CUDA SDK's headers, as clang would if it knew where they are.
#pragma once

#include <__clang_cuda_runtime_wrapper.h>

// What nvcc has and clang lacks.
#include "support.h"
#include "extremes.h"
#include "hints.h"
#include "libdevice.h"

// What clang turns `<<<...>>>` into when it does not know the SDK's version.
extern "C" unsigned cudaConfigureCall(dim3, dim3, size_t = 0, void * = 0);
