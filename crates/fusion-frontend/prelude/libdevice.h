// The functions of libdevice that are plain operations, so that indices made with them can be
// followed. This is also included after the CUDA SDK's headers.
#pragma once

#define __KFUSE_PLAIN(type, name, parameters, value)                                       \
  extern "C" __attribute__((device, always_inline, nodebug)) inline type __nv_##name parameters { \
    return value;                                                                          \
  }
#define __KFUSE_PLAIN_EXTREMES(type, before, after)                                            \
  __KFUSE_PLAIN(type, before##min##after, (type a, type b), __builtin_elementwise_min(a, b)) \
  __KFUSE_PLAIN(type, before##max##after, (type a, type b), __builtin_elementwise_max(a, b))

__KFUSE_PLAIN_EXTREMES(int, , )
__KFUSE_PLAIN_EXTREMES(unsigned, u, )
__KFUSE_PLAIN_EXTREMES(long long, ll, )
__KFUSE_PLAIN_EXTREMES(unsigned long long, ull, )
__KFUSE_PLAIN_EXTREMES(float, f, f)
__KFUSE_PLAIN_EXTREMES(double, f, )
__KFUSE_PLAIN(int, abs, (int a), __builtin_elementwise_abs(a))
__KFUSE_PLAIN(long long, llabs, (long long a), __builtin_elementwise_abs(a))
__KFUSE_PLAIN(int, mul24, (int a, int b),
              unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8))
__KFUSE_PLAIN(unsigned, umul24, (unsigned a, unsigned b), (a & 0xFFFFFF) * (b & 0xFFFFFF))
__KFUSE_PLAIN(int, float_as_int, (float a), __builtin_bit_cast(int, a))
__KFUSE_PLAIN(unsigned, float_as_uint, (float a), __builtin_bit_cast(unsigned, a))
__KFUSE_PLAIN(float, int_as_float, (int a), __builtin_bit_cast(float, a))
__KFUSE_PLAIN(float, uint_as_float, (unsigned a), __builtin_bit_cast(float, a))
__KFUSE_PLAIN(unsigned long long, double_as_longlong, (double a), __builtin_bit_cast(unsigned long long, a))
__KFUSE_PLAIN(double, longlong_as_double, (long long a), __builtin_bit_cast(double, a))

// nvcc rounds this correctly, and libdevice by default does not. `--prec-sqrt=false` changes the IR.
__KFUSE_PLAIN(float, sqrtf, (float a), __builtin_elementwise_sqrt(a))
