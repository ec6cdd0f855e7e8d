; ModuleID = '<stdin>'
source_filename = "kernels.cpp"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1"
target triple = "spir64-unknown-unknown"

%"class.sycl::_V1::range" = type { %"class.sycl::_V1::detail::array" }
%"class.sycl::_V1::detail::array" = type { [1 x i64] }
%class.__generated_ = type { ptr addrspace(1), ptr addrspace(1) }
%class.__generated_.0 = type <{ ptr addrspace(1), ptr addrspace(1), i32, [4 x i8] }>

$_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI6SquareEE = comdat any

$_ZTS6Square = comdat any

$_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5ShiftEE = comdat any

$_ZTS5Shift = comdat any

$_ZTS7Reverse = comdat any

@__spirv_BuiltInGlobalInvocationId = external dso_local local_unnamed_addr addrspace(1) constant <3 x i64>, align 32
@__spirv_BuiltInGlobalSize = external dso_local local_unnamed_addr addrspace(1) constant <3 x i64>, align 32
@__spirv_BuiltInLocalInvocationId = external dso_local local_unnamed_addr addrspace(1) constant <3 x i64>, align 32

; Function Attrs: mustprogress norecurse nounwind
define weak_odr dso_local spir_kernel void @_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI6SquareEE(ptr noundef byval(%"class.sycl::_V1::range") align 8 %0, ptr noundef byval(%class.__generated_) align 8 %1) local_unnamed_addr #0 comdat !kernel_arg_buffer_location !6 !sycl_fixed_targets !7 !sycl_kernel_omit_args !8 {
  %3 = load i64, ptr %0, align 8
  %4 = getelementptr inbounds nuw { i64, i64 }, ptr %1, i64 0, i32 0
  %5 = load i64, ptr %4, align 8, !tbaa !9
  %6 = inttoptr i64 %5 to ptr addrspace(4)
  %7 = getelementptr inbounds nuw { i64, i64 }, ptr %1, i64 0, i32 1
  %8 = load i64, ptr %7, align 8, !tbaa !9
  %9 = inttoptr i64 %8 to ptr addrspace(4)
  %10 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 32, !noalias !13
  %11 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalSize, align 32, !noalias !22
  %12 = icmp ult i64 %10, %3
  br label %13

13:                                               ; preds = %16, %2
  %14 = phi i64 [ %10, %2 ], [ %24, %16 ]
  %15 = phi i1 [ %12, %2 ], [ %23, %16 ]
  br i1 %15, label %16, label %25

16:                                               ; preds = %13
  %17 = getelementptr inbounds nuw i32, ptr addrspace(4) %9, i64 %14
  %18 = load i32, ptr addrspace(4) %17, align 4, !tbaa !27
  %19 = mul nsw i32 %18, %18
  %20 = icmp ult i64 %14, 2147483648
  tail call void @llvm.assume(i1 %20)
  %21 = getelementptr inbounds nuw i32, ptr addrspace(4) %6, i64 %14
  store i32 %19, ptr addrspace(4) %21, align 4, !tbaa !27
  %22 = add i64 %14, %11
  %23 = icmp ult i64 %22, %3
  %24 = select i1 %23, i64 %22, i64 %10
  br label %13, !llvm.loop !29

25:                                               ; preds = %13
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write)
declare void @llvm.assume(i1 noundef) #1

; Function Attrs: mustprogress norecurse nounwind
define weak_odr dso_local spir_kernel void @_ZTS6Square(ptr addrspace(1) noundef align 4 %0, ptr addrspace(1) noundef align 4 %1) local_unnamed_addr #0 comdat !kernel_arg_buffer_location !6 !sycl_fixed_targets !7 !sycl_kernel_omit_args !8 {
  %3 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 32, !noalias !31
  %4 = getelementptr inbounds i32, ptr addrspace(1) %1, i64 %3
  %5 = load i32, ptr addrspace(1) %4, align 4, !tbaa !27
  %6 = mul nsw i32 %5, %5
  %7 = icmp ult i64 %3, 2147483648
  tail call void @llvm.assume(i1 %7)
  %8 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %3
  store i32 %6, ptr addrspace(1) %8, align 4, !tbaa !27
  ret void
}

