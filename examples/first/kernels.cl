// One step of a neural network's layer, as an array library would launch it.

kernel void scale(global float *out, global const float *in, float factor) {
    size_t i = get_global_id(0);
    out[i] = in[i] * factor;
}

kernel void add_bias(global float *out, global const float *in, global const float *bias) {
    size_t column = get_global_id(0);
    size_t i = get_global_id(1) * get_global_size(0) + column;
    out[i] = in[i] + bias[column];
}

kernel void relu(global float *out, global const float *in) {
    size_t i = get_global_id(0);
    out[i] = in[i] > 0.0f ? in[i] : 0.0f;
}

kernel void add(global float *out, global const float *left, global const float *right) {
    size_t i = get_global_id(0);
    out[i] = left[i] + right[i];
}
