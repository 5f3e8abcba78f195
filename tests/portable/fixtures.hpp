#pragma once

// What the tests in this folder share. They use flopwatch as a user's program does. .ci/portable builds them
// as one program, with other compilers, flags and targets than the project's own.

#include <flopwatch/benchmark.hpp>
#include <flopwatch/models.hpp>

#if FLOPWATCH_HAVE_ONEDNN
#include <flopwatch/backends/onednn.hpp>
#else
#include <flopwatch/backends/reference.hpp>
#endif

namespace flopwatch::test::portable {

#if FLOPWATCH_HAVE_ONEDNN
using Device = Onednn;
#else
using Device = Reference;
#endif

inline constexpr Matmul product{.m = 5, .n = 7, .k = 9};

/// The first `count` elements of `product`.
inline void multiply_some(const float* a, const float* b, float* c, Index count) {
  for (Index at = 0; at < count; ++at) {
    float sum = 0;
    for (Index p = 0; p < product.k; ++p)
      sum += a[(at / product.n * product.k) + p] * b[(p * product.n) + (at % product.n)];
    c[at] = sum;
  }
}

inline void multiply(const float* a, const float* b, float* c) {
  multiply_some(a, b, c, product.m * product.n);
}

/// No speed is asserted, so the shortest runs will do.
inline BenchmarkOptions briefly() {
  return {.measure = {.max_seconds = 0.02}, .roofline = false, .compare = {.max_seconds = 0.02}};
}

inline RunOptions two_steps() { return {.batch = 4, .steps = 2, .warmup = 0, .roofline = false}; }

inline Network small_cnn() {
  Network net("small");
  Node x = net.input({.shape = {6, 6, 3}});
  x = net.add("conv", layers::Conv{.channels = 8, .kernel = {3}}, x);
  x = net.add("norm", layers::BatchNorm{}, x);
  x = net.add("gelu", layers::Activate{.activation = Activation::gelu}, x);
  x = net.add("pool", layers::Pool{.mode = Pooling::max, .kernel = {2}}, x);
  net.add("fc", layers::Linear{.features = 3, .flatten = true}, x);
  return net;
}

}  // namespace flopwatch::test::portable
