#pragma once

// Checks a kernel while it is timed. The checked calls are timed ones, or end a run of calls that begins as a
// sample does, and they are chosen at random. All of the checking lies between samples.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/fresh_inputs.hpp"
#include "flopwatch/bench/op/input_reuse.hpp"
#include "flopwatch/bench/op/op_counters.hpp"
#include "flopwatch/bench/op/thread_check.hpp"
#include "flopwatch/harness/loop.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/tune/choose_kernel.hpp"
#include "flopwatch/tune/rotation.hpp"

namespace flopwatch::detail {

/// What the check holds on the device for an op that changes some of its inputs.
inline Index timed_check_bytes(const Op& op) {
  Index bytes = 0;
  for (const Operand& operand : op.operands()) {
    if (operand.access == Access::update || (is_product(op) && !operand.may_replace.empty()))
      bytes = sum({bytes, stored_bytes(operand)});
  }
  return bytes;
}

inline Check thrown_check(const std::exception& error) {
  return {.error = unbounded_error, .message = concat("it threw: ", error.what())};
}

/// A body for `measure`, `compare` or `rank`. A wrong call throws an Error of the kind failed_check.
class TimedKernel final : public SampleObserver {
 public:
  /// The choice and the inputs must outlive it. `seconds` is about how long it will be timed, and with 0
  /// nothing is checked. `setup`, which may be empty, runs before the calls that lie outside the samples.
  TimedKernel(const Choice& choice, TimedInputs& inputs, Cache cache, double seconds,
              std::function<void()> setup)
      : choice_(&choice),
        setup_(std::move(setup)),
        rotation_(choice.kernel, inputs, cache),
        device_(inputs.buffers().device()),
        info_(device_.info()),
        op_(inputs.buffers().op()),
        storages_(choice.storages.empty() ? described_storages(op_) : choice.storages),
        seconds_(choice.check ? seconds : 0),
        random_(unforeseeable_seed()),
        before_(op_.operands().size()) {
    if (choice.reuses_inputs) fresh_.emplace(rotation_, std::ref(*this), setup_);
    if (seconds_ <= 0) return;
    completion_.emplace(device_, op_);
    for (std::size_t i = 0; i < before_.size(); ++i) {
      if (inputs.is_updated(i)) before_[i] = device_.allocate(stored_bytes(op_.operands()[i]));
    }
    cost_seconds_ = 2e-8 * static_cast<double>(elements_of(slice().op()));
    schedule();
  }

  void operator()() {
    try {
      rotation_.kernel().run(std::exchange(is_prepared_, false) ? rotation_.arguments()
                                                                : rotation_.advance());
    } catch (const std::exception& error) {
      found_ = thrown_check(error);
      has_thrown_ = true;
      throw;
    }
  }

  /// Tells `counters` of each sample. They must outlive the timing.
  void count_with(OpCounters& counters) { counters_ = &counters; }

  /// One window is for the call that warms the caches after a renewal.
  [[nodiscard]] std::int64_t most_calls() const override {
    return fresh_ ? 1 : rotation_.inputs().windows() - 1;
  }

  /// The backend's own kernels are ready at once, and the search has run them.
  [[nodiscard]] bool may_start_slowly() const override {
    return choice_->kernel.from_user && !choice_->is_warm;
  }

  void before_sample(std::int64_t calls) override {
    // A comparison puts single calls between its samples.
    usual_calls_ = std::max(calls, std::exchange(last_calls_, calls));
    const bool due = seconds_ > 0 && cost_seconds_ < std::max(seconds_, call_seconds_) / 8 &&
                     std::chrono::steady_clock::now() >= due_;
    checks_sample_ = due && usual_calls_ == 1 && !is_queued(info_);
    if (due && !checks_sample_) check_run(false);
    renew_for(calls);
    use_.start();
    primed_ = prime();
    if (checks_sample_) prepare_checked_call();
    if (counters_ != nullptr) counters_->before_sample();
  }

  void after_sample(std::int64_t calls, double seconds) override {
    if (checks_sample_ && completion_) completion_->finish(rotation_.arguments());
    if (counters_ != nullptr) counters_->after_sample(calls);
    call_seconds_ = use_.elapsed_seconds() / static_cast<double>(calls + primed_);

    use_.stop(calls + primed_);
    samples_.push_back(seconds);
    if (checks_sample_) judge(false, std::chrono::steady_clock::now());
  }

