; ModuleID = 'fused'
source_filename = "fused"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@fused_0_local = internal addrspace(3) global [8 x i32] undef, align 32

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fma.f32(float, float, float) #0

; Function Attrs: convergent nounwind
define amdgpu_kernel void @fused_0(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, ptr addrspace(1) noalias %3, i32 %4) #1 !reqd_work_group_size !2 {
entry:
  %5 = call range(i32 0, 16) i32 @llvm.amdgcn.workgroup.id.x()
  %6 = zext nneg i32 %5 to i64
  %7 = call range(i32 0, 8) i32 @llvm.amdgcn.workitem.id.x()
  %8 = zext nneg i32 %7 to i64
  %9 = shl nuw nsw i32 %5, 3
  %10 = or disjoint i32 %9, %7
  %11 = zext nneg i32 %10 to i64
  %12 = icmp samesign ult i32 %5, 8
  br i1 %12, label %13, label %15

13:                                               ; preds = %entry
  %14 = getelementptr inbounds nuw i32, ptr addrspace(1) %0, i64 %11
  store i32 1065353216, ptr addrspace(1) %14, align 4
  br label %15

15:                                               ; preds = %13, %entry
  %16 = add nsw i64 %11, -64
  %17 = icmp ult i64 %16, 64
  br i1 %17, label %18, label %24

18:                                               ; preds = %15
  %19 = getelementptr inbounds nuw i32, ptr addrspace(1) %2, i64 %16
  %20 = load i32, ptr addrspace(1) %19, align 4
  %21 = getelementptr inbounds nuw i32, ptr addrspace(1) %1, i64 %16
  store i32 %20, ptr addrspace(1) %21, align 4
  %22 = getelementptr i8, ptr addrspace(1) %3, i64 128
  %arrayidx.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %22, i64 %16
  %23 = load i32, ptr addrspace(1) %arrayidx.i.i, align 4
  %mul.i.i = mul nsw i32 %23, %4
  %add.i.i = add nsw i32 %mul.i.i, 7
  br label %24

24:                                               ; preds = %18, %15
  %.sroa.0.0 = phi i32 [ %add.i.i, %18 ], [ undef, %15 ]
  %25 = add nsw i64 %6, -8
  %26 = icmp ult i64 %25, 8
  br i1 %26, label %27, label %31

27:                                               ; preds = %24
  %arrayidx2.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i32 %7
  store i32 %.sroa.0.0, ptr addrspace(3) %arrayidx2.i.i, align 4
  fence syncscope("workgroup") release, !mmra !3
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !3
  %28 = xor i32 %7, 7
  %arrayidx6.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i32 %28
  %29 = load i32, ptr addrspace(3) %arrayidx6.i.i, align 4
  %.idx = shl nuw nsw i64 %25, 5
  %30 = getelementptr inbounds nuw i8, ptr addrspace(1) %2, i64 %.idx
  %arrayidx8.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %30, i64 %8
  store i32 %29, ptr addrspace(1) %arrayidx8.i.i, align 4
  br label %31

31:                                               ; preds = %27, %24
  ret void
}

; Function Attrs: convergent nounwind
define amdgpu_kernel void @fused_1(ptr addrspace(1) noalias %0, ptr addrspace(1) noalias %1, ptr addrspace(1) noalias %2, float %3) #2 !reqd_work_group_size !4 {
entry:
  %4 = call range(i32 0, 4) i32 @llvm.amdgcn.workitem.id.y()
  %5 = shl nuw nsw i32 %4, 4
  %6 = call range(i32 0, 16) i32 @llvm.amdgcn.workitem.id.x()
  %add.i.i1 = or disjoint i32 %5, %6
  %add.i.i = zext nneg i32 %add.i.i1 to i64
  %arrayidx.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %add.i.i
  %7 = load float, ptr addrspace(1) %arrayidx.i.i, align 4
  %arrayidx5.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %2, i64 %add.i.i
  %8 = load i32, ptr addrspace(1) %arrayidx5.i.i, align 4
  %shr.i.i = ashr i32 %8, 1
  %conv.i.i = sitofp i32 %shr.i.i to float
  %9 = call float @llvm.fma.f32(float %7, float %3, float %conv.i.i)
  %arrayidx6.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %add.i.i
  %10 = load float, ptr addrspace(1) %arrayidx6.i.i, align 4
  %add7.i.i = fadd float %10, %9
  store float %add7.i.i, ptr addrspace(1) %arrayidx6.i.i, align 4
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #3

; Function Attrs: convergent nocallback nofree nounwind willreturn
declare void @llvm.amdgcn.s.barrier() #4

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.y() #3

attributes #0 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { convergent nounwind "amdgpu-flat-work-group-size"="8,8" "uniform-work-group-size"="true" }
attributes #2 = { convergent nounwind "amdgpu-flat-work-group-size"="64,64" "uniform-work-group-size"="true" }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { convergent nocallback nofree nounwind willreturn }

!llvm.module.flags = !{!0, !1}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{i32 8, i32 1, i32 1}
!3 = !{!"amdgpu-synchronize-as", !"local"}
!4 = !{i32 16, i32 4, i32 1}
