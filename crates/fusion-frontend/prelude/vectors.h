// `float4` and its kin, with the SDKs' sizes and alignments, and `dim3`.
#pragma once

#ifdef __HIP__
#define __KFUSE_ALIGN(type, lanes) alignas(sizeof(type) * lanes)

// HIP's vectors have arithmetic. As templates, these give way to a source's own operators.
#define __KFUSE_LANEWISE(V, T, lanes, op)                                            \
  template <class = void> __KFUSE_BOTH V &operator op##=(V &a, const V &b) {         \
    for (int lane = 0; lane < lanes; ++lane) (&a.x)[lane] op## = (&b.x)[lane];       \
    return a;                                                                        \
  }                                                                                  \
  template <class = void> __KFUSE_BOTH V &operator op##=(V &a, T b) {                \
    for (int lane = 0; lane < lanes; ++lane) (&a.x)[lane] op## = b;                  \
    return a;                                                                        \
  }                                                                                  \
  template <class = void> __KFUSE_BOTH V operator op(V a, const V &b) { return a op## = b; } \
  template <class = void> __KFUSE_BOTH V operator op(V a, T b) { return a op## = b; } \
  template <class = void> __KFUSE_BOTH V operator op(T a, V b) {                     \
    for (int lane = 0; lane < lanes; ++lane) (&b.x)[lane] = a op(&b.x)[lane];        \
    return b;                                                                        \
  }
#define __KFUSE_ARITHMETIC(V, T, lanes)                               \
  __KFUSE_LANEWISE(V, T, lanes, +) __KFUSE_LANEWISE(V, T, lanes, -) \
  __KFUSE_LANEWISE(V, T, lanes, *) __KFUSE_LANEWISE(V, T, lanes, /) \
  template <class = void> __KFUSE_BOTH V operator-(V a) {             \
    for (int lane = 0; lane < lanes; ++lane) (&a.x)[lane] = -(&a.x)[lane]; \
    return a;                                                         \
  }
#else
#define __KFUSE_ALIGN(type, lanes) alignas(sizeof(type) * lanes > 16 ? 16 : sizeof(type) * lanes)
#define __KFUSE_ARITHMETIC(V, T, lanes)
#endif

#define __KFUSE_VECTORS(name, T)                                                  \
  struct name##1 { T x; };                                                        \
  struct __KFUSE_ALIGN(T, 2) name##2 { T x, y; };                                 \
  struct name##3 { T x, y, z; };                                                  \
  struct __KFUSE_ALIGN(T, 4) name##4 { T x, y, z, w; };                           \
  __KFUSE_BOTH name##1 make_##name##1(T x) { return {x}; }                        \
  __KFUSE_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; }                \
  __KFUSE_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }        \
  __KFUSE_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; } \
  __KFUSE_ARITHMETIC(name##2, T, 2) __KFUSE_ARITHMETIC(name##3, T, 3) __KFUSE_ARITHMETIC(name##4, T, 4)

__KFUSE_VECTORS(char, signed char)
__KFUSE_VECTORS(uchar, unsigned char)
__KFUSE_VECTORS(short, short)
__KFUSE_VECTORS(ushort, unsigned short)
__KFUSE_VECTORS(int, int)
__KFUSE_VECTORS(uint, unsigned)
__KFUSE_VECTORS(long, long)
__KFUSE_VECTORS(ulong, unsigned long)
__KFUSE_VECTORS(longlong, long long)
__KFUSE_VECTORS(ulonglong, unsigned long long)
__KFUSE_VECTORS(float, float)
__KFUSE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  __KFUSE_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __KFUSE_BOTH constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
  __KFUSE_BOTH constexpr operator uint3() const { return {x, y, z}; }
};
