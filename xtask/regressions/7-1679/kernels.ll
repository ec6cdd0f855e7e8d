; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"
@g1 = addrspace(1) global [36 x i8] zeroinitializer, align 8

define cc 91 void @k1(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z12get_group_idj(i32 0)
  %t2 = call i64 @_Z14get_local_sizej(i32 0)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = add nsw i64 %t3, %t4
  store i64 %t5, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t6 = load i32, ptr addrspace(5) %v1
  store i32 %t6, ptr addrspace(5) %v3
  %t7 = load i64, ptr addrspace(5) %v0
  store i64 %t7, ptr addrspace(5) %v2
  %t8 = load i32, ptr addrspace(5) %v3
  %t9 = mul i32 %t8, 31
  %t10 = load i64, ptr addrspace(5) %v2
  %t11 = trunc i64 %t10 to i32
  %t12 = add i32 %t9, %t11
  store i32 %t12, ptr addrspace(5) %v3
  %t13 = load i32, ptr addrspace(5) %v3
  %t14 = load i64, ptr addrspace(5) %v2
  %t15 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t14
  store i32 %t13, ptr addrspace(1) %t15, align 4
  %t16 = load i32, ptr addrspace(5) %v3
  store i32 %t16, ptr addrspace(5) %v1
  ret void
}

define cc 91 void @k2(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z12get_group_idj(i32 0)
  %t2 = call i64 @_Z14get_local_sizej(i32 0)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = add nsw i64 %t3, %t4
  store i64 %t5, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t6 = load i32, ptr addrspace(5) %v1
  store i32 %t6, ptr addrspace(5) %v3
  %t7 = load i64, ptr addrspace(5) %v0
  store i64 %t7, ptr addrspace(5) %v2
  %t8 = load i32, ptr addrspace(5) %v3
  %t9 = mul i32 %t8, 31
  %t10 = load i64, ptr addrspace(5) %v2
  %t11 = trunc i64 %t10 to i32
  %t12 = add i32 %t9, %t11
  store i32 %t12, ptr addrspace(5) %v3
  %t13 = load i32, ptr addrspace(5) %v3
  %t14 = mul i32 %t13, 31
  %t15 = load i64, ptr addrspace(5) %v2
  %t16 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t15
  %t17 = load i32, ptr addrspace(1) %t16, align 4
  %t18 = add i32 %t14, %t17
  store i32 %t18, ptr addrspace(5) %v3
  %t19 = load i32, ptr addrspace(5) %v3
  %t20 = load i64, ptr addrspace(5) %v2
  %t21 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t20
  store i32 %t19, ptr addrspace(1) %t21, align 4
  %t22 = load i32, ptr addrspace(5) %v3
  store i32 %t22, ptr addrspace(5) %v1
  ret void
}

define cc 91 void @k3(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z12get_group_idj(i32 0)
  %t2 = call i64 @_Z14get_local_sizej(i32 0)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = add nsw i64 %t3, %t4
  store i64 %t5, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t6 = load i32, ptr addrspace(5) %v1
  store i32 %t6, ptr addrspace(5) %v3
  %t7 = load i64, ptr addrspace(5) %v0
  store i64 %t7, ptr addrspace(5) %v2
  %t8 = load i32, ptr addrspace(5) %v3
  %t9 = mul i32 %t8, 31
  %t10 = load i64, ptr addrspace(5) %v2
  %t11 = trunc i64 %t10 to i32
  %t12 = add i32 %t9, %t11
  store i32 %t12, ptr addrspace(5) %v3
  %t13 = load i32, ptr addrspace(5) %v3
  %t14 = mul i32 %t13, 31
  %t15 = load i64, ptr addrspace(5) %v2
  %t16 = add nsw i64 %t15, 1
  %t17 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t16
  %t18 = load i32, ptr addrspace(1) %t17, align 4
  %t19 = add i32 %t14, %t18
  store i32 %t19, ptr addrspace(5) %v3
  %t20 = call i64 @_Z12get_local_idj(i32 0)
  %t21 = icmp eq i64 %t20, 0
  br i1 %t21, label %then22, label %else23
then22:
  %t25 = load i32, ptr addrspace(5) %v3
  %t26 = getelementptr inbounds i8, ptr addrspace(1) @g1, i64 0
  %t27 = load i64, ptr addrspace(5) %v2
  %t28 = getelementptr inbounds i32, ptr addrspace(1) %t26, i64 %t27
  store i32 %t25, ptr addrspace(1) %t28, align 4
  br label %join24
else23:
  br label %join24
join24:
  %t29 = load i32, ptr addrspace(5) %v3
  store i32 %t29, ptr addrspace(5) %v1
  ret void
}

declare i64 @_Z12get_group_idj(i32) nounwind
declare i64 @_Z12get_local_idj(i32) nounwind
declare i64 @_Z14get_local_sizej(i32) nounwind
