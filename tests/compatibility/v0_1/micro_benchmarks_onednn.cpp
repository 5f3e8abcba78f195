// Benchmarks ops and a kernel of the user's own against oneDNN, in a sweep with the ready main.

#include <Eigen/Core>
#include <array>
#include <flopwatch/backends/onednn.hpp>
#include <flopwatch/benchmark.hpp>
#include <flopwatch/runner.hpp>
#include <string>
#include <vector>

#include "expect.hpp"

namespace fw = flopwatch;

namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void product(const Eigen::Map<const Matrix>& a, const Eigen::Map<const Matrix>& b, Eigen::Map<Matrix> c) {
  c = a.lazyProduct(b);
}

void benchmarking() {
  const fw::BenchmarkOptions brief{.measure = {.max_seconds = 0.01},
                                   .cache = fw::Cache::hot,
                                   .roofline = false,
                                   .baseline = fw::Baseline::vendor,
                                   .compare = {.max_seconds = 0.01}};
  fw::Onednn device({.threads = 1, .vendor_only = true});
  const fw::Matmul op{.m = 16, .n = 16, .k = 16};
  const fw::Result theirs = fw::benchmark<float>(device, op, brief);
  expect(theirs.check->passed && theirs.flops == 8192 && theirs.backend == "onednn" && theirs.threads == 1,
         "an op");
  expect(fw::benchmark(device, fw::parse_op("add count=64"), brief).status == fw::Status::ok,
         "an op from text");
  expect(fw::benchmark<float>(device, op, product, brief).versus.has_value(), "a kernel of one's own");
  const fw::Tuning tuning = fw::tune<float>(
      device, op, {{"idle", [](const float*, const float*, float*) {}}, {"mine", product}}, brief);
  expect(tuning.best.implementation == "mine" && tuning.ranking.at(1).status == fw::Status::failed, "tune");
  expect(
      fw::measure_roofs(fw::Host({.threads = 1}), fw::DType::f32, {.max_seconds = 0.01}).bytes_per_second > 0,
      "the roofs");
}

void sweeping() {
  fw::Sweep sweep;
  sweep.add<float>("gemm", {{"n", {8, 16}}, fw::Axis::backends({fw::Onednn({.threads = 1})})},
                   []<class T>(const fw::Point& point) {
                     const fw::Index n = point.integer("n");
                     return fw::benchmark<T>(point.device(), fw::Matmul{n, n, n}, point.options());
                   });
  sweep.add("copy", {{"text", {"a", "b"}}}, [](const fw::Point& point) {
    if (point.text("text") == "b") fw::Point::skip("not this one");
    return point.measure({.items = 1}, [&] { return std::string(point.text("text")); });
  });
  sweep.add_library("mine", "1.0");
  expect(sweep.ids().at(0) == "gemm/dtype=f32/n=8/backend=onednn", "the id of a point");
  fw::Index points = 0;
  const std::vector<fw::Result> results =
      sweep.run({.benchmark = {.measure = {.max_seconds = 0.01}},
                 .filters = {"copy"},
                 .on_point = [&](fw::Index /*number*/, fw::Index count, const std::string& /*id*/) {
                   points = count;
                 }});
  expect(points == 2 && results.at(1).status == fw::Status::skipped, "a sweep");
  const std::array line{"program",    "--filter", "gemm",          "--axis", "n=4",
                        "--max-time", "0.01",     "--no-roofline", "--json", "-"};
  expect(fw::run_main(sweep, static_cast<int>(line.size()), line.data()) == 0, "the ready main");
}

}  // namespace

int main() { return status_of(benchmarking) + status_of(sweeping); }
