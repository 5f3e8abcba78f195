#pragma once

// What a generation can be asked for.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/progress.hpp"
#include "flopwatch/core/ranks.hpp"
#include "flopwatch/core/sensor.hpp"
#include "flopwatch/models/llama/description.hpp"
#include "flopwatch/models/llama/split.hpp"

namespace flopwatch {

enum class Quantize : std::uint8_t { none, int4 };

struct GenerateOptions {
  std::optional<Index> batch{};          ///< Unset: the number of `prompts`, or 1.
  std::optional<Index> prompt_tokens{};  ///< Unset: the length of `prompts`, or 100.
  Index output_tokens = 100;
  Quantize quantize = Quantize::none;  ///< An AWQ checkpoint has 4 bits either way.
  std::optional<Index> group{};        ///< Of 4-bit weights. Unset: the largest of 128, 64 and 32 that fits.
  /// With 4-bit weights, a CPU otherwise rounds the input of each product to 8 bits.
  bool exact_activations = false;
  std::optional<DType> cache_dtype{};   ///< Unset: the run's type, but 16 bits beside 4-bit weights.
  std::optional<Index> chunk{};         ///< The most tokens of a sequence in one step of the prefill.
  std::optional<Index> runs{};          ///< Timed generations. Unset: 6, or as many as fit in 60 seconds.
  std::optional<double> max_seconds{};  ///< Ends the runs early, after at least one.
  /// Token ids, in place of random ones: a prompt for each sequence, or one for all.
  std::vector<std::vector<Index>> prompts{};
  /// Gets what each token was picked from, as f32 [batch, output_tokens, vocabulary], in a further run.
  HostTensor* logits{};
  std::uint64_t seed = 1;
  bool profile = false;  ///< Fills Result::profile, from further steps after the timed ones.
  bool roofline = true;
  Math math = Math::ieee;           ///< Of the products with float weights.
  const std::atomic<bool>* stop{};  ///< Raise it to end after the step in progress.
  std::function<void(const Progress&)> on_progress{};
  EnergyOptions energy{};  ///< The sensor is read during further generations after the timed ones.
  Ranks ranks{};           ///< They share the model, and generate one batch together.
  Split split = Split::tensor;
  AutotuneCache autotune_cache{};  ///< Where the choices of kernels are remembered. By default they are not.
};

}  // namespace flopwatch
