// Groups of 5 x 4 work-items, in sub-groups of 8, 8 and 4.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
int __attribute__((overloadable)) sub_group_shuffle_xor(int, uint);
uint4 __attribute__((overloadable)) sub_group_ballot(int);
kernel void k(global int *out) {
  int id = get_local_linear_id(), lane = get_sub_group_local_id(), size = id < 16 ? 8 : 4;
  CHECK(lane == id % 8 && get_sub_group_id() == id / 8 && get_num_sub_groups() == 3);
  CHECK(get_sub_group_size() == size && get_max_sub_group_size() == 8);
  CHECK(work_group_reduce_add(id) == 190 && work_group_reduce_min(id - 3) == -3 && work_group_reduce_max((uint)id - 3) == UINT_MAX);
  CHECK(work_group_scan_inclusive_add(0.5f) == 0.5f * (id + 1));
  CHECK(work_group_scan_exclusive_max(id) == (id ? id - 1 : INT_MIN));
  CHECK(work_group_broadcast(id, 2, 3) == 17 && work_group_any(id == 4) && !work_group_all(id));
  CHECK(sub_group_reduce_add(1) == size && sub_group_broadcast((double)id, 1) == id - lane + 1);
  CHECK(sub_group_shuffle_xor(id, 3) == (id ^ 3));
  // Lanes that part come together again, after a loop and in each round of one.
  uint seen = 0, full = (1 << size) - 1;
  for (int round = 0; round < lane; round++) seen = sub_group_ballot(1).x;
  CHECK(seen == (lane ? full >> lane << lane : 0) && sub_group_ballot(1).x == full);
  for (int round = 0; round < 3 + out[0]; round++) {
    CHECK(sub_group_ballot(1).x == full);
    if (lane & 1) {
      CHECK(sub_group_ballot(1).x == (full & 0xaa));
    }
  }
  local int tile[20];
  global int *zeros = out;
  tile[id] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  CHECK(tile[19 - id] == 19 - id);
  barrier(CLK_LOCAL_MEM_FENCE);
  event_t copied = async_work_group_strided_copy(tile + 1, zeros, 4, 0, 0);
  wait_group_events(1, &copied);
  CHECK(tile[id] == (id < 5 ? 0 : id));
}
