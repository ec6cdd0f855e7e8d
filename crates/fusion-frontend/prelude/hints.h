// Loads and stores with cache hints. As templates, they give way to an SDK's own.
#pragma once

// A hint changes no value, and fusion removes many of these accesses anyway.
#define __KFUSE_LOAD(name) \
  template <class T> __KFUSE_DEVICE T name(const T *from) { return *from; }
#define __KFUSE_STORE(name) \
  template <class T> __KFUSE_DEVICE void name(T *to, __kfuse::given<T> value) { *to = value; }
__KFUSE_LOAD(__ldg)
__KFUSE_LOAD(__ldca)
__KFUSE_LOAD(__ldcg)
__KFUSE_LOAD(__ldcs)
__KFUSE_LOAD(__ldlu)
__KFUSE_STORE(__stwb)
__KFUSE_STORE(__stcg)
__KFUSE_STORE(__stcs)
__KFUSE_STORE(__stwt)

// This one is no mere hint: it must fetch again each time.
template <class T> __KFUSE_DEVICE T __ldcv(const T *from) {
  typedef unsigned char Bytes __attribute__((vector_size(sizeof(T)), aligned(alignof(T)), may_alias));
  return __builtin_bit_cast(T, Bytes(*(const volatile Bytes *)from));
}
