// Right kernels of the ops that are not products, all in plain f32. Each must pass.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::stable {

using namespace corpus;

std::vector<float> uniform(std::mt19937_64& random, Index count, float middle, float reach) {
  std::vector<float> values = zeros(count);
  for (float& value : values) value = middle + reach * (static_cast<float>(random() >> 40) * 0x1p-23F - 1);
  return values;
}

Entry attention_on_own_data(int reach) {
  return {"textbook attention with q and k up to " + std::to_string(reach), [=](Seed seed) {
            const CausalAttention op{
                .shape = {.tokens = 32, .heads = 2, .kv_heads = 2, .head_size = 64, .capacity = 32}};
            constexpr Index count = 4096;
            std::mt19937_64 random(seed);
            const std::vector<float> q = uniform(random, count, 0, static_cast<float>(reach));
            const std::vector<float> keys = uniform(random, count, 0, static_cast<float>(reach));
            const std::vector<float> values = uniform(random, count, 0, 1);
            const std::vector<std::int32_t> position{0};
            std::vector<float> y = zeros(count);
            attention(op, textbook_mix)(q.data(), keys.data(), values.data(), position.data(), y.data());
            return outcome_of(verify_values<float>(op, {q, keys, values, position, y}));
          }};
}

void softmax_by_log_sum(In x, Out y, Index width) {
  const float largest = *std::max_element(x, x + width);
  const float log_sum =
      largest + std::log(sum_in_order(width, [&](Index i) { return std::exp(x[i] - largest); }));
  for (Index i = 0; i < width; ++i) y[i] = std::exp(x[i] - log_sum);
}

void softmax_in_base_two(In x, Out y, Index width) {
  const float shift = *std::max_element(x, x + width) * 1.44269504F;
  const float total =
      sum_in_order(width, [&](Index i) { return y[i] = std::exp2(x[i] * 1.44269504F - shift); });
  for (Index i = 0; i < width; ++i) y[i] *= 1 / total;
}

Entries softmaxes() {
  const Softmax op{.rows = 6, .width = 200};
  const Softmax wide{.rows = 2, .width = 50000};
  const CausalAttention prefill{
      .shape = {.tokens = 24, .heads = 4, .kv_heads = 2, .head_size = 16, .capacity = 40}};
  const CausalAttention decode{.shape = {.heads = 4, .kv_heads = 1, .head_size = 128, .capacity = 1024}};
  return {
      benchmarking("online softmax", op, by_rows(op, OnlineSoftmax{})),
      verifying("sequential softmax of width 50,000", wide, by_rows(wide, softmax_row)),
      verifying("online softmax of width 50,000", wide, by_rows(wide, OnlineSoftmax{})),
      verifying("softmax by its log-sum", op, by_rows(op, softmax_by_log_sum)),
      verifying("softmax in base two", op, by_rows(op, softmax_in_base_two)),
      benchmarking("flash attention in a prefill", prefill, attention(prefill, Flash{})),
      verifying("flash attention in a decode step", decode, attention(decode, Flash{})),
      verifying("textbook attention in a decode step", decode, attention(decode, textbook_mix)),
      attention_on_own_data(4),
      attention_on_own_data(30),
  };
}

Entry layer_norms(std::string name, FindMoments find) {
  return {std::move(name), [=](Seed seed) {
            std::vector<LayerNorm> ops;
            for (const Index channels : {768, 2048, 4096, 8192})
              ops.push_back({.rows = 4, .channels = channels});
            return verified_on_all(seed, ops, [&](const LayerNorm& op) { return layer_norm(op, find); });
          }};
}

Entry layer_norm_on_own_data(int middle) {
  return {
      "two-pass layer norm at a mean of " + std::to_string(middle), [=](Seed seed) {
        const LayerNorm op{.rows = 4, .channels = 768};
        std::mt19937_64 random(seed);
        const std::vector<float> x = uniform(random, op.rows * op.channels, static_cast<float>(middle), 1);
        const std::vector<float> gamma = uniform(random, op.channels, 1, 0.5F);
        const std::vector<float> beta = uniform(random, op.channels, 0, 1);
        std::vector<float> y = x;
        std::vector<float> mean = zeros(op.rows);
        std::vector<float> inverse = mean;
        layer_norm(op, two_pass)(x.data(), gamma.data(), beta.data(), y.data(), mean.data(), inverse.data());
        return outcome_of(verify_values<float>(op, {x, gamma, beta, y, mean, inverse}));
      }};
}

Entries norms() {
  const BatchNorm batch{.rows = 100352, .channels = 2, .training = true};
  const BatchNorm pair{.rows = 2, .channels = 256, .training = true};
  const BatchNorm few{.rows = 8, .channels = 256, .training = true};
  const RmsNorm rms{.rows = 4, .channels = 8192};
  return {
      layer_norms("two-pass layer norm of 768 to 8,192 channels", two_pass),
      layer_norms("Welford layer norm of 768 to 8,192 channels", welford),
      layer_norm_on_own_data(100),
      layer_norm_on_own_data(10000),
      verifying("two-pass batch norm on 100,352 rows", batch, batch_norm(batch, two_pass)),
      verifying("Welford batch norm on 100,352 rows", batch, batch_norm(batch, welford)),
      verifying("batch norm on two rows", pair, batch_norm(pair, two_pass)),
      verifying("batch norm on eight rows", few, batch_norm(few, two_pass)),
      verifying("RMS norm", rms, rms_norm(rms)),
  };
}

