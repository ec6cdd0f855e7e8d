// Cooperative groups: the grid, the block, and its tiles of up to a warp.
#pragma once

namespace cooperative_groups {

struct thread_block {
  static __KFUSE_DEVICE void sync() { __syncthreads(); }
  static __KFUSE_DEVICE dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static __KFUSE_DEVICE dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static __KFUSE_DEVICE dim3 group_dim() { return {blockDim.x, blockDim.y, blockDim.z}; }
  static __KFUSE_DEVICE dim3 dim_threads() { return group_dim(); }
  static __KFUSE_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __KFUSE_DEVICE unsigned num_threads() { return size(); }
  static __KFUSE_DEVICE unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
};

struct grid_group {
  // It needs a cooperative launch, which a plan cannot state.
  static __device__ void sync() = delete;
  static __KFUSE_DEVICE dim3 block_index() { return thread_block::group_index(); }
  static __KFUSE_DEVICE dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
  static __KFUSE_DEVICE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static __KFUSE_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
  static __KFUSE_DEVICE unsigned long long num_threads() { return size(); }
  static __KFUSE_DEVICE unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __KFUSE_DEVICE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
};

// The block, or a tile whose size is not part of its type.
class thread_group {
  unsigned tile; // 0 for the block

protected:
  __KFUSE_DEVICE unsigned first_lane() const { return thread_block::thread_rank() % warpSize & -tile; }
  __KFUSE_DEVICE unsigned long long mask() const { return ~0ull >> (64 - tile) << first_lane(); }

public:
  __KFUSE_DEVICE thread_group(thread_block) : tile(0) {}
  __KFUSE_DEVICE explicit thread_group(unsigned tile) : tile(tile) {}
  __KFUSE_DEVICE unsigned size() const { return tile ? tile : thread_block::size(); }
  __KFUSE_DEVICE unsigned num_threads() const { return size(); }
  __KFUSE_DEVICE unsigned thread_rank() const { return thread_block::thread_rank() & (tile - 1); }
  __KFUSE_DEVICE void sync() const { tile ? __syncwarp(mask()) : __syncthreads(); }
};

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  static_assert(Size <= warpSize && (Size & (Size - 1)) == 0, "a tile must divide a warp");
  thread_group parent;

public:
  __KFUSE_DEVICE explicit thread_block_tile(thread_group parent) : thread_group(Size), parent(parent) {}
  static __KFUSE_DEVICE constexpr unsigned size() { return Size; }
  static __KFUSE_DEVICE constexpr unsigned num_threads() { return Size; }
  __KFUSE_DEVICE unsigned meta_group_rank() const { return parent.thread_rank() / Size; }
  __KFUSE_DEVICE unsigned meta_group_size() const { return (parent.size() + Size - 1) / Size; }
  __KFUSE_DEVICE int any(int predicate) const { return __any_sync(mask(), predicate); }
  __KFUSE_DEVICE int all(int predicate) const { return __all_sync(mask(), predicate); }
  __KFUSE_DEVICE decltype(__activemask()) ballot(int predicate) const {
    return (__ballot_sync(mask(), predicate) & mask()) >> first_lane();
  }

#define __KFUSE_TILE_SHUFFLE(name)                                       \
  template <class T> __KFUSE_DEVICE T name(T value, int operand) const { \
    return __##name##_sync(mask(), value, operand, Size);                \
  }
  __KFUSE_TILE_SHUFFLE(shfl)
  __KFUSE_TILE_SHUFFLE(shfl_up)
  __KFUSE_TILE_SHUFFLE(shfl_down)
  __KFUSE_TILE_SHUFFLE(shfl_xor)
};

__KFUSE_DEVICE grid_group this_grid() { return {}; }
__KFUSE_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned Size> __KFUSE_DEVICE thread_block_tile<Size> tiled_partition(thread_group parent) {
  return thread_block_tile<Size>(parent);
}
__KFUSE_DEVICE thread_group tiled_partition(thread_group, unsigned size) { return thread_group(size); }
template <class Group> __KFUSE_DEVICE void sync(const Group &group) { group.sync(); }

#define __KFUSE_JOIN(name, value) \
  template <class T> struct name { __KFUSE_DEVICE T operator()(T a, T b) const { return value; } };
__KFUSE_JOIN(plus, a + b)
__KFUSE_JOIN(less, b < a ? b : a)
__KFUSE_JOIN(greater, a < b ? b : a)
__KFUSE_JOIN(bit_and, a & b)
__KFUSE_JOIN(bit_or, a | b)
__KFUSE_JOIN(bit_xor, a ^ b)

template <unsigned Size, class T, class Join>
__KFUSE_DEVICE T reduce(const thread_block_tile<Size> &tile, T value, Join join) {
  for (unsigned step = Size / 2; step > 0; step /= 2) value = join(value, tile.shfl_xor(value, step));
  return value;
}

template <unsigned Size, class T, class Join = plus<T>>
__KFUSE_DEVICE T inclusive_scan(const thread_block_tile<Size> &tile, T value, Join join = {}) {
  for (unsigned step = 1; step < Size; step *= 2) {
    T before = tile.shfl_up(value, step);
    if (tile.thread_rank() >= step) value = join(before, value);
  }
  return value;
}

template <unsigned Size, class T, class Join = plus<T>>
__KFUSE_DEVICE T exclusive_scan(const thread_block_tile<Size> &tile, T value, Join join = {}) {
  T before = tile.shfl_up(inclusive_scan(tile, value, join), 1);
  return tile.thread_rank() ? before : T{};
}

} // namespace cooperative_groups
