// Keywords, and the macros by which sources tell their compiler.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#ifdef __HIP__
#define __KFUSE_BOUND(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __KFUSE_BOUNDS(threads, waves) __KFUSE_BOUND(threads) __attribute__((amdgpu_waves_per_eu(waves)))
#define __KFUSE_THIRD(first, second, third, ...) third
#define __launch_bounds__(...) __KFUSE_THIRD(__VA_ARGS__, __KFUSE_BOUNDS, __KFUSE_BOUND, )(__VA_ARGS__)
#define __HIP_PLATFORM_AMD__ 1
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define __KFUSE_API(name) hip##name
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#include "kernel_attributes.h"
#define __grid_constant__ __attribute__((grid_constant))
#define CUDA_VERSION 12000
#define CUDART_VERSION CUDA_VERSION
#define __KFUSE_API(name) cuda##name
#endif
