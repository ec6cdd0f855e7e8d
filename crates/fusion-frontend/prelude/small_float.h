// A 16-bit float and its pair. Included once for each format, with these set:
//   __ONE, __TWO    the two types      __NATIVE          the compiler's own type
//   __NAMED(b)      the name of __ONE, then b
//   __TO(a, b)      a##half##b         __FROM(b)         __half##b, and likewise for bfloat16

struct alignas(2) __NAMED(_raw) { unsigned short x; };
struct alignas(4) __NAMED(2_raw) { unsigned short x, y; };

struct __ONE {
  __NATIVE __x;
  __ONE() = default;
  template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value ||
                                                     std::is_same<T, __NATIVE>::value>::type>
  __KFUSE_BOTH constexpr __ONE(T value) : __x(value) {}
  // From the other format.
  template <class T, int = sizeof(T::__x)> __KFUSE_BOTH explicit __ONE(T value) : __x(float(value)) {}
  __KFUSE_BOTH __ONE(__NAMED(_raw) raw) : __x(__builtin_bit_cast(__NATIVE, raw)) {}
  __KFUSE_BOTH operator __NAMED(_raw)() const { return {__builtin_bit_cast(unsigned short, __x)}; }
  __KFUSE_BOTH operator float() const { return __x; }
};

struct alignas(4) __TWO {
  __ONE x, y;
  __TWO() = default;
  __KFUSE_BOTH constexpr __TWO(__ONE x, __ONE y) : x(x), y(y) {}
  __KFUSE_BOTH __TWO(__NAMED(2_raw) raw) { *this = __builtin_bit_cast(__TWO, raw); }
  __KFUSE_BOTH operator __NAMED(2_raw)() const { return __builtin_bit_cast(__NAMED(2_raw), *this); }
};

#define __CONVERT(To, name, From, ...) \
  __KFUSE_BOTH To name(From a) { return __VA_ARGS__; }
