#include "emulator/runtime.hpp"

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <cstring>
#include <exception>
#include <memory>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "emulator/memory.hpp"
#include "flopwatch/backends/gpu/launches.hpp"

namespace flopwatch::test::emulator {

using Queue = std::vector<std::function<void()>>;

struct StreamState {
  int device = 0;
  Queue queue{};
  std::optional<Queue> captured{};
  std::vector<GpuKernel> captured_kernels{};
};

struct EventState {
  using Moment = std::optional<std::chrono::steady_clock::time_point>;

  StreamState* stream = nullptr;
  std::shared_ptr<Moment> moment{};
};

struct GraphState {
  Queue work;
};

namespace {

struct Driver {
  int current = 0;
  Memory memory;
  std::set<StreamState*> streams;
  std::exception_ptr fault;  ///< Of a kernel. The next wait throws it.

  void drain(StreamState& stream) noexcept {
    for (const std::function<void()>& work : std::exchange(stream.queue, {})) {
      try {
        work();
      } catch (...) {
        fault = std::current_exception();
      }
    }
    memory.set_all(false);
  }

  void require_no_capture() const {
    for (const StreamState* const stream : streams) {
      if (stream->captured) detail::cannot_run("nothing may allocate or wait during a capture");
    }
  }
};

Driver& driver() {
  static Driver only;
  return only;
}

GpuKernel with_occupancy(GpuKernel kernel, int warp_width) {
  if (!kernel.block_threads) return kernel;
  const Index threads = *kernel.block_threads;
  const Index resident = std::min({2048 / threads, 65536 / (threads * kernel.registers.value_or(1)),
                                   65536 / std::max<Index>(kernel.shared_bytes.value_or(0), 1)});
  kernel.occupancy = detail::gpu::occupancy_of(static_cast<int>(resident), threads, {warp_width, 2048});
  return kernel;
}

}  // namespace

Controls& controls() {
  static Controls only;
  return only;
}

int Runtime::current_device() { return driver().current; }
void Runtime::set_device(int device) { driver().current = device; }
void Runtime::restore_device(int device) noexcept { driver().current = device; }

detail::gpu::Chip Runtime::chip(int device) {
  const Model& model = models.at(detail::to_size(device));
  detail::gpu::Chip chip{.name = std::string(model.name),
                         .architecture = "emulated",
                         .processors = 2,
                         .warp_width = model.warp_width,
                         .cache_bytes = 1 << 16,
                         .memory_bytes = controls().memory_bytes,
                         .top_clock_hertz = 1e9,
                         .settle_seconds = 0,
                         .flops_per_clock = {{"f32", 128}}};
  if (model.units != Units::none) chip.matrix_types = {"f16", "bf16"};
  if (model.units == Units::tensor_cores) chip.matrix_types.insert("tf32");
  if (model.units == Units::cdna) chip.matrix_types.insert("f32");
  if (model.units == Units::wide_cdna) chip.matrix_types.insert({"f32", "tf32"});
  return chip;
}

std::optional<double> Runtime::clock_hertz(const detail::gpu::Chip& /*chip*/) {
  return controls().clock_hertz ? controls().clock_hertz() : std::nullopt;
}

Index Runtime::free_bytes() { return controls().memory_bytes - driver().memory.used_bytes(); }

/// As a driver that spills into host memory, it never refuses.
void* Runtime::allocate(Index bytes) {
  driver().require_no_capture();
  return driver().memory.allocate(bytes);
}

void Runtime::release(void* memory) noexcept {
  for (StreamState* const stream : driver().streams) driver().drain(*stream);
  driver().memory.release(memory);
}

Runtime::Stream Runtime::make_stream() {
  return *driver().streams.insert(new StreamState{driver().current}).first;
}

void Runtime::destroy_stream(Stream stream) noexcept {
  driver().drain(*stream);
  driver().streams.erase(stream);
  delete stream;
}

void Runtime::synchronize(Stream stream) {
  driver().require_no_capture();
  ++controls().waits;
  driver().drain(*stream);
  if (driver().fault) std::rethrow_exception(std::exchange(driver().fault, nullptr));
}

void Runtime::require_no_failed_launch() {
  if (std::exchange(controls().failed_launch, false)) detail::cannot_run("an earlier kernel launch failed");
}

void Runtime::enqueue(Stream stream, std::function<void()> work) {
  if (stream->device != driver().current)
    throw std::logic_error("the stream's device is not the current one");
  (stream->captured ? *stream->captured : stream->queue).push_back(std::move(work));
}

void Runtime::fill(Stream stream, void* target, std::uint8_t byte, Index bytes) {
  enqueue(stream, [=] {
    driver().memory.open(target, bytes);
    std::memset(target, byte, detail::to_size(bytes));
  });
}

void Runtime::upload(Stream stream, void* target, const void* source, Index bytes) {
  enqueue(stream, [=] {
    driver().memory.open(target, bytes);
    std::memcpy(target, source, detail::to_size(bytes));
  });
}

void Runtime::download(Stream stream, void* target, const void* source, Index bytes) {
  enqueue(stream, [=] {
    driver().memory.open(source, bytes);
    std::memcpy(target, source, detail::to_size(bytes));
  });
}

void Runtime::copy(Stream stream, void* target, const void* source, Index bytes) {
  enqueue(stream, [=] { driver().memory.open(source, bytes); });
  upload(stream, target, source, bytes);
}

void Runtime::launch(Stream stream, std::function<void()> work, const GpuKernel& kernel) {
  if (stream->captured) {
    const int warp_width = models.at(detail::to_size(stream->device)).warp_width;
    stream->captured_kernels.push_back(with_occupancy(kernel, warp_width));
  } else {
    ++controls().launches;
  }
  enqueue(stream, [work = std::move(work)] {
    std::fenv_t flags{};  // A device's arithmetic raises none of the host's.
    std::fegetenv(&flags);
    driver().memory.set_all(true);
    work();
    std::fesetenv(&flags);
  });
}

Runtime::Event Runtime::make_event() {
  ++controls().events;
  return new EventState;
}

void Runtime::destroy_event(Event event) noexcept { delete event; }

void Runtime::record(Stream stream, Event event) {
  *event = {stream, std::make_shared<EventState::Moment>()};
  enqueue(stream, [moment = event->moment] { *moment = std::chrono::steady_clock::now(); });
}

bool Runtime::is_done(Event event) { return event->moment->has_value(); }

double Runtime::seconds_between(Event first, Event second) {
  if (!is_done(second)) synchronize(second->stream);
  return std::chrono::duration<double>(second->moment->value() - first->moment->value()).count();
}

void Runtime::begin_capture(Stream stream) {
  stream->captured.emplace();
  stream->captured_kernels.clear();
}

void Runtime::abandon_capture(Stream stream) noexcept { stream->captured.reset(); }
Runtime::Graph Runtime::end_capture(Stream stream) {
  return new GraphState{std::exchange(stream->captured, std::nullopt).value()};
}

std::vector<GpuKernel> Runtime::end_inspection(Stream stream) {
  stream->captured.reset();
  return std::exchange(stream->captured_kernels, {});
}

void Runtime::launch_graph(Stream stream, Graph graph) {
  ++controls().launches;
  for (const std::function<void()>& work : graph->work) enqueue(stream, work);
}

void Runtime::destroy_graph(Graph graph) noexcept { delete graph; }

}  // namespace flopwatch::test::emulator
