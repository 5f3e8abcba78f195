// Streams, graphs, timing and roofs, on the emulator.

#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "emulator/backend.hpp"
#include "flopwatch/backends/gpu/amd_facts.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/kernels/gpu/op_cost.hpp"
#include "flopwatch/probes/roofs.hpp"
#include "flopwatch/tune/timed_inputs.hpp"
#include "models/fixtures.hpp"
#include "support/random_ops.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::gpu_device_test {

using namespace fixtures;
using emulator::controls;
using emulator::Device;
using emulator::Gpu;
using emulator::make_gpu;
using emulator::Runtime;

/// Puts the emulator's controls back at the end of a test.
struct Restore {
  Restore() = default;
  Restore(const Restore&) = delete;
  Restore& operator=(const Restore&) = delete;
  ~Restore() { controls() = {}; }
};

void nap(int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); }
void enqueue_nap(const Device& device, int microseconds) {
  Runtime::launch(device.stream(), [microseconds] { nap(microseconds); });
}

std::string all_warnings(const Result& result) { return detail::join(result.warnings, "\n"); }

const MeasureOptions brief{.max_seconds = 0.05};

TEST_CASE("a device that is not there is refused") {
  CHECK_THAT(refusal([] { return Device({.device = 99}); }, ErrorKind::cannot_run),
             ContainsSubstring("no device 99"));
  CHECK_THAT(refusal([] { return Device({.device = -1}); }), ContainsSubstring("count from 0"));
}

TEST_CASE("device 1 is measured while device 0 is current, which it is afterwards") {
  Gpu device = make_gpu(1);
  CHECK(measure(device, "own", [&] { enqueue_nap(device, 10); }, brief).status == Status::ok);
  const Check check = verify<float>(device, Activate{.count = 3}, [&](const float* x, float* y) {
    Runtime::launch(device.stream(), [=] { std::copy_n(x, 3, y); });
  });
  CHECK(check.passed);
  CHECK(train<float>(device, small_mlp(), {.batch = 2, .steps = 2, .roofline = false}).status == Status::ok);
  CHECK(Runtime::current_device() == 0);
}

TEST_CASE("a stream of the user's is used, and left alive") {
  auto* const stream = Runtime::make_stream();
  bool ran = false;
  {
    const Device device({.stream = stream});
    CHECK(device.stream() == stream);
    Runtime::launch(stream, [&] { ran = true; });
  }
  CHECK(!ran);
  Runtime::destroy_stream(stream);
  CHECK(Device({.stream = Runtime::Stream{}}).info().settings.at("graphs") == "false");
}

TEST_CASE("what does not fit is refused before it is allocated") {
  const Gpu device = make_gpu(0);
  const Index free = device.free_bytes().value();
  CHECK_THAT(refusal([&] { return device.allocate(free + 1); }, ErrorKind::cannot_run),
             ContainsSubstring("do not fit"));
  CHECK_THAT(refusal([&] { return train<float>(device, models::resnet50()); }, ErrorKind::cannot_run),
             ContainsSubstring("No batch fits"));
  CHECK(device.free_bytes() == free);
}

TEST_CASE("an address that vectors cannot load from is refused") {
  const Gpu device = make_gpu(0);
  Tensor<float> x(device, {9});
  const Op op(Activate{.count = 8});
  CHECK_THAT(refusal([&] { device.kernels(op).front().run({&op.operands(), {x.data(), x.data() + 1}}); }),
             ContainsSubstring("the address of y must be a multiple of 16"));
}

TEST_CASE("a step is one graph, which gives what its launches give, and waits for nothing") {
  std::vector<Numbers> weights;
  for (const bool graphs : {true, false}) {
    Gpu device = make_gpu(0, graphs);
    Model<Gpu, float> model(device, small_resnet(), {.optimizer = {.kind = OptimizerKind::adam}});
    Plan plan = model.plan(Mode::training, 2);
    const emulator::Controls before = controls();
    plan.run();
    CHECK((controls().launches - before.launches == 1) == graphs);
    CHECK(controls().waits == before.waits);
    model.set_learning_rate(0.1);  // Neither this nor Adam's count of steps is frozen into the graph.
    plan.run();
    weights.push_back(numbers(model.weights()));
  }
  CHECK(distance(weights[0], weights[1]) < 1e-5);
}

