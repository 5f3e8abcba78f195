#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <tuple>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "flopwatch/ops.hpp"

namespace flopwatch::test {

/// Valid ops of small and awkward sizes, with every option in play.
class RandomOps {
 public:
  /// A `scale` above 1 lets each size be up to that many times larger.
  explicit RandomOps(std::uint64_t seed, double scale = 1) : random_(seed), scale_(scale) {}

  Matmul matmul() {
    Matmul op{.m = size(70), .n = size(70), .k = size(70), .batch = one_in(3) ? between(2, 4) : 1};
    op.transpose_a = one_in(2);
    op.transpose_b = one_in(2);
    op.lda = leading(op.transpose_a ? op.m : op.k);
    op.ldb = leading(op.transpose_b ? op.k : op.n);
    op.ldc = leading(op.n);
    op.accumulate = one_in(3);
    op.epilogue = epilogue();
    op.broadcast_a = one_in(3);
    op.broadcast_b = one_in(3);
    op.constant_b = one_in(3);
    return op;
  }

  Conv conv(ConvPass pass) {
    const detail::ConvAxis h = conv_axis();
    const detail::ConvAxis w = one_in(3) ? h : conv_axis();
    const Index groups = one_in(3) ? size(17) : 1;
    const Index widest = groups == 1 ? 35 : pick<Index>({1, 3, 8});
    const bool fusable = pass != ConvPass::backward_weights;
    return {.batch = between(1, 3),
            .in_channels = groups * size(widest),
            .out_channels = groups * size(widest),
            .input = {h.input, w.input},
            .kernel = {h.kernel, w.kernel},
            .stride = {h.stride, w.stride},
            .padding = {h.before, w.before, h.after, w.after},
            .dilation = {h.dilation, w.dilation},
            .groups = groups,
            .pass = pass,
            .epilogue = fusable ? epilogue() : Epilogue{},
            .constant_weights = fusable && one_in(3)};
  }

  Pool pool() {
    const detail::ConvAxis h = pool_axis();
    const detail::ConvAxis w = pool_axis();
    return {.batch = between(1, 3),
            .channels = size(70),
            .input = {h.input, w.input},
            .kernel = {h.kernel, w.kernel},
            .stride = {h.stride, w.stride},
            .padding = {h.before, w.before, h.after, w.after},
            .mode = pick({Pooling::max, Pooling::average, Pooling::average_inside}),
            .backward = one_in(2)};
  }

  Concat concat() {
    Concat op{.rows = size(20), .split = one_in(2)};
    for (Index left = between(1, 8); left > 0; --left) op.widths.push_back(size(40));
    return op;
  }

  Embedding embedding() {
    Embedding op{size(40), size(20), size(70), one_in(2)};
    if (one_in(2)) op.frozen = between(0, op.vocabulary - 1);
    return op;
  }

  /// One channel has no variance, so a tiny epsilon would magnify any rounding a million times.
  LayerNorm layer_norm() {
    LayerNorm op{size(20), size(100), pick({1e-12, 1e-3})};
    if (op.channels == 1) op.epsilon = 1e-3;
    return op;
  }

  Softmax softmax() {
    const bool backward = one_in(2);
    return {between(1, 3), size(9), size(70), pick({1.0, 0.125}), !backward && one_in(2), backward};
  }

  Int4Matmul int4_matmul() {
    const auto group = pick<Index>({32, 32, 64, 128, 256});
    return {size(20), 16 * size(6), group * size(3), group, one_in(2)};
  }

  template <class D>
  D over_cache() {
    const Index kv_heads = between(1, 2);
    const Index tokens = one_in(2) ? 1 : size(20);
    return {{between(1, 2), tokens, kv_heads * between(1, 3), kv_heads, 2 * small_size(20),
             tokens + size(40) - 1},
            std::nullopt,
            stored_type()};
  }

  EmbedTokens embed_tokens() {
    const Index tokens = size(9);
    return {between(1, 3),
            tokens,
            tokens + size(9) - 1,
            size(20),
            size(70),
            std::nullopt,
            stored_type(),
            one_in(2) ? std::optional(between(0, 30)) : std::nullopt};
  }

