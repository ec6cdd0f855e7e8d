// A 16-bit float and its pair. Included once for each format, with these set:
//   __ONE, __TWO    the two types      __NATIVE          the compiler's own type
//   __TO(a, b)      a##half##b         __FROM(b)         __half##b, and likewise for bfloat16

struct __ONE {
  __NATIVE __x;
  __ONE() = default;
  template <class T, class = typename std::enable_if<std::is_arithmetic<T>::value ||
                                                     std::is_same<T, __NATIVE>::value>::type>
  __KFUSE_BOTH constexpr __ONE(T value) : __x(value) {}
  __KFUSE_BOTH operator float() const { return __x; }
};

struct alignas(4) __TWO {
  __ONE x, y;
  __TWO() = default;
  __KFUSE_BOTH constexpr __TWO(__ONE x, __ONE y) : x(x), y(y) {}
};

#define __CONVERT(To, name, From, ...) \
  __KFUSE_BOTH To name(From a) { return __VA_ARGS__; }
__CONVERT(__ONE, __TO(__float2, ), float, a)
__CONVERT(__ONE, __TO(__float2, _rn), float, a)
__CONVERT(__ONE, __TO(__double2, ), double, a)
__CONVERT(__ONE, __TO(__int2, _rn), int, a)
__CONVERT(__ONE, __TO(__uint2, _rn), unsigned, a)
__CONVERT(__ONE, __TO(__short_as_, ), short, __builtin_bit_cast(__ONE, a))
__CONVERT(__ONE, __TO(__ushort_as_, ), unsigned short, __builtin_bit_cast(__ONE, a))
__CONVERT(__ONE, __TO(__low2, ), __TWO, a.x)
__CONVERT(__ONE, __TO(__high2, ), __TWO, a.y)
__CONVERT(float, __FROM(2float), __ONE, a)
__CONVERT(int, __FROM(2int_rz), __ONE, float(a))
__CONVERT(int, __FROM(2int_rn), __ONE, __builtin_rintf(a))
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

__KFUSE_DEVICE __ONE __hfma(__ONE a, __ONE b, __ONE c) {
  return __builtin_elementwise_fma(a.__x, b.__x, c.__x);
}
__KFUSE_DEVICE __TWO __hfma2(__TWO a, __TWO b, __TWO c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}

// The operators come from the conversion to `float`.
#define __COMPARE(name, test) \
  __KFUSE_BOTH bool name(__ONE a, __ONE b) { return test(float(a), float(b)); }
__COMPARE(__hlt, __builtin_isless)
__COMPARE(__hle, __builtin_islessequal)
__COMPARE(__hgt, __builtin_isgreater)
__COMPARE(__hge, __builtin_isgreaterequal)
__COMPARE(__hne, __builtin_islessgreater)
__KFUSE_BOTH bool __heq(__ONE a, __ONE b) { return float(a) == float(b); }

__KFUSE_DEVICE __ONE atomicAdd(__ONE *at, __ONE value) {
  return __scoped_atomic_fetch_add(&at->__x, value.__x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
__KFUSE_DEVICE __TWO atomicAdd(__TWO *at, __TWO value) {
  return {atomicAdd(&at->x, value.x), atomicAdd(&at->y, value.y)};
}

#undef __CONVERT
#undef __UNARY
#undef __MATH
#undef __BINARY
#undef __ARITHMETIC
#undef __COMPARE
#undef __ONE
#undef __TWO
#undef __NATIVE
#undef __TO
#undef __FROM
