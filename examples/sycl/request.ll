; A request in the form that Intel's fusion JIT took: run `scale` twice, share the buffer between
; the two launches and keep it private, and fix the second factor at 2. See docs/sycl-jit.md.
target triple = "spir64-unknown-unknown"

declare spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32)

define spir_kernel void @scale(ptr addrspace(1) align 4 %out, ptr addrspace(1) align 4 %in, i32 %factor) {
entry:
  %i = call spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 0)
  %from = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %i
  %to = getelementptr inbounds i32, ptr addrspace(1) %out, i64 %i
  %value = load i32, ptr addrspace(1) %from, align 4
  %product = mul i32 %value, %factor
  store i32 %product, ptr addrspace(1) %to, align 4
  ret void
}

declare
  !sycl.kernel.fused !{!"scale_twice", !{!"scale", !"scale"}}
  !sycl.kernel.nd-ranges !{!0, !0}
  !sycl.kernel.nd-range !0
  !sycl.kernel.param !{!{!1, !2}}
  !sycl.kernel.promote !{!{!1, !"private"}}
  !sycl.kernel.promote.localsize !{!{!1, i64 1}}
  !sycl.kernel.promote.elemsize !{!{!1, i64 4}}
  !sycl.kernel.constants !{!{!3, !"\02\00\00\00"}}
  void @fused_kernel()

; 1024 work-items in groups of 64
!0 = !{i32 1, !{i64 1024, i64 1, i64 1}, !{i64 64, i64 1, i64 1}, !{i64 0, i64 0, i64 0}}
; `out` of the first launch, and `in` and `factor` of the second
!1 = !{i64 0, i64 0}
!2 = !{i64 1, i64 1}
!3 = !{i64 1, i64 2}

!sycl.moduleinfo = !{!4}
!4 = !{!"scale", !{!"Pointer", !"Pointer", !"StdLayout"}, !{i8 1, i8 1, i8 1}}
