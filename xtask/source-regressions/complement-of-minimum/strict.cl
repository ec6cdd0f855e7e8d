static uint2 k2176_mirror0_value(global const uint2 *p0, global const uint2 *p1, int i) {
  uint2 v0 = p0[i];
  uint2 v1 = p1[i];
  uint2 v2 = v0 + v1;
  return v2;
}
kernel void k2176_mirror0(global uint2 *out, global const uint2 *p0, global const uint2 *p1) {
  int i = get_global_id(0), n = 32;
  uint2 result;
  int l = get_local_id(0), size = get_local_size(0);
  result = k2176_mirror0_value(p0, p1, get_group_id(0) * size + size - 1 - l);
  out[i] = result;
}

static uint k2176_map1_value(global const uint *p0, global const uint *p1, global const uint *p2, global const uint *p3, int i) {
  uint v0 = p0[i];
  uint v1 = p1[i];
  uint v2 = p2[i];
  uint v3 = p3[i];
  uint v4 = v0 < v1 ? v2 : v3;
  return v4;
}
kernel void k2176_map1(global uint *out, global const uint *p0, global const uint *p1, global const uint *p2, global const uint *p3) {
  int i = get_global_id(0), n = 64;
  uint result;
  result = k2176_map1_value(p0, p1, p2, p3, i);
  out[i] = result;
}

static uint2 k2176_map2_value(global const uint2 *p0, global const uint2 *p1, global const uint2 *p2, global const uint2 *p3, int i) {
  uint2 v0 = p0[i];
  uint2 v1 = p1[i];
  uint2 v2 = p2[i];
  uint2 v3 = p3[i];
  uint2 v4 = v0 < v1 ? v2 : v3;
  return v4;
}
kernel void k2176_map2(global uint2 *out, global const uint2 *p0, global const uint2 *p1, global const uint2 *p2, global const uint2 *p3) {
  int i = get_global_id(0), n = 32;
  uint2 result;
  result = k2176_map2_value(p0, p1, p2, p3, i);
  out[i] = result;
}

static uint k2176_transpose3_value(global const uint *p0, uint p1, int i) {
  uint v0 = p0[i];
  uint v1 = (uint)(p1);
  uint v2 = v0 & v1;
  return v2;
}
kernel void k2176_transpose3(global uint *out, global const uint *p0, uint p1) {
  int i = get_global_id(0), n = 64;
  uint result;
  local uint tile[8];
  int l = get_local_id(0), j = i ^ 1;
  tile[l] = k2176_transpose3_value(p0, p1, i);
  barrier(CLK_LOCAL_MEM_FENCE);
  result = tile[l ^ 1];
  i = j % 4 * (n / 4) + j / 4;
  out[i] = result;
}

static uint k2176_stencil4_value(global const uint *p0, global const uint *p1, int i) {
  uint v0 = p0[i];
  uint v1 = p1[i];
  uint v2 = v0 ^ v1;
  return v2;
}
static uint k2176_stencil4_join(uint a, uint b) { return max(a, b); }
kernel void k2176_stencil4(global uint *out, global const uint *p0, global const uint *p1) {
  int i = get_global_id(0), n = 64;
  uint result;
  result = k2176_stencil4_join(k2176_stencil4_value(p0, p1, max(i - 1, 0)), k2176_stencil4_value(p0, p1, min(i + 1, n - 1)));
  out[i] = result;
}

static uint k2176_map5_value(global const uint *p0, uint p1, global const uint *p2, global const uint *p3, int i) {
  uint v0 = p0[i];
  uint v1 = (uint)(p1);
  uint v2 = rotate(v1, v0);
  uint v3 = p2[i];
  uint v4 = v2 + v3;
  uint v5 = p3[i];
  uint v6 = v4 + v5;
  return v6;
}
kernel void k2176_map5(global uint *out, global const uint *p0, uint p1, global const uint *p2, global const uint *p3) {
  int i = get_global_id(0), n = 64;
  uint result;
  result = k2176_map5_value(p0, p1, p2, p3, i);
  out[i] = result;
}

