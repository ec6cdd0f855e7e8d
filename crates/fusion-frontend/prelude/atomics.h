// `atomicAdd` and its kin, for the device, the block and the system.
#pragma once

#include "scopes.h"

#define __KFUSE_ATOMIC(name, builtin, T, scope) \
  __KFUSE_DEVICE T name(T *at, T value) { return builtin(__KFUSE_AT(at, scope), value, __ATOMIC_RELAXED, scope); }

#define __KFUSE_NUMBER_ATOMICS(suffix, T, scope)                          \
  __KFUSE_ATOMIC(atomicAdd##suffix, __scoped_atomic_fetch_add, T, scope) \
  __KFUSE_DEVICE T atomicExch##suffix(T *at, T value) { return __kfuse::exchange<scope>(at, value); }

#define __KFUSE_ORDER_ATOMICS(suffix, T, scope)                                             \
  __KFUSE_ATOMIC(atomicSub##suffix, __scoped_atomic_fetch_sub, T, scope)                   \
  __KFUSE_ATOMIC(atomicMin##suffix, __scoped_atomic_fetch_min, T, scope)                   \
  __KFUSE_ATOMIC(atomicMax##suffix, __scoped_atomic_fetch_max, T, scope)

#define __KFUSE_SWAP_ATOMIC(suffix, T, scope)                                               \
  __KFUSE_DEVICE T atomicCAS##suffix(T *at, T expected, T value) {                          \
    return __kfuse::compare_and_swap<scope>(at, expected, value);                           \
  }

#define __KFUSE_INTEGER_ATOMICS(suffix, T, scope)                         \
  __KFUSE_NUMBER_ATOMICS(suffix, T, scope)                                \
  __KFUSE_ORDER_ATOMICS(suffix, T, scope)                                 \
  __KFUSE_SWAP_ATOMIC(suffix, T, scope)                                   \
  __KFUSE_ATOMIC(atomicAnd##suffix, __scoped_atomic_fetch_and, T, scope) \
  __KFUSE_ATOMIC(atomicOr##suffix, __scoped_atomic_fetch_or, T, scope)   \
  __KFUSE_ATOMIC(atomicXor##suffix, __scoped_atomic_fetch_xor, T, scope)

// CUDA lacks these for floats, and sources define their own.
#ifdef __HIP__
#define __KFUSE_FLOAT_ATOMICS(suffix, T, scope) \
  __KFUSE_NUMBER_ATOMICS(suffix, T, scope)      \
  __KFUSE_ORDER_ATOMICS(suffix, T, scope)       \
  __KFUSE_SWAP_ATOMIC(suffix, T, scope)         \
  __KFUSE_ATOMIC(unsafeAtomicAdd##suffix, __scoped_atomic_fetch_add, T, scope)
#else
#define __KFUSE_FLOAT_ATOMICS __KFUSE_NUMBER_ATOMICS
#endif

#define __KFUSE_ATOMICS(suffix, scope)                                          \
  __KFUSE_INTEGER_ATOMICS(suffix, int, scope)                                   \
  __KFUSE_INTEGER_ATOMICS(suffix, unsigned, scope)                              \
  __KFUSE_INTEGER_ATOMICS(suffix, unsigned long long, scope)                    \
  __KFUSE_ORDER_ATOMICS(suffix, long long, scope)                               \
  __KFUSE_SWAP_ATOMIC(suffix, unsigned short, scope)                            \
  __KFUSE_FLOAT_ATOMICS(suffix, float, scope)                                   \
  __KFUSE_FLOAT_ATOMICS(suffix, double, scope)                                  \
  __KFUSE_ATOMIC(atomicInc##suffix, __scoped_atomic_fetch_uinc, unsigned, scope) \
  __KFUSE_ATOMIC(atomicDec##suffix, __scoped_atomic_fetch_udec, unsigned, scope)

__KFUSE_ATOMICS(, __MEMORY_SCOPE_DEVICE)
__KFUSE_ATOMICS(_block, __MEMORY_SCOPE_WRKGRP)
__KFUSE_ATOMICS(_system, __MEMORY_SCOPE_SYSTEM)
