#include "flopwatch/probes/roofs.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/core/split_mix.hpp"
#include "flopwatch/probes/device_roofline.hpp"
#include "flopwatch/system/cpu.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::roofs {

/// A device with known roofs and a clock of its own. Two runs in three are disturbed.
class Known : public detail::HostDevice {
 public:
  using Event = double;

  explicit Known(std::string name, Index free = Index{1} << 40) : name_(std::move(name)), free_(free) {
    const auto taking = [state = state_](double seconds) {
      return Kernel{.run = [=](const Arguments&) {
        state->seconds += state->slowdown * seconds * (detail::split_mix(state->random) % 3 == 0 ? 1 : 1.7);
        ++state->runs;
      }};
    };
    registry().add<PeakFlops>(
        [=](const PeakFlops& op) {
          const double seconds = static_cast<double>(op.count * size_of(op.dtype.value())) / 4 / 100e9;
          return Kernels{taking(2 * seconds), taking(seconds)};
        },
        [](const PeakFlops& op) { return op.dtype != DType::f16; });
    registry().add<Stream>([=](const Stream& op) {
      const double beyond = op.bytes <= 2 << 20 ? 20e9 : 10e9;
      return Kernels{taking(static_cast<double>(op.bytes * op.passes) /
                            (op.bytes <= 1 << 20 ? 80e9 : beyond) * (op.write ? 1.25 : 1))};
    });
  }

  [[nodiscard]] DeviceInfo info() const {
    return {.backend = "known", .device = name_, .cache_bytes = 1 << 20};
  }
  [[nodiscard]] std::optional<Index> free_bytes() const { return free_; }
  [[nodiscard]] static Event make_event() { return 0; }
  void record(Event& event) const { event = state_->seconds; }
  [[nodiscard]] static double seconds_between(const Event& first, const Event& second) {
    return second - first;
  }
  [[nodiscard]] Index runs() const { return state_->runs; }
  void slow_down(double factor) const { state_->slowdown = factor; }

 private:
  struct State {
    double seconds = 0;
    double slowdown = 1;
    Index runs = 0;
    std::uint64_t random = 1;
  };

