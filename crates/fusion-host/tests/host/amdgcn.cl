// A range of 128 x 6 from (3, 4), in groups of 64 x 2.
float __ocml_exp2_f32(float), __ocml_native_sqrt_f32(float), __ocml_add_rtp_f32(float, float);
double __ocml_frexp_f64(double, private int *);
size_t __ockl_get_global_id(uint);
int __ockl_wfred_min_i32(int);
typedef struct { local int *shared; char tag; private int *own; int after; } Narrow;
__attribute__((noinline)) int follow(Narrow narrow, private Narrow *list, int index) {
  return *narrow.shared + *list[index].own + list[index].after;
}
kernel void k(global int *out) {
  constant uint *implicit = __builtin_amdgcn_implicitarg_ptr(), *dispatch = __builtin_amdgcn_dispatch_ptr();
  int x = __builtin_amdgcn_workitem_id_x(), id = __builtin_amdgcn_workitem_id_y() * 64 + x, zero = out[0];
  CHECK(implicit[0] == 2 && implicit[1] == 3 && implicit[3] == (2 << 16 | 64) && ((constant ulong *)implicit)[6] == 4);
  CHECK(dispatch[0] >> 16 == 2 && dispatch[1] == (2 << 16 | 64) && __builtin_amdgcn_grid_size_y() == 6);
  CHECK(__ockl_get_global_id(0) == 3 + __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + x);
  CHECK(__builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) == x);
  CHECK(__builtin_amdgcn_ds_bpermute((x + 1) * 4, id) == id - x + (x + 1) % 64 && __builtin_amdgcn_ds_swizzle(id, 0x041f) == (id ^ 1));
  CHECK(__builtin_amdgcn_ballot_w64(x > 61) == 3ul << 62 && __builtin_amdgcn_readlane(id, 5) == id - x + 5 && __ockl_wfred_min_i32(x - 2) == -2);
  if (x > 9) {
    CHECK(__builtin_amdgcn_readfirstlane(x) == 10);
  }
  local int tile[128];
  tile[id] = id;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  // Local and private pointers have 32 bits, in structs too.
  int own = 1000, power;
  Narrow list[2] = {{0}, {&tile[127 - id], 7, &own, 20000}};
  CHECK(sizeof(Narrow) == 16 && ((private int *)list)[7 + zero] == 20000 && follow(list[1], list, 1 + zero) == 21127 - id);
  CHECK(*(local int *)((uint)tile + 4 * (5 + zero)) == 5 && !list[zero].shared);
  CHECK(__ocml_exp2_f32(3) == 8 && __ocml_native_sqrt_f32(9) == 3 && __ocml_add_rtp_f32(1, 1e-30f) > 1 && __ocml_frexp_f64(8, &power) == 0.5 && power == 4);
  CHECK(__builtin_amdgcn_rcpf(4 + zero) == 0.25f && __builtin_amdgcn_sinf(0.25f + zero) == 1 && __builtin_amdgcn_sbfe(0xf0 + zero, 4, 4 + zero) == -1);
}
