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

// Cuts off the fraction as the hardware does: the type's limits hold, and a NaN gives 0. Up to 32 bits.
template <class T> __KFUSE_BOTH T saturate(float value) {
  constexpr bool is_signed = T(-1) < T(0);
  constexpr long long end = 1ll << (8 * sizeof(T) - is_signed), least = is_signed ? -end : 0;
  return value >= end ? T(end - 1) : value <= least ? T(least) : value == value ? T(value) : T(0);
}
} // namespace __kfuse