void branchy_relu(In x, Out y) {
  std::fill_n(y, 2048, 0.0F);
  for (Index i = 0; i < 2048; ++i) {
    if (x[i] > 0) y[i] = x[i];
  }
}

Outcome relu_of_nan_and_infinity(Seed) {
  const std::vector<float> x{std::numeric_limits<float>::quiet_NaN(), infinity, -infinity};
  const std::vector<float> y{x[0], infinity, 0};
  return outcome_of(verify_values<float>(Activate{.count = 3, .activation = Activation::relu}, {x, y}));
}

Entries elementwise_ops() {
  const Activate gelu_op{.count = 999, .activation = Activation::gelu};
  const Sgd sgd{.count = 1000, .momentum = 0.9};
  const Adam optimizer{.count = 1000};
  const auto root = [](float moment) { return std::sqrt(moment) + 1e-8F; };
  return {
      benchmarking("ReLU with a branch", Activate{.count = 2048, .activation = Activation::relu},
                   branchy_relu),
      {"ReLU of NaN and infinity", relu_of_nan_and_infinity},
      verifying("GELU", gelu_op, elementwise(999, gelu)),
      benchmarking("tanh GELU within its own tolerance", gelu_op,
                   UserKernel(elementwise(999, tanh_gelu), {.tolerance = Tolerance{.absolute = 1e-3}})),
      verifying("tanh from one exponential", Activate{.count = 999, .activation = Activation::tanh},
                elementwise(999, [](float x) { return 1 - 2 / (std::exp(2 * x) + 1); })),
      verifying<Half>("SiLU in f16", Activate{.count = 999, .activation = Activation::silu},
                      elementwise<Half>(999,
                                        [](Half value) {
                                          const auto x = static_cast<float>(value);
                                          return Half(x / (1 + std::exp(-x)));
                                        })),
      benchmarking("SGD with momentum", sgd,
                   [=](In gradient, In rate, Out parameters, Out velocity) {
                     for (Index i = 0; i < sgd.count; ++i) {
                       velocity[i] = 0.9F * velocity[i] + gradient[i];
                       parameters[i] -= *rate * velocity[i];
                     }
                   }),
      benchmarking("Adam", optimizer, adam(optimizer, root)),
      verifying("Adam with its constants in f32", optimizer, adam<float>(optimizer, root)),
  };
}

template <class T>
void causal_mask(const T* x, T* y) {
  for (Index i = 0; i < 256; ++i) y[i] = i % 16 > i / 16 ? -std::numeric_limits<T>::infinity() : x[i];
}

template <class T, class Place>
void argmax(const T* x, Place* places) {
  for (Index r = 0; r < 16; ++r, x += 100) places[r] = static_cast<Place>(std::max_element(x, x + 100) - x);
}

Entries own_functions() {
  const FunctionOp mask(
      "mask", {{.name = "x", .shape = {16, 16}}, {.name = "y", .shape = {16, 16}, .access = Access::write}},
      causal_mask<double>);
  const FunctionOp largest("argmax",
                           {{.name = "x", .shape = {16, 100}},
                            {.name = "places", .shape = {16}, .dtype = DType::i32, .access = Access::write}},
                           argmax<double, std::int32_t>);
  const FunctionOp copy("copy",
                        {{.name = "x", .shape = {4096}, .dtype = DType::u8, .values = {0, 255}},
                         {.name = "y", .shape = {4096}, .dtype = DType::u8, .access = Access::write}},
                        [](const double* x, double* y) { std::copy_n(x, 4096, y); });
  return {
      verifying("a mask that writes minus infinity", mask, causal_mask<float>),
      benchmarking("argmax, with an integer output", largest, argmax<float, std::int32_t>),
      verifying("a copy of bytes, whose reference takes doubles", copy,
                [](const std::uint8_t* x, std::uint8_t* y) { std::copy_n(x, 4096, y); }),
  };
}

TEST_CASE("corpus: stable softmaxes and attention kernels pass", "[corpus]") {
  const Entries entries = softmaxes();
  CHECK(entries.size() == 10);
  expect(Finding::accepted, entries);
}

TEST_CASE("corpus: stable norms pass", "[corpus]") {
  const Entries entries = norms();
  CHECK(entries.size() == 9);
  expect(Finding::accepted, entries);
}

TEST_CASE("corpus: right activations and optimizers pass", "[corpus]") {
  const Entries entries = elementwise_ops();
  CHECK(entries.size() == 9);
  expect(Finding::accepted, entries);
}

TEST_CASE("corpus: right kernels of a user's own functions pass", "[corpus]") {
  const Entries entries = own_functions();
  CHECK(entries.size() == 3);
  expect(Finding::accepted, entries);
}

}  // namespace flopwatch::test::stable
