// A bias, an activation and the length of each row. The matrices are views, passed by value.

struct Matrix {
  float *data;
  int rows, columns;
};

__global__ void add_bias(Matrix out, Matrix x, const float *bias) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < x.rows * x.columns) out.data[i] = x.data[i] + bias[i % x.columns];
}

__global__ void swish(Matrix out, Matrix x, float beta) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < x.rows * x.columns;
       i += gridDim.x * blockDim.x)
    out.data[i] = x.data[i] / (1.0f + expf(-beta * x.data[i]));
}

// One block for each row, and one thread for each column.
__global__ void row_lengths(float *lengths, Matrix x) {
  __shared__ float sums[32];
  float value = x.data[blockIdx.x * x.columns + threadIdx.x];
  float sum = value * value;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xFFFFFFFF, sum, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < int(blockDim.x) / 32; ++warp) sum += sums[warp];
    lengths[blockIdx.x] = sqrtf(sum);
  }
}
