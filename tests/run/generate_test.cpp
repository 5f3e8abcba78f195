#include "flopwatch/bench/generate/generate.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "flopwatch/report/tables.hpp"
#include "run/careless.hpp"
#include "run/naive_llama.hpp"
#include "support/backends.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::generate_test {

using namespace naive_llama;

GenerateOptions brief() {
  return {.output_tokens = 3,
          .runs = 1,
          .max_seconds = 1e-3,
          .prompts = {{3, 1, 4, 1, 5}, {49, 0, 7, 7, 2}},
          .roofline = false};
}

/// The largest relative L2 error of any step's logits, each against its sequence alone, recomputed in full.
double worst_error(const AnyBackend& device, const Llama& model, DType dtype, GenerateOptions options,
                   const NamedTensors& truth) {
  HostTensor logits;
  options.logits = &logits;
  const Result result = generate(device, model, dtype, options);
  INFO(result.reason);
  REQUIRE(result.status == Status::ok);
  const NaiveLlama naive(model, truth);
  auto got = logits.elements<float>().begin();
  double worst = 0;
  for (std::size_t row = 0; row < options.prompts.size(); ++row) {
    std::vector<Index> ids = options.prompts[row];
    REQUIRE(std::ssize(result.tokens.at(row)) == options.output_tokens);
    for (const Index token : result.tokens[row]) {
      CHECK(token == std::max_element(got, got + model.vocabulary) - got);
      double error = 0;
      double size = 0;
      for (const double logit : naive.logits(ids)) {
        error += std::pow(*got++ - logit, 2);
        size += logit * logit;
      }
      worst = std::max(worst, std::sqrt(error / size));
      ids.push_back(token);
    }
  }
  return worst;
}

struct AwqTwins {
  NamedTensors awq = random_checkpoint(tiny_llama());
  NamedTensors twin = awq;

  AwqTwins() {
    for (Index layer = 0; layer < tiny_llama().layers; ++layer) {
      for (const auto& [name, n, k] : detail::linear_layers(tiny_llama()))
        add_awq_layer(detail::concat(detail::block_prefix(layer), name), n, k, awq, twin);
    }
  }
};

TEST_CASE("cached decoding of a batch, prefilled in chunks, equals each row recomputed alone") {
  const NamedTensors weights = random_checkpoint(tiny_llama());
  GenerateOptions options = brief();
  options.chunk = 2;
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    CHECK(worst_error(device, with_weights(tiny_llama(), weights), DType::f32, options, weights) < 1e-5);
  }
}

TEST_CASE("a tied head and 16-bit types give the logits to their precision") {
  Llama tied = tiny_llama();
  tied.tied = true;
  const NamedTensors weights = random_checkpoint(tied);
  for (const AnyBackend& device : backends()) {
    if (device.info().backend == "remote") continue;
    INFO(device.info().backend);
    const bool is_bf16 = device.info().number == 1;
    const double error = worst_error(device, with_weights(tied, weights), is_bf16 ? DType::bf16 : DType::f16,
                                     brief(), weights);
    CHECK((error > 1e-5 && error < (is_bf16 ? 0.05 : 0.005)));
  }
}

TEST_CASE("a checkpoint in AWQ's layout gives the logits of its dequantised twin") {
  const AwqTwins twins;
  const Llama model = with_weights(tiny_llama(), twins.awq, 32);
  GenerateOptions exact = brief();
  exact.exact_activations = true;
  exact.cache_dtype = DType::f32;
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    CHECK(worst_error(device, model, DType::f32, exact, twins.twin) < 1e-5);
    if (device.info().clock == "device") continue;
    const double fast = worst_error(device, model, DType::f32, brief(), twins.twin);
    CHECK((fast > 1e-4 && fast < 0.05));
  }
}

TEST_CASE("rounding to 4 bits moves no weight by more than half a step") {
  detail::Random random(3);
  std::vector<float> weights(128);
  for (std::size_t i = 0; i < 96; ++i)
    weights[i] = static_cast<float>(random.uniform(i < 32 ? 0.5 : -2, i < 64 ? 1 : -1));
  detail::Int4Weights packed(32, 128, 32);
  packed.quantize(27, weights);
  const detail::Int4Places places{128, 32};
  for (Index k = 0; k < 128; ++k) {
    const double step = static_cast<float>(packed.scales[detail::to_size(places.scale(27, k))]);
    const double code =
        (packed.codes[detail::to_size(places.code_word(27, k))] >> detail::Int4Places::code_shift(k)) & 15U;
    const int zero = packed.zeros[detail::to_size(places.zero_byte(27, k))] / 16;
    CHECK(step < 0.201);
    CHECK_THAT((code - zero) * step, WithinAbs(weights[detail::to_size(k)], 0.51 * step));
  }
  const NamedTensors floats = random_checkpoint(tiny_llama());
  GenerateOptions options = brief();
  options.quantize = Quantize::int4;
  const double error =
      worst_error(reference_backend(), with_weights(tiny_llama(), floats), DType::f32, options, floats);
  CHECK((error > 0.01 && error < 0.3));
}

