// The common functions of the vendors' device libraries that libclc cannot stand in for, so that
// sources compile to the end with no part of an SDK.
#pragma once

#ifdef __HIP__
#define __KFUSE_SINCOS(T, pi, suffix)                                                             \
  extern "C" __KFUSE_DEVICE T __ocml_sincos##pi##_##suffix(T x, __attribute__((opencl_private)) T *cosine) { \
    *cosine = __ocml_cos##pi##_##suffix(x);                                                       \
    return __ocml_sin##pi##_##suffix(x);                                                          \
  }
__KFUSE_SINCOS(float, , f32)
__KFUSE_SINCOS(float, pi, f32)
__KFUSE_SINCOS(double, , f64)
__KFUSE_SINCOS(double, pi, f64)
extern "C" __KFUSE_DEVICE float __ocml_native_sqrt_f32(float x) { return __builtin_sqrtf(x); }
#else
#define __KFUSE_SINCOS(T, before, after)                                     \
  __KFUSE_PLAIN(void, before##sincos##after, (T x, T *sine, T *cosine),      \
                void((*sine = __nv_##before##sin##after(x), *cosine = __nv_##before##cos##after(x))))
__KFUSE_SINCOS(float, , f)
__KFUSE_SINCOS(float, , pif)
__KFUSE_SINCOS(float, fast_, f)
__KFUSE_SINCOS(double, , )
__KFUSE_SINCOS(double, , pi)

typedef unsigned long long __kfuse_u64;
__KFUSE_PLAIN(int, popc, (unsigned a), __builtin_popcount(a))
__KFUSE_PLAIN(int, popcll, (__kfuse_u64 a), __builtin_popcountll(a))
__KFUSE_PLAIN(int, clz, (int a), __builtin_clzg(unsigned(a), 32))
__KFUSE_PLAIN(int, clzll, (long long a), __builtin_clzg(__kfuse_u64(a), 64))
__KFUSE_PLAIN(int, ffs, (int a), __builtin_ffs(a))
__KFUSE_PLAIN(int, ffsll, (long long a), __builtin_ffsll(a))
__KFUSE_PLAIN(int, brev, (int a), __builtin_bitreverse32(a))
__KFUSE_PLAIN(long long, brevll, (long long a), __builtin_bitreverse64(a))
__KFUSE_PLAIN(int, byte_perm, (int a, int b, int selector), __nvvm_prmt(a, b, selector & 0x7777))
__KFUSE_PLAIN(int, mulhi, (int a, int b), (long long)a * b >> 32)
__KFUSE_PLAIN(unsigned, umulhi, (unsigned a, unsigned b), __kfuse_u64(a) * b >> 32)
__KFUSE_PLAIN(long long, mul64hi, (long long a, long long b), __nvvm_mulhi_ll(a, b))
__KFUSE_PLAIN(__kfuse_u64, umul64hi, (__kfuse_u64 a, __kfuse_u64 b), __nvvm_mulhi_ull(a, b))
__KFUSE_PLAIN(int, sad, (int a, int b, int sum), __nvvm_sad_i(a, b, sum))
__KFUSE_PLAIN(unsigned, usad, (unsigned a, unsigned b, unsigned sum), __nvvm_sad_ui(a, b, sum))
__KFUSE_PLAIN(int, double2hiint, (double a), __nvvm_d2i_hi(a))
__KFUSE_PLAIN(int, double2loint, (double a), __nvvm_d2i_lo(a))
__KFUSE_PLAIN(double, hiloint2double, (int high, int low), __nvvm_lohi_i2d(low, high))

// By their bits, so that they hold under fast math too.
#define __KFUSE_CLASSES(T, Bits, letter, finite, infinity)                                          \
  __KFUSE_PLAIN(int, isnan##letter, (T a), __builtin_bit_cast(Bits, a) << 1 > infinity << 1)        \
  __KFUSE_PLAIN(int, isinf##letter, (T a), __builtin_bit_cast(Bits, a) << 1 == infinity << 1)       \
  __KFUSE_PLAIN(int, finite, (T a), __builtin_bit_cast(Bits, a) << 1 < infinity << 1)               \
  __KFUSE_PLAIN(int, signbit##letter, (T a), __builtin_bit_cast(Bits, a) >> (8 * sizeof(T) - 1))
__KFUSE_CLASSES(float, unsigned, f, finitef, 0x7F800000u)
__KFUSE_CLASSES(double, __kfuse_u64, d, isfinited, 0x7FF0000000000000ull)

__KFUSE_PLAIN(float, saturatef, (float a), __nvvm_saturate_f(a))
__KFUSE_PLAIN(float, fast_fdividef, (float a, float b), __nvvm_div_approx_f(a, b))
__KFUSE_PLAIN(long long, llrintf, (float a), __nvvm_f2ll_rn(a))
__KFUSE_PLAIN(long long, llrint, (double a), __nvvm_d2ll_rn(a))
__KFUSE_PLAIN(long long, llroundf, (float a), __nvvm_f2ll_rz(__nv_roundf(a)))
__KFUSE_PLAIN(long long, llround, (double a), __nvvm_d2ll_rz(__nv_round(a)))

// One instruction each, with the rounding `mode`, which PTX spells `ptx`.
#define __KFUSE_ROUNDED_FOR(T, letter, fma, mode, ptx)                                         \
  __KFUSE_PLAIN(T, letter##add_##mode, (T a, T b), __nvvm_add_##ptx##_##letter(a, b))          \
  __KFUSE_PLAIN(T, letter##sub_##mode, (T a, T b), __nvvm_add_##ptx##_##letter(a, -b))         \
  __KFUSE_PLAIN(T, letter##mul_##mode, (T a, T b), __nvvm_mul_##ptx##_##letter(a, b))          \
  __KFUSE_PLAIN(T, letter##div_##mode, (T a, T b), __nvvm_div_##ptx##_##letter(a, b))          \
  __KFUSE_PLAIN(T, letter##rcp_##mode, (T a), __nvvm_rcp_##ptx##_##letter(a))                  \
  __KFUSE_PLAIN(T, letter##sqrt_##mode, (T a), __nvvm_sqrt_##ptx##_##letter(a))                \
  __KFUSE_PLAIN(T, fma##_##mode, (T a, T b, T c), __nvvm_fma_##ptx##_##letter(a, b, c))        \
  __KFUSE_PLAIN(int, T##2int_##mode, (T a), __nvvm_##letter##2i_##ptx(a))                      \
  __KFUSE_PLAIN(unsigned, T##2uint_##mode, (T a), __nvvm_##letter##2ui_##ptx(a))               \
  __KFUSE_PLAIN(long long, T##2ll_##mode, (T a), __nvvm_##letter##2ll_##ptx(a))
#define __KFUSE_ROUNDED(mode, ptx)                                             \
  __KFUSE_ROUNDED_FOR(float, f, fmaf, mode, ptx)                               \
  __KFUSE_ROUNDED_FOR(double, d, fma, mode, ptx)                               \
  __KFUSE_PLAIN(float, int2float_##mode, (int a), __nvvm_i2f_##ptx(a))         \
  __KFUSE_PLAIN(float, uint2float_##mode, (unsigned a), __nvvm_ui2f_##ptx(a))  \
  __KFUSE_PLAIN(float, double2float_##mode, (double a), __nvvm_d2f_##ptx(a))
__KFUSE_ROUNDED(rn, rn)
__KFUSE_ROUNDED(rz, rz)
__KFUSE_ROUNDED(rd, rm)
__KFUSE_ROUNDED(ru, rp)
#endif
