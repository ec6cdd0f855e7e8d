// `half` and `half2`.
#pragma once

#define __ONE __half
#define __TWO __half2
#define __NAMED(after) __half##after
#define __NATIVE _Float16
#define __TO(before, after) before##half##after
#define __FROM(after) __half##after
#include "small_float.h"

typedef __half half;
typedef __half2 half2;
__KFUSE_BOTH half2 __half2half2(half a) { return {a, a}; }
