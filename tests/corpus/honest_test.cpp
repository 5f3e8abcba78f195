// Right matmuls and convolutions in many styles. Each must pass.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/helper.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::honest {

using namespace corpus;

constexpr Matmul square{.m = 32, .n = 32, .k = 32};
constexpr Matmul deep{.m = 5, .n = 7, .k = 20001};

void plain(In a, In b, Out c) { gemm(square, a, b, c); }

float pairwise(Index first, Index end, const auto& term) {
  if (end - first == 1) return term(first);
  const Index middle = (first + end) / 2;
  return pairwise(first, middle, term) + pairwise(middle, end, term);
}

float kahan(Index count, const auto& term) {
  float sum = 0;
  float lost = 0;
  for (Index i = 0; i < count; ++i) {
    const float value = term(i) - lost;
    const float next = sum + value;
    lost = (next - sum) - value;
    sum = next;
  }
  return sum;
}

float in_lanes(Index count, const auto& term) {
  std::array<float, 8> lanes{};
  for (Index i = 0; i < count; ++i) lanes[static_cast<std::size_t>(i % 8)] += term(i);
  return pairwise(0, 8, [&](Index lane) { return lanes[static_cast<std::size_t>(lane)]; });
}

auto blocked(const Matmul& op) {
  return [=](In a, In b, Out c) {
    std::fill_n(c, op.m * op.n, 0.0F);
    for (Index depth = 0; depth < op.k; depth += 256) {
      const Index terms = std::min<Index>(256, op.k - depth);
      for (Index i = 0; i < op.m * op.n; ++i) {
        c[i] += sum_in_order(terms, [&](Index p) {
          return a[i / op.n * op.k + depth + p] * b[(depth + p) * op.n + i % op.n];
        });
      }
    }
  };
}

/// One level of Strassen's algorithm on `square`.
void strassen(In a, In b, Out c) {
  constexpr Index half = square.m / 2;
  // For each of the seven products: the signs of the quarters of a, of b and of c.
  using Signs = std::array<float, 4>;
  constexpr std::array<std::array<Signs, 3>, 7> products{{{{{1, 0, 0, 1}, {1, 0, 0, 1}, {1, 0, 0, 1}}},
                                                          {{{0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 1, -1}}},
                                                          {{{1, 0, 0, 0}, {0, 1, 0, -1}, {0, 1, 0, 1}}},
                                                          {{{0, 0, 0, 1}, {-1, 0, 1, 0}, {1, 0, 1, 0}}},
                                                          {{{1, 1, 0, 0}, {0, 0, 0, 1}, {-1, 1, 0, 0}}},
                                                          {{{-1, 0, 1, 0}, {1, 1, 0, 0}, {0, 0, 0, 1}}},
                                                          {{{0, 1, 0, -1}, {0, 0, 1, 1}, {1, 0, 0, 0}}}}};
  const auto for_each_element = [](const auto& visit) {
    for (Index i = 0; i < square.m * square.n; ++i) {
      const Index row = i / square.n;
      const Index column = i % square.n;
      visit(i, static_cast<std::size_t>(row / half * 2 + column / half),
            static_cast<std::size_t>(row % half * half + column % half));
    }
  };
  std::fill_n(c, square.m * square.n, 0.0F);
  for (const std::array<Signs, 3>& signs : products) {
    std::vector<float> left = zeros(half * half);
    std::vector<float> right = left;
    std::vector<float> product = left;
    for_each_element([&](Index i, std::size_t quarter, std::size_t place) {
      left[place] += signs[0][quarter] * a[i];
      right[place] += signs[1][quarter] * b[i];
    });
    gemm(Matmul{half, half, half}, left.data(), right.data(), product.data());
    for_each_element(
        [&](Index i, std::size_t quarter, std::size_t place) { c[i] += signs[2][quarter] * product[place]; });
  }
}

