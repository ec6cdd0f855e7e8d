// Barriers, fences, address spaces, and the C library's device side.
#pragma once

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <time.h>

#ifdef __HIP__
__KFUSE_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
__KFUSE_DEVICE int __syncthreads_count(int predicate) {
  __shared__ int count;
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) count = 0;
  __syncthreads();
  if (predicate) __scoped_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  int result = count;
  __syncthreads();
  return result;
}
__KFUSE_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__KFUSE_DEVICE int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

__KFUSE_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__KFUSE_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__KFUSE_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

static __KFUSE_DEVICE void *memcpy(void *to, const void *from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
static __KFUSE_DEVICE void *memset(void *to, int byte, size_t bytes) {
  return __builtin_memset(to, byte, bytes);
}
#endif

#ifndef __HIP__
// Where a generic pointer points, and its address there.
#define __KFUSE_SPACE(Name, name, builtin, number)                                                  \
  __KFUSE_DEVICE unsigned __is##Name(const void *pointer) { return builtin(pointer); }              \
  __KFUSE_DEVICE size_t __cvta_generic_to_##name(const void *pointer) {                             \
    return (size_t)(const void __attribute__((address_space(number))) *)pointer;                    \
  }                                                                                                 \
  __KFUSE_DEVICE void *__cvta_##name##_to_generic(size_t address) {                                 \
    return (void *)(void __attribute__((address_space(number))) *)address;                          \
  }
__KFUSE_SPACE(Global, global, __nvvm_isspacep_global, 1)
__KFUSE_SPACE(Shared, shared, __nvvm_isspacep_shared, 3)
extern "C" __KFUSE_DEVICE unsigned __nvvm_get_smem_pointer(void *pointer) {
  return __cvta_generic_to_shared(pointer);
}
__KFUSE_DEVICE unsigned __isLocal(const void *pointer) { return __nvvm_isspacep_local(pointer); }

__KFUSE_DEVICE void cudaGridDependencySynchronize() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
__KFUSE_DEVICE void cudaTriggerProgrammaticLaunchCompletion() { asm volatile("griddepcontrol.launch_dependents;"); }
#endif

#ifdef __HIP__
// With C++ linkage this stays a plain call. clang would expand C's into calls of ROCm's library.
// The symbol tells it from OpenCL C's, whose runtime reads other records.
__device__ int printf(const char *format, ...) asm("__kfuse_hip_printf");
#else
extern "C" __device__ int printf(const char *format, ...);
#endif
namespace std { using ::printf; }

extern "C" {
__device__ void *malloc(size_t bytes);
__device__ void free(void *memory);
static __KFUSE_DEVICE void __assert_fail(const char *, const char *, unsigned, const char *) {
  __builtin_trap();
}
}

// clang's version of this header needs `malloc` and `free`.
#include <new>
