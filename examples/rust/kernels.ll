; ModuleID = 'kernels.10e27077f27b0680-cgu.0'
source_filename = "kernels.10e27077f27b0680-cgu.0"
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite)
define ptx_kernel void @bucket(ptr noundef writeonly captures(none) %out, ptr noundef readonly captures(none) %hashes, i32 noundef %buckets, i64 noundef %count) unnamed_addr #0 {
start:
  %_3.i = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %_2.i = zext nneg i32 %_3.i to i64
  %_5.i = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %_4.i = zext nneg i32 %_5.i to i64
  %_1.i = mul nuw nsw i64 %_2.i, %_4.i
  %_7.i = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %_6.i = zext nneg i32 %_7.i to i64
  %_0.i = add nuw nsw i64 %_1.i, %_6.i
  %_6 = icmp ult i64 %_0.i, %count
  br i1 %_6, label %bb2, label %bb3

bb3:                                              ; preds = %bb2, %start
  ret void

bb2:                                              ; preds = %start
  %_11 = getelementptr inbounds nuw i32, ptr %hashes, i64 %_0.i
  %_10 = load i32, ptr %_11, align 4, !noundef !2
  %_9 = zext i32 %_10 to i64
  %_12 = zext i32 %buckets to i64
  %_8 = mul nuw i64 %_9, %_12
  %_7 = lshr i64 %_8, 32
  %_13 = getelementptr inbounds nuw i32, ptr %out, i64 %_0.i
  %0 = trunc nuw i64 %_7 to i32
  store i32 %0, ptr %_13, align 4
  br label %bb3
}

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite)
define ptx_kernel void @hash(ptr noundef writeonly captures(none) %out, ptr noundef readonly captures(none) %keys, i64 noundef %count) unnamed_addr #0 {
start:
  %_3.i = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %_2.i = zext nneg i32 %_3.i to i64
  %_5.i = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %_4.i = zext nneg i32 %_5.i to i64
  %_1.i = mul nuw nsw i64 %_2.i, %_4.i
  %_7.i = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %_6.i = zext nneg i32 %_7.i to i64
  %_0.i = add nuw nsw i64 %_1.i, %_6.i
  %_5 = icmp ult i64 %_0.i, %count
  br i1 %_5, label %bb2, label %bb3

bb3:                                              ; preds = %bb2, %start
  ret void

bb2:                                              ; preds = %start
  %_10 = getelementptr inbounds nuw i32, ptr %out, i64 %_0.i
  %_9 = getelementptr inbounds nuw i32, ptr %keys, i64 %_0.i
  %_8 = load i32, ptr %_9, align 4, !noundef !2
  %_7 = mul i32 %_8, -1640531527
  %0 = tail call noundef i32 @llvm.fshl.i32(i32 %_7, i32 %_7, i32 13)
  store i32 %0, ptr %_10, align 4
  br label %bb3
}

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.fshl.i32(i32, i32, i32) #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() unnamed_addr #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x() unnamed_addr #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x() unnamed_addr #2

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite) "target-cpu"="sm_90" }
attributes #1 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!0}
!llvm.ident = !{!1}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{!"rustc version 1.95.0 (59807616e 2026-04-14)"}
!2 = !{}
