#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/models/executable.hpp"
#include "flopwatch/models/kernel_cache.hpp"
#include "flopwatch/models/lower.hpp"

namespace flopwatch {

namespace detail {

/// Integers index something, so one out of range must not reach a kernel.
inline void require_in_range(const Feed& feed, const HostTensor& tensor) {
  if (is_floating(feed.value.dtype)) return;
  const HostTensor wide = tensor.to(DType::i64);
  for (const std::int64_t value : wide.elements<std::int64_t>()) {
    if (static_cast<double>(value) >= feed.values.low && static_cast<double>(value) <= feed.values.high)
      continue;
    bad_input(in_quotes(feed.name), " holds ", value, ", and must hold values from ",
              static_cast<Index>(feed.values.low), " to ", static_cast<Index>(feed.values.high));
  }
}

/// Gives `items` of the feed their usual values. A rank has those that follow the ranks' before it.
FLOPWATCH_API void upload_synthetic(const AnyBackend& device, void* target, const Feed& feed, Index items,
                                    std::uint64_t seed, int rank);

class Epoch;

}  // namespace detail

/// One step of a model at one batch, ready to run. Its inputs and labels start as synthetic data, and stay on
/// the device from step to step. It keeps the model's state alive.
class Plan {
 public:
  /// Made by Model::plan.
  FLOPWATCH_API Plan(std::shared_ptr<detail::State> state, detail::Lowered lowered, detail::Verdicts verdicts,
                     std::uint64_t seed, int rank);

  /// `name` is that of an input, or "labels". The tensor has the batch first and channels last.
  FLOPWATCH_API void set(std::string_view name, const HostTensor& tensor);

  /// Enqueues one step. It allocates nothing and does not wait for the device.
  void run() {
    executable_.refresh();
    executable_.run_step();
    count_step();
  }

  /// Of the last step, channels last. It waits for the device, as loss does.
  [[nodiscard]] HostTensor output() const {
    require_step("output");
    return detail::download(device(), executable_.address(ends_.output.slot), ends_.output.dtype,
                            ends_.output.shape);
  }

  /// Of the last step, before its update.
  [[nodiscard]] double loss() const {
    if (!ends_.loss) detail::bad_input("a plan for inference has no loss");
    require_step("loss");
    return detail::visit_dtype(ends_.loss->dtype,
                               [&, address = executable_.address(ends_.loss->slot)](auto value) {
                                 device().download(&value, address, sizeof(value));
                                 return detail::convert_element<double>(value);
                               });
  }

  /// Makes `steps` real steps with a time stamp after each kernel, and gives each kernel's median time.
  /// With 0 steps it only lists the kernels.
  [[nodiscard]] FLOPWATCH_API std::vector<ProfileRow> profile(Index steps);

  /// The worst of its kernels' checks; absent if one of its ops has no reference.
  [[nodiscard]] const std::optional<Check>& check() const { return verdicts_.check; }
  [[nodiscard]] const Warnings& warnings() const { return verdicts_.warnings; }

  /// Whether one of our kernels stands in for the vendor's. A warning says why.
  [[nodiscard]] bool has_fallback() const { return verdicts_.fallback; }
  /// Returns the vendor's kernels that failed their checks, and that others replaced.
  [[nodiscard]] const std::vector<RejectedKernel>& rejected_kernels() const { return verdicts_.rejected; }

  /// The FLOPs of a step, less those on padding and those that the algorithms of its kernels save.
  [[nodiscard]] double roof_flops() const { return executable_.roof_flops(); }

  /// The model's state and this plan's arena.
  [[nodiscard]] Index memory_bytes() const { return executable_.state().bytes() + executable_.arena_bytes(); }

 private:
  friend class detail::Epoch;

  friend bool has_finite_output(const Plan& plan) {
    const Value& output = plan.ends_.output;
    return detail::all_finite_on(plan.device(), plan.executable_.address(output.slot), output.dtype,
                                 output.count());
  }

  /// Those that a step of inference must read: no row of a table that no id names, and no tap on padding.
  friend double read_weight_bytes(const Plan& plan, DType dtype) {
    return plan.executable_.weight_bytes(dtype);
  }

  [[nodiscard]] const AnyBackend& device() const { return executable_.state().device(); }

  void require_step(std::string_view what) const {
    if (!has_run_) detail::bad_input("the plan has no ", what, " before its first step; call run");
  }

  void count_step() {
    has_run_ = true;
    if (ends_.loss) executable_.state().count_training_step();
  }

  [[nodiscard]] const detail::Feed& find(std::string_view name) const {
    const auto found = std::ranges::find(ends_.feeds, name, &detail::Feed::name);
    if (found == ends_.feeds.end()) detail::bad_input("the plan has no input ", detail::in_quotes(name));
    return *found;
  }

  detail::Executable executable_;
  detail::Lowered ends_;  ///< Its program has moved into the executable.
  detail::Verdicts verdicts_;
  bool has_run_ = false;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/models/plan_impl.hpp"
#endif
