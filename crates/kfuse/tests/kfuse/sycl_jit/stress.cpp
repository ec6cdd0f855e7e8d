// The kernels of stress.rs. DPC++ 2024.2.1 made stress.spv of them:
//
//   icpx -fsycl -O2 -fp-model=precise -fno-sycl-dead-args-optimization -fsycl-device-code-split=off stress.cpp -o app
//   clang-offload-extract --stem=stress app && mv stress.0 stress.spv
//
// An accessor becomes four parameters: pointer, access range, memory range, offset.
#include <sycl/sycl.hpp>
using namespace sycl;
using It = nd_item<1>;
using I = accessor<int, 1, access_mode::read_write>;

#define KERNEL(Name, Attr, ...) \
  struct Name { I in, out; Attr void operator()(It it) const { size_t i = it.get_global_id(0); __VA_ARGS__; } };
KERNEL(Map, , out[i] = 3 * in[i] + 1)
KERNEL(Accum, , out[i] += in[i])
KERNEL(Stencil, , size_t n = it.get_global_range(0); out[i] = in[i ? i - 1 : i] + in[i + 1 < n ? i + 1 : i])
KERNEL(Pair, , out[i] = in[i ^ 1])
KERNEL(Rotate, , out[i] = in[(i + 1) % it.get_global_range(0)])
KERNEL(Early, , if (in[i] & 1) return; out[i] = in[i] + 5)
KERNEL(Sum, , int s = reduce_over_group(it.get_group(), in[i], plus<int>{});
       if (it.get_local_id(0) == 0) atomic_ref<int, memory_order::relaxed, memory_scope::device>{out[0]} += s)
KERNEL(Bcast, , out[i] = in[0] + int(i))
KERNEL(Sizes, , out[i] = in[i] + int(it.get_global_range(0) + 7 * it.get_group_range(0) + 11 * it.get_group(0) + it.get_local_id(0)))
KERNEL(GroupSum, , out[i] = reduce_over_group(it.get_group(), in[i], plus<int>{}))
#define SUBGROUP auto sg = it.get_sub_group(); \
  out[i] = reduce_over_group(sg, in[i], plus<int>{}) + int(sg.get_local_linear_id() + 100 * sg.get_group_linear_id())
KERNEL(Sub4, [[sycl::reqd_sub_group_size(4)]], SUBGROUP)
KERNEL(Sub8, [[sycl::reqd_sub_group_size(8)]], SUBGROUP)
KERNEL(Sub16, [[sycl::reqd_sub_group_size(16)]], SUBGROUP)
__attribute__((noinline)) static void put(int *p, int v) { *p = 3 * v + 1; }
KERNEL(Callee, , put(&out[i], in[i]))
struct Map2D {
  I in, out;
  void operator()(nd_item<2> it) const {
    size_t i = it.get_global_linear_id();
    out[i] = in[i] + int(1000 * it.get_global_id(0) + it.get_global_id(1));
  }
};
struct Usm {
  int *in, *out;
  void operator()(It it) const { size_t i = it.get_global_id(0); out[i] = 3 * in[i] + 1; }
};
struct UsmRange {
  int *in, *out;
  void operator()(id<1> i) const { out[i] = 3 * in[i] + 1; }
};
struct Padded { char tag; int k; short s; long long big; };
struct ByValue {
  I in, out; Padded p;
  void operator()(It it) const { size_t i = it.get_global_id(0); out[i] = p.k * in[i] + p.tag + p.s + int(p.big); }
};

// Never run: the calls only make the compiler emit the kernels.
template <class... K> void emit(handler &h) { (h.parallel_for(nd_range<1>{1, 1}, K{}), ...); }
void emit_all(handler &h) {
  emit<Map, Accum, Stencil, Pair, Rotate, Early, Sum, Bcast, Sizes, GroupSum, Sub4, Sub8, Sub16, Callee, Usm,
       ByValue>(h);
  h.parallel_for(nd_range<2>{{1, 1}, {1, 1}}, Map2D{});
  h.parallel_for(range<1>{1}, UsmRange{});
}
int main() {}
