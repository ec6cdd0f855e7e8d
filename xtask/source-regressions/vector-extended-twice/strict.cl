static uint2 k195_map0_value(global const int2 *p0, global const int2 *p1, int i) {
  int2 v0 = p0[i];
  int2 v1 = p1[i];
  int2 v2 = v0 != v1;
  uchar2 v3 = convert_uchar2(v2);
  uint2 v4 = convert_uint2(v3);
  return v4;
}
kernel void k195_map0(global uint2 *out, global const int2 *p0, global const int2 *p1) {
  int i = get_global_id(0), n = 32;
  uint2 result;
  result = k195_map0_value(p0, p1, i);
  out[i] = result;
}

