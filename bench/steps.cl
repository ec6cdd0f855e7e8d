// The kernels of the plans that measure compile time.
kernel void horner(global float *out, global const float *in, global const float *x, float c) {
  size_t i = get_global_id(0);
  out[i] = in[i] * x[i] + c;
}
kernel void smooth(global float *out, global const float *in, global const float *x, float c) {
  size_t i = get_global_id(0), last = get_global_size(0) - 1;
  out[i] = (in[i ? i - 1 : i] + in[i < last ? i + 1 : i]) * x[i] + c;
}
