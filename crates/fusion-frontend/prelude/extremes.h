// CUDA's `min` and `max` in host code, where clang lacks them even with the SDK.
#pragma once

#define __KFUSE_EXTREMES(each, A, B) each(min, A, B) each(max, A, B)
#define __KFUSE_EXTREMES_WITH(each, A, B) \
  __KFUSE_EXTREMES(each, A, B) __KFUSE_EXTREMES(each, B, A) __KFUSE_EXTREMES(each, B, B)

// Every overload but that for two `int`s.
#define __KFUSE_WIDE_EXTREMES(each)                          \
  __KFUSE_EXTREMES_WITH(each, int, unsigned)                 \
  __KFUSE_EXTREMES(each, long, long)                         \
  __KFUSE_EXTREMES_WITH(each, long, unsigned long)           \
  __KFUSE_EXTREMES(each, long long, long long)               \
  __KFUSE_EXTREMES_WITH(each, long long, unsigned long long) \
  __KFUSE_EXTREMES(each, float, float)                       \
  __KFUSE_EXTREMES_WITH(each, float, double)

#define __KFUSE_ON_HOST(name, A, B) auto name(A a, B b) -> decltype(a + b);
__KFUSE_EXTREMES(__KFUSE_ON_HOST, int, int)
__KFUSE_WIDE_EXTREMES(__KFUSE_ON_HOST)