__CONVERT(__ONE, __TO(__float2, ), float, a)
__CONVERT(__ONE, __TO(__float2, _rn), float, a)
__CONVERT(__ONE, __TO(__double2, ), double, a)
__CONVERT(__ONE, __TO(__ll2, _rn), long long, a)
__CONVERT(__ONE, __TO(__ull2, _rn), unsigned long long, a)
__CONVERT(__ONE, __TO(__short_as_, ), short, __builtin_bit_cast(__ONE, a))
__CONVERT(__ONE, __TO(__ushort_as_, ), unsigned short, __builtin_bit_cast(__ONE, a))
__CONVERT(__ONE, __TO(__low2, ), __TWO, a.x)
__CONVERT(__ONE, __TO(__high2, ), __TWO, a.y)
__CONVERT(float, __FROM(2float), __ONE, a)
__CONVERT(short, __FROM(_as_short), __ONE, __builtin_bit_cast(short, a))
__CONVERT(unsigned short, __FROM(_as_ushort), __ONE, __builtin_bit_cast(unsigned short, a))
__CONVERT(float, __low2float, __TWO, a.x)
__CONVERT(float, __high2float, __TWO, a.y)
__CONVERT(float2, __FROM(22float2), __TWO, {a.x, a.y})
__CONVERT(__TWO, __TO(__float2, 2_rn), float, {a, a})
__CONVERT(__TWO, __TO(__float22, 2_rn), float2, {a.x, a.y})
__CONVERT(__TWO, __TO(__low2, 2), __TWO, {a.x, a.x})
__CONVERT(__TWO, __TO(__high2, 2), __TWO, {a.y, a.y})
__CONVERT(__TWO, __lowhigh2highlow, __TWO, {a.y, a.x})
__CONVERT(bool, __hisnan, __ONE, __builtin_isnan(float(a)))
__CONVERT(int, __hisinf, __ONE, __builtin_isinf_sign(float(a)))
__KFUSE_BOTH __TWO __TO(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__KFUSE_BOTH __TWO __TO(__halves2, 2)(__ONE x, __ONE y) { return {x, y}; }
__KFUSE_BOTH __TWO __TO(make_, 2)(__ONE x, __ONE y) { return {x, y}; }
__KFUSE_BOTH __TWO __TO(__lows2, 2)(__TWO a, __TWO b) { return {a.x, b.x}; }
__KFUSE_BOTH __TWO __TO(__highs2, 2)(__TWO a, __TWO b) { return {a.y, b.y}; }

// The nearest value, or its neighbour if that lies on the wrong side.
#define __DIRECTED(mode, away)                                                          \
  __KFUSE_BOTH __ONE __TO(__float2, mode)(float a) {                                    \
    float exact = __builtin_fabsf(a), nearest = __builtin_fabsf(__ONE(a));              \
    int step = away ? nearest < exact : -(nearest > exact);                             \
    return __TO(__ushort_as_, )(__FROM(_as_ushort)(a) + step);                          \
  }
__DIRECTED(_rz, false)
__DIRECTED(_ru, a > 0)
__DIRECTED(_rd, a < 0)

#define __INTEGER(T, name)                                                              \
  __CONVERT(__ONE, __TO(__##name##2, _rn), T, a)                                        \
  __CONVERT(T, __FROM(2##name##_rn), __ONE, __kfuse::saturate<T>(__builtin_rintf(a)))   \
  __CONVERT(T, __FROM(2##name##_rd), __ONE, __kfuse::saturate<T>(__builtin_floorf(a)))  \
  __CONVERT(T, __FROM(2##name##_ru), __ONE, __kfuse::saturate<T>(__builtin_ceilf(a)))   \
  __CONVERT(T, __FROM(2##name##_rz), __ONE, __kfuse::saturate<T>(a))
__INTEGER(int, int)
__INTEGER(unsigned, uint)
__INTEGER(short, short)
__INTEGER(unsigned short, ushort)

#define __UNARY(one, two, value)                  \
  __KFUSE_DEVICE __ONE one(__ONE a) { return value; } \
  __KFUSE_DEVICE __TWO two(__TWO a) { return {one(a.x), one(a.y)}; }
#define __MATH(name) __UNARY(h##name, h2##name, name##f(a))
__UNARY(operator-, operator-, -a.__x)
__UNARY(__hneg, __hneg2, -a.__x)
__UNARY(__habs, __habs2, __builtin_fabsf(a))
__UNARY(hrcp, h2rcp, 1.0f / float(a))
__MATH(sqrt) __MATH(rsqrt) __MATH(exp) __MATH(exp2) __MATH(exp10) __MATH(log) __MATH(log2)
__MATH(log10) __MATH(sin) __MATH(cos) __MATH(tanh) __MATH(floor) __MATH(ceil) __MATH(rint)
__MATH(trunc)

#define __BINARY(one, two, value)                            \
  __KFUSE_BOTH __ONE one(__ONE a, __ONE b) { return value; } \
  __KFUSE_BOTH __TWO two(__TWO a, __TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define __ARITHMETIC(op, one, two)                                                \
  __BINARY(operator op, operator op, __NATIVE(a.__x op b.__x))                    \
  __BINARY(one, two, a op b)                                                      \
  __KFUSE_BOTH __ONE &operator op##=(__ONE &a, __ONE b) { return a = a op b; }    \
  __KFUSE_BOTH __TWO &operator op##=(__TWO &a, __TWO b) { return a = a op b; }
__ARITHMETIC(+, __hadd, __hadd2)
__ARITHMETIC(-, __hsub, __hsub2)
__ARITHMETIC(*, __hmul, __hmul2)
__ARITHMETIC(/, __hdiv, __h2div)
__BINARY(__hmin, __hmin2, __builtin_fminf(a, b))
__BINARY(__hmax, __hmax2, __builtin_fmaxf(a, b))
__BINARY(__hmin_nan, __hmin2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b))
__BINARY(__hmax_nan, __hmax2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b))

// `_rn` is never contracted into a multiply-add, and `_sat` keeps its result between 0 and 1.
#define __VARIANTS(name, op)                                                                     \
  __KFUSE_BOTH __ONE name##_rn(__ONE a, __ONE b) {                                               \
    _Pragma("clang fp contract(off)") return __NATIVE(a.__x op b.__x);                           \
  }                                                                                              \
  __KFUSE_BOTH __TWO name##2_rn(__TWO a, __TWO b) { return {name##_rn(a.x, b.x), name##_rn(a.y, b.y)}; } \
  __BINARY(name##_sat, name##2_sat, __hmin(__hmax(a op b, 0), 1))
__VARIANTS(__hadd, +)
__VARIANTS(__hsub, -)
__VARIANTS(__hmul, *)

#define __STEP(op, by)                                              \
  __KFUSE_BOTH __ONE &operator op(__ONE &a) { return a += by; }     \
  __KFUSE_BOTH __ONE operator op(__ONE &a, int) {                   \
    __ONE old = a;                                                  \
    a += by;                                                        \
    return old;                                                     \
  }
__STEP(++, 1)
__STEP(--, -1)

#define __FMA(suffix, value)                                         \
  __KFUSE_DEVICE __ONE __hfma##suffix(__ONE a, __ONE b, __ONE c) {   \
    __ONE sum = __builtin_elementwise_fma(a.__x, b.__x, c.__x);      \
    return value;                                                    \
  }                                                                  \
  __KFUSE_DEVICE __TWO __hfma2##suffix(__TWO a, __TWO b, __TWO c) {  \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; \
  }
__FMA(, sum)
__FMA(_sat, __hmin(__hmax(sum, 0), 1))
__FMA(_relu, sum < __ONE(0) ? __ONE(0) : sum)

// The operators of single values come from the conversion to `float`.
#define __COMPARE(name, op, test)                                                                   \
  __KFUSE_BOTH bool __h##name(__ONE a, __ONE b) { return test; }                                    \
  __KFUSE_BOTH __TWO __h##name##2(__TWO a, __TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
  __KFUSE_BOTH bool __hb##name##2(__TWO a, __TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  __KFUSE_BOTH bool operator op(__TWO a, __TWO b) { return a.x op b.x && a.y op b.y; }
__COMPARE(lt, <, a < b)
__COMPARE(le, <=, a <= b)
__COMPARE(gt, >, a > b)
__COMPARE(ge, >=, a >= b)
__COMPARE(eq, ==, a == b)
__COMPARE(ne, !=, a < b || a > b)

__KFUSE_DEVICE __ONE atomicAdd(__ONE *at, __ONE value) {
  return __scoped_atomic_fetch_add(&at->__x, value.__x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
__KFUSE_DEVICE __TWO atomicAdd(__TWO *at, __TWO value) {
  return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y)};
}

#undef __CONVERT
#undef __DIRECTED
#undef __INTEGER
#undef __VARIANTS
#undef __STEP
#undef __FMA
#undef __UNARY
#undef __MATH
#undef __BINARY
#undef __ARITHMETIC
#undef __COMPARE
#undef __ONE
#undef __TWO
#undef __NATIVE
#undef __NAMED
#undef __TO
#undef __FROM
