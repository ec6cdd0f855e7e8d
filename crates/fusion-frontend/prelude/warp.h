// Shuffles, votes and reductions.
#pragma once

namespace __kfuse {
// Sends a value of any size through an exchange of 32-bit words.
template <class T, class Exchange> __KFUSE_DEVICE T by_words(T value, Exchange exchange) {
  constexpr int count = (sizeof(T) + 3) / 4;
  int words[count] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int word = 0; word < count; ++word) words[word] = exchange(words[word]);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
} // namespace __kfuse

#ifdef __HIP__
__KFUSE_DEVICE unsigned __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}

// `source` is the lane to read, given the item's own `lane` and the `first` of its section.
#define __KFUSE_SHUFFLE(name, Operand, source)                                                  \
  template <class T> __KFUSE_DEVICE T name(T value, Operand operand, int width = warpSize) {    \
    int lane = __lane_id(), first = lane & -width, from = source;                               \
    return __kfuse::by_words(value, [=](int word) {                                             \
      return __builtin_amdgcn_ds_bpermute(from << 2, word);                                     \
    });                                                                                         \
  }                                                                                             \
  template <class T>                                                                            \
  __KFUSE_DEVICE T name##_sync(unsigned long long, T value, Operand operand, int width = warpSize) { \
    return name(value, operand, width);                                                         \
  }
__KFUSE_SHUFFLE(__shfl, int, first + (operand & (width - 1)))
__KFUSE_SHUFFLE(__shfl_up, unsigned, lane - int(operand) < first ? lane : lane - operand)
__KFUSE_SHUFFLE(__shfl_down, unsigned, lane + operand >= unsigned(first + width) ? lane : lane + operand)
__KFUSE_SHUFFLE(__shfl_xor, int, (lane ^ operand) >= first + width ? lane : lane ^ operand)

__KFUSE_DEVICE unsigned long long __ballot(int predicate) {
  return __builtin_amdgcn_ballot_w64(predicate != 0);
}
__KFUSE_DEVICE unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}
__KFUSE_DEVICE unsigned long long __activemask() { return __ballot(1); }
__KFUSE_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
__KFUSE_DEVICE int __all(int predicate) { return !__any(!predicate); }
__KFUSE_DEVICE int __any_sync(unsigned long long mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__KFUSE_DEVICE int __all_sync(unsigned long long mask, int predicate) {
  return !__any_sync(mask, !predicate);
}
__KFUSE_DEVICE void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#else
// PTX packs the section's width and the last lane that may be read into one operand.
#define __KFUSE_SHUFFLE(name, Operand, mode, last)                                              \
  template <class T>                                                                            \
  __KFUSE_DEVICE T name##_sync(unsigned mask, T value, Operand operand, int width = warpSize) { \
    return __kfuse::by_words(value, [=](int word) {                                             \
      return __nvvm_shfl_sync_##mode##_i32(mask, word, operand, (warpSize - width) << 8 | last); \
    });                                                                                         \
  }
__KFUSE_SHUFFLE(__shfl, int, idx, 31)
__KFUSE_SHUFFLE(__shfl_up, unsigned, up, 0)
__KFUSE_SHUFFLE(__shfl_down, unsigned, down, 31)
__KFUSE_SHUFFLE(__shfl_xor, int, bfly, 31)

#define __KFUSE_VOTE(Result, name)                                      \
  __KFUSE_DEVICE Result __##name##_sync(unsigned mask, int predicate) { \
    return __nvvm_vote_##name##_sync(mask, predicate);                  \
  }
__KFUSE_VOTE(unsigned, ballot)
__KFUSE_VOTE(int, any)
__KFUSE_VOTE(int, all)
__KFUSE_VOTE(int, uni)
__KFUSE_DEVICE unsigned __activemask() { return __nvvm_activemask(); }
__KFUSE_DEVICE void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }

#if __CUDA_ARCH__ >= 700
template <class T> __KFUSE_DEVICE unsigned __match_any_sync(unsigned mask, T value) {
  unsigned same = mask;
  __kfuse::by_words(value, [&](int word) { return same &= __nvvm_match_any_sync_i32(mask, word); });
  return same;
}
#endif

#if __CUDA_ARCH__ >= 800
#define __KFUSE_REDUCE(T, name, builtin) \
  __KFUSE_DEVICE T __reduce_##name##_sync(unsigned mask, T value) { return __nvvm_redux_sync_##builtin(value, mask); }
__KFUSE_REDUCE(int, add, add)
__KFUSE_REDUCE(int, min, min)
__KFUSE_REDUCE(int, max, max)
__KFUSE_REDUCE(unsigned, add, add)
__KFUSE_REDUCE(unsigned, min, umin)
__KFUSE_REDUCE(unsigned, max, umax)
__KFUSE_REDUCE(unsigned, and, and)
__KFUSE_REDUCE(unsigned, or, or)
__KFUSE_REDUCE(unsigned, xor, xor)
#endif
#endif
