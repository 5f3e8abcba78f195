#pragma once

// Gives a kernel values that it has never met, in caches that are as warm as its own calls leave them. The
// kernel cannot bring them there itself, since it would then have met them.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/cpu_use.hpp"
#include "flopwatch/harness/barrier.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"
#include "flopwatch/tune/rotation.hpp"

namespace flopwatch::detail {

/// Caches that are cold, or threads that are asleep, cost a call that is longer than this next to nothing.
inline constexpr double long_call_seconds = 0.05;

class FreshInputs {
 public:
  /// `rotation` must outlive it. `call` makes one call, after `setup` unless that is empty.
  FreshInputs(const RotatingKernel& rotation, std::function<void()> call, std::function<void()> setup)
      : rotation_(&rotation),
        inputs_(&rotation.inputs()),
        info_(inputs_->buffers().device().info()),
        call_(std::move(call)),
        setup_(std::move(setup)) {}

  /// Readies the next call.
  void renew() {
    if (!writers_) writers_ = quickest_writers();
    renew_on(*writers_);
  }

  /// The same with that many threads to write the values.
  void renew_on(int writers) {
    // Drawing takes long and evicts much, so the kernel's warm calls, on its old values, come after it.
    inputs_->draw_only();
    for (int call = 0; call < warm_calls(); ++call) time_call();
    inputs_->rewind();
    if (!is_on_host(info_)) {
      inputs_->load_renewed();
      return;
    }
    const std::size_t operands = inputs_->buffers().op().operands().size();
    on_each_thread(writers, [&](Index thread, Index threads) {
      for (std::size_t i = 0; i < operands; ++i) write_share(i, thread, threads);
      // The source of the values has pushed some lines out.
      for (int pass = 0; pass < warm_passes; ++pass) {
        for (std::size_t i = 0; i < operands; ++i) read_share(i, thread, threads);
      }
    });
  }

 private:
  /// A cache does not keep a line for being used once.
  static constexpr int warm_passes = 3;
  static constexpr Index line_bytes = 64;

  /// It goes by the least time of two calls or more, since any one may be held up.
  [[nodiscard]] int warm_calls() const {
    if (calls_ < 2 || least_seconds_ <= 1e-3) return warm_passes;
    return least_seconds_ <= long_call_seconds ? 1 : 0;
  }

  /// A kernel on OpenMP's threads finds its shares in their caches if those write them. One with threads of
  /// its own would lose CPUs to them, so they need a clear gain.
  int quickest_writers() {
    const int threads = is_on_host(info_) && has_openmp ? info_.threads.value_or(1) : 1;
    if (threads == 1 || time_call() > long_call_seconds) return 1;
    const auto seconds_with = [&](int writers) {
      std::vector<double> seconds(7);
      for (double& one : seconds) {
        renew_on(writers);
        one = time_call();
      }
      return median(seconds);
    };
    const double alone = seconds_with(1);
    if (seconds_with(threads) < 0.9 * alone) return threads;
    wait_for_idle_threads(threads);
    return 1;
  }

  double time_call() {
    if (setup_) setup_();
    const auto began = std::chrono::steady_clock::now();
    call_();
    inputs_->buffers().device().synchronize();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    least_seconds_ = calls_++ == 0 ? seconds : std::min(least_seconds_, seconds);
    return seconds;
  }

  void write_share(std::size_t position, Index thread, Index threads) const {
    if (!inputs_->is_renewed(position)) return;
    const GuardedBuffer& buffer = inputs_->buffers().buffer(position);
    auto* const start = static_cast<std::byte*>(buffer.data());
    const auto* const first = static_cast<const std::byte*>(rotation_->first_address(position));
    const Index shift = first == nullptr ? 0 : first - start;
    const Span own = share(buffer.bytes(), threads, thread);
    const Index end = thread == threads - 1 ? inputs_->filled_bytes(position) : shift + own.end;
    const std::span<const std::byte> pattern = inputs_->data(position).pattern();
    for (Index done = thread == 0 ? 0 : shift + own.begin; done < end;) {
      const std::span<const std::byte> rest = pattern.subspan(to_size(done) % pattern.size());
      const Index count = std::min(std::ssize(rest), end - done);
      std::memcpy(start + done, rest.data(), to_size(count));
      done += count;
    }
  }

  void read_share(std::size_t position, Index thread, Index threads) const {
    const Operand& operand = inputs_->buffers().op().operands()[position];
    const auto* const first = static_cast<const std::byte*>(rotation_->first_address(position));
    if (first == nullptr || is_sparsely_used(operand) || (threads > 1 && !inputs_->is_renewed(position)))
      return;
    const Span own = share(stored_bytes(operand), threads, thread);
    std::byte seen{};
    for (Index i = own.begin; i < own.end; i += line_bytes) seen |= first[i];
    do_not_optimize(seen);
  }

  const RotatingKernel* rotation_;
  TimedInputs* inputs_;
  DeviceInfo info_;
  std::function<void()> call_;
  std::function<void()> setup_;
  std::optional<int> writers_;
  Index calls_ = 0;
  double least_seconds_ = 0;
};

}  // namespace flopwatch::detail
