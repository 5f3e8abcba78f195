#pragma once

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

#include "flopwatch/replay/readers/call_counter.hpp"
#include "flopwatch/replay/readers/overrides.hpp"
#include "flopwatch/replay/readers/source_reader.hpp"
#include "flopwatch/replay/workload.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API void Workload::read(std::istream& stream, std::string_view name,
                                  const std::atomic<bool>* stop) {
  add(stream, name, {}, stop);
}

FLOPWATCH_API void Workload::read(const std::filesystem::path& path, const std::atomic<bool>* stop) {
  std::error_code ignored;
  std::ifstream file = std::filesystem::is_fifo(path, ignored) ? std::ifstream(path, std::ios::binary)
                                                               : detail::open_regular_file(path);
  if (!file) detail::bad_input("cannot read ", detail::quoted_path(path), ": ", detail::last_system_error());
  add(file, path.string(), path, stop);
}

FLOPWATCH_API std::vector<WorkloadEntry> Workload::entries(const WorkloadOverrides& overrides) const {
  if (overrides.batch) detail::require_positive("the batch", *overrides.batch);
  detail::workload::CallCounter merged;
  for (const Counted& logged : counter_.all()) merged.add(overridden(logged, overrides));
  std::vector<WorkloadEntry> all;
  all.reserve(merged.all().size());
  for (const Counted& counted : merged.all()) all.push_back(entry_of(counted));
  return all;
}

FLOPWATCH_API void Workload::add(std::istream& stream, std::string_view name,
                                 const std::filesystem::path& file, const std::atomic<bool>* stop) {
  detail::workload::SourceReader reader(stream, name, file, stop);
  const detail::workload::CallCounter& read = reader.read();
  detail::workload::CallCounter joined = counter_;
  for (const Counted& counted : read.all()) {
    if (counted.call.count > 0) joined.add(counted);
  }
  counter_ = std::move(joined);
  for (std::string& note : reader.notes()) notes_.push_back(std::move(note));
}

FLOPWATCH_API Workload::Counted Workload::overridden(Counted counted, const WorkloadOverrides& overrides) {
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
    call = {
        .name = name,
        .reason = detail::concat("the type ", call.other_type, " does not run; choose another with --dtype"),
        .count = call.count};
    return counted;
  } else if (overrides.math == Math::ieee && detail::wants_tf32(op)) {
    workload::set_type(call, op, DType::f32, Math::ieee);
  }
  counted.is_other_work = had_other_type || call.op != logged;
  call.batch_axis = workload::BatchAxis::unknown;
  return counted;
}

FLOPWATCH_API WorkloadEntry Workload::entry_of(const Counted& counted) {
  const detail::workload::Call& call = counted.call;
  WorkloadEntry entry{call.op ? call.op->text() : call.name, call.op, call.reason, call.count};
  entry.changes = call.changes;
  if (counted.times.calls() == 0) return entry;
  entry.logged_total_seconds = counted.times.total_seconds();
  if (!counted.is_other_work) entry.logged_median_seconds = counted.times.median_seconds();
  return entry;
}

}  // namespace flopwatch
