; Reserves room in the buffer that the runtime prints from, or gives null if it is full.
; The buffer starts with two 32-bit numbers: the bytes in use, and its size.
define ptr addrspace(1) @__printf_alloc(i32 %bytes) alwaysinline nounwind {
entry:
  %version = load i32, ptr addrspace(4) @__oclc_ABI_version
  %is_old = icmp ult i32 %version, 500
  %position = select i1 %is_old, i64 24, i64 72
  %arguments = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %argument = getelementptr i8, ptr addrspace(4) %arguments, i64 %position
  %buffer = load ptr addrspace(1), ptr addrspace(4) %argument
  %size_field = getelementptr i8, ptr addrspace(1) %buffer, i64 4
  %size = load i32, ptr addrspace(1) %size_field
  br label %try

try:
  %used = load atomic i32, ptr addrspace(1) %buffer syncscope("agent") monotonic, align 4
  %start = add i32 %used, 8
  %end = add i32 %start, %bytes
  %fits = icmp ule i32 %end, %size
  br i1 %fits, label %claim, label %full

claim:
  %more = add i32 %used, %bytes
  %outcome = cmpxchg ptr addrspace(1) %buffer, i32 %used, i32 %more syncscope("agent") monotonic monotonic
  %claimed = extractvalue { i32, i1 } %outcome, 1
  br i1 %claimed, label %done, label %try

done:
  %offset = zext i32 %start to i64
  %room = getelementptr i8, ptr addrspace(1) %buffer, i64 %offset
  ret ptr addrspace(1) %room

full:
  ret ptr addrspace(1) null
}

@__oclc_ABI_version = external addrspace(4) constant i32
