; ModuleID = 'kernels'
source_filename = "kernels"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"
@g1 = addrspace(1) global [8 x i8] zeroinitializer, align 8

define cc 91 void @k1(i32 %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %v4 = alloca i64, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  %t2 = call i64 @_Z15get_global_sizej(i32 1)
  %t3 = mul nsw i64 %t1, %t2
  %t4 = call i64 @_Z13get_global_idj(i32 1)
  %t5 = add nsw i64 %t3, %t4
  store i64 %t5, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t6 = load i32, ptr addrspace(5) %v1
  store i32 %t6, ptr addrspace(5) %v3
  store i64 0, ptr addrspace(5) %v4
  br label %test7
test7:
  %t10 = load i64, ptr addrspace(5) %v4
  %t11 = sext i32 %p0 to i64
  %t12 = call i64 @llvm.smin.i64(i64 %t11, i64 2)
  %t13 = icmp slt i64 %t10, %t12
  br i1 %t13, label %round8, label %done9
round8:
  %t14 = load i64, ptr addrspace(5) %v0
  %t15 = mul nsw i64 %t14, 2
  %t16 = load i64, ptr addrspace(5) %v4
  %t17 = mul nsw i64 %t16, 1
  %t18 = add nsw i64 %t15, %t17
  store i64 %t18, ptr addrspace(5) %v2
  %t19 = load i32, ptr addrspace(5) %v1
  %t20 = mul i32 %t19, 31
  %t21 = load i64, ptr addrspace(5) %v2
  %t22 = trunc i64 %t21 to i32
  %t23 = add i32 %t20, %t22
  store i32 %t23, ptr addrspace(5) %v3
  %t24 = load i32, ptr addrspace(5) %v3
  %t25 = load i64, ptr addrspace(5) %v2
  %t26 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t25
  store i32 %t24, ptr addrspace(1) %t26, align 4
  %t27 = load i64, ptr addrspace(5) %v4
  %t28 = add nsw i64 %t27, 1
  store i64 %t28, ptr addrspace(5) %v4
  br label %test7
done9:
  ret void
}

define cc 91 void @k2(i32 %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %v4 = alloca i64, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  store i64 0, ptr addrspace(5) %v4
  br label %test3
test3:
  %t6 = load i64, ptr addrspace(5) %v4
  %t7 = sext i32 %p0 to i64
  %t8 = call i64 @llvm.smin.i64(i64 %t7, i64 2)
  %t9 = icmp slt i64 %t6, %t8
  br i1 %t9, label %round4, label %done5
round4:
  %t10 = load i64, ptr addrspace(5) %v0
  %t11 = mul nsw i64 %t10, 2
  %t12 = load i64, ptr addrspace(5) %v4
  %t13 = mul nsw i64 %t12, 1
  %t14 = add nsw i64 %t11, %t13
  store i64 %t14, ptr addrspace(5) %v2
  %t15 = load i32, ptr addrspace(5) %v1
  %t16 = mul i32 %t15, 31
  %t17 = load i64, ptr addrspace(5) %v2
  %t18 = trunc i64 %t17 to i32
  %t19 = add i32 %t16, %t18
  store i32 %t19, ptr addrspace(5) %v3
  %t20 = load i32, ptr addrspace(5) %v3
  %t21 = mul i32 %t20, 31
  %t22 = load i64, ptr addrspace(5) %v2
  %t23 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t22
  %t24 = load i32, ptr addrspace(1) %t23, align 4
  %t25 = add i32 %t21, %t24
  store i32 %t25, ptr addrspace(5) %v3
  %t26 = call i64 @_Z12get_local_idj(i32 0)
  %t27 = icmp eq i64 %t26, 0
  br i1 %t27, label %then28, label %else29
then28:
  %t31 = load i32, ptr addrspace(5) %v3
  %t32 = getelementptr inbounds i8, ptr addrspace(1) @g1, i64 0
  %t33 = load i64, ptr addrspace(5) %v2
  %t34 = getelementptr inbounds i32, ptr addrspace(1) %t32, i64 %t33
  store i32 %t31, ptr addrspace(1) %t34, align 4
  br label %join30
else29:
  br label %join30
join30:
  %t35 = load i64, ptr addrspace(5) %v4
  %t36 = add nsw i64 %t35, 1
  store i64 %t36, ptr addrspace(5) %v4
  br label %test3
done5:
  ret void
}

define cc 91 void @k3(i32 %p0, ptr addrspace(1) %p1) convergent nounwind {
  %v0 = alloca i64, addrspace(5)
  %v1 = alloca i32, addrspace(5)
  %v2 = alloca i64, addrspace(5)
  %v3 = alloca i32, addrspace(5)
  %v4 = alloca i64, addrspace(5)
  %t1 = call i64 @_Z13get_global_idj(i32 0)
  store i64 %t1, ptr addrspace(5) %v0
  store i32 1, ptr addrspace(5) %v1
  %t2 = load i32, ptr addrspace(5) %v1
  store i32 %t2, ptr addrspace(5) %v3
  store i64 0, ptr addrspace(5) %v4
  br label %test3
test3:
  %t6 = load i64, ptr addrspace(5) %v4
  %t7 = sext i32 %p0 to i64
  %t8 = call i64 @llvm.smin.i64(i64 %t7, i64 2)
  %t9 = icmp slt i64 %t6, %t8
  br i1 %t9, label %round4, label %done5
round4:
  %t10 = load i64, ptr addrspace(5) %v0
  %t11 = mul nsw i64 %t10, 2
  %t12 = load i64, ptr addrspace(5) %v4
  %t13 = mul nsw i64 %t12, 1
  %t14 = add nsw i64 %t11, %t13
  store i64 %t14, ptr addrspace(5) %v2
  %t15 = load i32, ptr addrspace(5) %v1
  %t16 = mul i32 %t15, 31
  %t17 = load i64, ptr addrspace(5) %v2
  %t18 = trunc i64 %t17 to i32
  %t19 = add i32 %t16, %t18
  store i32 %t19, ptr addrspace(5) %v3
  %t20 = load i32, ptr addrspace(5) %v3
  %t21 = load i64, ptr addrspace(5) %v2
  %t22 = getelementptr inbounds i32, ptr addrspace(1) %p1, i64 %t21
  store i32 %t20, ptr addrspace(1) %t22, align 4
  %t23 = load i64, ptr addrspace(5) %v4
  %t24 = add nsw i64 %t23, 1
  store i64 %t24, ptr addrspace(5) %v4
  br label %test3
done5:
  ret void
}

declare i64 @_Z12get_local_idj(i32) nounwind
declare i64 @_Z13get_global_idj(i32) nounwind
declare i64 @_Z15get_global_sizej(i32) nounwind
declare i64 @llvm.smin.i64(i64, i64)
