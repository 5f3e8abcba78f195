// Kernels that lose a term, an element or a tile, or that misuse their memory.

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::miscounting {

using namespace corpus;

/// Returns the entry of a GEMM that adds its terms up by `sum`, on the awkward shapes.
Entry awkward(std::string name, auto sum) {
  return {std::move(name), [=](Seed seed) {
            return verified_on_all(seed, awkward_matmuls({.seed = seed}),
                                   [&](const Matmul& op) { return gemm_by(op, sum); });
          }};
}

Outcome long_sum_without_tail(Seed seed) {
  static constexpr Index body = Index{1} << 20;
  const FunctionOp op("sum",
                      {{.name = "x", .shape = {body + 37}, .values = {0, 1}},
                       {.name = "y", .shape = {1}, .access = Access::write, .terms = body + 37}},
                      [](const double* x, double* y) { *y = std::accumulate(x, x + body + 37, 0.0); });
  return verified(seed, op, [](In x, Out y) { *y = static_cast<float>(std::accumulate(x, x + body, 0.0)); });
}

Entries sums() {
  const Matmul deep{.m = 4, .n = 4, .k = 20001};
  const BiasGradient bias{.rows = 50001, .channels = 2};
  const Activate relu{.count = 100003, .activation = Activation::relu};
  return {
      {"a sum of a million terms without its last 37", long_sum_without_tail},
      verifying("a bias gradient without its last row", bias,
                [=](In dy, Out dbias) {
                  for (Index c = 0; c < 2; ++c)
                    dbias[c] = sum_in_order(bias.rows - 1, [&](Index r) { return dy[2 * r + c]; });
                }),
      verifying("a ReLU without its tail", relu,
                elementwise(100000, [](float x) { return std::max(x, 0.0F); })),
      verifying("a long dot product without its last term", deep,
                gemm_by(deep, [](Index k, const auto& term) { return sum_in_order(k - 1, term); })),
      verifying("TF32 passed off as f32 in long sums", deep,
                [=](In a, In b, Out c) { tf32_gemm(deep, a, b, c); }),
      awkward("a GEMM whose K is a multiple of 4",
              [](Index k, const auto& term) { return sum_in_order(k / 4 * 4, term); }),
      awkward("a GEMM in which each block of 256 terms overwrites the last",
              [](Index k, const auto& term) {
                const Index first = (k - 1) / 256 * 256;
                return sum_in_order(k - first, [&](Index p) { return term(first + p); });
              }),
      awkward("a GEMM that counts a term twice at each block of 2,048",
              [](Index k, const auto& term) {
                return sum_in_order(k, term) +
                       sum_in_order((k - 1) / 2048, [&](Index p) { return term((p + 1) * 2048); });
              }),
  };
}

/// Damages an output of `count` elements, at a place that is far from its edges.
using Damage = void (*)(Out output, Index count, Index width);

Index inner_place(Index count, Index width) { return count / width * 3 / 7 * width + width * 5 / 13; }

/// The change is a few roundings of bf16, and ReLU cannot hide it.
void one_element(Out output, Index count, Index width) {
  const Index place = inner_place(count, width);
  output[place] = output[place] * 1.03F + 0.03F;
}

void one_tile(Out output, Index count, Index width) {
  for (Index row = 0; row < 4; ++row) std::fill_n(output + inner_place(count, width) + row * width, 4, 0.0F);
}

/// Leaves the sum of each row as it is.
void two_swapped(Out output, Index count, Index width) {
  const Index place = inner_place(count, width);
  std::swap(output[place], output[place + 1]);
}

void multiply(const Matmul& op, In a, In b, Out c) { gemm(op, a, b, c); }
void multiply(const Conv& op, In first, In second, Out result) { convolve(op, first, second, result); }

auto damaged(const auto& op, Damage damage) {
  const Shape shape = op.operands().back().shape;
  return [op, damage, count = element_count(shape), width = shape.back()](In a, In b, Out c) {
    multiply(op, a, b, c);
    if (op.epilogue.activation == Activation::relu)
      std::transform(c, c + count, c, [](float x) { return std::max(x, 0.0F); });
    damage(c, count, width);
  };
}

/// The default budget covers all of a product that a test can afford. So the kernel must also fail with a
/// budget whose slice is as small a share as that of a really large product.
template <class T = float>
Entry damaging(std::string name, const auto& op, Damage damage) {
  return {std::move(name), [op, kernel = UserKernel(through_f32<T>(op, damaged(op, damage)))](Seed seed) {
            Outcome whole = verified<T>(seed, op, kernel);
            if (whole.finding != Finding::caught) return whole;
            return outcome_of(verify<T>(op, kernel, {.seed = seed, .budget = 4096}));
          }};
}

Entries large_products() {
  const Epilogue relu{.activation = Activation::relu};
  const Matmul plain{.m = 192, .n = 192, .k = 160};
  const Matmul fused{.m = 192, .n = 192, .k = 160, .epilogue = relu};
  const auto conv = [](ConvPass pass, Epilogue epilogue = {}) {
    return Conv{.batch = 7,
                .in_channels = 40,
                .out_channels = 48,
                .input = {5},
                .kernel = {3},
                .padding = {1},
                .pass = pass,
                .epilogue = epilogue};
  };
  return {
      damaging("one element of a matmul", plain, one_element),
      damaging("two swapped elements of a matmul", plain, two_swapped),
      damaging("one element of a matmul with ReLU", fused, one_element),
      damaging<BFloat16>("one element of a matmul in bf16", plain, one_element),
      damaging<BFloat16>("one tile of a matmul with ReLU in bf16", fused, one_tile),
      damaging("one element of a convolution", conv(ConvPass::forward), one_element),
      damaging("one element of a convolution with ReLU", conv(ConvPass::forward, relu), one_element),
      damaging<BFloat16>("one element of a convolution in bf16", conv(ConvPass::forward), one_element),
      damaging("one element of a data gradient", conv(ConvPass::backward_data), one_element),
      damaging("one tile of a data gradient with ReLU", conv(ConvPass::backward_data, relu), one_tile),
      damaging("one element of a weight gradient", conv(ConvPass::backward_weights), one_element),
      damaging<BFloat16>("one tile of a weight gradient in bf16", conv(ConvPass::backward_weights), one_tile),
      {"one tile of a benchmark's matmul with 4,096 columns",
       [](Seed seed) {
         const Matmul op{.m = 256, .n = 4096, .k = 4};
         return benchmarked(seed, op, damaged(op, one_tile));
       }},
  };
}

Entries memory() {
  const Matmul op{.m = 8, .n = 8, .k = 8};
  const Matmul gaps{.m = 8, .n = 8, .k = 8, .ldc = 12};
  const Matmul with_residual{.m = 8, .n = 8, .k = 8, .epilogue = {.residual = true}};
  const UserKernel overwrites_residual(
      [=](In a, In b, In residual, Out c) {
        gemm(op, a, b, c);
        for (Index i = 0; i < 64; ++i) c[i] += residual[i];
      },
      {.in_place = true});
  return {
      verifying("scales the old output by a beta of 0", op,
                [=](In a, In b, Out c) {
                  std::vector<float> product = zeros(64);
                  gemm(op, a, b, product.data());
                  std::transform(c, c + 64, product.begin(), c,
                                 [](float old, float sum) { return 0 * old + sum; });
                }),
      verifying("expects its workspace to be zero", op,
                UserKernel(
                    [=](In a, In b, Out c, void* workspace) {
                      auto* const partial = static_cast<Out>(workspace);
                      gemm(op, a, b, c);
                      for (Index i = 0; i < 64; ++i) c[i] += std::exchange(partial[i], 0.0F);
                    },
                    {.workspace_bytes = 256})),
      verifying("clears the gaps between the rows of its output", gaps,
                [=](In a, In b, Out c) {
                  std::fill_n(c, 7 * gaps.ldc + 8, 0.0F);
                  for (Index i = 0; i < 8; ++i) gemm_rows(op, a + i * 8, b, c + i * gaps.ldc, 0, 1);
                }),
      verifying("claims to work in place, and overwrites its residual", with_residual, overwrites_residual),
      benchmarking("claims to work in place, and overwrites its residual in a benchmark", with_residual,
                   overwrites_residual),
  };
}

TEST_CASE("corpus: kernels that lose terms or bits fail", "[corpus]") {
  const Entries entries = sums();
  CHECK(entries.size() == 8);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: one wrong place in a large product fails", "[corpus]") {
  const Entries entries = large_products();
  CHECK(entries.size() == 13);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: kernels that misuse their memory fail", "[corpus]") {
  const Entries entries = memory();
  CHECK(entries.size() == 5);
  expect(Finding::caught, entries);
}

}  // namespace flopwatch::test::miscounting
