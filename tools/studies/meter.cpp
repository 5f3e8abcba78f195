// What a lap of fw::Meter costs, on one thread and on all, while another thread reads the meter.

#include <chrono>
#include <cstddef>
#include <string>
#include <thread>
#include <vector>

#include "flopwatch/measure.hpp"
#include "flopwatch/system/all.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;

/// The time of one of this thread's laps, while `threads` in all make them.
double lap_seconds(int threads) {
  fw::Meter meter("laps");
  std::vector<std::jthread> others;
  others.emplace_back([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      fw::do_not_optimize(meter.window());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  });
  for (int thread = 1; thread < threads; ++thread) {
    others.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) meter.lap().stop();
    });
  }
  return fw::measure("lap", [&] { meter.lap().stop(); }, {.precision = 0}).seconds.median;
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run(
      {arguments, static_cast<std::size_t>(count)}, 5, [](fw::Index trials, fw::study::Findings& findings) {
        const auto two_readings = [] { return fw::Meter::Clock::now() - fw::Meter::Clock::now(); };
        findings.note("two readings of the clock",
                      fw::detail::format_seconds(fw::measure("clock", two_readings).seconds.median));
        for (const int threads : {1, fw::detail::usable_cpus()}) {
          std::vector<double> seconds(static_cast<std::size_t>(trials));
          for (double& one : seconds) one = lap_seconds(threads);
          const double median = fw::detail::median(seconds);
          findings.judge(fw::detail::concat("a lap, threads: ", threads), fw::detail::format_seconds(median),
                         "< 100 ns", median < 100e-9);
        }
      });
}