TEST_CASE("the presets have their published sizes") {
  const auto presets = detail::llama_presets();
  const std::array<Index, 3> parameters{6'738'415'616, 1'100'048'384, 134'515'008};
  const std::array<Index, 3> cache_bytes{524'288, 22'528, 23'040};
  for (std::size_t i = 0; i < 3; ++i) {
    const auto setup =
        detail::settle_generation(reference_backend(), presets[i], DType::f32, {.quantize = Quantize::int4});
    const detail::LlamaLayout layout(presets[i], setup);
    CHECK(detail::parameter_count(presets[i]) == parameters[i]);
    CHECK(layout.cache_bytes == 200 * cache_bytes[i]);
    CHECK(setup.group == (i == 2 ? 64 : 128));
    if (i == 0) CHECK(layout.weight_bytes == 3'889'307'648 + (Index{65} * 4096 * 2));  // Our norms are f32.
  }
}

TEST_CASE("a generation's figures follow from its times, and count the cache that is filled") {
  const Result result = generate<float>(reference_backend(), tiny_llama(),
                                        {.batch = 3,
                                         .prompt_tokens = 7,
                                         .output_tokens = 12,
                                         .chunk = 3,
                                         .runs = 1,
                                         .profile = true,
                                         .roofline = false});
  const Generation& figures = result.generation.value();
  const double latency = result.seconds.median;
  const double first = figures.first_token_seconds.median;
  CHECK(result.items_per_second.value() == Approx(3 * 12 / latency));
  CHECK(result.prefill_tokens_per_second.value() == Approx(3 * 7 / first));
  CHECK(figures.output_token_seconds.value() == Approx((latency - first) / 11));
  CHECK(figures.step_seconds.mean.value() == Approx((latency - first) / 11));
  CHECK(result.decode_tokens_per_second.value() == Approx(3 * 11 / (latency - first)));
  CHECK(figures.weight_bytes + figures.cache_bytes + figures.other_bytes == result.peak_memory_bytes);
  // 18 tokens of each sequence pass through the blocks, and see 1 to 18 keys.
  constexpr double block = 32 * (64 + 32 + 32 + 64 + (3 * 96));
  constexpr double keys = 18.0 * 19 / 2;
  CHECK(result.flops.value() == Approx(3 * 2 * ((2 * ((18 * block) + (2 * 64 * keys))) + (12 * 50 * 32))));
  const double read = 4 * ((11 * ((2 * block) + (53 * 32))) + (3 * 2 * 2 * 32 * (keys - (7.0 * 8 / 2))));
  CHECK(figures.decode_bytes_per_second.value() == Approx(read / (latency - first)));
  CHECK(result.profile.front().pass == "prefill");
  CHECK(result.profile.back().pass == "decode");
  CHECK_THAT(results_table(std::vector{result}),
             ContainsSubstring("to the first token") && ContainsSubstring("KV cache"));
}

TEST_CASE("each phase is held against its own roof") {
  const Result result =
      generate<float>(reference_backend(), tiny_llama(), {.prompt_tokens = 4, .output_tokens = 3, .runs = 1});
  const Generation& figures = result.generation.value();
  const double first = figures.first_token_seconds.median;
  CHECK(result.roofline.value().fraction * result.seconds.median ==
        Approx((figures.prefill_roofline.value().fraction * first) +
               (figures.decode_roofline.value().fraction * (result.seconds.median - first))));
  CHECK(figures.bandwidth_share.value() * roofs_of(reference_backend()).read_bytes_per_second.value() ==
        Approx(figures.decode_bytes_per_second.value()));
}

TEST_CASE("one output token has a prefill and no decoding") {
  const Result result = generate<float>(
      reference_backend(), tiny_llama(),
      {.prompt_tokens = 1, .output_tokens = 1, .quantize = Quantize::int4, .runs = 1, .roofline = false});
  CHECK(result.tokens.at(0).size() == 1);
  CHECK_FALSE(result.decode_tokens_per_second);
  CHECK_FALSE(result.generation.value().output_token_seconds);
  CHECK(result.settings.at("activations") == "int8");
}

TEST_CASE("a step of the decoder neither waits for the device nor allocates on it") {
  Remote device;
  const auto setup = detail::settle_generation(device, tiny_llama(), DType::f32, brief());
  detail::Decoder decoder(device, tiny_llama(), setup, {}, [](Stage, Index, Index) {});
  decoder.set_prompts(brief().prompts);
  const Remote::Counts before = device.counts();
  decoder.rewind();
  decoder.prefill(0);
  decoder.decode();
  CHECK(device.queued() > 40);
  CHECK(device.counts().waits == before.waits);
  CHECK(device.counts().allocations == before.allocations);
}

TEST_CASE("a generation that does not fit is refused before loading, with the batch that does") {
  Remote device(11'600'000'000);
  GenerateOptions options{
      .batch = 8, .prompt_tokens = 2048, .output_tokens = 512, .quantize = Quantize::int4};
  const auto run = [&] { return generate(device, models::llama2_7b(), DType::f16, options); };
  CHECK_THAT(refusal(run, ErrorKind::cannot_run),
             StartsWith("llama2-7b, batch 8, 2048+512 tokens needs 15") &&
                 ContainsSubstring("KV cache 10.7 GB") && EndsWith("Batch 5 fits."));
  options.quantize = Quantize::none;
  CHECK_THAT(refusal(run, ErrorKind::cannot_run), ContainsSubstring("No batch fits; use 4-bit weights"));
  options.output_tokens = 2049;
  CHECK_THAT(refusal(run, ErrorKind::cannot_run), ContainsSubstring("beyond the model's context of 4096"));
  CHECK(device.counts().allocations == 0);
}

TEST_CASE("a wrong request to generate names its cause") {
  const auto refused = [](const GenerateOptions& options) {
    return refusal([&] { return generate<float>(reference_backend(), tiny_llama(), options); });
  };
  CHECK_THAT(refused({.prompts = {{1, 50}}}), ContainsSubstring("the id 50"));
  CHECK_THAT(refused({.prompts = {{1, 2}, {3}}}),
             ContainsSubstring("a prompt has 1 tokens, and each must have 2"));
  CHECK_THAT(refused({.batch = 3, .prompts = {{1}, {2}}}), ContainsSubstring("2 prompts for a batch of 3"));
  CHECK_THAT(refused({.output_tokens = 0}), ContainsSubstring("output tokens is 0"));
  CHECK_THAT(refused({.group = 32}), ContainsSubstring("only 4-bit weights have groups"));
  CHECK_THAT(refused({.quantize = Quantize::int4, .group = 64}),
             ContainsSubstring("q_proj of tiny cannot have 4 bits"));
}

TEST_CASE("a wrong tensor is named, and logits that overflow give no timing") {
  const std::string name = "model.layers.1.mlp.up_proj.weight";
  const auto run = [&](const HostTensor& tensor, DType dtype) {
    NamedTensors weights = random_checkpoint(tiny_llama());
    weights[name] = tensor;
    return generate(reference_backend(), with_weights(tiny_llama(), weights), dtype, brief());
  };
  const auto all = [](float value) { return HostTensor({96, 32}, std::vector(std::size_t{96} * 32, value)); };
  CHECK_THAT(refusal([&] { return run(HostTensor(DType::f32, {32, 96}), DType::f32); }),
             ContainsSubstring(name + "' is f32 [32, 96]"));
  CHECK_THAT(refusal([&] { return run(all(std::numeric_limits<float>::infinity()), DType::f32); }),
             ContainsSubstring(name + "' holds NaN"));
  CHECK_THAT(refusal([&] { return run(all(1e5F), DType::f16); }), ContainsSubstring("too large for f16"));
  const Result result = run(all(6e4F), DType::f16);
  CHECK(result.status == Status::failed);
  CHECK_THAT(result.reason, ContainsSubstring("not finite"));
  CHECK(result.seconds.samples.empty());
}

TEST_CASE("a wrong kernel fails a generation, and the stop flag ends one") {
  const Result wrong = generate<float>(fixtures::Careless(), tiny_llama(), brief());
  CHECK(wrong.status == Status::failed);
  CHECK_FALSE(wrong.check.value().passed);

  std::atomic<bool> stop = false;
  GenerateOptions options{.prompt_tokens = 2, .output_tokens = 2, .runs = 9, .stop = &stop};
  options.on_progress = [&](const Progress& now) { stop = now.stage == Stage::timing && now.done == 2; };
  const Result stopped = generate<float>(reference_backend(), tiny_llama(), options);
  CHECK(stopped.seconds.samples.size() == 2);
  CHECK(stopped.seconds.stopped == StopReason::interrupted);
}

}  // namespace flopwatch::test::generate_test
