#pragma once

// What steps, generations and collectives share on the timing driver. All ranks take each sample together,
// and every decision follows from figures that they all have.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/core/agreement.hpp"
#include "flopwatch/harness/driver.hpp"
#include "flopwatch/harness/measure.hpp"
#include "flopwatch/probes/contention.hpp"
#include "flopwatch/system/cpu_time.hpp"

namespace flopwatch::detail {

/// A sample takes as long as its slowest rank.
struct JointSamples {
  std::vector<double> seconds{};
  std::vector<double> busy_seconds{};  ///< This rank's own, without its exchanges.
  std::vector<double> end_to_end{};    ///< Wall times, on a GPU.
  double wall_seconds = 0;             ///< Of all samples, without the time spent reporting progress.
  StopReason stopped = StopReason::count;
  ClockLog clocks{};
  FloatTrouble trouble{};
  std::optional<double> cpu_seconds{};  ///< Of this rank, for each sample. Absent if it did other work too.
  Warnings disturbances{};
};

/// Is given the number of samples so far, and the seconds that the rest will take at their pace.
using OnSample = std::function<void(Index done, double seconds_left)>;

class JointWork : public TimedWork {
 public:
  /// `samples` must outlive it.
  JointWork(JointSamples& samples, Ranks ranks, const std::atomic<bool>* stop)
      : samples_(&samples), ranks_(std::move(ranks)), stop_(stop) {}

  [[nodiscard]] std::int64_t samples() const final { return std::ssize(samples_->seconds); }
  [[nodiscard]] double now() const override { return samples_->wall_seconds; }

  /// It also makes the ranks start together.
  [[nodiscard]] bool is_stopped() const final { return stop_agreed(ranks_, stop_); }

  /// Fills the samples, and notes what the machine did meanwhile.
  void run(const StoppingRule& rule, const OnSample& on_sample = {}) {
    MachineObserver machine(*samples_);
    ProgressObserver progress(on_sample);
    samples_->stopped = drive(*this, rule, {&machine, &progress});
  }

 protected:
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

 private:
  class MachineObserver final : public TimingObserver {
   public:
    explicit MachineObserver(JointSamples& samples) : samples_(&samples) {}

    void on_end() override {
      samples_->cpu_seconds = cpu_.seconds_each(static_cast<double>(samples_->seconds.size()));
      contention_.add_warning(samples_->disturbances);
    }

   private:
    JointSamples* samples_;
    ContentionWatch contention_;
    CpuTimer cpu_;
  };

  class ProgressObserver final : public TimingObserver {
   public:
    explicit ProgressObserver(const OnSample& report) : report_(&report) {}

    void on_sample(const TimedWork& work, const StoppingRule& rule) override {
      if (!*report_) return;
      const double all =
          work.now() / static_cast<double>(work.samples()) * static_cast<double>(rule.max_samples);
      (*report_)(work.samples(), std::max(std::min(all, rule.deadline) - work.now(), 0.0));
    }

   private:
    const OnSample* report_;
  };

  JointSamples* samples_;
  Ranks ranks_;
  const std::atomic<bool>* stop_;
};

/// Work whose samples a function takes. It adds each to `samples`, and returns as `take_sample` does.
class JointFunction final : public JointWork {
 public:
  JointFunction(JointSamples& samples, Ranks ranks, const std::atomic<bool>* stop, std::function<bool()> take)
      : JointWork(samples, std::move(ranks), stop), take_(std::move(take)) {}

  bool take_sample() override { return take_(); }

 private:
  std::function<bool()> take_;
};

/// Gives the result its timing, its rates, and the warnings that follow from the samples.
inline void set_timing(Result& result, const JointSamples& samples, const Work& work) {
  result.seconds = summarize(samples.seconds);
  result.seconds.stopped = samples.stopped;
  result.cpu_seconds = samples.cpu_seconds;
  if (!samples.end_to_end.empty()) result.end_to_end_seconds = median(samples.end_to_end);
  set_rates(result, work);
  add_float_warnings(result, samples.trouble);
  add_timing_warnings(result.warnings, result.seconds);
  set_clock_rate(result, samples.clocks);
  result.warnings.append(samples.disturbances);
}

}  // namespace flopwatch::detail
