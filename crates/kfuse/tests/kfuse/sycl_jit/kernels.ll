; Kernels for any target. chain.rs defines the helpers that they call, in that target's builtins.

define internal i64 @position() {
  %x = call i64 @global_id_x()
  %y = call i64 @global_id_y()
  %z = call i64 @global_id_z()
  %width = call i64 @global_size_x()
  %height = call i64 @global_size_y()
  %planes = mul i64 %z, %height
  %rows = add i64 %planes, %y
  %passed = mul i64 %rows, %width
  %i = add i64 %passed, %x
  ret i64 %i
}

; out[i] = 3 * in[i] + extra
define internal void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %extra) {
  %i = call i64 @position()
  %from = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %i
  %to = getelementptr inbounds i32, ptr addrspace(1) %out, i64 %i
  %value = load i32, ptr addrspace(1) %from
  %scaled = mul i32 %value, 3
  %narrow = trunc i64 %extra to i32
  %sum = add i32 %scaled, %narrow
  store i32 %sum, ptr addrspace(1) %to
  ret void
}

define internal i64 @mix(i64 %a, i64 %b, i64 %c) {
  %a1 = mul i64 %a, 131
  %ab = add i64 %a1, %b
  %ab1 = mul i64 %ab, 131
  %abc = add i64 %ab1, %c
  ret i64 %abc
}

define KERNEL void @map(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  call void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 1)
  ret void
}

define KERNEL void @ids(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = call i64 @global_id_x()
  %y = call i64 @global_id_y()
  %width = call i64 @global_size_x()
  %all = call i64 @mix(i64 %width, i64 %y, i64 %x)
  call void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %all)
  ret void
}

define KERNEL void @groups(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %count = call i64 @group_count_x()
  %group = call i64 @group_id_x()
  %local = call i64 @local_id_x()
  %all = call i64 @mix(i64 %count, i64 %group, i64 %local)
  call void @put(ptr addrspace(1) %in, ptr addrspace(1) %out, i64 %all)
  ret void
}

; out[i] = in[i ^ 1]
define KERNEL void @pair(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call i64 @position()
  %other = xor i64 %i, 1
  %from = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %other
  %to = getelementptr inbounds i32, ptr addrspace(1) %out, i64 %i
  %value = load i32, ptr addrspace(1) %from
  store i32 %value, ptr addrspace(1) %to
  ret void
}

@tile = internal addrspace(3) global [64 x i32] undef

; The same, through local memory.
define KERNEL void @swap(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %i = call i64 @position()
  %mine = call i64 @local_id_x()
  %other = xor i64 %mine, 1
  %from = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %i
  %to = getelementptr inbounds i32, ptr addrspace(1) %out, i64 %i
  %give = getelementptr inbounds i32, ptr addrspace(3) @tile, i64 %mine
  %take = getelementptr inbounds i32, ptr addrspace(3) @tile, i64 %other
  %given = load i32, ptr addrspace(1) %from
  store i32 %given, ptr addrspace(3) %give
  call void @sync()
  %taken = load i32, ptr addrspace(3) %take
  store i32 %taken, ptr addrspace(1) %to
  ret void
}
