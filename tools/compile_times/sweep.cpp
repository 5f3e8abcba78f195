// A whole benchmark program: two ops and two types on a backend axis, with a command line and result files.

#include <exception>
#include <flopwatch/backends/onednn.hpp>
#include <flopwatch/benchmark.hpp>
#include <flopwatch/runner.hpp>
#include <iostream>

namespace fw = flopwatch;

int main(int argc, char** argv) try {
  fw::Sweep sweep;
  const fw::Axis backends = fw::Axis::backends({fw::Onednn()});
  sweep.add<float, fw::BFloat16>(
      "gemm", {{"side", {64, 256}}, backends}, []<class T>(const fw::Point& point) {
        const fw::Index side = point.integer("side");
        return fw::benchmark<T>(point.device(), fw::Matmul{side, side, side}, point.options());
      });
  sweep.add("softmax", {{"width", {128, 4096}}, backends}, [](const fw::Point& point) {
    return fw::benchmark<float>(point.device(), fw::Softmax{.rows = 64, .width = point.integer("width")},
                                point.options());
  });
  return fw::run_main(sweep, argc, argv);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
