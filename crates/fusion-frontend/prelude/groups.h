// Cooperative groups: the block, and its tiles of up to a warp.
#pragma once

namespace cooperative_groups {

struct thread_block {
  __KFUSE_DEVICE void sync() const { __syncthreads(); }
  __KFUSE_DEVICE dim3 group_index() const { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  __KFUSE_DEVICE dim3 thread_index() const { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  __KFUSE_DEVICE dim3 group_dim() const { return {blockDim.x, blockDim.y, blockDim.z}; }
  __KFUSE_DEVICE unsigned size() const { return blockDim.x * blockDim.y * blockDim.z; }
  __KFUSE_DEVICE unsigned num_threads() const { return size(); }
  __KFUSE_DEVICE unsigned thread_rank() const {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
};

template <unsigned Size, class Parent = void> struct thread_block_tile {
  static_assert(Size <= warpSize && (Size & (Size - 1)) == 0, "a tile must divide a warp");

  static __KFUSE_DEVICE constexpr unsigned size() { return Size; }
  static __KFUSE_DEVICE constexpr unsigned num_threads() { return Size; }
  __KFUSE_DEVICE unsigned thread_rank() const { return thread_block().thread_rank() % Size; }
  __KFUSE_DEVICE unsigned meta_group_rank() const { return thread_block().thread_rank() / Size; }
  __KFUSE_DEVICE unsigned meta_group_size() const { return (thread_block().size() + Size - 1) / Size; }
  __KFUSE_DEVICE void sync() const { __syncwarp(mask()); }
  __KFUSE_DEVICE int any(int predicate) const { return __any_sync(mask(), predicate); }
  __KFUSE_DEVICE int all(int predicate) const { return __all_sync(mask(), predicate); }
  __KFUSE_DEVICE decltype(__activemask()) ballot(int predicate) const {
    return (__ballot_sync(mask(), predicate) & mask()) >> first_lane();
  }

#define __KFUSE_TILE_SHUFFLE(name)                                        \
  template <class T> __KFUSE_DEVICE T name(T value, int operand) const { \
    return __##name##_sync(mask(), value, operand, Size);                 \
  }
  __KFUSE_TILE_SHUFFLE(shfl)
  __KFUSE_TILE_SHUFFLE(shfl_up)
  __KFUSE_TILE_SHUFFLE(shfl_down)
  __KFUSE_TILE_SHUFFLE(shfl_xor)

private:
  __KFUSE_DEVICE unsigned first_lane() const { return thread_block().thread_rank() % warpSize & -Size; }
  __KFUSE_DEVICE unsigned long long mask() const { return ~0ull >> (64 - Size) << first_lane(); }
};

__KFUSE_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned Size> __KFUSE_DEVICE thread_block_tile<Size> tiled_partition(thread_block) { return {}; }
template <class Group> __KFUSE_DEVICE void sync(const Group &group) { group.sync(); }

template <class T> struct plus {
  __KFUSE_DEVICE T operator()(T a, T b) const { return a + b; }
};
template <class T> struct less {
  __KFUSE_DEVICE T operator()(T a, T b) const { return b < a ? b : a; }
};
template <class T> struct greater {
  __KFUSE_DEVICE T operator()(T a, T b) const { return a < b ? b : a; }
};

template <unsigned Size, class T, class Join>
__KFUSE_DEVICE T reduce(const thread_block_tile<Size> &tile, T value, Join join) {
  for (unsigned step = Size / 2; step > 0; step /= 2) value = join(value, tile.shfl_xor(value, step));
  return value;
}

} // namespace cooperative_groups
