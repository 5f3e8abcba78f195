// Holds the built-in matmuls and convolutions against the roofs, with the probes and each kernel measured in
// turn.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/probes/roofs.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;

std::vector<fw::Op> ops() {
  std::vector<fw::Op> all;
  for (const char* const text :
       {"16x16x16", "64x64x64", "256x256x256", "512x512x512", "1024x1024x1024", "2048x2048x2048",
        "8192x512x512 transpose_b constant_b", "1x64x64 constant_b", "1x512x512 constant_b",
        "1x2048x2048 transpose_b", "1x8192x8192 constant_b", "4096x4096x1"})
    all.push_back(fw::parse_op(std::string("matmul ") + text));
  for (const char* const problem :
       {"mb8ic64ih56oc64kh3ph1", "mb8ic256ih14oc1024kh1", "mb32ic512ih2oc512kh3ph1",
        "mb8ic256ih56oc512kh1sh2", "g96mb8ic96ih56oc96kh3ph1"}) {
    for (const auto pass : fw::detail::EnumNames<fw::ConvPass>::names)
      all.push_back(fw::parse_op(fw::detail::concat("conv ", problem, " pass=", pass)));
  }
  return all;
}

/// Of the roofs just before and just after the kernel's timing, the higher count.
fw::Roofline place(const fw::AnyBackend& device, const fw::Op& op, fw::Cache cache) {
  const fw::BenchmarkOptions options{.measure = {.max_seconds = 0.3}, .cache = cache, .roofline = false};
  fw::detail::OpBench bench(device, op, options);
  fw::detail::Choice choice = bench.choose(false);
  const fw::Roofs before = fw::measure_roofs(device, op.dtype(), {.max_seconds = 0.2});
  const fw::Result result = bench.time(choice);
  const fw::Roofs after = fw::measure_roofs(device, op.dtype(), {.max_seconds = 0.2});
  if (result.status != fw::Status::ok) fw::detail::cannot_run(result.reason);
  const auto under = [&](const fw::Roofs& roofs) {
    return fw::detail::roofline_of(fw::detail::demand_of(bench.buffers(), choice.kernel, cache), roofs,
                                   result.seconds.median)
        .value();
  };
  return std::ranges::min(under(before), under(after), {}, &fw::Roofline::fraction);
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run(
      {arguments, static_cast<std::size_t>(count)}, 1, [](fw::Index trials, fw::study::Findings& findings) {
        const fw::AnyBackend device = fw::Onednn();
        const auto start = std::chrono::steady_clock::now();
        static_cast<void>(fw::roofs_of(device));
        const double seconds = fw::detail::seconds_since(start);
        double highest = 0;
        double best_matmul = 0;
        for (const fw::Op& op : ops()) {
          std::string shares;
          for (const fw::Cache cache : {fw::Cache::hot, fw::Cache::cold}) {
            std::vector<fw::Roofline> lines(static_cast<std::size_t>(trials));
            for (fw::Roofline& line : lines) line = place(device, op, cache);
            std::ranges::sort(lines, {}, &fw::Roofline::fraction);
            const fw::Roofline& line = lines[lines.size() / 2];
            highest = std::max(highest, lines.back().fraction);
            if (op.as<fw::Matmul>() != nullptr && line.bound == fw::Bound::compute)
              best_matmul = std::max(best_matmul, line.fraction);
            shares += fw::detail::concat("  ", fw::detail::enum_name(cache), ' ',
                                         fw::detail::format_percent(line.fraction), ' ',
                                         fw::detail::roof_name(line));
          }
          std::cerr << fw::detail::op_name(op) << ':' << shares << '\n';
        }
        findings.judge("time to measure the roofs", fw::detail::format_seconds(seconds), "<= 2 s",
                       seconds <= 2);
        findings.judge("highest share of a roof", fw::detail::format_percent(highest), "<= 105%",
                       highest <= 1.05);
        findings.judge("best matmul's share of the compute roof", fw::detail::format_percent(best_matmul),
                       ">= 80%", best_matmul >= 0.8);
      });
}
