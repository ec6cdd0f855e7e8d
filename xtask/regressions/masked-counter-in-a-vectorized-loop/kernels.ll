; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define cc 91 void @k1(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z12get_group_idj(i32 1)
  %t2 = call i64 @_Z14get_num_groupsj(i32 0)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z12get_group_idj(i32 0)
  %t5 = add nsw i64 %t3, %t4
  %t6 = call i64 @_Z14get_local_sizej(i32 0)
  %t7 = call i64 @_Z14get_local_sizej(i32 1)
  %t8 = mul nsw i64 %t6, %t7
  %t9 = mul nsw i64 %t5, %t8
  %t10 = call i64 @_Z12get_local_idj(i32 1)
  %t11 = call i64 @_Z14get_local_sizej(i32 0)
  %t12 = mul nsw i64 %t10, %t11
  %t13 = call i64 @_Z12get_local_idj(i32 0)
  %t14 = add nsw i64 %t12, %t13
  %t15 = add nsw i64 %t9, %t14
  store i64 %t15, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t16 = load i32, ptr addrspace(5) %v1
  store i32 %t16, ptr addrspace(5) %v3
  %t17 = load i64, ptr addrspace(5) %v0
  store i64 %t17, ptr addrspace(5) %v2
  %t18 = load i32, ptr addrspace(5) %v3
  %t19 = mul i32 %t18, 31
  %t20 = load i64, ptr addrspace(5) %v2
  %t21 = trunc i64 %t20 to i32
  %t22 = add i32 %t19, %t21
  store i32 %t22, ptr addrspace(5) %v3
  %t23 = load i32, ptr addrspace(5) %v3
  %t24 = load i64, ptr addrspace(5) %v2
  %t25 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t24
  store i32 %t23, ptr addrspace(1) %t25, align 4
  %t26 = load i32, ptr addrspace(5) %v3
  store i32 %t26, ptr addrspace(5) %v1
  ret void
}

define cc 91 void @k2(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i32, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i32, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z12get_group_idj(i32 1)
  %t2 = trunc i64 %t1 to i32
  %t3 = call i64 @_Z14get_num_groupsj(i32 0)
  %t4 = trunc i64 %t3 to i32
  %t5 = mul nsw i32 %t2, %t4
  %t6 = call i64 @_Z12get_group_idj(i32 0)
  %t7 = trunc i64 %t6 to i32
  %t8 = add nsw i32 %t5, %t7
  %t9 = call i64 @_Z14get_local_sizej(i32 0)
  %t10 = trunc i64 %t9 to i32
  %t11 = call i64 @_Z14get_local_sizej(i32 1)
  %t12 = trunc i64 %t11 to i32
  %t13 = mul nsw i32 %t10, %t12
  %t14 = mul nsw i32 %t8, %t13
  %t15 = call i64 @_Z12get_local_idj(i32 1)
  %t16 = trunc i64 %t15 to i32
  %t17 = call i64 @_Z14get_local_sizej(i32 0)
  %t18 = trunc i64 %t17 to i32
  %t19 = mul nsw i32 %t16, %t18
  %t20 = call i64 @_Z12get_local_idj(i32 0)
  %t21 = trunc i64 %t20 to i32
  %t22 = add nsw i32 %t19, %t21
  %t23 = add nsw i32 %t14, %t22
  store i32 %t23, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t24 = load i32, ptr addrspace(5) %v1
  store i32 %t24, ptr addrspace(5) %v3
  %t25 = load i32, ptr addrspace(5) %v0
  store i32 %t25, ptr addrspace(5) %v2
  %t26 = load i32, ptr addrspace(5) %v3
  %t27 = mul i32 %t26, 31
  %t28 = load i32, ptr addrspace(5) %v2
  %t29 = add i32 %t27, %t28
  store i32 %t29, ptr addrspace(5) %v3
  %t30 = load i32, ptr addrspace(5) %v3
  %t31 = load i32, ptr addrspace(5) %v2
  %t32 = udiv i32 %t31, 8
  %t33 = mul nsw i32 %t32, 8
  %t34 = load i32, ptr addrspace(5) %v2
  %t35 = add nsw i32 %t34, 1
  %t36 = urem i32 %t35, 8
  %t37 = add nsw i32 %t33, %t36
  %t38 = sext i32 %t37 to i64
  %t39 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t38
  store i32 %t30, ptr addrspace(1) %t39, align 4
  %t40 = load i32, ptr addrspace(5) %v3
  store i32 %t40, ptr addrspace(5) %v1
  ret void
}

declare i64 @_Z12get_group_idj(i32) nounwind
declare i64 @_Z12get_local_idj(i32) nounwind
declare i64 @_Z14get_local_sizej(i32) nounwind
declare i64 @_Z14get_num_groupsj(i32) nounwind
