// CUDA's pipeline primitives: copies to shared memory that run in the background from sm_80 on.
#pragma once

#if __CUDA_ARCH__ >= 800
#define __KFUSE_COPY(cache, size)                                                      \
  if (bytes == size)                                                                   \
    asm volatile("cp.async." #cache ".shared.global [%0], [%1], " #size ", %2;"        \
                 :: "r"(__nvvm_get_smem_pointer(to)), "l"(from), "r"(unsigned(size - zeros)) : "memory");
#define __KFUSE_WAIT(groups) \
  if (pending == groups) asm volatile("cp.async.wait_group " #groups ";" ::: "memory");

__KFUSE_DEVICE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
  __KFUSE_COPY(ca, 4) __KFUSE_COPY(ca, 8) __KFUSE_COPY(cg, 16)
}
__KFUSE_DEVICE void __pipeline_commit() { asm volatile("cp.async.commit_group;"); }
__KFUSE_DEVICE void __pipeline_wait_prior(size_t pending) {
  // To wait for more groups than asked is always right.
  if (pending > 7) pending = 7;
  __KFUSE_WAIT(0) __KFUSE_WAIT(1) __KFUSE_WAIT(2) __KFUSE_WAIT(3)
  __KFUSE_WAIT(4) __KFUSE_WAIT(5) __KFUSE_WAIT(6) __KFUSE_WAIT(7)
}
#else
__KFUSE_DEVICE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
  __builtin_memcpy(to, from, bytes - zeros);
  __builtin_memset((char *)to + bytes - zeros, 0, zeros);
}
__KFUSE_DEVICE void __pipeline_commit() {}
__KFUSE_DEVICE void __pipeline_wait_prior(size_t) {}
#endif
