// Two blocks of 32 x 2 threads, with 256 bytes of dynamic shared memory.
#include <__clang_cuda_builtin_vars.h>
#define DEVICE __attribute__((device))
extern "C" {
DEVICE float __nv_fast_expf(float), __nv_fadd_ru(float, float), __nv_fmaf_rz(float, float, float), __nv_modff(float, float *);
DEVICE float __nv_erff(float), __nv_fmul_rn(float, float), __nv_int_as_float(int), __nv_uint2float_rz(unsigned), __nv_powif(float, int);
DEVICE double __nv_erf(double), __nv_dsqrt_rn(double);
DEVICE int __nv_float2int_rd(float), __nv_ffs(int), __nv_umulhi(unsigned, unsigned), __nv_byte_perm(int, int, int), __nv_isnanf(float);
DEVICE long long __nv_llroundf(float);
}
extern __attribute__((shared)) int dynamic[];
extern "C" __attribute__((global)) void k(int *out) {
  int id = threadIdx.y * blockDim.x + threadIdx.x, lane = __nvvm_read_ptx_sreg_laneid(), zero = out[0];
  float one = 1 + zero, whole;
  CHECK(lane == threadIdx.x && gridDim.x == 2 && blockIdx.x < 2 && blockDim.y == 2 && warpSize == 32);
  __attribute__((shared)) int fixed[64];
  fixed[id] = id, dynamic[id] = -id;
  __syncthreads();
  CHECK(fixed[63 - id] == 63 - id && dynamic[63 - id] == id - 63 && __nvvm_isspacep_shared(fixed) && !__nvvm_isspacep_shared(out));
  CHECK(__nvvm_bar0_popc(id < 40) == 40 && __nvvm_bar0_or(id == 3) && !__nvvm_bar0_and(id));
  CHECK(__nvvm_shfl_sync_down_i32(~0u, id, 4, 0x1f) == (lane < 28 ? id + 4 : id));
  CHECK(__nvvm_shfl_sync_up_i32(~0u, id, 1, 24 << 8) == (lane % 8 ? id - 1 : id));
  CHECK(__nvvm_shfl_sync_idx_f32(~0u, id, 2, 16 << 8 | 0x1f) == id / 16 * 16 + 2);
  CHECK(__nvvm_vote_ballot_sync(~0u, lane < 3) == 7 && __nvvm_match_any_sync_i32(~0u, lane / 16) == 0xffffu << (lane & 16));
  CHECK(__nvvm_redux_sync_min(lane - 5, ~0u) == -5 && __nvvm_read_ptx_sreg_lanemask_lt() == (1u << lane) - 1);
  if (lane & 1) {
    CHECK(__nvvm_activemask() == 0xaaaaaaaa && __nvvm_shfl_sync_bfly_i32(0xaaaaaaaa, id, 2, 0x1f) == (id ^ 2));
  }
  CHECK(__nvvm_ex2_approx_f(3 * one) == 8 && __nvvm_rcp_rn_f(4 * one) == 0.25f && __nvvm_saturate_f(3 * one) == 1 && __nvvm_f2i_rm(-0.5f * one) == -1);
  CHECK(__nvvm_add_rz_f(one, -1e-30f) == 0x1.fffffep-1f && __nvvm_mul_rn_ftz_f(1e-40f, one) == 0 && __nvvm_d2i_hi(one) == 0x3ff00000);
  CHECK(__nv_fast_expf(zero) == 1 && __nv_fadd_ru(one, 1e-30f) == 0x1.000002p0f && __nv_fmaf_rz(one, one, -1e-30f) < 1 && __nv_fmul_rn(one, 3) == 3);
  CHECK(__nv_modff(2.5f, &whole) == 0.5f && whole == 2 && __nv_erff(9) == 1 && __nv_erf(-9) == -1 && __nv_dsqrt_rn(9) == 3 && __nv_powif(2, -1) == 0.5f);
  CHECK(__nv_int_as_float(0x3f800000) == 1 && __nv_uint2float_rz(~0u) == 0x1.fffffep31f && __nv_float2int_rd(-1.5f) == -2 && __nv_llroundf(-2.5f) == -3);
  CHECK(__nv_ffs(8) == 4 && __nv_umulhi(~0u, 2) == 1 && __nv_byte_perm(0x03020100, 0x07060504, 0x1357) == 0x01030507 && __nv_isnanf(zero / 0.0f) == 1);
  CHECK((float)(__bf16)(1.00390625f * one) == 1 && (float)(_Float16)(0.1 * one) == 0x1.998p-4f);
  // Inline PTX, in the shapes of CUDA's headers.
  unsigned short a, b;
  unsigned pair, sum = 5;
  asm("{  cvt.rn.f16.f32 %0, %1;}\n" : "=h"(a) : "f"(1.5f * one));
  asm("{add.f16 %0,%1,%2;\n}" : "=h"(b) : "h"(a), "h"(a));
  asm("{  mov.b32 %0, {%1,%2};}\n" : "=r"(pair) : "h"(a), "h"(b));
  asm("{fma.rn.f16x2 %0,%1,%1,%1;\n}" : "=r"(pair) : "r"(pair));
  asm("{.reg .f16 low,high;\n  mov.b32 {low,high},%1;\n  cvt.f32.f16 %0, high;}\n" : "=f"(whole) : "r"(pair));
  CHECK(a == 0x3e00 && whole == 12);
  asm("{ .reg .pred __$temp3;\n  setp.lt.f16  __$temp3, %1, %2;\n  selp.u16 %0, 1, 0, __$temp3;}" : "=h"(a) : "h"(a), "h"(b));
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(one), "f"(2.0f));
  asm("{.reg .b16 c; mov.b16 c, 0x3f80U; fma.rn.bf16 %0,%1,c,%1;}" : "=h"(b) : "h"((unsigned short)pair));
  asm("add.s32 %0, %0, %1; mov.u32 %1, %%laneid;" : "+r"(sum), "+r"(zero));
  CHECK(a == 1 && pair == 0x3f804000 && b == 0x4080 && sum == 5 && zero == lane);
  alignas(8) int cells[2];
  int low, high;
  asm volatile("st.cs.v2.s32 [%0], {%1,%2};" ::"l"(cells), "r"(id), "r"(7) : "memory");
  asm volatile("ld.cs.v2.s32 {%0,%1}, [%2];" : "=r"(low), "=r"(high) : "l"(cells) : "memory");
  asm volatile("ld.global.nc.s32 %0, [%1+0];" : "=r"(zero) : "l"(out));
  CHECK(low == id && high == 7 && zero == 0);
}
