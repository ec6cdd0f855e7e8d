// The math library, from the headers that clang brings. Their order matters.
#pragma once

#ifdef __HIP__
#include <cmath>
#include <cstdlib>
#include <math.h>
#include <string.h>

#include <__clang_hip_libdevice_declares.h>
#include "standalone.h"
#include <__clang_hip_math.h>
#include <__clang_hip_stdlib.h>
#include <__clang_cuda_math_forward_declares.h>
#include <__clang_hip_cmath.h>
#else
#include <__clang_cuda_math_forward_declares.h>

// The C++ library leaves out `__float128` when it sees this.
#define __CUDACC__
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <__clang_cuda_libdevice_declares.h>
#include "libdevice.h"
#include "standalone.h"
#include <__clang_cuda_device_functions.h>
#include <__clang_cuda_math.h>

// Overloads for `float` of the functions that only CUDA has.
#define __KFUSE_FOR_FLOAT(name) \
  __KFUSE_DEVICE float name(float x) { return name##f(x); }
__KFUSE_FOR_FLOAT(rsqrt)
__KFUSE_FOR_FLOAT(rcbrt)
__KFUSE_FOR_FLOAT(sinpi)
__KFUSE_FOR_FLOAT(cospi)
__KFUSE_FOR_FLOAT(erfinv)
__KFUSE_FOR_FLOAT(erfcinv)
__KFUSE_FOR_FLOAT(erfcx)
__KFUSE_FOR_FLOAT(normcdf)
__KFUSE_FOR_FLOAT(normcdfinv)
__KFUSE_DEVICE void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }

// Overloads that clang declares and leaves to the SDK.
#define __KFUSE_FROM_LIBRARY(name) \
  static __KFUSE_DEVICE float name(float x) { return name##f(x); }
__KFUSE_FROM_LIBRARY(acosh)
__KFUSE_FROM_LIBRARY(asinh)
__KFUSE_FROM_LIBRARY(atanh)
__KFUSE_FROM_LIBRARY(cbrt)
__KFUSE_FROM_LIBRARY(erf)
__KFUSE_FROM_LIBRARY(erfc)
__KFUSE_FROM_LIBRARY(exp2)
__KFUSE_FROM_LIBRARY(expm1)
__KFUSE_FROM_LIBRARY(lgamma)
__KFUSE_FROM_LIBRARY(log1p)
__KFUSE_FROM_LIBRARY(log2)
__KFUSE_FROM_LIBRARY(logb)
__KFUSE_FROM_LIBRARY(nearbyint)
__KFUSE_FROM_LIBRARY(rint)
__KFUSE_FROM_LIBRARY(round)
__KFUSE_FROM_LIBRARY(tgamma)
__KFUSE_FROM_LIBRARY(trunc)

#define __KFUSE_FROM_LIBRARY_2(name) \
  static __KFUSE_DEVICE float name(float x, float y) { return name##f(x, y); }
__KFUSE_FROM_LIBRARY_2(copysign)
__KFUSE_FROM_LIBRARY_2(fdim)
__KFUSE_FROM_LIBRARY_2(fmax)
__KFUSE_FROM_LIBRARY_2(fmin)
__KFUSE_FROM_LIBRARY_2(hypot)
__KFUSE_FROM_LIBRARY_2(nextafter)
__KFUSE_FROM_LIBRARY_2(remainder)
static __KFUSE_DEVICE float fma(float x, float y, float z) { return fmaf(x, y, z); }
static __KFUSE_DEVICE float scalbn(float x, int power) { return scalbnf(x, power); }
static __KFUSE_DEVICE int ilogb(float x) { return ilogbf(x); }
static __KFUSE_DEVICE long lrint(float x) { return lrintf(x); }
static __KFUSE_DEVICE long lround(float x) { return lroundf(x); }
static __KFUSE_DEVICE long long llrint(float x) { return llrintf(x); }
static __KFUSE_DEVICE long long llround(float x) { return llroundf(x); }

#include <__clang_cuda_cmath.h>

// clang has `min` and `max` only for `int`. Of floats they skip a NaN.
#define __KFUSE_EXTREME(name, A, B)                          \
  __KFUSE_DEVICE auto name(A a, B b) -> decltype(a + b) {    \
    typedef decltype(a + b) Wider;                           \
    return __builtin_elementwise_##name(Wider(a), Wider(b)); \
  }
#include "extremes.h"
__KFUSE_WIDE_EXTREMES(__KFUSE_EXTREME)
#endif

// Host code has these too. As templates, they give way to a source's or the C library's own.
template <class = void> float rsqrtf(float);
template <class = void> double rsqrt(double);
