// A range of 8 x 4 from (1, 2), in groups of 4 x 2.
#define BUILTIN __attribute__((overloadable))
extern const global ulong3 __spirv_BuiltInGlobalInvocationId, __spirv_BuiltInWorkgroupSize;
extern const global uint __spirv_BuiltInSubgroupMaxSize;
BUILTIN size_t __spirv_BuiltInWorkgroupId(int), __spirv_LocalInvocationId_y(void), __spirv_BuiltInLocalInvocationIndex(void);
BUILTIN void __spirv_ControlBarrier(int, int, int), __spirv_ocl_vstore_half_r(float, size_t, half *, int);
BUILTIN int __spirv_AtomicSMin(local int *, int, int, int), __spirv_AtomicCompareExchange(local int *, int, int, int, int, int);
BUILTIN int __spirv_GroupSMax(int, int, int), __spirv_GroupIAdd(int, int, int), __spirv_GroupBroadcast(int, int, ulong2);
BUILTIN int __spirv_SubgroupShuffleDownINTEL(int, int, uint), __spirv_ocl_s_max(int, int), __spirv_ocl_u_max(int, int);
BUILTIN float __spirv_ocl_fclamp(float, float, float), __spirv_Dot(float2, float2), __spirv_AtomicFAddEXT(local float *, int, int, float);
BUILTIN float2 __spirv_ocl_vloadn_Rfloat2(size_t, const float *, int);
BUILTIN uchar __spirv_ConvertFToU_Ruchar_sat_rtp(float);
BUILTIN bool __spirv_IsNan(float);
char __spirv_SpecConstant(int, char);
void __itt_offload_wi_start_wrapper(void);
size_t thread_id(int) __asm__("llvm.spv.thread.id.i64"), group_count(int) __asm__("llvm.spv.num.workgroups.i64");
kernel void k(global int *out) {
  __itt_offload_wi_start_wrapper();
  int id = __spirv_BuiltInLocalInvocationIndex(), zero = out[0];
  CHECK(__spirv_BuiltInGlobalInvocationId.y == get_global_id(1) && ((const global ulong *)&__spirv_BuiltInWorkgroupSize)[1 + zero] == 2);
  CHECK(__spirv_BuiltInWorkgroupId(0) == (get_global_id(0) - 1) / 4 && __spirv_LocalInvocationId_y() == id / 4);
  CHECK(thread_id(1) == get_global_id(1) && group_count(0) == 2 && __spirv_BuiltInSubgroupMaxSize == 16 && __spirv_SpecConstant(1, 5) == 5);
  local int least;
  local float sum;
  if (!id) least = 0, sum = 0;
  __spirv_ControlBarrier(2, 2, 0x110);
  __spirv_AtomicSMin(&least, 2, 0, -id), __spirv_AtomicFAddEXT(&sum, 2, 0, 0.5f);
  __spirv_ControlBarrier(2, 2, 0x110);
  CHECK(sum == 4 && __spirv_AtomicCompareExchange(&least, 2, 0, 0, 9, 1) == -7);
  CHECK(__spirv_GroupSMax(2, 0, id - 3) == 4 && __spirv_GroupIAdd(3, 2, 1) == id && __spirv_GroupBroadcast(2, id, (ulong2)(1, 1)) == 5);
  CHECK(__spirv_SubgroupShuffleDownINTEL(id, 100 + id, 16) == 100 + id);
  float floats[4] = {1, 2, 3, 4};
  ushort bits;
  __spirv_ocl_vstore_half_r(1.0001f, 0, (half *)&bits, 2);
  CHECK(__spirv_ocl_s_max(-1, 1) == 1 && __spirv_ocl_u_max(-1, 1) == -1 && __spirv_ocl_fclamp(5, 0, 2) == 2 && bits == 0x3c01);
  CHECK(__spirv_Dot(__spirv_ocl_vloadn_Rfloat2(1, floats, 2), (float2)1) == 7 && __spirv_ConvertFToU_Ruchar_sat_rtp(1.1f) == 2 && __spirv_IsNan(NAN));
}
