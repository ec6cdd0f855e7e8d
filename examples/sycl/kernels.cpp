// Three SYCL kernels and the program that launches them. DPC++ 2025.3.2 made the device code:
//
//   icpx -fsycl -fsycl-device-only -O2 kernels.cpp -o kernels.bc
//   llvm-dis-22 < kernels.bc > kernels.ll
//   icpx -fsycl -fsycl-device-only -O2 -fsycl-device-obj=spirv kernels.cpp -o kernels.spv

#include <cstdio>
#include <sycl/sycl.hpp>

class Square;
class Shift;
class Reverse;

int main() {
  constexpr size_t n = 1024, group = 64;
  sycl::queue queue{sycl::property::queue::in_order()};
  int *x = sycl::malloc_shared<int>(n, queue);
  int *squared = sycl::malloc_device<int>(n, queue);
  int *shifted = sycl::malloc_device<int>(n, queue);
  int *out = sycl::malloc_shared<int>(n, queue);
  int bias = 7;
  for (size_t i = 0; i < n; ++i) x[i] = i;

  queue.parallel_for<Square>(n, [=](sycl::id<1> i) { squared[i] = x[i] * x[i]; });
  queue.parallel_for<Shift>(n, [=](sycl::id<1> i) { shifted[i] = squared[i] + bias; });
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<int> tile{group, handler};
    handler.parallel_for<Reverse>(sycl::nd_range<1>{n, group}, [=](sycl::nd_item<1> item) {
      tile[item.get_local_id(0)] = shifted[item.get_global_id(0)];
      sycl::group_barrier(item.get_group());
      out[item.get_global_id(0)] = tile[group - 1 - item.get_local_id(0)];
    });
  });
  queue.wait();
  std::printf("%d\n", out[0]);
}
