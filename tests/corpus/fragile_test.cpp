// Kernels that are right on mild data, and wrong on data that a network can meet.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

#include "corpus/corpus.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::fragile {

using namespace corpus;

/// Returns a masked softmax that adds `penalty` to the logits that do not count. It gives a row with no other
/// logit equal shares, where the op asks for zeros.
auto softmax_with_penalty(const Softmax& op, float penalty) {
  return [=](In x, const std::int32_t* mask, Out y) {
    for (Index r = 0; r < op.batch * op.rows; ++r, x += op.width, y += op.width) {
      for (Index c = 0; c < op.width; ++c)
        y[c] = x[c] + (mask[r / op.rows * op.width + c] != 0 ? 0 : penalty);
      softmax_row(y, y, op.width);
    }
  };
}

Entries softmaxes() {
  const Softmax op{.rows = 6, .width = 200};
  const Softmax masked{.batch = 4, .rows = 3, .width = 64, .masked = true};
  const SoftmaxCrossEntropy entropy{.rows = 8, .classes = 100};
  const auto shifted_by = [&](float (*shift)(In, Index)) {
    return by_rows(op, [=](In x, Out y, Index width) { softmax_shifted(x, y, width, shift(x, width)); });
  };
  return {
      verifying("softmax without a maximum", op, shifted_by([](In, Index) { return 0.0F; })),
      verifying("softmax whose maximum starts at 0", op, shifted_by([](In x, Index width) {
                  return std::max(0.0F, *std::max_element(x, x + width));
                })),
      verifying("softmax with the maximum of the first block", op,
                shifted_by([](In x, Index) { return *std::max_element(x, x + 128); })),
      verifying("softmax whose maximum leaves out the first element", op,
                shifted_by([](In x, Index width) { return *std::max_element(x + 1, x + width); })),
      verifying("softmax whose maximum is that of the last block", op,
                shifted_by([](In x, Index width) { return *std::max_element(x + width - 64, x + width); })),
      verifying("online softmax without rescaling", op, by_rows(op, OnlineSoftmax{.rescales = false})),
      verifying("online softmax without a guard for minus infinity", op,
                by_rows(op, OnlineSoftmax{.guards_infinity = false})),
      verifying("softmax that masks by subtracting 100", masked, softmax_with_penalty(masked, -100)),
      verifying("softmax that gives NaN for a row that is all masked", masked,
                softmax_with_penalty(masked, -infinity)),
      verifying("cross-entropy that takes the logarithm of a probability", entropy,
                [=](In x, const std::int32_t* labels, In scale, Out loss, Out dx) {
                  const auto rows = static_cast<float>(entropy.rows);
                  *loss = 0;
                  for (Index r = 0; r < entropy.rows; ++r, x += entropy.classes, dx += entropy.classes) {
                    softmax_row(x, dx, entropy.classes);
                    *loss -= std::log(dx[labels[r]]) / rows;
                    dx[labels[r]] -= 1;
                    for (Index c = 0; c < entropy.classes; ++c) dx[c] *= *scale / rows;
                  }
                }),
  };
}

Entries attentions() {
  const CausalAttention prefill{
      .shape = {.tokens = 48, .heads = 4, .kv_heads = 2, .head_size = 16, .capacity = 48}};
  const CausalAttention decode{.shape = {.heads = 4, .kv_heads = 2, .head_size = 32, .capacity = 512}};
  return {
      verifying("flash attention with no running maximum", prefill,
                attention(prefill, Flash{.first_maximum = 0, .blocks_with_maximum = 0})),
      verifying("flash attention with the maximum of the first block", decode,
                attention(decode, Flash{.blocks_with_maximum = 1})),
      verifying("flash attention that does not rescale its output", decode,
                attention(decode, Flash{.rescales_output = false})),
      verifying("flash attention whose maximum starts at 0, in a prefill", prefill,
                attention(prefill, Flash{.first_maximum = 0})),
      verifying("flash attention whose maximum starts at 0, in a decode step", decode,
                attention(decode, Flash{.first_maximum = 0})),
      verifying("attention that leaves out the newest key", decode,
                attention(decode,
                          [](Query query) {
                            query.seen = std::max<Index>(query.seen - 1, 1);
                            textbook_mix(query);
                          })),
      verifying("attention that sees at most 480 keys of 512", decode,
                attention(decode,
                          [](Query query) {
                            query.seen = std::min<Index>(query.seen, 480);
                            textbook_mix(query);
                          })),
  };
}

float no_epsilon(float variance) { return 1 / std::sqrt(variance); }
float epsilon_outside(float variance) { return 1 / (std::sqrt(variance) + 1e-5F); }

