; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define cc 91 void @k1(ptr addrspace(1) %p0, ptr addrspace(1) %p1, ptr addrspace(1) %p2) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  %t3 = load i64, ptr addrspace(5) %v0
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = load i32, ptr addrspace(5) %v3
  %t5 = mul i32 %t4, 31
  %t6 = load i64, ptr addrspace(5) %v2
  %t7 = trunc i64 %t6 to i32
  %t8 = add i32 %t5, %t7
  store i32 %t8, ptr addrspace(5) %v3
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(5) %v2
  %t12 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t11
  %t13 = load i32, ptr addrspace(1) %t12, align 4
  %t14 = add i32 %t10, %t13
  store i32 %t14, ptr addrspace(5) %v3
  %t15 = load i32, ptr addrspace(5) %v3
  %t16 = mul i32 %t15, 31
  %t17 = load i64, ptr addrspace(5) %v2
  %t18 = sub nsw i64 7, %t17
  %t19 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t18
  %t20 = load i32, ptr addrspace(1) %t19, align 4
  %t21 = add i32 %t16, %t20
  store i32 %t21, ptr addrspace(5) %v3
  %t22 = call i64 @_Z12get_local_idj(i32 0)
  %t23 = icmp eq i64 %t22, 0
  br i1 %t23, label %then24, label %else25
then24:
  %t27 = load i32, ptr addrspace(5) %v3
  %t28 = load i64, ptr addrspace(5) %v2
  %t29 = getelementptr inbounds i32, ptr addrspace(1) %p2, i64 %t28
  store i32 %t27, ptr addrspace(1) %t29, align 4
  br label %join26
else25:
  br label %join26
join26:
  %t30 = load i32, ptr addrspace(5) %v3
  store i32 %t30, ptr addrspace(5) %v1
  ret void
}

define cc 91 void @k2(ptr addrspace(1) %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  %t3 = load i64, ptr addrspace(5) %v0
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = load i32, ptr addrspace(5) %v3
  %t5 = mul i32 %t4, 31
  %t6 = load i64, ptr addrspace(5) %v2
  %t7 = trunc i64 %t6 to i32
  %t8 = add i32 %t5, %t7
  store i32 %t8, ptr addrspace(5) %v3
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(5) %v2
  %t12 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t11
  %t13 = load i32, ptr addrspace(1) %t12, align 4
  %t14 = add i32 %t10, %t13
  store i32 %t14, ptr addrspace(5) %v3
  %t15 = load i32, ptr addrspace(5) %v3
  %t16 = mul i32 %t15, 31
  %t17 = load i64, ptr addrspace(5) %v2
  %t18 = sub nsw i64 7, %t17
  %t19 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t18
  %t20 = load i32, ptr addrspace(1) %t19, align 4
  %t21 = add i32 %t16, %t20
  store i32 %t21, ptr addrspace(5) %v3
  %t22 = call i64 @_Z12get_local_idj(i32 0)
  %t23 = icmp eq i64 %t22, 0
  br i1 %t23, label %then24, label %else25
then24:
  %t27 = load i32, ptr addrspace(5) %v3
  %t28 = load i64, ptr addrspace(5) %v2
  %t29 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t28
  store i32 %t27, ptr addrspace(1) %t29, align 4
  br label %join26
else25:
  br label %join26
join26:
  %t30 = load i32, ptr addrspace(5) %v3
  store i32 %t30, ptr addrspace(5) %v1
  ret void
}

define cc 91 void @k3(ptr addrspace(1) %p0) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  %t3 = load i64, ptr addrspace(5) %v0
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = load i32, ptr addrspace(5) %v3
  %t5 = mul i32 %t4, 31
  %t6 = load i64, ptr addrspace(5) %v2
  %t7 = trunc i64 %t6 to i32
  %t8 = add i32 %t5, %t7
  store i32 %t8, ptr addrspace(5) %v3
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = load i64, ptr addrspace(5) %v2
  %t11 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t10
  store i32 %t9, ptr addrspace(1) %t11, align 4
  %t12 = load i32, ptr addrspace(5) %v3
  store i32 %t12, ptr addrspace(5) %v1
  ret void
}

declare i64 @_Z12get_local_idj(i32) nounwind
declare i64 @_Z13get_global_idj(i32) nounwind
