static ulong k2907_transpose0_value(global const double *p0, int i) {
  double v0 = p0[i];
  ulong v1 = (ulong)v0;
  return v1;
}
kernel void k2907_transpose0(global ulong *out, global const double *p0) {
  int i = get_global_id(0), n = 64;
  ulong result;
  local ulong tile[8];
  int l = get_local_id(0), j = i ^ 1;
  tile[l] = k2907_transpose0_value(p0, i);
  barrier(CLK_LOCAL_MEM_FENCE);
  result = tile[l ^ 1];
  i = j % 4 * (n / 4) + j / 4;
  out[i] = result;
}

static ulong k2907_map1_value(global const ulong *p0, global const ulong *p1, ulong p2, int i) {
  ulong v0 = p0[i];
  ulong v1 = p1[i];
  ulong v2 = (ulong)(p2);
  ulong v3 = (ulong)(18446744073709551615UL);
  ulong v4 = v0 < v1 ? v2 : v3;
  return v4;
}
kernel void k2907_map1(global ulong *out, global const ulong *p0, global const ulong *p1, ulong p2) {
  int i = get_global_id(0), n = 64;
  ulong result;
  result = k2907_map1_value(p0, p1, p2, i);
  out[i] = result;
}

static float k2907_map2_value(global const ulong *p0, int i) {
  ulong v0 = p0[i];
  float v1 = (float)v0;
  return v1;
}
kernel void k2907_map2(global float *out, global const ulong *p0) {
  int i = get_global_id(0), n = 64;
  float result;
  result = k2907_map2_value(p0, i);
  out[i] = result;
}