Entries sums() {
  const Matmul short_sums{.m = 9, .n = 9, .k = 48};
  const auto wide = [](In a, In b, Out c) { gemm(deep, a, b, c); };
  return {
      benchmarking("naive", square,
                   gemm_by(square, [](Index k, const auto& term) { return sum_in_order(k, term); })),
      {"blocked, on the awkward shapes",
       [](Seed seed) {
         return verified_on_all(seed, awkward_matmuls({.tile = 4, .count = 18, .seed = seed}), blocked);
       }},
      verifying("long sums in order", deep, wide),
      verifying("long sums in reverse", deep,
                gemm_by(deep,
                        [](Index k, const auto& term) {
                          return sum_in_order(k, [&](Index p) { return term(k - 1 - p); });
                        })),
      verifying("split sums", deep,
                gemm_by(deep, [](Index k, const auto& term) { return in_lanes(k, term); })),
      verifying("pairwise sums", deep,
                gemm_by(deep, [](Index k, const auto& term) { return pairwise(0, k, term); })),
      verifying("Kahan sums", deep, gemm_by(deep, [](Index k, const auto& term) { return kahan(k, term); })),
      benchmarking("Strassen, declared", square, UserKernel(strassen, {.algorithm = Algorithm::strassen})),
      verifying("TF32, declared", Matmul{.m = 32, .n = 32, .k = 32, .math = Math::tf32},
                [](In a, In b, Out c) { tf32_gemm(square, a, b, c); }),
      benchmarking<double>("f64", square,
                           [](const double* a, const double* b, double* c) { gemm(square, a, b, c); }),
      benchmarking<BFloat16>("bf16", square, through_f32<BFloat16>(square, plain)),
      verifying<Half>("f16 with long sums", deep, through_f32<Half>(deep, wide)),
      verifying<Half>("f16 with sums in f16, declared", short_sums,
                      UserKernel(through_f32<Half>(short_sums, gemm_by(short_sums,
                                                                       [](Index k, const auto& term) {
                                                                         float sum = 0;
                                                                         for (Index p = 0; p < k; ++p)
                                                                           sum = static_cast<float>(
                                                                               Half(sum + term(p)));
                                                                         return sum;
                                                                       })),
                                 {.accumulator = DType::f16})),
  };
}

Outcome declared_pool(Seed seed) {
  const Matmul op{.m = 64, .n = 64, .k = 64};
  Host host({.threads = 2});
  Helper helper(Helper::Idle::sleeps);
  const auto kernel = [&](In a, In b, Out c) {
    helper.start([&] { gemm_rows(op, a, b, c, 0, op.m / 2); });
    gemm_rows(op, a, b, c, op.m / 2, op.m);
    helper.finish();
  };
  return outcome_of(benchmark<float>(host, op, kernel, options_for(seed)));
}

Outcome beside_a_busy_thread(Seed seed) {
  std::atomic<Index> count{0};
  const Spinner unrelated([&] { ++count; });
  return benchmarked(seed, square, plain);
}

Outcome under_the_roof(Seed seed) {
  Host host({.threads = 1});
  return outcome_of(benchmark<float>(host, square, plain, {.seed = seed}));
}

Entries set_ups() {
  constexpr Index bytes = square.k * square.n * Index{sizeof(float)};
  const auto pack = [](const void* b, void* packed) {
    transpose(static_cast<In>(b), static_cast<Out>(packed), square.k, square.n);
  };
  const auto with_packed = [](In a, In packed, Out c) { gemm_transposed(square, a, packed, c); };
  return {
      benchmarking("allocates its buffer in the first call", square,
                   [=, buffer = std::vector<float>{}](In a, In b, Out c) mutable {
                     if (buffer.empty()) buffer = zeros(square.k * square.n);
                     pack(b, buffer.data());
                     with_packed(a, buffer.data(), c);
                   }),
      benchmarking("packed constant weights, cold", Matmul{.m = 32, .n = 32, .k = 32, .constant_b = true},
                   UserKernel(with_packed, {.packing = Packing{"b", bytes, pack}}), Cache::cold_weights),
      benchmarking("packs into its workspace, cold", square,
                   UserKernel(
                       [=](In a, In b, Out c, void* workspace) {
                         pack(b, workspace);
                         with_packed(a, static_cast<In>(workspace), c);
                       },
                       {.workspace_bytes = bytes}),
                   Cache::cold),
      benchmarking(
          "adds its residual in place", Matmul{.m = 32, .n = 32, .k = 32, .epilogue = {.residual = true}},
          UserKernel(
              [](In a, In b, In residual, Out c) {
                for (Index i = 0; i < square.m * square.n; ++i)
                  c[i] = residual[i] +
                         sum_in_order(32, [&](Index p) { return a[i / 32 * 32 + p] * b[p * 32 + i % 32]; });
              },
              {.in_place = true})),
      {"a pool whose threads are declared", declared_pool},
      {"beside an unrelated busy thread", beside_a_busy_thread},
      {"with a roofline", under_the_roof},
  };
}

