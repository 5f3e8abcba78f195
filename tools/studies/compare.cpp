// How often fw::compare is right on real timings, idle and beside a busy neighbour, with Google Benchmark
// beside it.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "flopwatch/measure.hpp"
#include "flopwatch/system/all.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;
using fw::Index;
using fw::study::out_of;

/// Loads, stores and arithmetic on 4 KB, in a time that is proportional to `passes`. Both sides of a
/// comparison must run these very instructions, so it is called through a pointer that the compiler cannot
/// see through.
std::uint32_t work(Index passes) {
  static std::array<std::uint32_t, 1024> data{};
  std::uint32_t state = 1;
  for (Index pass = 0; pass < passes; ++pass) {
    for (std::size_t i = 0; i < 16; ++i) {
      std::uint32_t& slot = data[((static_cast<std::size_t>(pass) * 16) + i) % data.size()];
      slot = (slot * 2654435761U) + state;
      state += slot >> 7U;
    }
  }
  return state;
}

std::uint32_t (*const volatile opaque_work)(Index) = work;

/// A thread on every CPU, which sweeps memory for some milliseconds and then pauses.
std::vector<std::jthread> start_neighbour() {
  std::vector<std::jthread> threads(static_cast<std::size_t>(fw::detail::usable_cpus()));
  for (std::jthread& thread : threads) {
    thread = std::jthread([](const std::stop_token& stop) {
      std::vector<std::uint64_t> data(std::size_t{4} << 20U);
      for (std::uint64_t turn = 1; !stop.stop_requested(); ++turn) {
        for (std::uint64_t& value : data) value = (value * 3) + turn;
        fw::do_not_optimize(data);
        if (turn % 8 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(turn % 7));
      }
    });
  }
  return threads;
}

struct Tally {
  Index same = 0;
  Index faster = 0;
  Index slower = 0;
  double seconds = 0;
};

template <class Compare>
Tally tally(Index trials, const Compare& compare) {
  Tally all;
  const auto start = std::chrono::steady_clock::now();
  for (Index trial = 0; trial < trials; ++trial) {
    const fw::Verdict verdict = compare();
    all.same += verdict == fw::Verdict::same ? 1 : 0;
    all.faster += verdict == fw::Verdict::faster ? 1 : 0;
    all.slower += verdict == fw::Verdict::slower ? 1 : 0;
  }
  all.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
                static_cast<double>(trials);
  return all;
}

class Collector : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration)
        times[run.run_name.args == "1" ? 1 : 0].push_back(run.GetAdjustedRealTime());
    }
  }

  std::array<std::vector<double>, 2> times;
};

std::array<Index, 2> google_passes{};  // Of the old side and of the new.

void google_body(benchmark::State& state) {
  const Index passes = google_passes.at(static_cast<std::size_t>(state.range(0)));
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(opaque_work(passes));
}

BENCHMARK(google_body)->Arg(0)->Arg(1)->Repetitions(20)->Iterations(600)->UseRealTime();

/// The most that Google Benchmark offers: repetitions in random order, judged by a U test at 5%. It gets the
/// half second that flopwatch may take.
fw::Verdict google_verdict(Index old_passes, Index new_passes) {
  google_passes = {old_passes, new_passes};
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  const auto& [before, after] = collector.times;
  double longer = 0;
  for (const double now : after)
    longer += static_cast<double>(std::ranges::count_if(before, [&](double then) { return now > then; }));
  const auto n = static_cast<double>(before.size());
  const double z = (longer - (n * n / 2)) / std::sqrt(n * n * ((2 * n) + 1) / 12);
  if (std::fabs(z) < 1.96) return fw::Verdict::unsure;
  return z > 0 ? fw::Verdict::slower : fw::Verdict::faster;
}

void study_setting(bool busy, Index passes, Index trials, fw::study::Findings& findings) {
  const std::vector<std::jthread> neighbour = busy ? start_neighbour() : std::vector<std::jthread>{};
  const std::string setting = busy ? "busy, " : "idle, ";
  const auto ours = [&](Index new_passes) {
    return tally(trials, [&] {
      return fw::compare([&] { return opaque_work(passes); }, [&] { return opaque_work(new_passes); })
          .verdict;
    });
  };
  const auto google = [&](Index new_passes) {
    return tally(trials, [&] { return google_verdict(passes, new_passes); });
  };
  const Index slowed = passes + (passes / 100);
  const Tally equal = ours(passes);
  const Tally google_equal = google(passes);
  const Tally unequal = ours(slowed);
  const Tally google_unequal = google(slowed);

  const Index alarms = equal.faster + equal.slower;
  findings.judge(setting + "equal code called faster or slower", out_of(alarms, trials), "<= 3%",
                 100 * alarms <= 3 * trials);
  findings.note("  Google Benchmark", out_of(google_equal.faster + google_equal.slower, trials));
  if (busy) {
    findings.note(setting + "equal code called the same", out_of(equal.same, trials));
  } else {
    findings.judge(setting + "equal code called the same", out_of(equal.same, trials), ">= 90%",
                   100 * equal.same >= 90 * trials);
  }
  const Index least = busy ? 80 : 95;
  findings.judge(setting + "a 1% slowdown found", out_of(unequal.slower, trials),
                 fw::detail::concat(">= ", least, '%'), 100 * unequal.slower >= least * trials);
  findings.note("  Google Benchmark", out_of(google_unequal.slower, trials));
  const double seconds = (equal.seconds + unequal.seconds) / 2;
  findings.judge(setting + "mean time of a comparison", fw::detail::format_seconds(seconds), "<= 500 ms",
                 seconds <= 0.5);
  findings.note("  Google Benchmark",
                fw::detail::format_seconds((google_equal.seconds + google_unequal.seconds) / 2));
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run(
      {arguments, static_cast<std::size_t>(count)}, 100, [&](Index trials, fw::study::Findings& findings) {
        std::string flag = "--benchmark_enable_random_interleaving=true";
        std::array<char*, 2> google_arguments{arguments[0], flag.data()};
        int google_count = 2;
        benchmark::Initialize(&google_count, google_arguments.data());

        const double each = fw::measure("work", [] { return opaque_work(1000); }).seconds.median / 1000;
        const Index passes = 100 * std::max<Index>(std::lround(20e-6 / each / 100), 1);
        findings.note("the body", fw::detail::format_seconds(each * static_cast<double>(passes)));
        for (const bool busy : {false, true}) study_setting(busy, passes, trials, findings);
      });
}
