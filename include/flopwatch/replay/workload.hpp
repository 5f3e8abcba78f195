#pragma once

// The work of an application, read from what its libraries logged.

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/overrides.hpp"
#include "flopwatch/replay/readers/source_reader.hpp"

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
  void read(const std::filesystem::path& path, const std::atomic<bool>* stop = nullptr) {
    std::error_code ignored;
    std::ifstream file = std::filesystem::is_fifo(path, ignored) ? std::ifstream(path, std::ios::binary)
                                                                 : detail::open_regular_file(path);
    if (!file)
      detail::bad_input("cannot read ", detail::quoted_path(path), ": ", detail::last_system_error());
    add(file, path.string(), path, stop);
  }

  /// `name` stands for the stream in messages.
  void read(std::istream& stream, std::string_view name, const std::atomic<bool>* stop = nullptr) {
    add(stream, name, {}, stop);
  }

  /// In the order of their first calls. Ops that the overrides make equal are merged.
  [[nodiscard]] std::vector<WorkloadEntry> entries(const WorkloadOverrides& overrides = {}) const {
    if (overrides.batch) detail::require_positive("the batch", *overrides.batch);
    detail::workload::CallCounter merged;
    for (const Counted& logged : counter_.all()) merged.add(overridden(logged, overrides));
    std::vector<WorkloadEntry> all;
    all.reserve(merged.all().size());
    for (const Counted& counted : merged.all()) all.push_back(entry_of(counted));
    return all;
  }

  /// What was not taken as work: other text, a last line that was cut short, unused columns.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  using Counted = detail::workload::Counted;

  void add(std::istream& stream, std::string_view name, const std::filesystem::path& file,
           const std::atomic<bool>* stop) {
    detail::workload::SourceReader reader(stream, name, file, stop);
    const detail::workload::CallCounter& read = reader.read();
    detail::workload::CallCounter joined = counter_;
    for (const Counted& counted : read.all()) {
      if (counted.call.count > 0) joined.add(counted);
    }
    counter_ = std::move(joined);
    for (std::string& note : reader.notes()) notes_.push_back(std::move(note));
  }

  static Counted overridden(Counted counted, const WorkloadOverrides& overrides) {
    namespace workload = detail::workload;
    workload::Call& call = counted.call;
    if (!call.op) return counted;
    const Op logged = *call.op;
    const bool had_other_type = !call.other_type.empty();
    if (overrides.batch) workload::set_batch(call, logged, *overrides.batch);
    const Op op = call.op.value_or(logged);
    if (overrides.dtype) {
      workload::set_type(call, op, *overrides.dtype, overrides.math.value_or(Math::ieee));
    } else if (had_other_type) {
      std::string name = op.text();
      name.replace(name.find("dtype=f32"), 9, "dtype=" + call.other_type);
      call = {.name = name,
              .reason =
                  detail::concat("the type ", call.other_type, " does not run; choose another with --dtype"),
              .count = call.count};
      return counted;
    } else if (overrides.math == Math::ieee && detail::wants_tf32(op)) {
      workload::set_type(call, op, DType::f32, Math::ieee);
    }
    counted.is_other_work = had_other_type || call.op != logged;
    call.batch_axis = workload::BatchAxis::unknown;
    return counted;
  }

  static WorkloadEntry entry_of(const Counted& counted) {
    const detail::workload::Call& call = counted.call;
    WorkloadEntry entry{call.op ? call.op->text() : call.name, call.op, call.reason, call.count};
    entry.changes = call.changes;
    if (counted.times.calls() == 0) return entry;
    entry.logged_total_seconds = counted.times.total_seconds();
    if (!counted.is_other_work) entry.logged_median_seconds = counted.times.median_seconds();
    return entry;
  }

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
