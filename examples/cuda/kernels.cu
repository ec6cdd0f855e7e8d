// A residual connection, an activation and an RMS norm, with the program that launches them.

#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <initializer_list>

namespace layer {

// `bias` may be null.
template <typename T>
__global__ void add_residual(float *out, const T *x, const float *residual, const float *bias,
                             int columns) {
  int i = blockIdx.x * columns + threadIdx.x;
  out[i] = float(x[i]) + __ldcs(&residual[i]) + (bias ? bias[threadIdx.x] : 0.0f);
}

__global__ void silu(float *out, const float *__restrict__ x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] / (1.0f + expf(-x[i]));
}

__device__ float warp_sum(float value) {
  for (int step = warpSize / 2; step > 0; step /= 2)
    value += __shfl_xor_sync(0xFFFFFFFF, value, step);
  return value;
}

// One block for each row, and one thread for each column.
template <int Columns> __global__ void rms_norm(half *out, const float *x, float epsilon) {
  __shared__ float sums[Columns / 32];
  int i = blockIdx.x * Columns + threadIdx.x;
  float value = __ldcs(&x[i]);
  float sum = warp_sum(value * value);
  if (threadIdx.x % warpSize == 0) sums[threadIdx.x / warpSize] = sum;
  __syncthreads();
  float total = 0.0f;
  for (int warp = 0; warp < Columns / 32; ++warp) total += sums[warp];
  out[i] = __float2half(value * rsqrtf(total / Columns + epsilon));
}

} // namespace layer

int main() {
  constexpr int rows = 64, columns = 128, n = rows * columns;
  half *x, *y;
  float *residual, *summed, *active;
  for (half **buffer : {&x, &y}) cudaMalloc(buffer, n * sizeof(half));
  for (float **buffer : {&residual, &summed, &active}) cudaMalloc(buffer, n * sizeof(float));

  layer::add_residual<<<rows, columns>>>(summed, x, residual, nullptr, columns);
  layer::silu<<<n / 256, 256>>>(active, summed, n);
  layer::rms_norm<columns><<<rows, columns>>>(y, active, 1e-5f);

  cudaError_t status = cudaDeviceSynchronize();
  std::puts(cudaGetErrorString(status));
  return status != cudaSuccess;
}
