// A Llama that is split among ranks.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/benchmark.hpp"
#include "flopwatch/models/llama/share.hpp"
#include "models/fixtures.hpp"
#include "mpi/world.hpp"
#include "run/naive_llama.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::split_llama_test {

using namespace fixtures;
using namespace naive_llama;

/// Its layers, its groups in the feed-forward layers and its vocabulary do not divide evenly.
Llama uneven_llama(bool tied = false) { return {"uneven", 5, 32, 160, 8, 4, 16, 75, 40, 100, 1e-3, tied}; }

struct Generated {
  Result result;
  HostTensor logits;
};

Generated generated(const AnyBackend& device, const Llama& model, DType dtype, GenerateOptions options) {
  Generated all;
  options.batch = 2;
  options.prompt_tokens = 3;
  options.output_tokens = 3;
  options.chunk = 2;
  options.runs = 1;
  options.max_seconds = 0.01;
  options.roofline = false;
  options.energy.enabled = false;
  options.logits = &all.logits;
  all.result = generate(device, model, dtype, options);
  return all;
}

void check_splits(const AnyBackend& device, const Llama& model, GenerateOptions options = {}) {
  const Generated one = generated(reference_backend(), model, DType::f32, options);
  options.ranks = world();
  for (const Split split : {Split::tensor, Split::pipeline}) {
    INFO(device.info().backend << ", " << detail::enum_name(split));
    options.split = split;
    const Generated all = generated(device, model, DType::f32, options);
    CHECK(all.result.tokens == one.result.tokens);
    CHECK(distance(numbers(all.logits), numbers(one.logits)) < 1e-4);
    CHECK(all.result.flops.value() == Approx(one.result.flops.value()));
    const Generation& own = all.result.generation.value();
    CHECK(100 * own.weight_bytes < 65 * one.result.generation.value().weight_bytes);
    // In so small a model, the buffers of the check decide which rank is the fullest.
    const std::vector<RankFigures>& ranks = all.result.parallel.value().ranks;
    const auto fullest = std::ranges::max_element(ranks, {}, &RankFigures::peak_memory_bytes) - ranks.begin();
    const Index layers =
        detail::stretch_of(model.layers, 1, {split, static_cast<int>(fullest), options.ranks.size()}).count;
    CHECK(own.cache_bytes == (split == Split::tensor
                                  ? one.result.generation->cache_bytes / options.ranks.size()
                                  : one.result.generation->cache_bytes / model.layers * layers));
  }
}

GenerateOptions in_4_bits() {
  return {.quantize = Quantize::int4, .exact_activations = true, .cache_dtype = DType::f32};
}

TEST_CASE("both splits give the tokens and logits of one rank", "[.ranks]") {
  for (const AnyBackend& device : rank_backends()) {
    check_splits(device, uneven_llama());
    check_splits(device, uneven_llama(true), in_4_bits());
  }
}

TEST_CASE("both splits take their share of a checkpoint", "[.ranks]") {
  const Llama model = uneven_llama();
  NamedTensors floats = random_checkpoint(model);
  check_splits(reference_backend(), with_weights(model, floats));
  check_splits(reference_backend(), with_weights(model, floats), in_4_bits());
  NamedTensors awq = floats;
  for (Index layer = 0; layer < model.layers; ++layer) {
    for (const auto& [name, n, k] : detail::linear_layers(model))
      add_awq_layer(detail::concat(detail::block_prefix(layer), name), n, k, awq, floats);
  }
  check_splits(reference_backend(), with_weights(model, awq, 32), in_4_bits());
}

TEST_CASE("a split by heads sums 16-bit activations to their precision", "[.ranks]") {
  const auto first_logits = [](const GenerateOptions& options) {
    Numbers logits = numbers(generated(reference_backend(), uneven_llama(), DType::f16, options).logits);
    logits.resize(75);  // Later ones follow tokens that rounding may change.
    return logits;
  };
  CHECK(distance(first_logits({.ranks = world()}), first_logits({})) < 0.01);
}

TEST_CASE("a split that does not divide the model is refused", "[.ranks]") {
  const auto refused = [](const Llama& model, GenerateOptions options) {
    options.ranks = world();
    return refusal([&] { return generated(reference_backend(), model, DType::f32, options); });
  };
  CHECK_THAT(refused(models::smollm2_135m(), {}), ContainsSubstring("9 heads and 3 key-value heads"));
  Llama model = uneven_llama();
  model.layers = 1;
  CHECK_THAT(refused(model, {.split = Split::pipeline}), ContainsSubstring("by layers, since it has 1"));
  model.hidden = 128;
  model.feed_forward = 512;
  CHECK_THAT(refused(model, {.quantize = Quantize::int4}), ContainsSubstring("use a smaller group"));
}

}  // namespace flopwatch::test::split_llama_test
