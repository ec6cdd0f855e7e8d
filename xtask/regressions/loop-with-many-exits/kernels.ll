; A loop to a run-time bound as it looks once unrolled: each step keeps its own test.
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1"
target triple = "spirv64-unknown-unknown"

define cc 76 void @sum(ptr addrspace(1) %y, i32 %count) convergent nounwind {
entry:
  %id = call i64 @_Z13get_global_idj(i32 0)
  %n = sext i32 %count to i64
  %to = getelementptr i64, ptr addrspace(1) %y, i64 %id
  br label %step0
step0:
  %j0 = phi i64 [ %id, %entry ], [ %j28, %step28 ]
  %in0 = icmp slt i64 %j0, %n
  br i1 %in0, label %step1, label %done
step1:
  store i64 %j0, ptr addrspace(1) %to
  %j1 = add nsw i64 %j0, 8
  %in1 = icmp slt i64 %j1, %n
  br i1 %in1, label %step2, label %done
step2:
  store i64 %j1, ptr addrspace(1) %to
  %j2 = add nsw i64 %j0, 16
  %in2 = icmp slt i64 %j2, %n
  br i1 %in2, label %step3, label %done
step3:
  store i64 %j2, ptr addrspace(1) %to
  %j3 = add nsw i64 %j0, 24
  %in3 = icmp slt i64 %j3, %n
  br i1 %in3, label %step4, label %done
step4:
  store i64 %j3, ptr addrspace(1) %to
  %j4 = add nsw i64 %j0, 32
  %in4 = icmp slt i64 %j4, %n
  br i1 %in4, label %step5, label %done
step5:
  store i64 %j4, ptr addrspace(1) %to
  %j5 = add nsw i64 %j0, 40
  %in5 = icmp slt i64 %j5, %n
  br i1 %in5, label %step6, label %done
step6:
  store i64 %j5, ptr addrspace(1) %to
  %j6 = add nsw i64 %j0, 48
  %in6 = icmp slt i64 %j6, %n
  br i1 %in6, label %step7, label %done
step7:
  store i64 %j6, ptr addrspace(1) %to
  %j7 = add nsw i64 %j0, 56
  %in7 = icmp slt i64 %j7, %n
  br i1 %in7, label %step8, label %done
step8:
  store i64 %j7, ptr addrspace(1) %to
  %j8 = add nsw i64 %j0, 64
  %in8 = icmp slt i64 %j8, %n
  br i1 %in8, label %step9, label %done
step9:
  store i64 %j8, ptr addrspace(1) %to
  %j9 = add nsw i64 %j0, 72
  %in9 = icmp slt i64 %j9, %n
  br i1 %in9, label %step10, label %done
step10:
  store i64 %j9, ptr addrspace(1) %to
  %j10 = add nsw i64 %j0, 80
  %in10 = icmp slt i64 %j10, %n
  br i1 %in10, label %step11, label %done
step11:
  store i64 %j10, ptr addrspace(1) %to
  %j11 = add nsw i64 %j0, 88
  %in11 = icmp slt i64 %j11, %n
  br i1 %in11, label %step12, label %done
step12:
  store i64 %j11, ptr addrspace(1) %to
  %j12 = add nsw i64 %j0, 96
  %in12 = icmp slt i64 %j12, %n
  br i1 %in12, label %step13, label %done
step13:
  store i64 %j12, ptr addrspace(1) %to
  %j13 = add nsw i64 %j0, 104
  %in13 = icmp slt i64 %j13, %n
  br i1 %in13, label %step14, label %done
step14:
  store i64 %j13, ptr addrspace(1) %to
  %j14 = add nsw i64 %j0, 112
  %in14 = icmp slt i64 %j14, %n
  br i1 %in14, label %step15, label %done
step15:
  store i64 %j14, ptr addrspace(1) %to
  %j15 = add nsw i64 %j0, 120
  %in15 = icmp slt i64 %j15, %n
  br i1 %in15, label %step16, label %done
step16:
  store i64 %j15, ptr addrspace(1) %to
  %j16 = add nsw i64 %j0, 128
  %in16 = icmp slt i64 %j16, %n
  br i1 %in16, label %step17, label %done
step17:
  store i64 %j16, ptr addrspace(1) %to
  %j17 = add nsw i64 %j0, 136
  %in17 = icmp slt i64 %j17, %n
  br i1 %in17, label %step18, label %done
step18:
  store i64 %j17, ptr addrspace(1) %to
  %j18 = add nsw i64 %j0, 144
  %in18 = icmp slt i64 %j18, %n
  br i1 %in18, label %step19, label %done
step19:
  store i64 %j18, ptr addrspace(1) %to
  %j19 = add nsw i64 %j0, 152
  %in19 = icmp slt i64 %j19, %n
  br i1 %in19, label %step20, label %done
step20:
  store i64 %j19, ptr addrspace(1) %to
  %j20 = add nsw i64 %j0, 160
  %in20 = icmp slt i64 %j20, %n
  br i1 %in20, label %step21, label %done
step21:
  store i64 %j20, ptr addrspace(1) %to
  %j21 = add nsw i64 %j0, 168
  %in21 = icmp slt i64 %j21, %n
  br i1 %in21, label %step22, label %done
step22:
  store i64 %j21, ptr addrspace(1) %to
  %j22 = add nsw i64 %j0, 176
  %in22 = icmp slt i64 %j22, %n
  br i1 %in22, label %step23, label %done
step23:
  store i64 %j22, ptr addrspace(1) %to
  %j23 = add nsw i64 %j0, 184
  %in23 = icmp slt i64 %j23, %n
  br i1 %in23, label %step24, label %done
step24:
  store i64 %j23, ptr addrspace(1) %to
  %j24 = add nsw i64 %j0, 192
  %in24 = icmp slt i64 %j24, %n
  br i1 %in24, label %step25, label %done
step25:
  store i64 %j24, ptr addrspace(1) %to
  %j25 = add nsw i64 %j0, 200
  %in25 = icmp slt i64 %j25, %n
  br i1 %in25, label %step26, label %done
step26:
  store i64 %j25, ptr addrspace(1) %to
  %j26 = add nsw i64 %j0, 208
  %in26 = icmp slt i64 %j26, %n
  br i1 %in26, label %step27, label %done
step27:
  store i64 %j26, ptr addrspace(1) %to
  %j27 = add nsw i64 %j0, 216
  %in27 = icmp slt i64 %j27, %n
  br i1 %in27, label %step28, label %done
step28:
  store i64 %j27, ptr addrspace(1) %to
  %j28 = add nsw i64 %j0, 224
  br label %step0
done:
  ret void
}

declare i64 @_Z13get_global_idj(i32) nounwind
