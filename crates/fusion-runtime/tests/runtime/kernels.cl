#include "kernels.h"

typedef float real;
typedef struct { char tag; struct { short low; int high; } inner; float3 vector; } Mixed;

kernel void axpy(global float *y, global const float *x, float a, uint n) {
    size_t i = get_global_id(0);
    if (i < n) y[i] += a * x[i] + BIAS;
}

kernel void place(global int *out, global int *absent) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[(y - get_global_offset(1)) * get_global_size(0) + x] = absent ? -1 : 10 * y + x;
}

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void reverse(global float *x, local float *tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = tile[3 - get_local_id(0)];
}

kernel void unpack(global float *out, int2 pair, Mixed mixed, real last) {
    out[0] = pair.y;
    out[1] = mixed.tag;
    out[2] = mixed.inner.low;
    out[3] = mixed.inner.high;
    out[4] = mixed.vector.z;
    out[5] = last;
}
