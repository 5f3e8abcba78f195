#include "flopwatch/estimate/estimate.hpp"
#include "flopwatch/models/least_time.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "flopwatch/report/published.hpp"
#include "flopwatch/report/tables.hpp"
#include "flopwatch/zoo/catalog.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::estimate_test {

DeviceSpec sheet(std::string_view name) { return find_device(name).value_or(DeviceSpec{}); }

double bound(const Result& result) {
  REQUIRE(result.items_per_second);
  return result.items_per_second.value_or(0);
}

Bound roof(const std::optional<Roofline>& line) {
  REQUIRE(line);
  return line.value_or(Roofline{}).bound;
}

Result long_generation(const DeviceSpec& device, Index batch) {
  return estimate({device}, models::llama2_7b(), {},
                  {.batch = batch, .prompt_tokens = 2048, .output_tokens = 512, .quantize = Quantize::int4})
      .at(0);
}

TEST_CASE("no published figure exceeds its bound") {
  // Counting takes the time, so each workload is counted once.
  std::map<std::tuple<std::string_view, std::string_view, int>, std::vector<detail::PublishedFigure>> groups;
  for (const detail::PublishedFigure& figure : detail::published_figures)
    groups[{figure.model, figure.dtype, figure.batch}].push_back(figure);
  for (const auto& group : groups) {
    const std::vector<detail::PublishedFigure>& figures = group.second;
    const detail::PublishedFigure& first = figures.at(0);
    std::vector<DeviceSpec> devices;
    devices.reserve(figures.size());
    for (const detail::PublishedFigure& figure : figures) devices.push_back(sheet(figure.device));
    const std::vector<Result> results =
        estimate(devices, models::by_name(first.model), Mode::training,
                 first.dtype == "f16" ? DType::f16 : DType::f32, {.batch = first.batch});
    for (std::size_t i = 0; i < figures.size(); ++i) {
      INFO(results.at(i).id);
      CHECK(figures[i].items_per_second <= bound(results.at(i)));
      CHECK(results.at(i).fits != false);
    }
  }
}

TEST_CASE("vgg16 on a Radeon VII has a tight bound, which says that it is for direct convolutions") {
  const Result result =
      estimate({sheet("Radeon VII")}, models::by_name("vgg16"), Mode::training, DType::f32, {.batch = 32})
          .at(0);
  CHECK(bound(result) > 125);
  CHECK(bound(result) < 160);
  CHECK(roof(result.roofline) == Bound::compute);
  CHECK_THAT(result.warnings.at(0), ContainsSubstring("Winograd"));
}

