#pragma once

// Orders an op's candidate kernels by speed. They take turns, and one leaves only when even its best sample
// is clearly behind the leader's usual one. So a disturbance drops the best only if it hits all its samples.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "flopwatch/check/device_fault.hpp"
#include "flopwatch/harness/driver.hpp"
#include "flopwatch/harness/paired.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/tune/candidate_bindings.hpp"
#include "flopwatch/tune/search.hpp"

namespace flopwatch::detail {

class KernelRace final : public TimedWork {
 public:
  /// All three must outlive it, and the workspace must be large enough for every kernel.
  KernelRace(const Kernels& kernels, TimedInputs& inputs, const Search& search)
      : kernels_(&kernels),
        buffers_(&inputs.buffers()),
        search_(&search),
        bindings_(kernels, inputs, search.cache, search.most_cold_bytes),
        watch_(buffers_->device()),
        entrants_(kernels.size()) {}

  /// Races for about `seconds`, but for at least `rounds`. Throws Error if the stop flag is raised.
  void run(double seconds, std::int64_t rounds) {
    drive(*this, {.min_samples = rounds, .max_samples = most_rounds, .deadline = seconds});
    search_->throw_if_stopped();
  }

  /// Returns the time of kernel number `index` over the fastest one's.
  [[nodiscard]] double slowdown(std::size_t index) const {
    return paired_speedup(entrants_[index].seconds, entrants_[leader_].seconds, usual_risk).median;
  }

  /// Returns the least time of one call of kernel number `index`.
  [[nodiscard]] double best_seconds(std::size_t index) const { return entrants_[index].best_seconds; }

  /// Returns the number of the fastest kernel.
  [[nodiscard]] std::size_t leader() const { return leader_; }

  /// Returns whether the samples show the leader well enough for it to be remembered.
  [[nodiscard]] bool is_sound() const {
    return rounds_ > 1 || racing() == 1 || fastest_ >= short_call_seconds;
  }

  bool take_sample() override {
    const bool is_first = !std::exchange(has_begun_, true);
    for (std::size_t turn = 0; turn < entrants_.size(); ++turn) {
      const std::size_t i = rounds_ % 2 == 0 ? turn : entrants_.size() - 1 - turn;
      if (is_stopped()) return false;
      if (entrants_[i].racing)
        blaming_faults_on(buffers_->device(), (*kernels_)[i], buffers_->op(), [&] { take_turn(i); });
    }
    ++rounds_;
    find_leader();
    // A first call may compile code or touch new pages, which would swamp a short kernel.
    const bool is_warm_up = is_first && fastest_ < 5 * short_call_seconds;
    drop_beyond(is_warm_up ? (3 * fastest_) + 0.05 : fastest_ * (1 + lead()));
    if (is_warm_up && racing() > 1) {
      for (Entrant& entrant : entrants_) {
        if (entrant.racing) entrant.seconds.clear();
      }
      rounds_ = 0;
      spent_ = 0;
    }
    return true;
  }

  [[nodiscard]] std::int64_t samples() const override { return rounds_; }
  [[nodiscard]] double now() const override { return spent_; }
  [[nodiscard]] bool is_stopped() const override { return is_raised(search_->stop); }
  [[nodiscard]] bool is_exhausted() const override { return has_begun_ && racing() == 1; }

  /// Between kernels that are this close, a wrong pick costs less than timing on.
  bool is_conclusive() override {
    bool are_close = rounds_ >= (fastest_ < short_call_seconds ? 16 : 3);
    for (std::size_t i = 0; are_close && i < entrants_.size(); ++i)
      are_close = !entrants_[i].racing || slowdown(i) < 1.02;
    return are_close;
  }

 private:
  static constexpr std::int64_t most_rounds = 64;
  static constexpr double short_call_seconds = 2e-3;
  static constexpr double sample_seconds = 2e-4;

  struct Entrant {
    std::vector<double> seconds{};  ///< Of one call, in each round.
    double last_seconds = 0;
    double best_seconds = std::numeric_limits<double>::max();
    bool racing = true;
  };

  [[nodiscard]] std::ptrdiff_t racing() const {
    return std::ranges::count(entrants_, true, &Entrant::racing);
  }

  /// Short calls are cheap to repeat, and more easily disturbed.
  [[nodiscard]] double lead() const {
    const auto rounds = static_cast<double>(rounds_);
    const bool is_patient = fastest_ < short_call_seconds && spent_ < search_->seconds / 2;
    if (is_patient && rounds_ < 3) return 1000;
    return std::clamp((is_patient ? 8 : 0.4) / rounds, 0.04, 3.0);
  }

  /// A turn that is costly to set up takes more samples, for up to as long again.
  void take_turn(std::size_t index) {
    const Kernel& kernel = (*kernels_)[index];
    Entrant& entrant = entrants_[index];
    const double began = watch_.now();
    RotatingKernel& operands = bindings_.operands_of(index);
    const double setup = bindings_.take_turns() ? watch_.now() - began : 0;
    const double fitting = entrant.last_seconds > 0 ? sample_seconds / entrant.last_seconds : 1;
    const int calls = static_cast<int>(std::clamp(fitting, 1.0, std::min(watch_.most_calls(), 1000.0)));
    // This brings back the kernel's caches, and wakes the threads that the one before it left idle.
    if (calls > 1) operands.run(kernel);
    std::vector<double> samples;
    double turn = 0;
    while (samples.empty() || (samples.size() < 15 && turn < setup)) {
      watch_.start();
      for (int call = 0; call < calls; ++call) operands.run(kernel);
      const double seconds = watch_.stop();
      turn += seconds;
      add_sample(samples, seconds / calls);
    }
    entrant.last_seconds = median(samples);
    entrant.best_seconds = std::min(entrant.best_seconds, entrant.last_seconds);
    add_sample(entrant.seconds, entrant.last_seconds);
    spent_ += setup + turn;
  }

  void find_leader() {
    for (std::size_t i = 0; i < entrants_.size(); ++i) {
      if (entrants_[i].racing && slowdown(i) < 1) leader_ = i;
    }
    fastest_ = median(entrants_[leader_].seconds);
  }

  void drop_beyond(double limit) {
    for (Entrant& entrant : entrants_) entrant.racing = entrant.racing && entrant.best_seconds <= limit;
  }

  const Kernels* kernels_;
  const OpBuffers* buffers_;
  const Search* search_;
  CandidateBindings bindings_;
  DeviceStopwatch<const AnyBackend> watch_;
  std::vector<Entrant> entrants_;
  std::size_t leader_ = 0;
  double fastest_ = 0;  ///< The leader's median.
  double spent_ = 0;    ///< On the device's clock, with the costly set-ups.
  std::int64_t rounds_ = 0;
  bool has_begun_ = false;
};

}  // namespace flopwatch::detail
