target triple = "spirv64-unknown-unknown"

declare spir_func i64 @_Z13get_global_idj(i32)

; out[i] = in[i] * by
define spir_kernel void @scale(ptr addrspace(1) %out, ptr addrspace(1) %in, float %by) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr inbounds float, ptr addrspace(1) %in, i64 %i
  %value = load float, ptr addrspace(1) %from
  %product = fmul float %value, %by
  %to = getelementptr inbounds float, ptr addrspace(1) %out, i64 %i
  store float %product, ptr addrspace(1) %to
  ret void
}

; out[i] = in[(int)in[i]] + by
define spir_kernel void @gather(ptr addrspace(1) %out, ptr addrspace(1) %in, float %by) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %own = getelementptr inbounds float, ptr addrspace(1) %in, i64 %i
  %place = load float, ptr addrspace(1) %own
  %index = fptosi float %place to i64
  %from = getelementptr inbounds float, ptr addrspace(1) %in, i64 %index
  %value = load float, ptr addrspace(1) %from
  %sum = fadd float %value, %by
  %to = getelementptr inbounds float, ptr addrspace(1) %out, i64 %i
  store float %sum, ptr addrspace(1) %to
  ret void
}

; out[0] = in[i], from every work-item
define spir_kernel void @race(ptr addrspace(1) %out, ptr addrspace(1) %in, float %by) {
  %i = call spir_func i64 @_Z13get_global_idj(i32 0)
  %from = getelementptr inbounds float, ptr addrspace(1) %in, i64 %i
  %value = load float, ptr addrspace(1) %from
  store float %value, ptr addrspace(1) %out
  ret void
}

; Waits for in[0] to be `by`, which it never is.
define spir_kernel void @spin(ptr addrspace(1) %out, ptr addrspace(1) %in, float %by) {
  br label %again
again:
  %value = load volatile float, ptr addrspace(1) %in
  %done = fcmp oeq float %value, %by
  br i1 %done, label %end, label %again
end:
  store float %value, ptr addrspace(1) %out
  ret void
}
