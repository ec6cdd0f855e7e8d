// A network's layer, for measuring compile time. Rows are 512 wide.
kernel void norm(global float *out, global const float *in) {
  local float sums[64];
  int lane = get_local_id(0), row = get_group_id(0) * 512;
  float sum = 0;
  for (int column = lane; column < 512; column += 64) sum += in[row + column] * in[row + column];
  sums[lane] = sum;
  for (int rest = 32; rest; rest /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < rest) sums[lane] += sums[lane + rest];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int column = lane; column < 512; column += 64) out[row + column] = in[row + column] * rsqrt(sums[0]);
}
kernel void product(global float *out, global const float *in, global const float *weights) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0;
  for (int k = 0; k < 512; k++) sum += in[y * 512 + k] * weights[k * 512 + x];
  out[y * 512 + x] = sum;
}
kernel void relu(global float *out, global const float *in) {
  size_t i = get_global_id(0);
  out[i] = fmax(in[i], 0.0f);
}
kernel void add(global float *sum, global const float *in) {
  size_t i = get_global_id(0);
  sum[i] += in[i];
}