  /// One of each built-in op, and of each pass of a convolution.
  std::vector<Op> one_of_each(DType dtype = DType::f32) {
    const auto make = [&](const auto&... descriptions) { return std::vector{Op(descriptions, dtype)...}; };
    // Braces, unlike a call, fix the order in which the random numbers are drawn.
    const auto all =
        std::tuple{matmul(),
                   conv(ConvPass::forward),
                   conv(ConvPass::backward_data),
                   conv(ConvPass::backward_weights),
                   pool(),
                   BatchNorm{1 + size(200), size(70), one_in(2), pick({1e-5, 1e-3}), fraction(), one_in(2),
                             activation()},
                   BatchNormBackward{size(200), size(70), static_cast<Activation>(between(0, 2))},
                   FoldBatchNorm{size(70), size(70), one_in(2), pick({1e-5, 1e-3})},
                   BiasGradient{size(200), size(70)},
                   Activate{size(3000), activation()},
                   ActivateBackward{size(3000), activation()},
                   Add{size(3000), activation()},
                   SoftmaxCrossEntropy{size(40), size(100)},
                   MeanAbsoluteError{size(3000)},
                   Sgd{size(3000), fraction(), fraction(), one_in(2)},
                   Adam{size(3000), fraction(), pick({0.5, 0.95, 0.999}), pick({1e-8, 1e-3}), fraction(),
                        one_in(2), one_in(2)},
                   LossScale{size(3000), between(0, 3)},
                   Accumulate{size(3000), fraction()},
                   AdaptivePool{between(1, 3),
                                size(20),
                                {scaled(between(1, 9)), scaled(between(1, 9))},
                                {between(1, 7), between(1, 7)},
                                one_in(2)},
                   concat(),
                   Crop{size(9), size(70), size(70)},
                   Transpose{between(1, 3), size(20), size(9), size(20)},
                   DrawKeys{size(300)},
                   Dropout{between(1, 4), size(1500), fraction(), one_in(2)},
                   embedding(),
                   layer_norm(),
                   LayerNormBackward{size(40), size(100), one_in(2)},
                   softmax(),
                   int4_matmul(),
                   RmsNorm{size(20), size(100), pick({1e-5, 0.1}), between(1, 3)},
                   over_cache<Rope>(),
                   over_cache<CausalAttention>(),
                   SiluGate{size(9), size(100)},
                   embed_tokens(),
                   PickToken{between(1, 3), size(9), size(3000)},
                   Advance{size(100)}};
    return std::apply(make, all);
  }

 private:
  Index between(Index low, Index high) { return random_.between(low, high); }
  bool one_in(Index count) { return between(1, count) == 1; }
  double fraction() { return one_in(3) ? 0 : random_.uniform(0, 0.99); }
  Index leading(Index width) { return one_in(3) ? width + between(0, 9) : 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Tiny sizes and those around a vector's width come up more often than the rest.
  Index small_size(Index most) {
    return one_in(2) ? between(1, most) : std::min(most, pick<Index>({1, 1, 2, 3, 7, 8, 15, 16, 17, 32}));
  }

  Index scaled(Index size) {
    return scale_ > 1 ? std::llround(static_cast<double>(size) * std::pow(scale_, random_.uniform(0, 1)))
                      : size;
  }

  Index size(Index most) { return scaled(small_size(most)); }

  std::optional<DType> stored_type() {
    return pick<std::optional<DType>>({std::nullopt, DType::f16, DType::bf16});
  }

  Activation activation() { return static_cast<Activation>(between(0, 7)); }

  Epilogue epilogue() {
    const auto often_plain = [&] { return pick({Activation::none, Activation::relu, activation()}); };
    return one_in(4) ? Epilogue{} : Epilogue{one_in(2), one_in(2), often_plain(), often_plain()};
  }

  detail::ConvAxis conv_axis() {
    for (;;) {
      detail::ConvAxis axis{scaled(between(1, 14)), pick<Index>({1, 1, 2, 3, 3, 5}),
                            pick<Index>({1, 1, 2, 3, 5}), pick<Index>({1, 1, 1, 2, 3})};
      axis.before = one_in(6) ? between(0, 7) : between(0, axis.kernel / 2);
      axis.after = one_in(3) ? between(-3, 7) : axis.before;
      if (axis.after > -axis.input && axis.output(axis.after)) return axis;
    }
  }

  detail::ConvAxis pool_axis() {
    for (;;) {
      detail::ConvAxis axis{scaled(between(1, 12)), between(1, 5), between(1, 4)};
      axis.before = between(0, axis.kernel - 1);
      axis.after = between(0, axis.kernel - 1);
      if (axis.output(axis.after)) return axis;
    }
  }

  detail::Random random_;
  double scale_;
};

}  // namespace flopwatch::test
