; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1"
target triple = "spirv64-unknown-unknown"

define cc 76 void @k1(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(0)
  %v1 = alloca i32, addrspace(0)
  %v2 = alloca i64, addrspace(0)
  %v3 = alloca i32, addrspace(0)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  %t2 = call i64 @_Z15get_global_sizej(i32 1)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z13get_global_idj(i32 1)
  %t5 = add nsw i64 %t3, %t4
  %t6 = call i64 @_Z15get_global_sizej(i32 2)
  %t7 = mul nsw i64 %t5, %t6
  %t8 = call i64 @_Z13get_global_idj(i32 2)
  %t9 = add nsw i64 %t7, %t8
  store i64 %t9, ptr addrspace(0) %v0
  store i32 1, ptr addrspace(0) %v1
  %t10 = load i32, ptr addrspace(0) %v1
  store i32 %t10, ptr addrspace(0) %v3
  %t11 = load i64, ptr addrspace(0) %v0
  store i64 %t11, ptr addrspace(0) %v2
  %t12 = load i32, ptr addrspace(0) %v3
  %t13 = mul i32 %t12, 31
  %t14 = load i64, ptr addrspace(0) %v2
  %t15 = trunc i64 %t14 to i32
  %t16 = add i32 %t13, %t15
  store i32 %t16, ptr addrspace(0) %v3
  %t17 = load i32, ptr addrspace(0) %v3
  %t18 = load i64, ptr addrspace(0) %v2
  %t19 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t18
  store i32 %t17, ptr addrspace(1) %t19, align 4
  %t20 = load i32, ptr addrspace(0) %v3
  store i32 %t20, ptr addrspace(0) %v1
  ret void
}

declare i64 @_Z13get_global_idj(i32) nounwind
declare i64 @_Z15get_global_sizej(i32) nounwind