TEST_CASE("a long generation on an RTX 4090 has a tight bound, with a roof for each phase") {
  const Result result = long_generation(sheet("RTX 4090"), 8);
  CHECK(bound(result) > 500);
  CHECK(bound(result) < 560);
  CHECK(roof(result.roofline) == Bound::memory);
  const Generation phases = result.generation.value_or(Generation{});
  CHECK(roof(phases.prefill_roofline) == Bound::compute);
  CHECK(roof(phases.decode_roofline) == Bound::memory);
  // A step reads 3.63 GB of weights, and on average 2304 tokens of 512 KiB for each sequence.
  const double step_bytes = 3.63e9 + (8 * 2304 * 524'288.0);
  CHECK_THAT(result.decode_tokens_per_second.value_or(0), WithinRel(8 * 1008e9 / step_bytes, 0.01));
}

TEST_CASE("that generation fits in 24 GB and not in 8 or 12, where a smaller batch is named") {
  CHECK(long_generation(sheet("RTX 4090"), 8).fits == true);
  CHECK(long_generation(sheet("RTX 4060 Ti 8GB"), 8).fits == false);
  const Result result = long_generation(sheet("RTX 4070"), 8);
  CHECK(result.fits == false);
  CHECK_THAT(result.warnings.at(0), ContainsSubstring("KV cache 10.7 GB") && EndsWith("Batch 6 fits."));
  const Result smaller = long_generation(sheet("RTX 4070"), 6);
  CHECK(smaller.fits == true);
  CHECK_THAT(smaller.warnings.at(0), StartsWith("it fits narrowly"));
  CHECK(long_generation(sheet("RTX 4070"), 7).fits == false);
  CHECK_FALSE(long_generation(sheet("Apple M1"), 8).fits.has_value());
}

TEST_CASE("at batch 1, two cards of one bandwidth come within 5% of each other") {
  CHECK_THAT(bound(long_generation(sheet("RTX 4070"), 1)),
             WithinRel(bound(long_generation(sheet("RTX 4070 Ti"), 1)), 0.05));
}

constexpr double weights = 1024.0 * 1024;

Result one_product(const DeviceSpec& device, Index batch, DType dtype = DType::f32) {
  Network net("product");
  net.add("fc", layers::Linear{1024}, net.input({{1024}}));
  return estimate({device}, net, Mode::inference, dtype, {.batch = batch}).at(0);
}

DeviceSpec toy() {
  return {.name = "toy", .f32_flops_per_second = 1e12, .bytes_per_second = 1e11, .cache_bytes = 1};
}

TEST_CASE("one product is bound by its weights at a small batch, and by its FLOPs at a large one") {
  const Result small = one_product(toy(), 1);
  CHECK(roof(small.roofline) == Bound::memory);
  CHECK_THAT(bound(small), WithinRel(1e11 / (4 * weights), 0.005));
  const Result large = one_product(toy(), 4096);
  CHECK(roof(large.roofline) == Bound::compute);
  CHECK_THAT(bound(large), WithinRel(1e12 / (2 * weights), 1e-9));
}

TEST_CASE("weights that a cache can hold take no time from main memory") {
  DeviceSpec device = toy();
  device.cache_bytes = 2 << 20;
  CHECK_THAT(bound(one_product(device, 1)), WithinRel(1e11 / (2 * weights), 0.005));
  device.cache_bytes = 8 << 20;
  const Result cached = one_product(device, 1);
  CHECK_THAT(bound(cached), WithinRel(1e12 / (2 * weights), 1e-9));
  CHECK(roof(cached.roofline) == Bound::compute);
}

TEST_CASE("a CPU's bound allows for Winograd's algorithm") {
  DeviceSpec cpu = toy();
  cpu.architecture = "cpu";
  const std::vector<Result> results = estimate({toy(), cpu}, models::by_name("vgg16"), Mode::inference);
  CHECK(bound(results[1]) > 2 * bound(results[0]));
  CHECK(results[1].warnings.empty());
}

TEST_CASE("a rate that is unknown gives no bound, and a bad one is refused") {
  const Result result = one_product(toy(), 1, DType::f16);
  CHECK(result.status == Status::skipped);
  CHECK_THAT(result.reason, StartsWith("its f16 rate is not known"));
  CHECK_FALSE(result.items_per_second);
  CHECK(result.peak_memory_bytes > 0);
  DeviceSpec bad = toy();
  bad.bytes_per_second = 0;
  CHECK_THAT(refusal([&] { one_product(bad, 1); }), StartsWith("the bandwidth of 'toy' is 0"));
}

TEST_CASE("a ranking puts what fits before what may, and that before what does not") {
  std::vector<Result> results =
      estimate({sheet("RTX 3080 Ti"), toy(), sheet("Apple M1"), sheet("Radeon VII"), sheet("RTX 3090")},
               models::llama2_7b());
  sort_estimates(results);
  std::vector<std::string> names;
  names.reserve(results.size());
  for (const Result& result : results) names.push_back(result.device);
  CHECK(names == std::vector<std::string>{"Radeon VII", "RTX 3090", "Apple M1", "RTX 3080 Ti", "toy"});
}

TEST_CASE("an estimate is called a bound wherever it is printed, with its device's warnings") {
  DeviceSpec device = toy();
  device.warnings = {"its clock was low"};
  const std::vector results{one_product(device, 1)};
  CHECK(results[0].upper_bound);
  for (const std::string& text :
       {results_table(results), results_markdown({}, results), detail::result_line(results[0])})
    CHECK_THAT(text, ContainsSubstring("upper bound") && !ContainsSubstring("median"));
  CHECK_THAT(results_table(results), ContainsSubstring("its clock was low"));
}

TEST_CASE("a GeForce's bound in f16 has the rate for sums in f32, and an MI100's in bf16 half its f16 rate") {
  const auto flops_per_second = [](std::string_view name, DType dtype) {
    Network net("product");
    net.add("fc", layers::Linear{16384, false}, net.input({{16384}}));
    return 2.0 * 16384 * 16384 *
           bound(estimate({sheet(name)}, net, Mode::inference, dtype, {.batch = 16384}).at(0));
  };
  CHECK_THAT(flops_per_second("RTX 4090", DType::f16), WithinRel(165.2e12, 0.01));
  CHECK_THAT(flops_per_second("RTX 4090", DType::bf16), WithinRel(165.2e12, 0.01));
  CHECK_THAT(flops_per_second("Instinct MI100", DType::bf16), WithinRel(92.3e12, 0.01));
}

TEST_CASE("reads take their time at the bandwidth of reads, and writes use what they leave") {
  const detail::DeviceLimits limits{
      .flops_per_second = 1e12, .bytes_per_second = 50e9, .cache_bytes = 0, .read_bytes_per_second = 32e9};
  const auto time_of = [&](const detail::KernelNeeds& kernel) {
    return detail::least_time(detail::StepNeeds{.kernels = {kernel}}, limits);
  };
  CHECK(time_of({.lasting_bytes = 32e9}).total() == Approx(1));
  CHECK(time_of({.read_bytes = 32e9, .written_bytes = 10e9}).total() == Approx(1));
  CHECK(time_of({.read_bytes = 25e9, .written_bytes = 25e9}).total() == Approx(1));
  CHECK(detail::roofline_at(time_of({.lasting_bytes = 1e9}), limits).bytes_per_second.value_or(0) ==
        Approx(32e9));
}

TEST_CASE("a decode step is bound by the bandwidth of reads, where that is known") {
  DeviceSpec cpu = toy();
  cpu.architecture = "cpu";
  const auto decode = [&] {
    return estimate({cpu}, models::llama2_7b(), {}, {.prompt_tokens = 1, .output_tokens = 2}).at(0);
  };
  const double with_writes = decode().decode_tokens_per_second.value();
  cpu.read_bytes_per_second = 6e10;
  const Result result = decode();
  CHECK_THAT(result.decode_tokens_per_second.value(), WithinRel(0.6 * with_writes, 0.005));
  CHECK_THAT(result.generation.value().decode_roofline.value().bytes_per_second.value(),
             WithinRel(6e10, 0.005));
}

}  // namespace flopwatch::test::estimate_test