TEST_CASE("each optimizer is one launch") {
  const Gpu device = make_gpu(0);
  for (const char* const text : {"sgd count=5000 momentum=0.9", "adam count=5000"}) {
    const detail::OpBuffers buffers(device, parse_op(text));
    const Kernel kernel = device.kernels(buffers.op()).front();
    const Index before = controls().launches;
    detail::BoundKernel(kernel, buffers, detail::Placement::apart)();
    CHECK(controls().launches == before + 1);
  }
}

TEST_CASE("a step that cannot be captured runs kernel by kernel, and says so") {
  Device device({.device = 0});
  const Gpu whole = make_gpu({.stream = device.stream(), .vendor = false}, {});
  device.registry().add_any(
      [&](const Op& op) {
        Kernels kernels = whole.kernels(op);
        kernels[0].run = [&, run = kernels[0].run](const Arguments& arguments) {
          run(arguments);
          whole.synchronize();
        };
        return Kernels{kernels[0]};
      },
      [&](const Op& op) { return whole.supports(op); });
  const Result result = train<float>(device, small_mlp(), {.batch = 2, .steps = 2, .roofline = false});
  CHECK(result.status == Status::ok);
  CHECK_THAT(all_warnings(result), ContainsSubstring("could not be captured"));
}

TEST_CASE("a capture has a stream of its own, unless the user may have kept the usual one") {
  const Device device;
  Runtime::Stream captured = nullptr;
  const auto work = [&] { captured = device.stream(); };
  CHECK(device.capture(work));
  CHECK(captured != device.stream());
  CHECK(device.capture(work));
  CHECK(captured == device.stream());
}

TEST_CASE("the launches that describe counts are those of our kernels") {
  const AnyBackend device = make_gpu(0);
  std::vector<Op> ops{parse_op("pick-token capacity=2 vocabulary=4096"),
                      parse_op("pick-token capacity=2 vocabulary=4097")};
  RandomOps random(5);
  for (int round = 0; round < 6; ++round) std::ranges::copy(random.one_of_each(), std::back_inserter(ops));
  for (const Op& op : ops) {
    if (op.flops()) continue;  // These have several candidates.
    const Kernel kernel = device.kernels(op).front();
    detail::OpBuffers buffers(device, op);
    buffers.resize_workspace(kernel.workspace_bytes);
    const detail::TimedInputs inputs(buffers, 1);
    const Index before = controls().launches;
    detail::BoundKernel(kernel, buffers, detail::Placement::apart)();
    INFO(op.text());
    CHECK(controls().launches - before == detail::gpu::cost_of(op).launches);
    device.synchronize();
  }
}

TEST_CASE("a GPU's cost counts each cast, and each further pass over a tensor") {
  const auto cost = [](const char* text) {
    const Op op = parse_op(text, DType::f16);
    const detail::gpu::Cost all = detail::gpu::cost_of(op);
    return std::pair(all.launches, all.bytes - op.bytes());
  };
  using Pair = std::pair<Index, Index>;
  CHECK(cost("matmul 10x20x30 residual activation=relu") == Pair{1, 0});
  CHECK(cost("matmul 10x20x30 b_dtype=f32 bias activation=gelu") == Pair{4, 4 * (600 + 20 + 200)});
  CHECK(cost("matmul 10x20x30 activation=gelu-tanh") == Pair{1, 0});
  CHECK(cost("matmul 10x20x30 activation=gelu-tanh dtype=f32") == Pair{2, 8 * 200});
  CHECK(cost("matmul 10x20x30 derivative=gelu-tanh") == Pair{2, 4 * 200});
  CHECK(cost("conv ic8ih8oc8kh3 pass=backward-weights weights_dtype=f32") == Pair{2, 4 * 576});
  CHECK(cost("int4-matmul 128x16x128") == Pair{1, 0});
  CHECK(cost("int4-matmul 129x16x128") == Pair{2, 4 * 16 * 128});
  CHECK(cost("batch-norm-backward rows=100 channels=8") == Pair{3, 4 * 800});
}

TEST_CASE("device time leaves the host's work out, and end-to-end time has it") {
  Device device;
  const Index holds = controls().holds;
  const Result result = measure(
      device, "launch",
      [&] {
        nap(2000);
        enqueue_nap(device, 0);
      },
      brief);
  CHECK(controls().holds > holds);
  CHECK(result.clock == "device");
  CHECK(result.end_to_end_seconds.value() >= 0.002);
  CHECK(result.seconds.min.value() < *result.end_to_end_seconds);
  CHECK(infer<float>(make_gpu(0), small_mlp(), {.steps = 2, .warmup = 0, .roofline = false})
            .end_to_end_seconds.has_value());
}

