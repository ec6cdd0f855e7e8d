// Element-wise kernels in the manner of CuPy's: arrays by value with strides in bytes, and a loop
// over the grid. To make kernels.ptx: python ../../examples/nvrtc/compile.py kernels.cu -ftz=true

struct Array {
  char *data;
  long size, shape, stride;

  __device__ float &operator[](long i) const { return *(float *)(data + int(i * stride)); }
};

struct Indexer {
  long size, shape, index;
};

#define KERNEL(name, result, ...)                                                                  \
  extern "C" __global__ void name(__VA_ARGS__, Array out, Indexer all) {                           \
    _Pragma("unroll 1") for (long i = long(blockIdx.x) * blockDim.x + threadIdx.x; i < all.size;   \
                             i += long(blockDim.x) * gridDim.x) out[i] = result;                   \
  }

KERNEL(scale, a * x[i], float a, Array x)
KERNEL(shift, x[i] + a, Array x, float a)
KERNEL(add, x[i] + y[i], Array x, Array y)
KERNEL(multiply, x[i] * y[i], Array x, Array y)
KERNEL(negate, -x[i], Array x)
KERNEL(exponential, expf(x[i]), Array x)
KERNEL(hyperbolic_tangent, tanhf(x[i]), Array x)
