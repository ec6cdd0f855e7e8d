; ModuleID = 'fused'
source_filename = "fused"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1"
target triple = "spirv64-unknown-unknown"

@fused_0_local = internal addrspace(3) global [8 x i32] undef, align 32

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fma.f32(float, float, float) #0

; Function Attrs: convergent nounwind
define spir_kernel void @fused_0(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, ptr addrspace(1) noalias %3, i32 %4) #1 !reqd_work_group_size !1 {
entry:
  %5 = call spir_func range(i64 0, 128) i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 0) #2
  %6 = icmp samesign ult i64 %5, 64
  br i1 %6, label %7, label %9

7:                                                ; preds = %entry
  %8 = getelementptr inbounds nuw i32, ptr addrspace(1) %0, i64 %5
  store i32 1065353216, ptr addrspace(1) %8, align 4
  br label %16

9:                                                ; preds = %entry
  %10 = add nsw i64 %5, -64
  %11 = getelementptr inbounds nuw i32, ptr addrspace(1) %2, i64 %10
  %12 = load i32, ptr addrspace(1) %11, align 4
  %13 = getelementptr inbounds nuw i32, ptr addrspace(1) %1, i64 %10
  store i32 %12, ptr addrspace(1) %13, align 4
  %14 = getelementptr i8, ptr addrspace(1) %3, i64 128
  %arrayidx.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %14, i64 %10
  %15 = load i32, ptr addrspace(1) %arrayidx.i.i, align 4
  %mul.i.i = mul nsw i32 %15, %4
  %add.i.i = add nsw i32 %mul.i.i, 7
  br label %16

16:                                               ; preds = %7, %9
  %.sroa.0.0 = phi i32 [ %add.i.i, %9 ], [ undef, %7 ]
  %17 = call spir_func range(i64 0, 16) i64 @_Z26__spirv_BuiltInWorkgroupIdi(i32 0) #2
  %18 = add nsw i64 %17, -8
  %19 = icmp ult i64 %18, 8
  br i1 %19, label %20, label %24

20:                                               ; preds = %16
  %21 = call spir_func range(i64 0, 8) i64 @_Z32__spirv_BuiltInLocalInvocationIdi(i32 0) #2
  %arrayidx2.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i64 %21
  store i32 %.sroa.0.0, ptr addrspace(3) %arrayidx2.i.i, align 4
  call spir_func void @_Z22__spirv_ControlBarrierjjj(i32 2, i32 2, i32 272)
  %sub5.i.i = xor i64 %21, 7
  %arrayidx6.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i64 %sub5.i.i
  %22 = load i32, ptr addrspace(3) %arrayidx6.i.i, align 4
  %.idx = shl nuw nsw i64 %18, 5
  %23 = getelementptr inbounds nuw i8, ptr addrspace(1) %2, i64 %.idx
  %arrayidx8.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %23, i64 %21
  store i32 %22, ptr addrspace(1) %arrayidx8.i.i, align 4
  br label %24

24:                                               ; preds = %20, %16
  ret void
}

; Function Attrs: convergent nounwind
define spir_kernel void @fused_1(ptr addrspace(1) noalias %0, ptr addrspace(1) noalias %1, ptr addrspace(1) noalias %2, float %3) #1 {
entry:
  %4 = call spir_func range(i64 0, 4) i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 1) #2
  %mul.i.i = shl nuw nsw i64 %4, 4
  %5 = call spir_func range(i64 0, 16) i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 0) #2
  %add.i.i = or disjoint i64 %mul.i.i, %5
  %arrayidx.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %add.i.i
  %6 = load float, ptr addrspace(1) %arrayidx.i.i, align 4
  %arrayidx4.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %2, i64 %add.i.i
  %7 = load i32, ptr addrspace(1) %arrayidx4.i.i, align 4
  %shr.i.i = ashr i32 %7, 1
  %conv.i.i = sitofp i32 %shr.i.i to float
  %8 = call float @llvm.fma.f32(float %6, float %3, float %conv.i.i)
  %arrayidx5.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %add.i.i
  %9 = load float, ptr addrspace(1) %arrayidx5.i.i, align 4
  %add6.i.i = fadd float %9, %8
  store float %add6.i.i, ptr addrspace(1) %arrayidx5.i.i, align 4
  ret void
}

; Function Attrs: nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32) #2

; Function Attrs: nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z26__spirv_BuiltInWorkgroupIdi(i32) #2

; Function Attrs: nosync nounwind willreturn memory(none)
declare spir_func i64 @_Z32__spirv_BuiltInLocalInvocationIdi(i32) #2

; Function Attrs: convergent nounwind
declare spir_func void @_Z22__spirv_ControlBarrierjjj(i32, i32, i32) #1

attributes #0 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { convergent nounwind }
attributes #2 = { nosync nounwind willreturn memory(none) }

!llvm.module.flags = !{!0}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 8, i32 1, i32 1}
