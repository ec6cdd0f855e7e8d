// A histogram of a signal's loudness, with the program that launches it.

#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void loudness(float *out, const float2 *samples, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = sqrtf(samples[i].x * samples[i].x + samples[i].y * samples[i].y);
}

template <int Bins> __global__ void quantize(int *out, const float *levels, int n) {
  int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
  if (i < n) out[i] = min(int(levels[i] * Bins), Bins - 1);
}

// Each block counts in its own memory first.
__global__ void count(unsigned *histogram, const int *bins, unsigned bin_count, int n) {
  extern __shared__ unsigned counts[];
  if (threadIdx.x < bin_count) counts[threadIdx.x] = 0;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[bins[i]], 1);
  __syncthreads();
  if (threadIdx.x < bin_count) atomicAdd(&histogram[threadIdx.x], counts[threadIdx.x]);
}

int main() {
  constexpr int n = 10000, bin_count = 16, blocks = (n + 255) / 256;
  float2 *samples;
  float *levels;
  int *bins;
  unsigned *histogram;
  if (hipMalloc(&samples, n * sizeof(float2)) || hipMalloc(&levels, n * sizeof(float)) ||
      hipMalloc(&bins, n * sizeof(int)) || hipMalloc(&histogram, bin_count * sizeof(unsigned)))
    return 1;

  loudness<<<blocks, 256>>>(levels, samples, n);
  hipLaunchKernelGGL(quantize<bin_count>, blocks, 256, 0, 0, bins, levels, n);
  count<<<blocks, 256, bin_count * sizeof(unsigned)>>>(histogram, bins, bin_count, n);
  std::puts(hipGetErrorString(hipDeviceSynchronize()));
}
