; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define cc 91 void @k1(ptr addrspace(1) %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  %t3 = call i64 @_Z12get_group_idj(i32 0)
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = icmp eq i64 %t4, 0
  br i1 %t5, label %then6, label %else7
then6:
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(5) %v2
  %t12 = trunc i64 %t11 to i32
  %t13 = add i32 %t10, %t12
  store i32 %t13, ptr addrspace(5) %v3
  %t14 = load i32, ptr addrspace(5) %v3
  %t15 = mul i32 %t14, 31
  %t16 = load i64, ptr addrspace(5) %v2
  %t17 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t16
  %t18 = load i32, ptr addrspace(1) %t17, align 4
  %t19 = add i32 %t15, %t18
  store i32 %t19, ptr addrspace(5) %v3
  %t20 = load i32, ptr addrspace(5) %v3
  %t21 = load i64, ptr addrspace(5) %v2
  %t22 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t21
  store i32 %t20, ptr addrspace(1) %t22, align 4
  br label %join8
else7:
  br label %join8
join8:
  %t23 = load i32, ptr addrspace(5) %v3
  store i32 %t23, ptr addrspace(5) %v1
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
  %t3 = call i64 @_Z12get_group_idj(i32 0)
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = icmp eq i64 %t4, 0
  br i1 %t5, label %then6, label %else7
then6:
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(5) %v2
  %t12 = trunc i64 %t11 to i32
  %t13 = add i32 %t10, %t12
  store i32 %t13, ptr addrspace(5) %v3
  %t14 = load i32, ptr addrspace(5) %v3
  %t15 = mul i32 %t14, 31
  %t16 = load i64, ptr addrspace(5) %v2
  %t17 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t16
  %t18 = load i32, ptr addrspace(1) %t17, align 4
  %t19 = add i32 %t15, %t18
  store i32 %t19, ptr addrspace(5) %v3
  %t20 = load i64, ptr addrspace(5) %v2
  %t21 = urem i64 %t20, 2
  %t22 = icmp eq i64 %t21, 0
  br i1 %t22, label %then23, label %else24
then23:
  %t26 = load i32, ptr addrspace(5) %v3
  %t27 = load i64, ptr addrspace(5) %v2
  %t28 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t27
  store i32 %t26, ptr addrspace(1) %t28, align 4
  br label %join25
else24:
  br label %join25
join25:
  br label %join8
else7:
  br label %join8
join8:
  %t29 = load i32, ptr addrspace(5) %v3
  store i32 %t29, ptr addrspace(5) %v1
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
  %t3 = call i64 @_Z12get_group_idj(i32 0)
  store i64 %t3, ptr addrspace(5) %v2
  %t4 = call i64 @_Z12get_local_idj(i32 0)
  %t5 = icmp eq i64 %t4, 0
  br i1 %t5, label %then6, label %else7
then6:
  %t9 = load i32, ptr addrspace(5) %v3
  %t10 = mul i32 %t9, 31
  %t11 = load i64, ptr addrspace(5) %v2
  %t12 = trunc i64 %t11 to i32
  %t13 = add i32 %t10, %t12
  store i32 %t13, ptr addrspace(5) %v3
  %t14 = load i32, ptr addrspace(5) %v3
  %t15 = load i64, ptr addrspace(5) %v2
  %t16 = getelementptr inbounds i32, ptr addrspace(1) %p0, i64 %t15
  store i32 %t14, ptr addrspace(1) %t16, align 4
  br label %join8
else7:
  br label %join8
join8:
  %t17 = load i32, ptr addrspace(5) %v3
  store i32 %t17, ptr addrspace(5) %v1
  ret void
}

declare i64 @_Z12get_group_idj(i32) nounwind
declare i64 @_Z12get_local_idj(i32) nounwind
declare i64 @_Z13get_global_idj(i32) nounwind