  /// Readies the inputs for calls that are no sample, as for one. Returns how many of them may be made.
  std::int64_t prepare_calls(std::int64_t calls) {
    calls = std::min(calls, std::max(usual_calls_, most_calls()));
    renew_for(calls);
    prime();
    return calls;
  }

  /// Ends the timing: checks a few more calls if there were few, the last on all of its output, and the
  /// threads.
  void finish(bool all) {
    if (seconds_ <= 0 || samples_.empty()) return;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds_ / 16);
    const std::int64_t least = rotation_.kernel().from_user ? 3 : 0;
    while (calls_checked_ < least ||
           (calls_checked_ < 24 &&
            std::chrono::steady_clock::now() + std::chrono::duration<double>(cost_seconds_) < deadline))
      check_run(false);
    if (all) check_run(true);
    if (info_.threads && !is_queued(info_)) check_threads(*info_.threads);
  }

  /// Adds what was found since the last time to the check that came before the timing.
  void add_to(Choice& choice) {
    if (!choice.check && has_thrown_) choice.check = found_;
    if (!choice.check) return;
    Check& check = *choice.check;
    check.passed = check.passed && found_.passed;
    if (check.message.empty()) check.message = found_.message;
    check.error = std::max(check.error, found_.error);
    check.elements = std::max(check.elements, found_.elements);
    check.timed_calls = check.timed_calls.value_or(0) + std::exchange(calls_checked_, 0);
    choice.threw = choice.threw || has_thrown_;
  }

  /// Whether the times are too short, since the kernel gained from what one call's inputs share with the
  /// last's.
  /// Cold copies cannot be drawn anew before each call, so a kernel that gains from theirs fails.
  [[nodiscard]] bool has_reused_inputs() {
    if (seconds_ <= 0 || samples_.empty() || fresh_ || !rotation_.kernel().from_user) return false;
    TimedInputs& inputs = rotation_.inputs();
    const double usual = median(samples_);
    if (rotation_.needs_renewal())
      return gains_from_old_inputs(
          inputs, usual, [this] { call_with_setup(); }, [this] { return time_checked_call(); });
    TimedKernel hot(*choice_, inputs, Cache::hot, seconds_, setup_);
    for (int i = 0; i < 8; ++i) {
      inputs.renew();
      if (!is_far_slower(hot.time_checked_call(), usual, inputs.buffers())) return false;
    }
    fail("it is far quicker on cold values that it has met than on new ones in a cache, so it keeps results",
         unbounded_error);
  }

  [[nodiscard]] bool has_failed() const { return !found_.passed; }

  /// Of all the process's threads, for each call in the samples.
  [[nodiscard]] double cpu_seconds() const { return use_.cpu_seconds_per_call(); }

 private:
  [[nodiscard]] Slice slice() { return {op_, Index{1} << 18, random_.bits()}; }

  /// The wait has no memory, so no moment is safe. A GPU would cool down in it, so its checks are rarer.
  void schedule() {
    const double mean = std::max(cost_seconds_ * (is_queued(info_) ? 32 : 8), 1e-3);
    due_ = std::chrono::steady_clock::now() +
           std::chrono::duration<double>(-mean * std::log(1 - random_.uniform(0, 1)));
  }

  void check_threads(int threads) {
    KernelCalls calls(rotation_, std::ref(*this), call_seconds_, fresh_.has_value());
    const std::string excess = excess_threads(use_, samples_, static_cast<bool>(setup_), threads, calls);
    if (!excess.empty()) fail(excess, unbounded_error);
  }

  void call_with_setup() {
    if (setup_) setup_();
    (*this)();
  }

  double time_checked_call() {
    DeviceStopwatch watch(device_);
    prepare_checked_call();
    if (setup_) setup_();
    watch.start();
    (*this)();
    const double seconds = watch.stop();
    if (completion_) completion_->finish(rotation_.arguments());
    judge(false, std::chrono::steady_clock::now());
    return seconds;
  }

  /// Sees to it that each of the next calls has inputs of its own.
  void renew_for(std::int64_t calls) {
    if (fresh_) {
      fresh_->renew();
      is_disturbed_ = false;
      return;
    }
    const bool has_room =
        rotation_.inputs().windows_left() >= std::min(calls + (is_disturbed_ ? 1 : 0), most_calls());
    if (has_room || !rotation_.needs_renewal()) return;
    rotation_.inputs().renew();
    is_disturbed_ = true;
  }

  /// Brings back the state that a call leaves, if something else has run since. Returns how many calls it
  /// made.
  std::int64_t prime() {
    if (!std::exchange(is_disturbed_, false) || call_seconds_ > long_call_seconds) return 0;
    call_with_setup();
    device_.synchronize();
    return 1;
  }

