// Loads and stores with cache hints. As templates, they give way to an SDK's own.
#pragma once

// A hint changes no value, and fusion removes many of these accesses anyway.
#define __KFUSE_LOAD(name) \
  template <class T> __KFUSE_DEVICE T name(const T *from) { return *from; }
#define __KFUSE_STORE(name) \
  template <class T> __KFUSE_DEVICE void name(T *to, __kfuse::given<T> value) { *to = value; }
__KFUSE_LOAD(__ldg)
__KFUSE_LOAD(__ldca)
__KFUSE_LOAD(__ldcs)
__KFUSE_LOAD(__ldlu)
__KFUSE_STORE(__stwb)
__KFUSE_STORE(__stcs)

// These are no mere hints: they pass the cache that other blocks' stores do not reach.
#define __KFUSE_BYTES(T) \
  typedef unsigned char Bytes __attribute__((vector_size(sizeof(T)), aligned(alignof(T)), may_alias))
#define __KFUSE_COHERENT_LOAD(name)                                     \
  template <class T> __KFUSE_DEVICE T name(const T *from) {             \
    __KFUSE_BYTES(T);                                                   \
    return __builtin_bit_cast(T, Bytes(*(const volatile Bytes *)from)); \
  }
#define __KFUSE_COHERENT_STORE(name)                                            \
  template <class T> __KFUSE_DEVICE void name(T *to, __kfuse::given<T> value) { \
    __KFUSE_BYTES(T);                                                           \
    *(volatile Bytes *)to = __builtin_bit_cast(Bytes, value);                   \
  }
__KFUSE_COHERENT_LOAD(__ldcg)
__KFUSE_COHERENT_LOAD(__ldcv)
__KFUSE_COHERENT_STORE(__stcg)
__KFUSE_COHERENT_STORE(__stwt)