; Function Attrs: mustprogress norecurse nounwind
define weak_odr dso_local spir_kernel void @_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5ShiftEE(ptr noundef byval(%"class.sycl::_V1::range") align 8 %0, ptr noundef byval(%class.__generated_.0) align 8 %1) local_unnamed_addr #0 comdat !kernel_arg_buffer_location !6 !sycl_fixed_targets !7 !sycl_kernel_omit_args !8 {
  %3 = load i64, ptr %0, align 8
  %4 = load ptr addrspace(4), ptr %1, align 8, !tbaa !9
  %5 = getelementptr inbounds i8, ptr %1, i64 8
  %6 = load ptr addrspace(4), ptr %5, align 8, !tbaa !9
  %7 = getelementptr inbounds i32, ptr %1, i64 4
  %8 = load i32, ptr %7, align 8, !tbaa !27
  %9 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 32, !noalias !40
  %10 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalSize, align 32, !noalias !49
  %11 = icmp ult i64 %9, %3
  br label %12

12:                                               ; preds = %15, %2
  %13 = phi i64 [ %9, %2 ], [ %23, %15 ]
  %14 = phi i1 [ %11, %2 ], [ %22, %15 ]
  br i1 %14, label %15, label %24

15:                                               ; preds = %12
  %16 = getelementptr inbounds nuw i32, ptr addrspace(4) %6, i64 %13
  %17 = load i32, ptr addrspace(4) %16, align 4, !tbaa !27
  %18 = add nsw i32 %17, %8
  %19 = icmp ult i64 %13, 2147483648
  tail call void @llvm.assume(i1 %19)
  %20 = getelementptr inbounds nuw i32, ptr addrspace(4) %4, i64 %13
  store i32 %18, ptr addrspace(4) %20, align 4, !tbaa !27
  %21 = add i64 %13, %10
  %22 = icmp ult i64 %21, %3
  %23 = select i1 %22, i64 %21, i64 %9
  br label %12, !llvm.loop !54

24:                                               ; preds = %12
  ret void
}

; Function Attrs: mustprogress norecurse nounwind
define weak_odr dso_local spir_kernel void @_ZTS5Shift(ptr addrspace(1) noundef align 4 %0, ptr addrspace(1) noundef align 4 %1, i32 noundef %2) local_unnamed_addr #0 comdat !kernel_arg_buffer_location !55 !sycl_fixed_targets !7 !sycl_kernel_omit_args !56 {
  %4 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 32, !noalias !57
  %5 = getelementptr inbounds i32, ptr addrspace(1) %1, i64 %4
  %6 = load i32, ptr addrspace(1) %5, align 4, !tbaa !27
  %7 = add nsw i32 %6, %2
  %8 = icmp ult i64 %4, 2147483648
  tail call void @llvm.assume(i1 %8)
  %9 = getelementptr inbounds i32, ptr addrspace(1) %0, i64 %4
  store i32 %7, ptr addrspace(1) %9, align 4, !tbaa !27
  ret void
}

; Function Attrs: convergent mustprogress norecurse nounwind
define weak_odr dso_local spir_kernel void @_ZTS7Reverse(ptr addrspace(3) noundef align 4 %0, ptr addrspace(1) noundef align 4 %1, ptr addrspace(1) noundef align 4 %2) local_unnamed_addr #2 comdat !kernel_arg_buffer_location !55 !kernel_arg_runtime_aligned !66 !kernel_arg_exclusive_ptr !66 !sycl_fixed_targets !7 !sycl_kernel_omit_args !67 {
  %4 = load i64, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, align 32, !noalias !68
  %5 = icmp ult i64 %4, 2147483648
  tail call void @llvm.assume(i1 %5)
  %6 = getelementptr inbounds i32, ptr addrspace(1) %1, i64 %4
  %7 = load i32, ptr addrspace(1) %6, align 4, !tbaa !27
  %8 = load i64, ptr addrspace(1) @__spirv_BuiltInLocalInvocationId, align 32, !noalias !75
  %9 = icmp ult i64 %8, 2147483648
  tail call void @llvm.assume(i1 %9)
  %10 = getelementptr inbounds nuw i32, ptr addrspace(3) %0, i64 %8
  store i32 %7, ptr addrspace(3) %10, align 4, !tbaa !27
  tail call spir_func void @_Z22__spirv_ControlBarrieriii(i32 noundef 2, i32 noundef 2, i32 noundef 912) #4
  %11 = sub nsw i64 63, %8
  %12 = getelementptr inbounds nuw i32, ptr addrspace(3) %0, i64 %11
  %13 = load i32, ptr addrspace(3) %12, align 4, !tbaa !27
  %14 = getelementptr inbounds i32, ptr addrspace(1) %2, i64 %4
  store i32 %13, ptr addrspace(1) %14, align 4, !tbaa !27
  ret void
}