  /// Keeps what the next call will overwrite.
  void prepare_checked_call() {
    const Arguments& arguments = rotation_.advance_to_known();
    is_prepared_ = true;
    for (std::size_t i = 0; i < before_.size(); ++i) {
      const Index bytes = stored_bytes(op_.operands()[i]);
      if (!before_[i] || device_.copy(before_[i].get(), arguments.pointers[i], bytes)) continue;
      std::vector<std::byte> values(to_size(bytes));
      device_.download(values.data(), arguments.pointers[i], bytes);
      device_.upload(before_[i].get(), values.data(), bytes);
    }
  }

  /// Begins as a sample does, and ends after any number of its calls.
  void check_run(bool all) {
    const auto began = std::chrono::steady_clock::now();
    const std::int64_t calls = random_.between(1, usual_calls_);
    renew_for(usual_calls_);
    prime();
    for (std::int64_t call = 1; call < calls; ++call) call_with_setup();
    prepare_checked_call();
    if (setup_) setup_();
    if (completion_) completion_->start(rotation_.arguments());
    (*this)();
    if (completion_) completion_->finish(rotation_.arguments());
    judge(all, began);
  }

  void judge(bool all, std::chrono::steady_clock::time_point began) {
    const Arguments& arguments = rotation_.arguments();
    // A user's op that is fed its own output may grow until it overflows, and there is then no right answer.
    bool has_blown_up = false;
    const auto input = [&](std::size_t i, std::span<const Index> offsets) {
      if (before_[i]) {
        const DType dtype = op_.operands()[i].dtype;
        std::vector<double> values = download_picks(device_, before_[i].get(), dtype, Picks(offsets));
        const auto is_huge = [&](double value) { return !is_finite(rounded_to(dtype, value * value)); };
        has_blown_up = has_blown_up || (!op_.data().is_built_in && is_floating(dtype) &&
                                        std::ranges::any_of(values, is_huge));
        return values;
      }
      const RotatingKernel::Contents contents = rotation_.contents(i);
      return contents.data->at(offsets, contents.shift);
    };
    const ReadOutput output = [&](std::size_t i, const Picks& picks) {
      return download_picks(device_, arguments.pointers[i], op_.operands()[i].dtype, picks);
    };
    const Oracle oracle({storages_, input}, Fill::timed, numerics_of(rotation_.kernel(), op_));
    const Judgements judged = judge_call(op_, slice(), oracle, output, all, random_.bits());
    ++calls_checked_;
    if (const std::string_view fault = completion_ ? completion_->fault(arguments) : ""; !fault.empty())
      fail(std::string(fault), unbounded_error);
    Index elements = 0;
    for (const Judgement& one : has_blown_up ? Judgements{} : judged) {
      if (one.wrong > 0)
        fail(concat("it was right before the timing, and wrong during it: ", one.worst, one.extent),
             one.error);
      found_.error = std::max(found_.error, one.error);
      elements += one.checked;
    }
    found_.elements = std::max(found_.elements, elements);
    if (!all) cost_seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    is_disturbed_ = true;
    schedule();
  }

  [[noreturn]] void fail(const std::string& what, double error) {
    found_ = {.error = error, .message = concat(what, " (", op_.text(), ", timed data)")};
    throw Error(ErrorKind::failed_check, found_.message);
  }

  const Choice* choice_;
  std::function<void()> setup_;
  RotatingKernel rotation_;
  AnyBackend device_;
  DeviceInfo info_;
  Op op_;
  Storages storages_;
  double seconds_;
  std::optional<FreshInputs> fresh_;  ///< For a kernel that gains from values that it has met.
  Random random_;
  std::vector<DeviceMemory> before_;  ///< Each input that a call changes, as the checked call met it.
  std::optional<CompletionWatch> completion_;
  std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>> due_;
  double cost_seconds_ = 0;  ///< Of checking one call.
  double call_seconds_ = 0;  ///< Wall time in the last sample.
  std::vector<double> samples_;

  std::int64_t last_calls_ = 1;
  std::int64_t usual_calls_ = 1;
  std::int64_t primed_ = 0;
  std::int64_t calls_checked_ = 0;
  bool checks_sample_ = false;
  bool is_prepared_ = false;
  bool has_thrown_ = false;
  bool is_disturbed_ = false;
  OpCounters* counters_ = nullptr;
  CpuUse use_;
  Check found_{.passed = true};
};

}  // namespace flopwatch::detail
