// Whether checking the timed calls changes the time that is reported. Each kernel is timed in turn by
// `benchmark`, and by `measure` alone on fixed operands. Usage: study_checks [ROUNDS]

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "flopwatch/tune/timed_inputs.hpp"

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

}  // namespace

int main(int argc, char** argv) {
  const long rounds = argc > 1 ? std::max(std::strtol(argv[1], nullptr, 10), 1L) : 9;
  for (const int threads : {1, 2}) {
    const fw::AnyBackend device = fw::Onednn({.threads = threads});
    for (const char* const text :
         {"matmul 32x48x48", "add count=8192", "matmul 96x96x96", "softmax rows=64 width=512",
          "add count=262144", "matmul 256x256x256", "layer-norm rows=2048 channels=768",
          "conv mb8ic64ih56oc64kh3ph1 residual", "matmul 2048x2048x2048", "matmul 4096x4096x4096"}) {
      const fw::Op op = fw::parse_op(text);
      fw::Kernel kernel = fw::detail::pack_unless_constant(device.kernels(op).back(), op);
      kernel.vendor = false;
      const bool is_long = op.flops() > 1e11;
      std::vector<double> ratios;
      for (long round = 0; round < (is_long ? std::min(rounds, 3L) : rounds); ++round)
        ratios.push_back(ratio(device, op, kernel, round % 2 == 0));
      std::ranges::sort(ratios);
      const double seconds =
          fw::benchmark(device, op,
                        {.measure = {.max_seconds = 0.02}, .roofline = false, .kernel = kernel.name})
              .seconds.median;
      std::cout << threads << " threads, " << text << ", " << seconds << " s: checked over plain "
                << ratios[ratios.size() / 2] << " (" << ratios.front() << " to " << ratios.back() << ")\n"
                << std::flush;
    }
  }
  return 0;
}
