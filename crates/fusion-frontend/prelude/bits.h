// Integer intrinsics and casts. For CUDA, clang's headers have most of them.
#pragma once

__KFUSE_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshl(high, low, shift);
}
__KFUSE_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshr(high, low, shift);
}

__KFUSE_DEVICE int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum = unsigned(sum) + (signed char)(a >> shift) * (signed char)(b >> shift);
  return sum;
}
__KFUSE_DEVICE unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}

#ifdef __HIP__
#define __KFUSE_UNARY(To, name, From, value) \
  __KFUSE_DEVICE To name(From x) { return value; }
__KFUSE_UNARY(unsigned, __popc, unsigned, __builtin_popcount(x))
__KFUSE_UNARY(unsigned, __popcll, unsigned long long, __builtin_popcountll(x))
__KFUSE_UNARY(int, __clz, int, __builtin_clzg(unsigned(x), 32))
__KFUSE_UNARY(int, __clzll, long long, __builtin_clzg((unsigned long long)x, 64))
__KFUSE_UNARY(unsigned, __ffs, int, __builtin_ffs(x))
__KFUSE_UNARY(unsigned, __ffsll, long long, __builtin_ffsll(x))
__KFUSE_UNARY(unsigned, __brev, unsigned, __builtin_bitreverse32(x))
__KFUSE_UNARY(unsigned long long, __brevll, unsigned long long, __builtin_bitreverse64(x))
__KFUSE_UNARY(int, __float_as_int, float, __builtin_bit_cast(int, x))
__KFUSE_UNARY(unsigned, __float_as_uint, float, __builtin_bit_cast(unsigned, x))
__KFUSE_UNARY(float, __int_as_float, int, __builtin_bit_cast(float, x))
__KFUSE_UNARY(float, __uint_as_float, unsigned, __builtin_bit_cast(float, x))
__KFUSE_UNARY(long long, __double_as_longlong, double, __builtin_bit_cast(long long, x))
__KFUSE_UNARY(double, __longlong_as_double, long long, __builtin_bit_cast(double, x))
__KFUSE_UNARY(float, __int2float_rn, int, x)
__KFUSE_UNARY(float, __uint2float_rn, unsigned, x)
__KFUSE_UNARY(float, __double2float_rn, double, x)

#define __KFUSE_TO_INTEGER(To, name, From)                            \
  __KFUSE_UNARY(To, name##_rn, From, __builtin_elementwise_rint(x))  \
  __KFUSE_UNARY(To, name##_rd, From, __builtin_elementwise_floor(x)) \
  __KFUSE_UNARY(To, name##_ru, From, __builtin_elementwise_ceil(x))  \
  __KFUSE_UNARY(To, name##_rz, From, x)
__KFUSE_TO_INTEGER(int, __float2int, float)
__KFUSE_TO_INTEGER(unsigned, __float2uint, float)
__KFUSE_TO_INTEGER(int, __double2int, double)
__KFUSE_TO_INTEGER(long long, __float2ll, float)
__KFUSE_TO_INTEGER(long long, __double2ll, double)

__KFUSE_UNARY(int, __double2hiint, double, __double_as_longlong(x) >> 32)
__KFUSE_UNARY(int, __double2loint, double, __double_as_longlong(x))
__KFUSE_DEVICE double __hiloint2double(int high, int low) {
  return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}
__KFUSE_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int at = 0; at < 4; ++at) result |= (bytes >> 8 * (selector >> 4 * at & 7) & 255) << 8 * at;
  return result;
}
__KFUSE_DEVICE unsigned __sad(int a, int b, unsigned sum) {
  return sum + (a < b ? unsigned(b) - a : unsigned(a) - b);
}
__KFUSE_DEVICE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a < b ? b - a : a - b); }

__KFUSE_DEVICE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
__KFUSE_DEVICE int __mul24(int a, int b) {
  return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}
__KFUSE_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__KFUSE_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__KFUSE_DEVICE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
__KFUSE_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
#endif
