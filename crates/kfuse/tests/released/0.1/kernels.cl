kernel void affine(global int *out, global const int *in, int by, int plus) {
    size_t i = get_global_id(0);
    out[i] = in[i] * by + plus;
}

kernel void mirror(global int *out, global const int *in, local int *tile) {
    tile[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

typedef struct { float gain; int shift; } Setting;

kernel void mix_in(global float *sum, global const float *noise, global const int *in, Setting by) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    sum[i] += noise[i] * by.gain + (in[i] >> by.shift);
}
