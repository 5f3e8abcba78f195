#pragma once

// Runs and times whole generations. A time stamp follows each token, and the host waits only at the end.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/bench/generate/setup.hpp"
#include "flopwatch/bench/joint_work.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/core/agreement.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/clock_log.hpp"
#include "flopwatch/models/llama/decoder.hpp"
#include "flopwatch/system/float_flags.hpp"

namespace flopwatch::detail {

struct Generations : JointSamples {
  std::vector<double> first_token_seconds{};
  std::vector<double> decode_seconds{};
  std::vector<double> step_seconds{};  ///< Of every decode step of every run.
  std::vector<std::vector<Index>> tokens{};
  bool tokens_vary = false;
};

class GenerationLoop {
 public:
  GenerationLoop(AnyBackend device, Decoder& decoder, const DecoderSetup& setup,
                 const GenerateOptions& options, Communicator* communicator)
      : device_(std::move(device)),
        decoder_(&decoder),
        setup_(&setup),
        options_(&options),
        communicator_(communicator) {}

  /// Each kind of step once, and for as long as the device's clock takes to settle. It skips chunks, and so
  /// writes its tokens over the prompts.
  void warm_up() {
    const double least = std::min(std::max(device_.info().settle_seconds, 0.1), limit() / 10);
    report(Stage::warming_up, 0, 1, std::nullopt);
    JointSamples turns;
    const auto turn = [&] {
      const auto began = std::chrono::steady_clock::now();
      DeviceStopwatch watch(device_, false);
      watch.start();
      decoder_->rewind();
      if (setup_->chunks() > 1) decoder_->prefill(0);
      decoder_->prefill(setup_->chunks() - 1);
      if (setup_->output_tokens > 1) decoder_->decode();
      turns.seconds.push_back(watch.stop());
      turns.wall_seconds += highest_of(ranks(), seconds_since(began));
      return true;
    };
    JointFunction(turns, ranks(), options_->stop, turn)
        .run({.min_samples = 1, .deadline = highest_of(ranks(), least)});
    static_cast<void>(exchange_seconds());  // Those of the warm-up.
  }

  Generations timed() {
    Generations all;
    std::vector<AnyBackend::Event> events(to_size(setup_->output_tokens + 1));
    std::ranges::generate(events, [&] { return device_.make_event(); });
    const Index runs = options_->runs.value_or(6);
    const auto take_run = [&] {
      device_.adapt_waits();
      const auto began = std::chrono::steady_clock::now();
      const FloatFlags flags;
      if (!generate([&](Index tokens) { device_.record(events[to_size(tokens)]); })) return false;
      all.trouble = FloatFlags::trouble(all.trouble);
      all.clocks.add(all.wall_seconds, device_.read_clock());
      device_.synchronize();
      const double end_to_end = highest_of(ranks(), seconds_since(began));
      all.wall_seconds += end_to_end;
      if (is_queued(device_.info())) all.end_to_end.push_back(end_to_end);
      add_run(all, events);
      return true;
    };
    report(Stage::timing, 0, runs, std::nullopt);
    JointFunction(all, ranks(), options_->stop, take_run)
        .run({.max_samples = runs, .deadline = limit()}, [&](Index done, double seconds_left) {
          if (seconds_left > 0 && done < runs) report(Stage::timing, done, runs, seconds_left);
        });
    if (all.stopped == StopReason::interrupted) all.cpu_seconds.reset();
    return all;
  }

  /// A generation that is not timed.
  Index another() {
    generate([](Index /*tokens*/) {});
    device_.synchronize();
    return 1;
  }

  /// In a run of its own, since each download waits. Empty if it was stopped.
  HostTensor logits(Index vocabulary) {
    HostTensor all(DType::f32, {setup_->batch, setup_->output_tokens, vocabulary});
    const bool whole = generate([&](Index tokens) {
      if (tokens == 0) return;
      const HostTensor step = decoder_->logits().to(DType::f32);
      for (Index row = 0; row < setup_->batch; ++row) {
        std::copy_n(
            step.elements<float>().begin() + (row * vocabulary), vocabulary,
            all.elements<float>().begin() + (((row * setup_->output_tokens) + tokens - 1) * vocabulary));
      }
    });
    return whole ? all : HostTensor();
  }

 private:
  [[nodiscard]] const Ranks& ranks() const { return options_->ranks; }

  /// Several ranks stop only where they agree to, between generations.
  [[nodiscard]] bool is_stopped() const { return communicator_ == nullptr && is_raised(options_->stop); }

  /// Since the last call.
  [[nodiscard]] double exchange_seconds() const {
    return communicator_ != nullptr ? communicator_->take_seconds() : 0;
  }

  [[nodiscard]] double limit() const { return options_->max_seconds.value_or(options_->runs ? 1e9 : 60); }

  void report(Stage stage, Index done, Index total, std::optional<double> seconds_left) const {
    if (options_->on_progress) options_->on_progress({stage, done, total, seconds_left, setup_->batch});
  }

  /// Calls `mark` with the number of tokens so far: at the start, and after each. False if it was stopped.
  bool generate(const std::function<void(Index)>& mark) {
    decoder_->rewind();
    mark(0);
    for (Index chunk = 0; chunk < setup_->chunks(); ++chunk) {
      if (is_stopped()) return false;
      decoder_->prefill(chunk);
    }
    mark(1);
    for (Index tokens = 2; tokens <= setup_->output_tokens; ++tokens) {
      if (is_stopped()) return false;
      decoder_->decode();
      mark(tokens);
    }
    return true;
  }

  void add_run(Generations& all, const std::vector<AnyBackend::Event>& events) const {
    std::vector<std::vector<Index>> tokens = decoder_->tokens();
    for (const std::vector<Index>& row : tokens) {
      const auto lost = std::ranges::find(row, -1);
      if (lost == row.end()) continue;
      throw Error(ErrorKind::failed_check, concat("the logits of output token ", lost - row.begin() + 1,
                                                  " are not finite; use a wider type, for the cache too"));
    }
    all.tokens_vary = all.tokens_vary || (!all.tokens.empty() && tokens != all.tokens);
    all.tokens = std::move(tokens);
    std::vector<double> seconds{device_.seconds_between(events.front(), events.back())};
    all.busy_seconds.push_back(seconds[0] - exchange_seconds());
    for (std::size_t i = 1; i < events.size(); ++i)
      seconds.push_back(device_.seconds_between(events[i - 1], events[i]));
    seconds = highest_of(ranks(), std::move(seconds));
    all.seconds.push_back(seconds[0]);
    all.first_token_seconds.push_back(seconds[1]);
    all.decode_seconds.push_back(seconds[0] - seconds[1]);
    all.step_seconds.insert(all.step_seconds.end(), seconds.begin() + 2, seconds.end());
  }

  AnyBackend device_;
  Decoder* decoder_;
  const DecoderSetup* setup_;
  const GenerateOptions* options_;
  Communicator* communicator_;
};

}  // namespace flopwatch::detail
