// What kernels commonly use of CUDA and HIP. One block of 64 threads writes a row for each feature.

#ifdef __HIP__
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
constexpr unsigned long long everyone = ~0ull;
#else
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
constexpr unsigned everyone = ~0u;
#endif

namespace cg = cooperative_groups;

__constant__ int primes[4] = {2, 3, 5, 7};

static __global__ void __launch_bounds__(64) features(float *out, const float4 *in, const int *absent) {
  extern __shared__ int sized_at_launch[];
  __shared__ unsigned counter;
  const int i = threadIdx.x;
  auto put = [&](float value) {
    out[i] = value;
    out += blockDim.x;
  };

  put(gridDim.x * 100 + dim3(blockDim).x + blockIdx.y);
  put(absent ? *absent : primes[i % 4]);
  put(__ldcs(&in[i]).y + __ldg(&in[i].z));
  put(min(i, 9) + max(float(i), 3.5f) + std::fabs(-1.0f));
  put(roundf(expf(i % 4) * 10) + sqrtf(i * i));
  put(__popc(i) + 10 * __ffs(i));
  float sine, cosine;
  sincosf(i, &sine, &cosine);
  put(__float2int_rn(10 * sine) + 100 * __float2int_rd(cosine));
  put(isnan(__fdividef(i, i)) + 2 * isinf(1.0f / i) + __saturatef(__fsqrt_rn(i * i) / 8));

  sized_at_launch[i] = i;
  if (i == 0) counter = 0;
  __syncthreads();
  put(sized_at_launch[63 - i]);
  atomicAdd(&counter, i);
  put(__syncthreads_count(i % 3 == 0));
  put(counter);

  put(__shfl_sync(everyone, i, 3, 16));
  put(__shfl_up_sync(everyone, float(i), 2, 16));
  put(__shfl_down_sync(everyone, double(i), 2, 16));
  put(__shfl_xor_sync(everyone, __float2half(i), 5, 16));
  put(__any_sync(everyone, i % 32 == 7) + 2 * __all_sync(everyone, i % 32 != 7));
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  put(cg::reduce(tile, i, cg::plus<int>()));
  put(cg::inclusive_scan(tile, i) + 1000 * cg::exclusive_scan(tile, 1));
  cg::thread_group whole = cg::this_thread_block();
  whole.sync();
  put(whole.thread_rank() + 100 * cg::tiled_partition<2>(tile).meta_group_rank() + cg::this_grid().size());
  put(__byte_perm(i, 0x0700, 0x1150) + __sad(i, 9, 0));

  put(__float2half(2048) + __float2half(i));
  put(__high2float(__hfma2(__floats2half2_rn(0, i), __float2half2_rn(0.5f), __float2half2_rn(1))));
  put(__bfloat162float(__float2bfloat16(256 + i)));
  put(float(__float2half_rz(-2048 - i)) + 2 * float(__float2half_ru(2048 + i)));
  put(__half2ushort_rd(__float2half(i - 1.5f)) + __half2short_rn(__float2half(65504)));
  half2 pair = __floats2half2_rn(i, 9);
  put(__low2float(__hgt2(pair, __lowhigh2highlow(pair))) + 2 * (pair == __highs2half2(pair, pair)));
  put(__hadd_sat(__float2half(i / 4.0f), __float2half(-2)));
  put(__half_raw(half(__float2bfloat16(i % 2))).x);

  // The SDK's cooperative groups read this address, and only tiles of several warps use it.
#ifndef __HIP__
  unsigned long long scratch;
  asm("{ .reg .u32 at; mov.u32 at, %%reserved_smem_offset_1; cvt.u64.u32 %0, at; cvta.shared.u64 %0, %0; }"
      : "=l"(scratch));
#endif
}
