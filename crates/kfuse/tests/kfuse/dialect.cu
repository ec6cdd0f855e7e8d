// What kernels commonly use of CUDA and HIP. One block of 64 threads writes a row for each feature.

#ifdef __HIP__
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
constexpr unsigned long long everyone = ~0ull;
#else
#include <cooperative_groups.h>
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

  put(__float2half(2048) + __float2half(i));
  put(__high2float(__hfma2(__floats2half2_rn(0, i), __float2half2_rn(0.5f), __float2half2_rn(1))));
  put(__bfloat162float(__float2bfloat16(256 + i)));
}