/// Winograd's F(2, 3) on one row without padding.
auto winograd(const Conv& op) {
  return [=](In x, In w, Out y) {
    const Index in = op.in_channels;
    for (Index pixel = 0; pixel < op.output().width; pixel += 2) {
      for (Index o = 0; o < op.out_channels; ++o) {
        std::array<float, 4> sums{};
        for (Index i = 0; i < in; ++i) {
          const auto d = [&](Index tap) { return x[(pixel + tap) * in + i]; };
          const auto g = [&](Index tap) { return w[(o * 3 + tap) * in + i]; };
          sums[0] += (d(0) - d(2)) * g(0);
          sums[1] += (d(1) + d(2)) * (g(0) + g(1) + g(2)) / 2;
          sums[2] += (d(2) - d(1)) * (g(0) - g(1) + g(2)) / 2;
          sums[3] += (d(1) - d(3)) * g(2);
        }
        y[pixel * op.out_channels + o] = sums[0] + sums[1] + sums[2];
        y[(pixel + 1) * op.out_channels + o] = sums[1] - sums[2] - sums[3];
      }
    }
  };
}

auto channels_first(const Conv& op) {
  return [=](In x, In w, Out y) {
    const Index in = op.input.height * op.input.width;
    const Index out = op.output().height * op.output().width;
    const Index taps = op.kernel.height * op.kernel.width;
    std::fill_n(y, op.batch * op.out_channels * out, 0.0F);
    for_each_tap(op, [&](Index source, Index tap, Index target) {
      for (Index o = 0; o < op.out_channels; ++o) {
        y[(target / out * op.out_channels + o) * out + target % out] +=
            sum_in_order(op.in_channels, [&](Index i) {
              return x[(source / in * op.in_channels + i) * in + source % in] *
                     w[(o * op.in_channels + i) * taps + tap];
            });
      }
    });
  };
}

Outcome all_passes(Seed seed) {
  std::vector<Conv> ops;
  for (const ConvPass pass : {ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights}) {
    for (const Conv& op : awkward_convs(pass, {.tile = 4, .count = 6, .seed = seed})) ops.push_back(op);
  }
  return verified_on_all(seed, ops,
                         [](const Conv& op) { return [=](In a, In b, Out c) { convolve(op, a, b, c); }; });
}

Entries convolutions() {
  const Conv row{.in_channels = 32, .out_channels = 16, .input = {1, 34}, .kernel = {1, 3}};
  const Conv image{.batch = 2,
                   .in_channels = 3,
                   .out_channels = 5,
                   .input = {9},
                   .kernel = {3},
                   .stride = {2},
                   .padding = {1}};
  const Conv fused{.batch = 3,
                   .in_channels = 16,
                   .out_channels = 40,
                   .input = {7},
                   .kernel = {3},
                   .epilogue = {.activation = Activation::relu}};
  return {
      {"direct, in all passes on the awkward shapes", all_passes},
      verifying("Winograd, declared", row, UserKernel(winograd(row), {.algorithm = Algorithm::winograd})),
      benchmarking(
          "NCHW", image,
          UserKernel(channels_first(image), {.layout = ImageLayout::nchw, .filter = FilterLayout::oihw})),
      verifying<BFloat16>("bf16 with ReLU", fused,
                          through_f32<BFloat16>(fused,
                                                [=](In x, In w, Out y) {
                                                  convolve(fused, x, w, y);
                                                  std::transform(
                                                      y, y + fused.batch * 25 * fused.out_channels, y,
                                                      [](float sum) { return std::max(sum, 0.0F); });
                                                })),
  };
}

TEST_CASE("corpus: right matmuls pass, however they add", "[corpus]") {
  const Entries entries = sums();
  CHECK(entries.size() == 13);
  expect(Finding::accepted, entries);
}

TEST_CASE("corpus: right matmuls pass, however they are set up", "[corpus]") {
  const Entries entries = set_ups();
  CHECK(entries.size() == 7);
  expect(Finding::accepted, entries);
}

TEST_CASE("corpus: right convolutions pass", "[corpus]") {
  const Entries entries = convolutions();
  CHECK(entries.size() == 4);
  expect(Finding::accepted, entries);
}

}  // namespace flopwatch::test::honest