; Function Attrs: convergent nounwind
declare dso_local spir_func void @_Z22__spirv_ControlBarrieriii(i32 noundef, i32 noundef, i32 noundef) local_unnamed_addr #3

declare dso_local spir_func i32 @_Z18__spirv_ocl_printfPU3AS2Kcz(ptr addrspace(2), ...)

attributes #0 = { mustprogress norecurse nounwind "approx-func-fp-math"="true" "denormal-fp-math"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-signed-zeros-fp-math"="true" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "sycl-module-id"="kernels.cpp" "sycl-optlevel"="2" "uniform-work-group-size"="true" "unsafe-fp-math"="true" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write) }
attributes #2 = { convergent mustprogress norecurse nounwind "approx-func-fp-math"="true" "denormal-fp-math"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-signed-zeros-fp-math"="true" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "sycl-module-id"="kernels.cpp" "sycl-optlevel"="2" "uniform-work-group-size"="true" "unsafe-fp-math"="true" }
attributes #3 = { convergent nounwind "approx-func-fp-math"="true" "denormal-fp-math"="preserve-sign,preserve-sign" "frame-pointer"="all" "no-signed-zeros-fp-math"="true" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "unsafe-fp-math"="true" }
attributes #4 = { convergent nounwind }

!llvm.module.flags = !{!0, !1, !2}
!opencl.spir.version = !{!3}
!spirv.Source = !{!4}
!llvm.ident = !{!5}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 1, !"sycl-device", i32 1}
!2 = !{i32 7, !"frame-pointer", i32 2}
!3 = !{i32 1, i32 2}
!4 = !{i32 4, i32 100000}
!5 = !{!"Intel(R) oneAPI DPC++/C++ Compiler 2025.3.2 (2025.3.2.20260112)"}
!6 = !{i32 -1, i32 -1}
!7 = !{}
!8 = !{i1 false, i1 false}
!9 = !{!10, !10, i64 0}
!10 = !{!"pointer@_ZTSPi", !11, i64 0}
!11 = !{!"omnipotent char", !12, i64 0}
!12 = !{!"Simple C++ TBAA"}
!13 = !{!14, !16, !18, !20}
!14 = distinct !{!14, !15, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!15 = distinct !{!15, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!16 = distinct !{!16, !17, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!17 = distinct !{!17, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!18 = distinct !{!18, !19, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv: argument 0"}
!19 = distinct !{!19, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv"}
!20 = distinct !{!20, !21, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE: argument 0"}
!21 = distinct !{!21, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE"}
!22 = !{!23, !25, !18, !20}
!23 = distinct !{!23, !24, !"_ZN7__spirv21InitSizesSTGlobalSizeILi1EN4sycl3_V15rangeILi1EEEE8initSizeEv: argument 0"}
!24 = distinct !{!24, !"_ZN7__spirv21InitSizesSTGlobalSizeILi1EN4sycl3_V15rangeILi1EEEE8initSizeEv"}
!25 = distinct !{!25, !26, !"_ZN7__spirv14initGlobalSizeILi1EN4sycl3_V15rangeILi1EEEEET0_v: argument 0"}
!26 = distinct !{!26, !"_ZN7__spirv14initGlobalSizeILi1EN4sycl3_V15rangeILi1EEEEET0_v"}
!27 = !{!28, !28, i64 0}
!28 = !{!"int", !11, i64 0}
!29 = distinct !{!29, !30}
!30 = !{!"llvm.loop.mustprogress"}
!31 = !{!32, !34, !36, !38}
!32 = distinct !{!32, !33, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!33 = distinct !{!33, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!34 = distinct !{!34, !35, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!35 = distinct !{!35, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!36 = distinct !{!36, !37, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv: argument 0"}
!37 = distinct !{!37, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv"}
!38 = distinct !{!38, !39, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE: argument 0"}
!39 = distinct !{!39, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE"}
!40 = !{!41, !43, !45, !47}
!41 = distinct !{!41, !42, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!42 = distinct !{!42, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!43 = distinct !{!43, !44, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!44 = distinct !{!44, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!45 = distinct !{!45, !46, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv: argument 0"}
!46 = distinct !{!46, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv"}
!47 = distinct !{!47, !48, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE: argument 0"}
!48 = distinct !{!48, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE"}
!49 = !{!50, !52, !45, !47}
!50 = distinct !{!50, !51, !"_ZN7__spirv21InitSizesSTGlobalSizeILi1EN4sycl3_V15rangeILi1EEEE8initSizeEv: argument 0"}
!51 = distinct !{!51, !"_ZN7__spirv21InitSizesSTGlobalSizeILi1EN4sycl3_V15rangeILi1EEEE8initSizeEv"}
!52 = distinct !{!52, !53, !"_ZN7__spirv14initGlobalSizeILi1EN4sycl3_V15rangeILi1EEEEET0_v: argument 0"}
!53 = distinct !{!53, !"_ZN7__spirv14initGlobalSizeILi1EN4sycl3_V15rangeILi1EEEEET0_v"}
!54 = distinct !{!54, !30}
!55 = !{i32 -1, i32 -1, i32 -1}
!56 = !{i1 false, i1 false, i1 false}
!57 = !{!58, !60, !62, !64}
!58 = distinct !{!58, !59, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!59 = distinct !{!59, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!60 = distinct !{!60, !61, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!61 = distinct !{!61, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!62 = distinct !{!62, !63, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv: argument 0"}
!63 = distinct !{!63, !"_ZN4sycl3_V16detail7Builder7getItemILi1ELb1EEENSt9enable_ifIXT0_EKNS0_4itemIXT_EXT0_EEEE4typeEv"}
!64 = distinct !{!64, !65, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE: argument 0"}
!65 = distinct !{!65, !"_ZN4sycl3_V16detail7Builder10getElementILi1ELb1EEEDTcl7getItemIXT_EXT0_EEEEPNS0_4itemIXT_EXT0_EEE"}
!66 = !{i1 true, i1 false, i1 false}
!67 = !{i1 false, i1 true, i1 true, i1 true, i1 false, i1 false}
!68 = !{!69, !71, !73}
!69 = distinct !{!69, !70, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!70 = distinct !{!70, !"_ZN7__spirv29InitSizesSTGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!71 = distinct !{!71, !72, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!72 = distinct !{!72, !"_ZN7__spirv22initGlobalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!73 = distinct !{!73, !74, !"_ZNK4sycl3_V17nd_itemILi1EE13get_global_idEv: argument 0"}
!74 = distinct !{!74, !"_ZNK4sycl3_V17nd_itemILi1EE13get_global_idEv"}
!75 = !{!76, !78, !80}
!76 = distinct !{!76, !77, !"_ZN7__spirv28InitSizesSTLocalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv: argument 0"}
!77 = distinct !{!77, !"_ZN7__spirv28InitSizesSTLocalInvocationIdILi1EN4sycl3_V12idILi1EEEE8initSizeEv"}
!78 = distinct !{!78, !79, !"_ZN7__spirv21initLocalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v: argument 0"}
!79 = distinct !{!79, !"_ZN7__spirv21initLocalInvocationIdILi1EN4sycl3_V12idILi1EEEEET0_v"}
!80 = distinct !{!80, !81, !"_ZNK4sycl3_V17nd_itemILi1EE12get_local_idEv: argument 0"}
!81 = distinct !{!81, !"_ZNK4sycl3_V17nd_itemILi1EE12get_local_idEv"}
