// Whether checking the timed calls changes the time that is reported. Each kernel is timed in turn by
// `benchmark`, and by `measure` alone on fixed operands.

#include <algorithm>
#include <charconv>

#include <cmath>
#include <cstddef>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "flopwatch/tune/timed_inputs.hpp"
#include "study.hpp"

namespace fw = flopwatch;

namespace {

/// The ratio of the two times, for one of the backend's kernels that is passed off as the user's.
double ratio(const fw::AnyBackend& device, const fw::Op& op, const fw::Kernel& kernel, bool checked_first) {
  fw::Host host({.threads = device.info().threads.value_or(1)});
  host.registry().add_any([&](const fw::Op&) { return fw::Kernels{kernel}; },
                          [&](const fw::Op& asked) { return asked == op; });
  const auto checked = [&] { return fw::benchmark(host, op, {.roofline = false}).seconds.median; };
  const auto plain = [&] {
    fw::detail::OpBuffers buffers(host, op);
    buffers.resize_workspace(kernel.workspace_bytes);
    const fw::detail::TimedInputs inputs(buffers, 1);
    return fw::measure(op.text(), fw::detail::BoundKernel(kernel, buffers, buffers.timed_placement()))
        .seconds.median;
  };
  const double first = checked_first ? checked() : plain();
  return checked_first ? first / plain() : checked() / first;
}

/// The time of a kernel that gains nothing from old values, when it is timed as one that does, over its usual
/// time.
double fresh_ratio(const fw::AnyBackend& device, const fw::Op& op, bool fresh_first) {
  const auto seconds = [&](bool fresh) {
    fw::BenchmarkOptions options{.roofline = false};
    options.measure.max_seconds = 0.2;
    fw::detail::OpBench bench(device, op, options);
    fw::detail::Choice choice{.kernel = fw::detail::pack_unless_constant(device.kernels(op).back(), op)};
    choice.reuses_inputs = fresh;
    return bench.time(choice).seconds.median;
  };
  const double first = seconds(fresh_first);
  return fresh_first ? first / seconds(false) : seconds(true) / first;
}

void study_fresh_inputs(fw::Index rounds, fw::study::Findings& findings) {
  for (const int threads : {1, 2}) {
    const fw::AnyBackend device = fw::Onednn({.threads = threads});
    for (const char* const text :
         {"add count=65536", "add count=262144", "softmax rows=64 width=512", "matmul 256x256x256"}) {
      std::vector<double> ratios(fw::detail::to_size(rounds));
      for (std::size_t round = 0; round < ratios.size(); ++round)
        ratios[round] = fresh_ratio(device, fw::parse_op(text), round % 2 == 0);
      const double median = fw::detail::median(ratios);
      findings.judge(fw::detail::concat(text, " on all new values, threads: ", threads),
                     fw::detail::format_number(median, std::chars_format::fixed, 3), "0.9 to 1.1",
                     std::fabs(median - 1) <= 0.1);
    }
  }
}

void study(fw::Index rounds, fw::study::Findings& findings) {
  study_fresh_inputs(rounds, findings);
  for (const int threads : {1, 2}) {
    const fw::AnyBackend device = fw::Onednn({.threads = threads});
    for (const char* const text :
         {"add count=8192", "matmul 32x48x48", "matmul 96x96x96", "softmax rows=64 width=512",
          "add count=262144", "matmul 256x256x256", "layer-norm rows=2048 channels=768",
          "conv mb8ic64ih56oc64kh3ph1 residual", "matmul 2048x2048x2048", "matmul 5120x5120x5120"}) {
      const fw::Op op = fw::parse_op(text);
      fw::Kernel kernel = fw::detail::pack_unless_constant(device.kernels(op).back(), op);
      kernel.vendor = false;
      std::vector<double> ratios;
      for (fw::Index round = 0; round < (op.flops() > 1e11 ? std::min<fw::Index>(rounds, 3) : rounds);
           ++round)
        ratios.push_back(ratio(device, op, kernel, round % 2 == 0));
      const double median = fw::detail::median(ratios);
      findings.judge(fw::detail::concat(text, ", threads: ", threads),
                     fw::detail::format_number(median, std::chars_format::fixed, 3), "0.98 to 1.02",
                     std::fabs(median - 1) <= 0.02);
    }
  }
}

}  // namespace

int main(int argc, char** argv) { return fw::study::run({argv, static_cast<std::size_t>(argc)}, 5, study); }
