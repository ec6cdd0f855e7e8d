// The kernels of `cargo xtask fuzz-calls`. kernels.rs says what each one takes and touches.
// Every result is exact, however it is compiled. Each build has a SALT of its own.
#define ID (get_global_id(1) * get_global_size(0) + get_global_id(0))

kernel void affine(global uint *out, global const uint *a, uint k) { out[ID] = 3 * a[ID] + k + SALT; }

#ifndef ONLY_AFFINE
kernel void combine(global uint *out, global const uint *a, global const uint *b) {
    out[ID] = (5 * a[ID] ^ b[ID]) + SALT;
}

kernel void scale(global uint *out, global const uint *a, float s, float t) {
    out[ID] = (a[ID] & ~1023u) + (uint)((float)(a[ID] & 1023) * s + t);
}

kernel void iota(global uint *out, uint k) {
    out[ID] = ID * (k + SALT) + get_global_offset(0) + get_global_size(0) + get_work_dim();
}

kernel void accumulate(global uint *out, global const uint *a) { out[ID] += 7 * a[ID] + SALT; }

kernel void reverse(global uint *out, global const uint *a, uint n) { out[ID] = a[n - 1 - ID] + 1; }

kernel void neighbours(global uint *out, global const uint *a, uint n) {
    uint i = ID;
    out[i] = a[i == 0 ? 0 : i - 1] + 2 * a[min(i + 1, n - 1)];
}

kernel void mirror(global uint *out, global const uint *a, local uint *tile) {
    tile[get_local_id(0)] = a[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[get_local_size(0) - 1 - get_local_id(0)] + get_group_id(0);
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void fixed(global uint *out, global const uint *a) { out[ID] = a[ID] + get_local_id(0); }

typedef struct {
    uchar shift;
    uint k;
    ushort mask;
    float s;
    uchar flag;
    ulong wide;
} Record;

kernel void record(global uint *out, global const uint *a, Record r) {
    out[ID] = (a[ID] << r.shift) + r.k + (a[ID] & r.mask) + (uint)(4 * r.s) + r.flag + (r.wide >> 31);
}

kernel void spread(global uint *out, constant uint *a, uint4 k) {
    out[ID] = a[ID] * (k.x | 1) + k.y - (k.z ^ k.w);
}

kernel void optional(global uint *out, global const uint *a, global const uint *b) {
    out[ID] = a[ID] + (b ? b[ID] : 7);
}

kernel void sparse(global uint *out, global const uint *a) {
    if (a[ID] & 4) out[ID] = a[ID] + 9;
}

kernel void histogram(global uint *out, global const uint *a) { atomic_add(&out[a[ID] & 15], (uint)ID); }

// As SYCL passes USM. Only OpenCL C 2 lets an argument's field be a pointer.
typedef struct {
    uchar flag;
#if __OPENCL_C_VERSION__ >= 200
    global uint *out;
#else
    ulong out;
#endif
    uint k;
    ulong a;
} Pointers;

kernel void indirect(Pointers p) {
    ((global uint *)p.out)[ID] = 9 * ((global const uint *)p.a)[ID] + p.k + p.flag;
}
#endif
