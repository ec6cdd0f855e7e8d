; ModuleID = 'fused'
source_filename = "fused"
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@fused_0_local = internal addrspace(3) global [8 x i32] undef, align 32

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fma.f32(float, float, float) #0

; Function Attrs: convergent nounwind
define ptx_kernel void @fused_0(ptr addrspace(1) %0, ptr addrspace(1) %1, ptr addrspace(1) %2, ptr addrspace(1) noalias %3, i32 %4) #1 !reqd_work_group_size !1 {
entry:
  %5 = call range(i32 0, 16) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = zext nneg i32 %5 to i64
  %7 = call range(i32 0, 8) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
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
  br i1 %26, label %27, label %30

27:                                               ; preds = %24
  %arrayidx2.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i64 %8
  store i32 %.sroa.0.0, ptr addrspace(3) %arrayidx2.i.i, align 4
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %sub5.i.i = xor i64 %8, 7
  %arrayidx6.i.i = getelementptr inbounds nuw i32, ptr addrspace(3) @fused_0_local, i64 %sub5.i.i
  %28 = load i32, ptr addrspace(3) %arrayidx6.i.i, align 4
  %.idx = shl nuw nsw i64 %25, 5
  %29 = getelementptr inbounds nuw i8, ptr addrspace(1) %2, i64 %.idx
  %arrayidx8.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %29, i64 %8
  store i32 %28, ptr addrspace(1) %arrayidx8.i.i, align 4
  br label %30

30:                                               ; preds = %27, %24
  ret void
}

; Function Attrs: convergent nounwind
define ptx_kernel void @fused_1(ptr addrspace(1) noalias %0, ptr addrspace(1) noalias %1, ptr addrspace(1) noalias %2, float %3) #2 !reqd_work_group_size !2 {
entry:
  %4 = call range(i32 0, 4) i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %5 = shl nuw nsw i32 %4, 4
  %6 = call range(i32 0, 16) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %add.i.i1 = or disjoint i32 %5, %6
  %add.i.i = zext nneg i32 %add.i.i1 to i64
  %arrayidx.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %add.i.i
  %7 = load float, ptr addrspace(1) %arrayidx.i.i, align 4
  %arrayidx4.i.i = getelementptr inbounds nuw i32, ptr addrspace(1) %2, i64 %add.i.i
  %8 = load i32, ptr addrspace(1) %arrayidx4.i.i, align 4
  %shr.i.i = ashr i32 %8, 1
  %conv.i.i = sitofp i32 %shr.i.i to float
  %9 = call float @llvm.fma.f32(float %7, float %3, float %conv.i.i)
  %arrayidx5.i.i = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %add.i.i
  %10 = load float, ptr addrspace(1) %arrayidx5.i.i, align 4
  %add6.i.i = fadd float %10, %9
  store float %add6.i.i, ptr addrspace(1) %arrayidx5.i.i, align 4
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x() #3

; Function Attrs: convergent nocallback nounwind
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32) #4

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.y() #3

attributes #0 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #1 = { convergent nounwind "nvvm.reqntid"="8,1,1" }
attributes #2 = { convergent nounwind "nvvm.reqntid"="16,4,1" }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { convergent nocallback nounwind }

!llvm.module.flags = !{!0}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 8, i32 1, i32 1}
!2 = !{i32 16, i32 4, i32 1}
