#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/progress.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/sensor.hpp"

namespace flopwatch {

/// One benchmark of a suite.
struct SuiteCase {
  Result header{};        ///< Its id, name, type, batch and settings, with no timing.
  bool finished = false;  ///< Its result is there already, so it will not run.
  /// 0 if it will be skipped. Absent if the backend has no roofs to tell by.
  std::optional<double> expected_seconds{};
};

struct SuiteOptions {
  bool quick = false;  ///< Smaller batches and fewer steps. Each result's settings say so.
  /// Written after each case. If it holds results of this suite, those cases are not run again.
  std::filesystem::path file{};
  /// "f32", "tf32", "f16", "bf16" or "f64", in place of the suite's own. The first is the baseline.
  std::vector<std::string> dtypes{};
  std::string only{};                   ///< If given, the id of the one case to run.
  std::optional<double> max_seconds{};  ///< For timing each case.
  std::uint64_t seed = 1;
  bool roofline = true;
  const std::atomic<bool>* stop{};                     ///< Raise it to end after the step in progress.
  std::function<void(const SuiteCase&)> on_case{};     ///< Before each case that runs.
  std::function<void(const Progress&)> on_progress{};  ///< Within a model's case.
  std::function<void(const Result&)> on_result{};      ///< After each case, once the file is written.
  std::string label{};                                 ///< Names the run in a report.
  EnergyOptions energy{};
  AutotuneCache autotune_cache{};  ///< Where the choices of kernels are remembered. By default they are not.
};

}  // namespace flopwatch
