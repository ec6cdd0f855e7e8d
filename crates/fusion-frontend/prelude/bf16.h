// `bfloat16` and its pair.
#pragma once

#ifdef __HIP__
#define __ONE __hip_bfloat16
#define __TWO __hip_bfloat162
#define __NAMED(after) __hip_bfloat16##after
#else
#define __ONE __nv_bfloat16
#define __TWO __nv_bfloat162
#define __NAMED(after) __nv_bfloat16##after
typedef struct __nv_bfloat16 nv_bfloat16;
typedef struct __nv_bfloat162 nv_bfloat162;
#endif
#define __NATIVE __bf16
#define __TO(before, after) before##bfloat16##after
#define __FROM(after) __bfloat16##after
#include "small_float.h"

__KFUSE_BOTH auto __bfloat162bfloat162(decltype(__float2bfloat16(0)) a) -> decltype(make_bfloat162(a, a)) {
  return {a, a};
}
