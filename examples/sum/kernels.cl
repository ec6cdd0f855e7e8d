kernel void square(global float *t, global const float *a) {
    size_t i = get_global_id(0);
    t[i] = a[i] * a[i];
}

kernel void sum(global float *sums, global const float *t, int n) {
    float sum = 0;
    for (int j = get_global_id(0); j < n; j += get_global_size(0)) sum += t[j];
    sums[get_global_id(0)] = sum;
}
