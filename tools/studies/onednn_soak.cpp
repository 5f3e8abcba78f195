// Runs mixed workloads over and over in one process, and checks that its memory, threads and open files do
// not grow. The argument is the number of seconds.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/models.hpp"
#include "flopwatch/replay.hpp"
#include "flopwatch/results.hpp"
#include "flopwatch/verify.hpp"
#include "flopwatch/weights.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;

struct Holdings {
  fw::Index heap_bytes = 0;
  fw::Index resident_bytes = 0;
  fw::Index threads = 0;
  fw::Index files = 0;
};

fw::Index entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

/// The heap is what malloc has handed out. The resident size also has what it keeps for later, and mapped
/// memory.
Holdings holdings() {
  const struct mallinfo2 heap = mallinfo2();
  std::ostringstream status;
  status << std::ifstream("/proc/self/status").rdbuf();
  return {static_cast<fw::Index>(heap.uordblks + heap.hblkhd),
          fw::detail::keyed_kibibytes(status.str(), "VmRSS:").value(), entries_in("/proc/self/task"),
          entries_in("/proc/self/fd")};
}

std::vector<fw::Result> run_kernels(const fw::AnyBackend& device, const fw::EnergyOptions& energy) {
  const fw::BenchmarkOptions brief{.measure = {.max_seconds = 0.05}, .compare = {.max_seconds = 0.05}};
  const auto add = [](const float* a, const float* b, float* y) {
    for (int i = 0; i < 4096; ++i) y[i] = a[i] + b[i];
  };
  std::istringstream log("conv mb2ic32ih28oc32kh3ph1\nmatmul 64x256x256 bias\n");
  fw::Workload workload;
  workload.read(log, "a log");
  std::vector<fw::Result> results = fw::replay(device, workload, {.benchmark = brief});
  results.push_back(fw::benchmark<float>(device, fw::Add{4096}, add, brief));
  results.push_back(
      fw::benchmark<float>(device, fw::Matmul{256, 256, 256},
                           {.measure = brief.measure, .cache = fw::Cache::cold, .energy = energy}));
  return results;
}

std::vector<fw::Result> run_models(const fw::AnyBackend& device, const std::filesystem::path& file) {
  const fw::Network images = fw::models::mobilenet_v2({.classes = 10, .image_size = 64});
  fw::NamedTensors weights;
  std::vector results{fw::train<float>(
      device, images, {.batch = 4, .steps = 3, .warmup = 1, .tensors = {.final_weights = &weights}})};
  fw::write_safetensors(file, weights);
  weights = fw::read_safetensors(file);
  results.push_back(
      fw::infer<float>(device, images, {.steps = 3, .profile = true, .tensors = {.weights = &weights}}));
  results.push_back(fw::train<fw::BFloat16>(
      device, fw::models::mlp(), {.batch = 256, .steps = 2, .warmup = 1, .table = fw::Table{1000}}));
  results.push_back(fw::generate<float>(
      device, fw::models::smollm2_135m(),
      {.prompt_tokens = 16, .output_tokens = 8, .quantize = fw::Quantize::int4, .runs = 1}));
  return results;
}

/// Each round makes a backend of its own, starts threads and shells, writes files, and is refused once.
void run_round(fw::Meter& meter, const std::filesystem::path& file) {
  fw::Onednn device;
  const fw::Sensor sensor = fw::command_sensor("echo 100").with_window(1);
  const fw::EnergyMeter energy(sensor);
  std::vector<fw::Result> results =
      run_kernels(device, {.sensor = fw::make_sensor([] { return 50.0; }), .window_seconds = 0.1});
  std::ranges::move(run_models(device, file), std::back_inserter(results));
  std::thread([&] {
    for (int lap = 0; lap < 100'000; ++lap) meter.lap().stop();
  }).join();
  results.push_back(meter.window());
  results.push_back(energy.result("round"));
  for (const fw::Result& result : results) {
    if (result.status != fw::Status::ok) fw::detail::bad_input(result.id, ": ", result.reason);
  }
  std::ofstream(file) << fw::results_json(fw::probe_machine(), results);
  fw::do_not_optimize(fw::results_html(std::vector{fw::read_results(file)}));
  try {
    fw::do_not_optimize(fw::train<float>(device, fw::models::mlp(), {.batch = 1'000'000'000}));
  } catch (const fw::Error& error) {
    if (error.kind() != fw::ErrorKind::cannot_run) throw;
  }
}

/// Caches fill in the first third of the rounds. So the median of the last third is set against that of the
/// second.
void judge(fw::study::Findings& findings, const std::string& what, const std::vector<Holdings>& rounds,
           fw::Index Holdings::* amount, fw::Index allowed) {
  std::vector<fw::Index> values(rounds.size());
  std::ranges::transform(rounds, values.begin(), amount);
  const auto third = std::ssize(values) / 3;
  const auto middle_of = [&](fw::Index part) {
    std::vector<fw::Index> some(values.end() - ((3 - part) * third), values.end() - ((2 - part) * third));
    std::ranges::sort(some);
    return some[some.size() / 2];
  };
  findings.judge(what, fw::detail::concat(middle_of(1), " to ", middle_of(2)),
                 fw::detail::concat("<= +", allowed), middle_of(2) - middle_of(1) <= allowed);
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run({arguments, static_cast<std::size_t>(count)}, 600,
                        [](fw::Index seconds, fw::study::Findings& findings) {
                          const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
                          const std::filesystem::path file =
                              std::filesystem::temp_directory_path() /
                              fw::detail::concat("flopwatch-soak-", end.time_since_epoch().count());
                          fw::Meter meter("laps");
                          std::vector<Holdings> rounds;
                          rounds.reserve(10'000);
                          while (rounds.size() < 6 || std::chrono::steady_clock::now() < end) {
                            run_round(meter, file);
                            rounds.push_back(holdings());
                          }
                          std::filesystem::remove(file);
                          findings.note("rounds", fw::detail::concat(rounds.size()));
                          judge(findings, "heap in use, bytes", rounds, &Holdings::heap_bytes, 1 << 18);
                          judge(findings, "resident, bytes", rounds, &Holdings::resident_bytes, 16 << 20);
                          judge(findings, "threads", rounds, &Holdings::threads, 0);
                          judge(findings, "open files", rounds, &Holdings::files, 0);
                        });
}
