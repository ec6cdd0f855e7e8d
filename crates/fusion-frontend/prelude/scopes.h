// Relaxed atomics with a scope, which is one of clang's `__MEMORY_SCOPE_*`.
#pragma once

#ifdef __HIP__
#define __KFUSE_AT(at, scope) (at)
#else
// clang drops the scope for NVPTX. That target reads it from this call, and removes the call.
extern "C" __attribute__((device, nothrow)) void *__kfuse_atomic_scope(const volatile void *at, int scope);
#define __KFUSE_AT(at, scope) ((__typeof__(at))__kfuse_atomic_scope(at, scope))
#endif

// Each of these gives the old value.
#define __KFUSE_UPDATE(operation, scope, at, value) \
  __scoped_atomic_fetch_##operation(__KFUSE_AT(at, scope), value, __ATOMIC_RELAXED, scope)

namespace __kfuse {
template <int scope, class T> __attribute__((device, always_inline, nodebug)) inline T exchange(T *at, __typeof__(*at) value) {
  T old;
  __scoped_atomic_exchange(__KFUSE_AT(at, scope), &value, &old, __ATOMIC_RELAXED, scope);
  return old;
}

template <int scope, class T>
__attribute__((device, always_inline, nodebug)) inline T compare_and_swap(T *at, __typeof__(*at) expected, __typeof__(*at) value) {
  __scoped_atomic_compare_exchange(__KFUSE_AT(at, scope), &expected, &value, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED, scope);
  return expected;
}
} // namespace __kfuse
