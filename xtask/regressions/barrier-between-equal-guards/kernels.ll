; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1"
target triple = "spirv64-unknown-unknown"

define cc 76 void @k1(ptr addrspace(1) %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(0)
  %v1 = alloca i32, addrspace(0)
  %v2 = alloca i64, addrspace(0)
  %v3 = alloca i32, addrspace(0)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(0) %v0
  store i32 1, ptr addrspace(0) %v1
  %t2 = load i32, ptr addrspace(0) %v1
  store i32 %t2, ptr addrspace(0) %v3
  %t3 = load i64, ptr addrspace(0) %v0
  store i64 %t3, ptr addrspace(0) %v2
  %t4 = load i32, ptr addrspace(0) %v3
  %t5 = mul i32 %t4, 31
  %t6 = load i64, ptr addrspace(0) %v2
  %t7 = trunc i64 %t6 to i32
  %t8 = add i32 %t5, %t7
  store i32 %t8, ptr addrspace(0) %v3
  %t9 = load i32, ptr addrspace(0) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(0) %v2
  %t12 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t11
  %t13 = load i32, ptr addrspace(1) %t12, align 4
  %t14 = add i32 %t10, %t13
  store i32 %t14, ptr addrspace(0) %v3
  %t15 = load i32, ptr addrspace(0) %v3
  %t16 = load i64, ptr addrspace(0) %v2
  %t17 = getelementptr inbounds <2 x i32>, ptr addrspace(1) %p1, i64 %t16
  %t18 = insertelement <2 x i32> poison, i32 %t15, i32 0
  %t19 = add i32 %t15, 77
  %t20 = insertelement <2 x i32> %t18, i32 %t19, i32 1
  store <2 x i32> %t20, ptr addrspace(1) %t17, align 4
  %t21 = load i32, ptr addrspace(0) %v3
  store i32 %t21, ptr addrspace(0) %v1
  ret void
}

declare i64 @_Z13get_global_idj(i32) nounwind
