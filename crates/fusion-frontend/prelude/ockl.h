// HIP's index queries as reads of the hardware's registers and implicit arguments, so that they
// need no device library. This is also included before the HIP SDK's headers.
#pragma once

#define __KFUSE_QUERY(name, x, y, z)                                                    \
  extern "C" __attribute__((device, const, always_inline, nodebug)) inline __SIZE_TYPE__ \
      __ockl_get_##name(unsigned axis) {                                                \
    return axis == 0 ? x : axis == 1 ? y : z;                                           \
  }
#define __KFUSE_BUILTIN_QUERY(name, builtin)                                        \
  __KFUSE_QUERY(name, __builtin_amdgcn_##builtin##_x(), __builtin_amdgcn_##builtin##_y(), \
                __builtin_amdgcn_##builtin##_z())
#if __KFUSE_CODE_OBJECT < 5
// The implicit arguments have no count yet.
#define __KFUSE_GROUP_COUNT(axis) (__ockl_get_global_size(axis) / __ockl_get_local_size(axis))
#else
#define __KFUSE_GROUP_COUNT(axis) \
  ((const __attribute__((address_space(4))) unsigned *)__builtin_amdgcn_implicitarg_ptr())[axis]
#endif

__KFUSE_BUILTIN_QUERY(local_id, workitem_id)
__KFUSE_BUILTIN_QUERY(group_id, workgroup_id)
__KFUSE_BUILTIN_QUERY(local_size, workgroup_size)
__KFUSE_BUILTIN_QUERY(global_size, grid_size)
__KFUSE_QUERY(num_groups, __KFUSE_GROUP_COUNT(0), __KFUSE_GROUP_COUNT(1), __KFUSE_GROUP_COUNT(2))

// clang has no macro for `-mwavefrontsize64`, so kfuse defines this one when it sees that option.
#ifndef __KFUSE_WAVEFRONT
#if defined(__GFX6__) || defined(__GFX7__) || defined(__GFX8__) || defined(__GFX9__)
#define __KFUSE_WAVEFRONT 64
#else
#define __KFUSE_WAVEFRONT 32
#endif
#endif
