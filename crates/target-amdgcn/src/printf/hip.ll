; Starts one of HIP's records, and gives the place of its first field. That is null if the buffer
; is full, and the functions that add a field then do nothing.
define ptr addrspace(1) @__kfuse_printf_start(i32 %bytes, i32 %flags) alwaysinline nounwind {
  %record = call ptr addrspace(1) @__printf_alloc(i32 %bytes)
  %is_full = icmp eq ptr addrspace(1) %record, null
  br i1 %is_full, label %full, label %write

write:
  %length = shl i32 %bytes, 2
  %control = or i32 %length, %flags
  store i32 %control, ptr addrspace(1) %record, align 4
  %next = getelementptr i8, ptr addrspace(1) %record, i64 4
  ret ptr addrspace(1) %next

full:
  ret ptr addrspace(1) null
}

define ptr addrspace(1) @__kfuse_printf_word(ptr addrspace(1) %place, i64 %word) alwaysinline nounwind {
  %is_full = icmp eq ptr addrspace(1) %place, null
  br i1 %is_full, label %full, label %write

write:
  store i64 %word, ptr addrspace(1) %place, align 4
  %next = getelementptr i8, ptr addrspace(1) %place, i64 8
  ret ptr addrspace(1) %next

full:
  ret ptr addrspace(1) null
}

define ptr addrspace(1) @__kfuse_printf_text(ptr addrspace(1) %place, ptr %text) alwaysinline nounwind {
  %is_full = icmp eq ptr addrspace(1) %place, null
  br i1 %is_full, label %full, label %write

write:
  %length = call i32 @__kfuse_printf_length(ptr %text)
  call void @llvm.memcpy.p1.p0.i32(ptr addrspace(1) %place, ptr %text, i32 %length, i1 false)
  %end = getelementptr i8, ptr addrspace(1) %place, i32 %length
  store i8 0, ptr addrspace(1) %end
  %room = call i32 @__kfuse_printf_room(ptr %text)
  %next = getelementptr i8, ptr addrspace(1) %place, i32 %room
  ret ptr addrspace(1) %next

full:
  ret ptr addrspace(1) null
}

; The bytes that a text takes in a record.
define i32 @__kfuse_printf_room(ptr %text) alwaysinline nounwind {
  %length = call i32 @__kfuse_printf_length(ptr %text)
  %more = add i32 %length, 8
  %room = and i32 %more, -8
  ret i32 %room
}

; A null pointer is an empty text.
define i32 @__kfuse_printf_length(ptr %text) alwaysinline nounwind {
entry:
  %is_null = icmp eq ptr %text, null
  br i1 %is_null, label %done, label %scan

scan:
  %index = phi i32 [ 0, %entry ], [ %next, %scan ]
  %at = getelementptr i8, ptr %text, i32 %index
  %letter = load i8, ptr %at
  %next = add i32 %index, 1
  %is_end = icmp eq i8 %letter, 0
  br i1 %is_end, label %done, label %scan

done:
  %length = phi i32 [ 0, %entry ], [ %index, %scan ]
  ret i32 %length
}

; What `printf` returns: -1 if the buffer was full, and otherwise 0.
define i32 @__kfuse_printf_result(ptr addrspace(1) %place) alwaysinline nounwind {
  %is_full = icmp eq ptr addrspace(1) %place, null
  %result = sext i1 %is_full to i32
  ret i32 %result
}

declare ptr addrspace(1) @__printf_alloc(i32)