TEST_CASE("a hold keeps the stream waiting until it is released, or for 5 ms") {
  const Device device;
  const std::function<bool()> release = device.hold();
  const auto start = std::chrono::steady_clock::now();
  device.synchronize();
  CHECK(detail::seconds_since(start) >= 0.005);
  CHECK(!release());
  CHECK(device.hold()());
}

TEST_CASE("a body that waits for the device is timed all the same, and holds are given up") {
  Device device;
  const Index holds = controls().holds;
  const Result result = measure(device, "waits",
                                [&] {
                                  enqueue_nap(device, 100);
                                  device.synchronize();
                                },
                                {.min_samples = 100, .max_samples = 100, .max_warmup_seconds = 0});
  CHECK(result.seconds.samples.size() == 100);
  CHECK(controls().holds - holds < 70);
  CHECK_THAT(all_warnings(result), ContainsSubstring("includes waiting for the host"));
}

TEST_CASE("a launch that was refused fails the result") {
  const Restore restore;
  Device device;
  const Result result = measure(device, "refused", [] { controls().failed_launch = true; }, brief);
  CHECK(result.status == Status::failed);
  CHECK_THAT(result.reason, ContainsSubstring("launch failed"));
}

TEST_CASE("a slow clock is recorded and flagged, and no sample is discarded") {
  const Restore restore;
  Device device;
  const auto timed = [&] {
    return measure(device, "nap", [&] { enqueue_nap(device, 50); }, {.max_seconds = 0.05, .min_samples = 9});
  };
  CHECK(!timed().clock_hertz);
  controls().clock_hertz = [] { return 0.58e9; };
  const Result slow = timed();
  CHECK(slow.seconds.samples.size() >= 9);
  CHECK(slow.clock_hertz == 0.58e9);
  CHECK_THAT(all_warnings(slow), ContainsSubstring("58% of its top clock"));
  CHECK_THAT(all_warnings(infer<float>(make_gpu(0), small_mlp(), {.steps = 2, .roofline = false})),
             ContainsSubstring("58%"));
  controls().clock_hertz = [] { return 0.99e9; };
  CHECK_THAT(all_warnings(timed()), !ContainsSubstring("clock"));

  detail::ClockLog log;
  for (const double hertz : {1e9, 1e9, 0.97e9, 0.95e9, 0.9e9, 0.9e9}) log.add(0, ClockReading{hertz, 1e9});
  Warnings warnings;
  log.add_warning_to(warnings);
  CHECK_THAT(warnings.at(0), ContainsSubstring("dropped from 1.00 GHz to 900 MHz"));
}

TEST_CASE("flushing the cache writes twice its size") {
  const Device device;
  const Index free = device.free_bytes().value();
  device.flush_cache();
  device.flush_cache();
  CHECK(free - device.free_bytes().value() == 2 * device.info().cache_bytes.value());
}

TEST_CASE("a meter laps a stream without waiting, and reuses its events") {
  const Device device;
  Meter meter("frames");
  const emulator::Controls before = controls();
  for (int frame = 0; frame < 3; ++frame) {
    const auto lap = meter.lap(device, 4);
    enqueue_nap(device, 1000);
  }
  meter.lap(device).cancel();
  CHECK(meter.result().laps == 0);
  CHECK(controls().waits == before.waits);
  device.synchronize();
  const Result result = meter.result();
  CHECK(result.laps == 3);
  CHECK(result.clock == "device");
  CHECK(result.seconds.min >= 0.001);
  CHECK(result.loop_seconds >= 0.003);
  CHECK(result.items_per_second == Approx(12 / result.loop_seconds.value()));
  for (int frame = 0; frame < 50; ++frame) {
    meter.lap(device).stop();
    device.synchronize();
  }
  CHECK(meter.result().laps == 53);
  CHECK(controls().events - before.events == 8);
}