  std::string name_;
  Index free_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

TEST_CASE("a roof is the best run of the best kernel") {
  const Roofs roofs = measure_roofs(Known("a"), DType::f32, {.max_seconds = 0.2});
  CHECK(roofs.flops_per_second.value() == Approx(100e9));
  CHECK(roofs.read_bytes_per_second.value() == Approx(10e9));
  CHECK(roofs.bytes_per_second.value() == Approx(16e9));
  CHECK(detail::to_size(roofs.caches.back().working_set_bytes) == 64U << 20U);
  CHECK(roofs.caches.front().read_bytes_per_second == Approx(80e9));
}

TEST_CASE("a roof without a probe or without memory is absent") {
  CHECK_FALSE(measure_roofs(Known("a"), DType::f16, {.max_seconds = 0.001}).flops_per_second);
  const Roofs cramped = measure_roofs(Known("a", 1 << 20), DType::f32, {.max_seconds = 0.001});
  CHECK(cramped.flops_per_second);
  CHECK_FALSE(cramped.bytes_per_second);
}

TEST_CASE("roofs are measured once for each device and type") {
  Known device("once");
  CHECK(roofs_of(device).flops_per_second.value() == Approx(100e9));
  const Index runs = device.runs();
  CHECK(roofs_of(device).bytes_per_second.value() == Approx(16e9));
  CHECK(device.runs() == runs);
  const Roofs wide = roofs_of(device, DType::f64);
  CHECK(wide.flops_per_second.value() == Approx(50e9));
  CHECK(wide.bytes_per_second.value() == Approx(16e9));
}

TEST_CASE("probing the memory again raises its roofs, and never lowers them") {
  Known device("again");
  device.slow_down(2);
  CHECK(roofs_of(device).read_bytes_per_second.value() == Approx(5e9));
  for (const double factor : {1, 4}) {
    device.slow_down(factor);
    detail::probe_memory_again(device);
    CHECK(roofs_of(device).read_bytes_per_second.value() == Approx(10e9));
    CHECK(roofs_of(device).bytes_per_second.value() == Approx(16e9));
  }
}

Result placed(const AnyBackend& device, const detail::Demand& demand, double seconds) {
  Result result{.seconds = {.median = seconds}, .flops_per_second = demand.flops / seconds};
  detail::set_roofline(result, demand, device, {{{DType::f32, Math::ieee}, demand.flops}});
  return result;
}

TEST_CASE("a roof that a result passes is probed again, and a share that still passes it is withheld") {
  const bool computes = GENERATE(false, true);
  Known device(computes ? "passed compute" : "passed memory");
  device.slow_down(2);
  static_cast<void>(roofs_of(device));
  device.slow_down(1);
  const detail::Demand demand =
      computes ? detail::Demand{.flops = 90e9} : detail::Demand{.bytes = 9e9, .read_bytes = 9e9};
  CHECK(placed(device, demand, 1).roofline.value().fraction == Approx(0.9));
  const Index runs = device.runs();
  CHECK(placed(device, demand, 2).roofline.value().fraction == Approx(0.45));
  CHECK(device.runs() == runs);
  const Result impossible = placed(device, demand, 0.5);
  CHECK_FALSE(impossible.roofline);
  CHECK_THAT(impossible.roofline_reason, ContainsSubstring("180% of the"));
}

TEST_CASE("a working set beyond the caches that passes main memory has the roof of its own size") {
  Known device("partly cached");
  const detail::Demand demand{.bytes = 12e9, .read_bytes = 12e9, .working_set_bytes = 1.5e6};
  CHECK_FALSE(placed(device, demand, 2).roofline.value().in_cache);
  const Roofline line = placed(device, demand, 1).roofline.value();
  CHECK(line.in_cache);
  CHECK(line.fraction == Approx(0.6));
}

#if defined(__x86_64__) || defined(__aarch64__)
TEST_CASE("the host has every roof, and its streams leave memory as it was") {
  Host host({.threads = GENERATE(1, 3)});
  const Roofs roofs = measure_roofs(host, DType::f64, {.max_seconds = 0.001});
  // Several threads may have to share the CPUs, with each other or with other tests.
  CHECK(roofs.disturbed == !(roofs.flops_per_second > 0 && roofs.read_bytes_per_second > 0));
  if (host.info().threads == 1) CHECK_FALSE(roofs.disturbed);

  std::vector<std::uint32_t> memory(9 * Stream::unit_bytes / 4);
  std::iota(memory.begin(), memory.end(), 0U);
  const std::vector<std::uint32_t> before = memory;
  const Op op(Stream{9 * Stream::unit_bytes, 2, true});
  for (const Kernel& kernel : host.kernels(op)) kernel.run({&op.operands(), {memory.data()}});
  CHECK(memory == before);
}
#endif

#if defined(__x86_64__) && defined(__linux__)
TEST_CASE("the host has a roof for each narrow type that the system lists, and each of its loops runs") {
  const std::vector<std::string> features = detail::cpu_features();
  const auto has = [&](const char* feature) { return std::ranges::count(features, feature) > 0; };
  const Host host;
  for (const auto& [dtype, is_native] :
       {std::pair(DType::bf16, has("avx512_bf16") || has("amx_bf16")),
        std::pair(DType::f16, has("avx512_fp16") || has("amx_fp16")), std::pair(DType::u8, has("avx2"))}) {
    const Op op(PeakFlops{Index{1} << 20, dtype});
    // A system may be too old to list an instruction set that the processor has.
    if (is_native) CHECK(host.supports(op));
    if (!has("avx512f") && dtype != DType::u8) CHECK_FALSE(host.supports(op));
    for (const Kernel& kernel : host.supports(op) ? host.kernels(op) : Kernels{})
      kernel.run({&op.operands()});
  }
}
#endif

}  // namespace flopwatch::test::roofs
