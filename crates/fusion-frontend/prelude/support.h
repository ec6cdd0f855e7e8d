// What the other headers are written with.
#pragma once

// Without line tables of their own, these functions' accesses are reported at the caller's line.
#define __KFUSE_INLINE inline __attribute__((always_inline, nodebug))
#define __KFUSE_DEVICE __device__ __KFUSE_INLINE
#define __KFUSE_BOTH __host__ __device__ __KFUSE_INLINE

namespace __kfuse {
// A parameter of this type takes no part in deduction, so that `atomicAdd(&x, 1)` converts the 1.
template <class T> struct same { typedef T type; };
template <class T> using given = typename same<T>::type;
} // namespace __kfuse
