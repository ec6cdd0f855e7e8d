// `out[0]` is 0, but the compiler does not know, so nothing here is folded away.
#define F(x) ((float)(x) + fzero)
#define I(x) ((int)(x) + zero)
#define SAME(a, b) all((a) == (b))
kernel void k(global int *out) {
  int zero = out[0];
  float fzero = -(float)zero;
  // Integers
  CHECK(abs(I(-5)) == 5u && abs((uchar)I(200)) == 200 && abs_diff(I(INT_MIN), I(INT_MAX)) == UINT_MAX);
  CHECK(add_sat((char)I(100), (char)100) == 127 && sub_sat((uint)I(1), 2u) == 0);
  CHECK(hadd(I(INT_MAX), I(INT_MAX)) == INT_MAX && rhadd(I(-3), I(0)) == -1 && hadd(I(-3), I(0)) == -2);
  CHECK(min(I(-1), 1) == -1 && min((uint)I(-1), 1u) == 1 && SAME(clamp((int2)(I(-9), 9), -2, 3), (int2)(-2, 3)));
  CHECK(clz((short)I(1)) == 15 && clz(I(0)) == 32 && ctz(I(8)) == 3 && popcount((long)I(-1)) == 64);
  CHECK(mul_hi((long)I(-1), 5l) == -1 && mul_hi((ulong)I(-1), 5ul) == 4 && mad_hi((uint)I(-1), 2u, 7u) == 8);
  CHECK(mad_sat((short)I(300), (short)-300, (short)0) == SHRT_MIN && mad_sat((ulong)I(-1), 2ul, 0ul) == ULONG_MAX);
  CHECK(rotate((uchar)I(0x81), (uchar)9) == 3 && upsample((char)I(-1), (uchar)0x80) == -128);
  CHECK(mul24(I(-3), 1000) == -3000 && mad24((uint)I(4096), 4096u, 1u) == 0x1000001);
  CHECK((I(7) / zero, I(INT_MIN) / I(-1), out[0] = I(7) % zero & zero) == 0);
  CHECK(bitfield_extract_signed(I(0xe0), 4, 4) == -2 && bitfield_insert((char)I(-1), (char)2, 1, 3) == (char)0xf5);
  CHECK(dot((uchar4)I(200), (char4)-1) == -800 && dot((uchar4)I(200), (uchar4)200) == 160000 && dot_acc_sat_4x8packed_ss_int(I(0xff), 1, INT_MIN) == INT_MIN);
  // Conversions
  CHECK(convert_uchar_sat(I(-4)) == 0 && convert_uchar_sat(I(300)) == 255 && convert_char_sat((uint)I(-1)) == 127);
  CHECK(convert_int_sat((uint)I(-1)) == INT_MAX && convert_ulong_sat(I(-1)) == 0 && convert_long((uint)I(-1)) == UINT_MAX);
  CHECK(convert_int_sat(F(1e20f)) == INT_MAX && convert_int_sat(F(NAN)) == 0 && convert_uint_sat(F(-1)) == 0);
  CHECK(SAME(convert_int4_rte((float4)(F(0.5f), 1.5f, -2.5f, 2.6f)), (int4)(0, 2, -2, 3)));
  CHECK(convert_int_rtp(F(1.1f)) == 2 && convert_int_rtn(F(-1.1f)) == -2 && convert_int(F(-1.9f)) == -1);
  CHECK(convert_float_rtz(I(INT_MAX)) == 2147483520.0f && convert_float_rtp(I(16777217)) == 16777218.0f);
  CHECK(convert_float_rtn((uint)I(-1)) == 4294967040.0f && convert_float_rtn(I(-16777217)) == -16777218.0f);
  CHECK(convert_float_rtz(1e300 + fzero) == FLT_MAX && convert_float_rtp(1e-300 + fzero) == 0x1p-149f);
  CHECK(convert_half_rtz(I(100000)) == 65504.0h && convert_double_rtz((ulong)I(-1)) == 0x1.fffffffffffffp63);
  // Relations and selections
  CHECK(isnan(F(NAN)) == 1 && SAME(isinf((float2)(F(INFINITY), 1)), (int2)(-1, 0)) && !isnormal(F(1e-40f)));
  CHECK(SAME(isless((double2)(F(1), NAN), (double2)2), (long2)(-1, 0)) && signbit(F(-0.0f)) && isunordered(F(1), NAN));
  CHECK(any((int2)(I(1), -1)) && !all((int2)(I(1), -1)) && !any(I(1)));
  CHECK(select(1, 2, I(1)) == 2 && SAME(select((float2)1, (float2)2, (int2)(I(1), -1)), (float2)(1, 2)));
  CHECK(bitselect(F(1), -2.0f, -0.0f) == -1.0f && isnan(nan((uint)zero)));
  CHECK(SAME(shuffle((int4)(5, 6, 7, 8), (uint2)(I(7), 1)), (int2)(8, 6)));
  CHECK(SAME(shuffle2((float2)(1, 2), (float2)(3, 4), (uint4)(I(3), 0, 2, 5)), (float4)(4, 1, 3, 2)));
  // Common and geometric functions
  CHECK(mix(F(1), 3.0f, 0.25f) == 1.5f && step(F(1), 0.5f) == 0 && smoothstep(F(0), 2.0f, 1.0f) == 0.5f && sign(F(-3)) == -1);
  CHECK(SAME(fmax((float2)(F(NAN), 5), 2.0f), (float2)(2, 5)) && signbit(fmin(F(0), -0.0f)) && maxmag(F(-3), 2.0f) == -3);
  CHECK(dot((float3)(F(1), 2, 3), (float3)(4, 5, 6)) == 32 && SAME(cross((float4)(F(1), 0, 0, 9), (float4)(0, 1, 0, 9)), (float4)(0, 0, 1, 0)));
  CHECK(length((float2)(F(0x3p100f), 0x4p100f)) == 0x5p100f && distance((double2)(0x3p600 + fzero, 0), (double2)(0, 0x4p600)) == 0x5p600);
  CHECK(SAME(normalize((float2)(F(0), -2)), (float2)(0, -1)) && SAME(normalize((float2)F(0)), (float2)0));
  // Functions with exact answers
  float whole, cosine;
  int power;
  CHECK(fract(F(-1e-20f), &whole) == 0x1.fffffep-1f && whole == -1 && modf(F(-2.5f), &whole) == -0.5f && whole == -2);
  CHECK(frexp(F(12), &power) == 0.75f && power == 4 && ldexp(F(3), -2) == 0.75f && ilogb(F(0.3f)) == -2);
  CHECK(remquo(F(7), 2.0f, &power) == -1 && power == 4 && fmod(F(7), -2.0f) == 1 && sincos(F(0), &cosine) == 0 && cosine == 1);
  CHECK(nextafter(F(1), 0.0f) == 0x1.fffffep-1f && nextafter(F(0), -1.0f) == -0x1p-149f && round(F(-2.5f)) == -3 && rint(F(2.5f)) == 2);
  CHECK(pow(F(-2), 3.0f) == -8 && pown(F(2), -2) == 0.25f && rootn(F(-27), 3) == -3 && sinpi(F(3)) == 0 && exp10(F(3)) == 1000);
  CHECK(sqrt((half)F(9)) == 3 && SAME(fma((half2)F(2), (half2)3, (half2)1), (half2)7) && exp2((half)F(3)) == 8 && native_recip(F(4)) == 0.25f);
  CHECK(F(0x1.001p0f) * F(0x1.001p0f) - 0x1.002p0f == 0x1p-24f);
  CHECK(isnan(acosh(F(-2e5f))) && fabs(rootn(DBL_MAX + fzero, 4) / 0x1p256 - 1) < 1e-15);
  // Loads and stores
  float floats[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  ushort bits[8] = {0};
  CHECK(SAME(vload3(I(1), floats + 1), (float3)(4, 5, 6)));
  vstore3((float3)9, I(1), floats);
  CHECK(floats[2] == 2 && floats[5] == 9 && floats[6] == 6);
  vstorea_half3_rtp((float3)(1, 2, 1.0001f), I(1), (half *)bits);
  CHECK(bits[3] == 0 && bits[4] == 0x3c00 && bits[6] == 0x3c01 && bits[7] == 0 && vload_half(I(5), (half *)bits) == 2);
  // Atomics
  local int shared;
  local atomic_uint modern;
  shared = 5;
  CHECK(atomic_min(&shared, -1) == 5 && atomic_min((local uint *)&shared, 7u) == UINT_MAX && atomic_inc(&shared) == 7);
  CHECK(atomic_cmpxchg(&shared, 1, 2) == 8 && atomic_cmpxchg(&shared, 8, 2) == 8 && atomic_xchg(&shared, 0) == 2);
  uint expected = 4;
  atomic_init(&modern, 3);
  CHECK(!atomic_compare_exchange_strong(&modern, &expected, 9u) && expected == 3 && atomic_fetch_max(&modern, UINT_MAX) == 3);
  CHECK(atomic_load_explicit(&modern, memory_order_relaxed) == UINT_MAX);
  CHECK(to_local((int *)&shared) && !to_global((int *)&shared) && to_global((int *)out) && to_private(&power));
}
