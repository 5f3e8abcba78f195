#pragma once

// The work of an application, read from what its libraries logged.

#include <atomic>
#include <filesystem>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/replay/readers/call_counter.hpp"

namespace flopwatch {

/// One op and pass, for all of its calls.
struct WorkloadEntry {
  std::string name{};      ///< The op's text, or what the log calls the work.
  std::optional<Op> op{};  ///< Absent if the work cannot be replayed, and then `reason` says why.
  std::string reason{};
  Index count = 0;
  std::optional<double> logged_total_seconds{};  ///< Of the calls that were logged with a time.
  std::optional<double>
      logged_median_seconds{};         ///< Of one call, to 1%. Absent if the batch or type is another.
  std::vector<std::string> changes{};  ///< How the op differs from what was logged.
};

struct WorkloadOverrides {
  std::optional<Index> batch{};  ///< For convolutions and inner products.
  std::optional<DType> dtype{};  ///< For every op, those of a type that flopwatch lacks included.
  /// With `dtype`, that of every product. Without it, `ieee` takes TF32 from those that were logged with it.
  std::optional<Math> math{};
};

class Workload {
 public:
  /// Adds the work in a file or pipe. If that is malformed or holds no work, it throws and adds nothing.
  FLOPWATCH_API void read(const std::filesystem::path& path, const std::atomic<bool>* stop = nullptr);

  /// `name` stands for the stream in messages.
  FLOPWATCH_API void read(std::istream& stream, std::string_view name,
                          const std::atomic<bool>* stop = nullptr);

  /// In the order of their first calls. Ops that the overrides make equal are merged.
  [[nodiscard]] FLOPWATCH_API std::vector<WorkloadEntry> entries(
      const WorkloadOverrides& overrides = {}) const;

  /// What was not taken as work: other text, a last line that was cut short, unused columns.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Counted = detail::workload::Counted;

  FLOPWATCH_API void add(std::istream& stream, std::string_view name, const std::filesystem::path& file,
                         const std::atomic<bool>* stop);

  FLOPWATCH_API static Counted overridden(Counted counted, const WorkloadOverrides& overrides);

  FLOPWATCH_API static WorkloadEntry entry_of(const Counted& counted);

  detail::workload::CallCounter counter_;
  std::vector<std::string> notes_;
};

/// Tells the format by itself: docs/replay.md lists them.
[[nodiscard]] inline Workload read_workload(const std::filesystem::path& path) {
  Workload workload;
  workload.read(path);
  return workload;
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/replay/workload_impl.hpp"
#endif
