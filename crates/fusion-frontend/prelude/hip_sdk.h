// Readies clang for the HIP SDK's headers, as it would itself if it knew where they are.
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

// SDKs before ROCm 7 read this, which clang no longer defines.
#define __AMDGCN_WAVEFRONT_SIZE __KFUSE_WAVEFRONT

#include "ockl.h"
#include <__clang_hip_runtime_wrapper.h>
