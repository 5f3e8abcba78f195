#pragma once

// Makes one result of those of several ranks. Each rank gets it, and each function must be called by all.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/bench/ranks/topology.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

/// One that not all ranks have names the first that does.
inline void join_warnings(Warnings& warnings, const Ranks& ranks) {
  std::vector<std::pair<std::string, std::vector<std::size_t>>> found;
  // A line is the code as one printable character, and then the sentence.
  std::string own;
  for (const std::string& sentence : warnings)
    own += concat(static_cast<char>('!' + static_cast<int>(warnings.code_of(sentence))), printable(sentence),
                  '\n');
  const std::vector<std::string> all = gather_text(ranks, own);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    for (const std::string_view text : split(all[rank], "\n")) {
      if (text.empty()) continue;
      auto entry = std::ranges::find_if(found, [&](const auto& one) { return one.first == text; });
      if (entry == found.end()) entry = found.insert(entry, {std::string(text), {}});
      entry->second.push_back(rank);
    }
  }
  warnings.clear();
  for (const auto& [line, holders] : found) {
    const std::string text = line.substr(1);
    const std::string others = holders.size() > 1 ? concat(" and ", holders.size() - 1, " more") : "";
    warnings.add(static_cast<WarningCode>(line.front() - '!'),
                 holders.size() >= all.size() ? text : concat("rank ", holders.front(), others, ": ", text));
  }
}

/// The roofs add up, and the share is the mean of the ranks' own. A GPU that is shared would count twice.
inline void join_roofline(std::optional<Roofline>& line, const Topology& topology) {
  const Ranks& ranks = topology.ranks();
  if (for_any(ranks, !line || topology.shares_gpu())) line.reset();
  if (!line) return;
  line->fraction = mean_of(ranks, line->fraction);
  for (auto* const roof :
       {&line->flops_per_second, &line->bytes_per_second, &line->peak_flops_per_second,
        &line->peak_bytes_per_second, &line->memory_bytes_per_second, &line->memory_read_bytes_per_second})
    *roof = total_if_known(ranks, *roof);
}

inline void join_check(std::optional<Check>& check, const Ranks& ranks) {
  if (for_any(ranks, !check)) check.reset();
  if (!check) return;
  check->error = highest_of(ranks, check->error);
  check->elements = static_cast<std::int64_t>(total_of(ranks, static_cast<double>(check->elements)));
}

inline void join_rejected(std::vector<RejectedKernel>& rejected, const Ranks& ranks) {
  const auto own = std::exchange(rejected, {});
  const auto most = static_cast<std::size_t>(highest_of(ranks, static_cast<double>(own.size())));
  for (std::size_t i = 0; i < most; ++i) {
    const RejectedKernel one = i < own.size() ? own[i] : RejectedKernel{};
    const std::vector<std::string> ops = gather_text(ranks, one.op);
    const std::vector<std::string> names = gather_text(ranks, one.implementation);
    const std::vector<std::string> reasons = gather_text(ranks, one.reason);
    for (std::size_t rank = 0; rank < ops.size(); ++rank) {
      RejectedKernel theirs{ops[rank], names[rank], reasons[rank]};
      if (!theirs.op.empty() && std::ranges::count(rejected, theirs) == 0)
        rejected.push_back(std::move(theirs));
    }
  }
}

/// Its memory becomes that of the rank `fullest`.
inline void join_generation(Generation& figures, const Topology& topology, std::size_t fullest) {
  const Ranks& ranks = topology.ranks();
  figures.decode_bytes_per_second = total_if_known(ranks, figures.decode_bytes_per_second);
  figures.bandwidth_share =
      total_if_known(ranks, topology.shares_gpu() ? std::nullopt : figures.bandwidth_share);
  if (figures.bandwidth_share) *figures.bandwidth_share /= ranks.size();
  join_roofline(figures.prefill_roofline, topology);
  join_roofline(figures.decode_roofline, topology);
  for (std::int64_t* const bytes : {&figures.weight_bytes, &figures.cache_bytes, &figures.other_bytes})
    *bytes = gather(ranks, std::vector{*bytes})[fullest];
  figures.compute_roofs.clear();
}

/// Who took part, and how they exchanged their data.
inline Parallel parallel_of(const Topology& topology, const DeviceInfo& device, std::string_view split,
                            Result& result) {
  const Ranks& ranks = topology.ranks();
  Parallel parallel{.split = std::string(split), .transport = topology.communicator()->exchange().name()};
  const std::vector<std::string> devices = gather_text(ranks, device.device);
  const std::vector<int> threads = gather(ranks, std::vector{device.threads.value_or(0)});
  const std::vector<std::int64_t> memory = gather(ranks, std::vector{result.peak_memory_bytes.value_or(0)});
  for (std::size_t rank = 0; rank < devices.size(); ++rank) {
    parallel.ranks.push_back({topology.placement().hosts[rank], devices[rank],
                              threads[rank] > 0 ? std::optional(threads[rank]) : std::nullopt, memory[rank]});
  }
  result.peak_memory_bytes = std::ranges::max(memory);
  return parallel;
}

/// `result` has the times of the slowest rank, the items of all, and this rank's other figures.
/// `busy_seconds` are this rank's for each sample, without its exchanges.
inline void join_result(Result& result, const Topology& topology, const DeviceInfo& device,
                        std::string_view split, const std::vector<double>& busy_seconds) {
  if (topology.is_alone()) return;
  const Ranks& ranks = topology.ranks();
  Parallel parallel = parallel_of(topology, device, split, result);
  const std::vector<double> busy = gather(ranks, median(busy_seconds));
  const double each = result.items_per_second.value_or(0) / ranks.size();
  for (std::size_t rank = 0; rank < busy.size(); ++rank) {
    parallel.ranks[rank].busy_seconds = busy[rank];
    if (split == "data")
      parallel.ranks[rank].items_per_second = per_second(each * result.seconds.median, busy[rank]);
  }
  parallel.items_per_second_per_rank = each;
  parallel.straggler = static_cast<int>(std::ranges::max_element(busy) - busy.begin());
  std::vector<double> exposed = highest_of(ranks, busy_seconds);
  for (std::size_t i = 0; i < exposed.size(); ++i) exposed[i] = result.seconds.samples[i] - exposed[i];
  parallel.exposed_seconds = median(exposed);

  for (auto* const figure :
       {&result.flops, &result.bytes, &result.flops_per_second, &result.bytes_per_second})
    *figure = total_if_known(ranks, *figure);
  result.preparation_seconds = highest_of(ranks, result.preparation_seconds.value_or(0));
  result.fallback = for_any(ranks, result.fallback);
  join_check(result.check, ranks);
  join_rejected(result.rejected_kernels, ranks);
  join_roofline(result.roofline, topology);
  for (std::string& reason : gather_text(ranks, result.roofline_reason)) {
    if (result.roofline_reason.empty()) result.roofline_reason = std::move(reason);
  }
  result.cpu_seconds = total_if_known(ranks, result.cpu_seconds);
  if (result.generation) {
    const auto fullest = std::ranges::max_element(parallel.ranks, {}, &RankFigures::peak_memory_bytes);
    join_generation(*result.generation, topology, to_size(fullest - parallel.ranks.begin()));
  }
  topology.add_warnings(result.warnings);
  join_warnings(result.warnings, ranks);
  result.parallel = std::move(parallel);
}

/// After the header, which sets the backend's own.
inline void add_libraries(Result& result, const Topology& topology) {
  if (!topology.is_alone()) result.libraries.merge(topology.communicator()->exchange().libraries());
}

}  // namespace flopwatch::detail
