// Threads for the operators of our own.
#pragma once
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/arange.h>

#include <algorithm>
#include <atomic>

// Calls body(i) for each i below count, on libtorch's threads. at::parallel_for would be
// compiled here, with an OpenMP that need not be libtorch's; an iterator's loop is compiled there.
template <class F>
void parallel(int64_t count, const F& body) {
  std::atomic<int64_t> next = 0;
  at::Tensor threads = at::arange(std::min<int64_t>(count, at::get_num_threads()));
  auto work = [&](char**, const int64_t*, int64_t) {
    for (int64_t i; (i = next++) < count;) body(i);
  };
  at::TensorIteratorConfig().add_const_input(threads).build().for_each(work, /*grain_size=*/1);
}
