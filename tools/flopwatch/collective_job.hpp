#pragma once

// `flopwatch collective`: each collective, over a sweep of sizes.

#include <atomic>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "devices.hpp"
#include "flopwatch/bench/cases.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/collective.hpp"
#include "flopwatch/core/result_id.hpp"
#include "overview.hpp"
#include "request.hpp"

namespace flopwatch::command {

/// K, M and G are powers of 1024, as in nccl-tests.
inline Index bytes_of(const char* flag, std::string_view text) {
  return detail::in_context(
      [&] { return flag; },
      [&] {
        const std::size_t unit =
            text.empty() ? std::string_view::npos : std::string_view("KkMmGg").find(text.back());
        if (unit != std::string_view::npos) text.remove_suffix(1);
        const auto count = detail::parse_number<Index>(text);
        detail::require_positive("the size", count);
        const Index bytes = detail::product(
            {count, unit == std::string_view::npos ? 1 : Index{1} << (10 * (1 + (unit / 2)))});
        detail::require_between("the size", static_cast<double>(bytes), 1, 1e12);
        return bytes;
      });
}

inline std::vector<Index> collective_sizes(const Request& request) {
  const Index most = bytes_of("--max-bytes", request.max_bytes);
  detail::require_between("--factor", static_cast<double>(request.size_factor), 2, 1024);
  std::vector<Index> sizes;
  for (Index bytes = bytes_of("--min-bytes", request.min_bytes); bytes <= most; bytes *= request.size_factor)
    sizes.push_back(bytes);
  if (sizes.empty()) detail::bad_input("--min-bytes is above --max-bytes");
  return sizes;
}

inline int run_collectives(const Request& request, const std::atomic<bool>& stop, Console& console) {
  if (request.threads.size() > 1 || !request.flags.only.empty())
    detail::bad_input("a collective takes one count for --threads, and no --only");
  const auto& all_names = detail::EnumNames<Collective>::names;
  std::vector<Collective> collectives;
  for (const std::string& name : request.subjects.empty()
                                     ? std::vector<std::string>(all_names.begin(), all_names.end())
                                     : request.subjects)
    collectives.push_back(detail::parse_enum<Collective>(name));
  const std::vector<Index> sizes = collective_sizes(request);
  Ranks ranks = request.ranks;
  detail::require_several(ranks);
  const AnyBackend device = make_devices(request, ranks).front();
  const DeviceInfo info = device.info();

  std::vector<detail::Case> cases;
  for (const std::string& dtype : request.dtypes) {
    if (dtype == "tf32") detail::bad_input("tf32 is a mode of products; use f32");
    const CollectiveOptions options{parse_precision(dtype).dtype,
                                    request.flags.max_seconds.value_or(CollectiveOptions{}.max_seconds),
                                    request.flags.seed, &stop};
    for (const Collective collective : collectives) {
      for (const Index bytes : sizes) {
        const std::string name =
            detail::concat(detail::enum_name(collective), ' ', detail::format_bytes(bytes));
        Result header{.name = name, .dtype = dtype};
        header.id = detail::make_id(name, header);
        detail::set_device(header, info);
        cases.push_back({header, [=, &stop] {
                           if (detail::stop_agreed(ranks, &stop)) return std::vector<Result>{};
                           return std::vector{
                               benchmark_collective(device, ranks, collective, bytes, options)};
                         }});
        detail::skip_only_jointly(cases.back());
      }
    }
  }
  std::set<std::string> ids;
  const auto print = [&](std::span<const Result> results, detail::Errors&) {
    console.print(device_line(info, false) + '\n' + results_table(results));
  };
  return detail::run_and_report(
      cases, console,
      {.libraries = info.libraries,
       .label = request.flags.label,
       .stop = &stop,
       .ranks = ranks,
       // Sizes below an element for each rank come to the same.
       .complete = [&](const Result& result) { return ids.insert(result.id).second; },
       .report = print});
}

}  // namespace flopwatch::command