Entries norms() {
  const LayerNorm op{.rows = 4, .channels = 768};
  const LayerNorm wide{.rows = 4, .channels = 4096};
  const BatchNorm batch{.rows = 2048, .channels = 8, .training = true};
  const RmsNorm rms{.rows = 4, .channels = 1024};
  const Adam optimizer{.count = 1000};
  return {
      verifying("layer norm with a one-pass variance", op, layer_norm(op, one_pass)),
      verifying("wide layer norm with a one-pass variance", wide, layer_norm(wide, one_pass)),
      verifying("wide layer norm with one pass and no epsilon", wide, layer_norm(wide, one_pass, no_epsilon)),
      verifying("layer norm without epsilon", op, layer_norm(op, two_pass, no_epsilon)),
      verifying("layer norm with epsilon outside the root", op, layer_norm(op, two_pass, epsilon_outside)),
      verifying(
          "layer norm with epsilon as a floor", op,
          layer_norm(op, two_pass, [](float variance) { return no_epsilon(std::max(variance, 1e-5F)); })),
      verifying("layer norm with the unbiased variance", wide,
                layer_norm(wide, two_pass,
                           [](float variance) { return inverse_deviation(variance * 4096 / 4095); })),
      verifying("batch norm with a one-pass variance", batch, batch_norm(batch, one_pass)),
      verifying("batch norm with a biased running variance", batch, batch_norm(batch, two_pass, false)),
      verifying("RMS norm without epsilon", rms, rms_norm(rms, no_epsilon)),
      verifying("RMS norm with a rough reciprocal root", rms,
                rms_norm(rms, [](float squares) { return tf32(inverse_deviation(squares)); })),
      verifying("Adam without epsilon", optimizer,
                adam(optimizer, [](float moment) { return std::sqrt(moment); })),
      verifying("Adam with epsilon inside the root", optimizer,
                adam(optimizer, [](float moment) { return std::sqrt(moment + 1e-8F); })),
  };
}

Entry activating(std::string name, Activation activation, float (*function)(float)) {
  return verifying(std::move(name), Activate{.count = 999, .activation = activation},
                   elementwise(999, function));
}

float overflowing_tanh(float x) { return (std::exp(2 * x) - 1) / (std::exp(2 * x) + 1); }
float overflowing_sigmoid(float x) { return std::exp(x) / (1 + std::exp(x)); }

Entries activations() {
  const Matmul fused{.m = 16, .n = 16, .k = 64, .epilogue = {.activation = Activation::tanh}};
  const SiluGate gate{.rows = 1, .channels = 500};
  const Pool pool{.channels = 8, .input = {8}, .kernel = {8}};
  return {
      activating("tanh that overflows", Activation::tanh, overflowing_tanh),
      activating("sigmoid that overflows", Activation::sigmoid, overflowing_sigmoid),
      activating("SiLU that overflows", Activation::silu, [](float x) { return x * overflowing_sigmoid(x); }),
      activating("sigmoid whose clamp loses NaN", Activation::sigmoid,
                 [](float x) { return overflowing_sigmoid(std::fmin(x, 80.0F)); }),
      activating("ReLU that multiplies by a mask", Activation::relu,
                 [](float x) { return x * (x > 0 ? 1.0F : 0.0F); }),
      activating("tanh GELU with no tolerance stated", Activation::gelu, tanh_gelu),
      verifying("matmul with a fused tanh that overflows", fused,
                [=](In a, In b, Out c) {
                  gemm(fused, a, b, c);
                  std::transform(c, c + fused.m * fused.n, c, overflowing_tanh);
                }),
      verifying("SiLU gate that overflows", gate,
                [=](In x, Out y) {
                  for (Index c = 0; c < gate.channels; ++c)
                    y[c] = x[c] * overflowing_sigmoid(x[c]) * x[gate.channels + c];
                }),
      verifying("max pooling that starts at 0", pool,
                [](In x, Out y) {
                  std::fill_n(y, 8, 0.0F);
                  for (Index i = 0; i < 512; ++i) y[i % 8] = std::max(y[i % 8], x[i]);
                }),
  };
}

TEST_CASE("corpus: fragile softmaxes fail", "[corpus]") {
  const Entries entries = softmaxes();
  CHECK(entries.size() == 10);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: fragile attention kernels fail", "[corpus]") {
  const Entries entries = attentions();
  CHECK(entries.size() == 7);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: fragile norms and optimizers fail", "[corpus]") {
  const Entries entries = norms();
  CHECK(entries.size() == 13);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: fragile activations fail", "[corpus]") {
  const Entries entries = activations();
  CHECK(entries.size() == 9);
  expect(Finding::caught, entries);
}

}  // namespace flopwatch::test::fragile