TEST_CASE("a roof for 16 bits or TF32 comes from matrix units, or is absent") {
  const auto roofs = [](int model, DType dtype, Math math = Math::ieee) {
    return measure_roofs(make_gpu(model), dtype, {0.001, math});
  };
  CHECK(roofs(1, DType::f32).flops_per_second > 0);
  CHECK(roofs(1, DType::f32).peak_flops_per_second == 2 * 128 * 1e9);
  CHECK(!roofs(1, DType::f16).flops_per_second);
  CHECK(!roofs(2, DType::f32, Math::tf32).flops_per_second);
  CHECK(roofs(0, DType::f32, Math::tf32).flops_per_second > 0);
  CHECK(roofs(3, DType::bf16).flops_per_second > 0);
}

TEST_CASE("the probe of bandwidth stays within its bytes, and leaves them as they were") {
  const Gpu device = make_gpu(1);
  const std::vector<std::uint8_t> bytes(5 * Stream::unit_bytes, 0x3c);
  Tensor<std::uint8_t> x(device, {std::ssize(bytes)}, bytes);
  const Op op(Stream{x.count(), 3, true});
  device.kernels(op).at(0).run({&op.operands(), {x.data()}});
  CHECK(x.download() == bytes);
}

TEST_CASE("an AMD GPU's peak is given only where its attributes settle it") {
  detail::gpu::Chip vega;
  detail::gpu::set_amd_architecture(vega, "gfx906:sramecc+:xnack-", 512e9);
  CHECK(vega.architecture == "gfx906");
  CHECK(vega.matrix_types.empty());
  CHECK(vega.flops_per_clock.at("f32") * 60 * 1.75e9 == Approx(13.44e12));  // A Radeon VII.
  CHECK(vega.peak_bytes_per_second == 1024e9);
  detail::gpu::Chip navi;
  detail::gpu::set_amd_architecture(navi, "gfx1100", 60e9);
  CHECK(navi.flops_per_clock.at("f16") * 48 * 2.5e9 == Approx(122.88e12));  // An RX 7900 XTX.
  CHECK(!navi.peak_bytes_per_second);
  CHECK(navi.cache_bytes >= Index{96} << 20);
}

TEST_CASE("the peaks of AMD's data-centre GPUs are the published ones") {
  const auto chip = [](const char* target) {
    detail::gpu::Chip described;
    detail::gpu::set_amd_architecture(described, target, 0);
    return described;
  };
  const detail::gpu::Chip mi300x = chip("gfx942:sramecc+:xnack-");
  CHECK(mi300x.matrix_types.contains("tf32"));
  CHECK(mi300x.flops_per_clock.at("tf32") * 304 * 2.1e9 == Approx(653.7e12).epsilon(1e-3));
  const detail::gpu::Chip mi355x = chip("gfx950");
  CHECK(!mi355x.matrix_types.contains("tf32"));
  CHECK(mi355x.flops_per_clock.at("f32") * 256 * 2.4e9 == Approx(157.3e12).epsilon(1e-3));
  CHECK(mi355x.flops_per_clock.at("bf16") * 256 * 2.4e9 == Approx(2.5e15).epsilon(1e-2));
  CHECK(chip("gfx1170").flops_per_clock.empty());
}

TEST_CASE("a grid for HIP has every block, and less than 2^32 threads along an axis") {
  using detail::gpu::AmdGrid;
  const Index blocks = GENERATE(1, 70'000, (1 << 24) - 1, 1 << 24, (1 << 24) + 1, 0x7fff0000);
  const AmdGrid grid(blocks, 256);
  CHECK(Index{grid.columns} * 256 < Index{1} << 32);
  CHECK(grid.rows < 1U << 16U);
  CHECK((grid.rows == 1 ? grid.columns == blocks : grid.columns == AmdGrid::row_blocks));
  CHECK(Index{grid.columns} * grid.rows >= blocks);
  CHECK(Index{grid.columns} * (grid.rows - 1) < blocks);
}

TEST_CASE("an AMD GPU's clock is read from its own sensor") {
  const Scratch root;
  root.write("sys/bus/pci/devices/0000:0a:00.0/hwmon/hwmon3/freq1_input", "1450000000\n");
  CHECK(detail::gpu::amd_clock_hertz("0000:0A:00.0", detail::Sysfs((root / "sys").string())) == 1.45e9);
  CHECK(!detail::gpu::amd_clock_hertz("0000:0b:00.0", detail::Sysfs((root / "sys").string())));
}

}  // namespace flopwatch::test::gpu_device_test
