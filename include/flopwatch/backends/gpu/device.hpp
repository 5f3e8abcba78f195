#pragma once

// A GPU's memory, stream and events, over a vendor's Runtime. This file is plain C++.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/backends/gpu/hold.hpp"
#include "flopwatch/backends/gpu/launches.hpp"
#include "flopwatch/device/backend.hpp"
#include "flopwatch/harness/clock_log.hpp"
#include "flopwatch/harness/queue_laps.hpp"
#include "flopwatch/kernels/gpu/chip.hpp"

namespace flopwatch {

template <class Stream>
struct GpuOptions {
  std::optional<int> device{};  ///< Unset: the current one.
  /// A stream of yours on that device, which must outlive the backend. Unset: a blocking one of its own.
  std::optional<Stream> stream{};
  bool graphs = true;        ///< Each step of a model is one graph. The default stream cannot capture one.
  bool vendor = true;        ///< Whether the vendor's libraries are used.
  bool vendor_only = false;  ///< Leaves out our own matmul and convolution, so that nothing falls back.
};

namespace detail::gpu {

/// Makes a device current, and then the one before it again.
template <class Runtime>
class DeviceScope {
 public:
  explicit DeviceScope(int device) : before_(Runtime::current_device()), changed_(before_ != device) {
    if (changed_) Runtime::set_device(device);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (changed_) Runtime::restore_device(before_);
  }

 private:
  int before_;
  bool changed_;
};

/// Copies are handles to the same stream.
template <class Runtime>
class Device {
 public:
  using Stream = typename Runtime::Stream;
  using Event = std::shared_ptr<std::remove_pointer_t<typename Runtime::Event>>;
  using Options = GpuOptions<Stream>;

  Device() : Device(Options{}) {}

  /// Throws cannot_run if there is no driver, or no such device.
  explicit Device(const Options& options) : state_(std::make_shared<State>(options)) {}

  [[nodiscard]] Stream stream() const {
    state_->is_shared = true;
    return state_->stream;
  }
  [[nodiscard]] int ordinal() const { return state_->ordinal; }
  [[nodiscard]] const DeviceInfo& info() const { return state_->info; }

  [[nodiscard]] std::optional<Index> free_bytes() const {
    const Scope scope(ordinal());
    return Runtime::free_bytes();
  }

  /// Some drivers would go on into host memory, where a benchmark measures the bus. So it asks first.
  [[nodiscard]] DeviceMemory allocate(Index bytes) const {
    const Scope scope(ordinal());
    if (const Index free = Runtime::free_bytes(); bytes > free) {
      cannot_run(format_bytes(bytes), " do not fit on ", printable(info().device), ", where ",
                 format_bytes(free), " are free; use smaller sizes");
    }
    return {Runtime::allocate(bytes < 1 ? 1 : bytes), Runtime::release};
  }

  void fill(void* target, std::uint8_t byte, Index bytes) const {
    const Scope scope(ordinal());
    if (bytes > 0) Runtime::fill(active_stream(), target, byte, bytes);
  }

  /// It waits, since a copy from pinned memory would read the source later.
  void upload(void* target, const void* source, Index bytes) const {
    const Scope scope(ordinal());
    if (bytes > 0) Runtime::upload(active_stream(), target, source, bytes);
    Runtime::synchronize(active_stream());
  }

  void download(void* target, const void* source, Index bytes) const {
    const Scope scope(ordinal());
    if (bytes > 0) Runtime::download(active_stream(), target, source, bytes);
    Runtime::synchronize(active_stream());
  }

  void synchronize() const {
    check_launches();
    const Scope scope(ordinal());
    Runtime::synchronize(active_stream());
  }

  [[nodiscard]] Event make_event() const {
    const Scope scope(ordinal());
    return {Runtime::make_event(), Runtime::destroy_event};
  }

  void record(Event& event) const {
    const Scope scope(ordinal());
    Runtime::record(active_stream(), event.get());
  }

  [[nodiscard]] double seconds_between(const Event& first, const Event& second) const {
    const Scope scope(ordinal());
    return Runtime::seconds_between(first.get(), second.get());
  }

  /// Does not wait.
  [[nodiscard]] bool is_done(const Event& event) const {
    const Scope scope(ordinal());
    return Runtime::is_done(event.get());
  }

  /// Enqueues enough writes to push everything else out of L2. As a set-up, it gives each call a cold cache.
  void flush_cache() const {
    const Index bytes = 2 * info().cache_bytes.value_or(Index{128} << 20);
    if (!state_->flush) state_->flush = allocate(bytes);
    fill(state_->flush.get(), 0, bytes);
  }

  [[nodiscard]] bool supports(const Op& op) const { return state_->registry.supports(op); }

  [[nodiscard]] Kernels kernels(const Op& op) const {
    return kernels_after([] { return Kernels{}; }, op);
  }

  /// Where a program adds kernels: for an op of its own, or further candidates for one of ours.
  [[nodiscard]] KernelRegistry& registry() {
    state_->is_shared = true;
    return state_->registry;
  }

  // The members that a backend may have beyond its concept: see docs/ops.md.

  [[nodiscard]] std::shared_ptr<void> make_current() const { return std::make_shared<Scope>(ordinal()); }

  /// A launch of yours that was refused would be timed as no work at all. Before HIP 7, any other call
  /// forgets it.
  void check_launches() const { Runtime::require_no_failed_launch(); }

  void copy(void* target, const void* source, Index bytes) const {
    const Scope scope(ordinal());
    Runtime::copy(active_stream(), target, source, bytes);
  }

  [[nodiscard]] std::function<bool()> hold() const {
    const Scope scope(ordinal());
    return Hold::on<Runtime>(active_stream());
  }

  [[nodiscard]] std::optional<ClockReading> read_clock() const {
    const std::optional<double> hertz = Runtime::clock_hertz(chip());
    if (!hertz || !chip().top_clock_hertz) return std::nullopt;
    return ClockReading{*hertz, *chip().top_clock_hertz};
  }

  [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const {
    if (!state_->graphs) return {};
    const Scope scope(ordinal());
    const Diversion diversion(*state_);
    Runtime::begin_capture(active_stream());
    try {
      work();
    } catch (...) {
      Runtime::abandon_capture(active_stream());
      throw;
    }
    using Graph = std::remove_pointer_t<typename Runtime::Graph>;
    return [state = state_,
            graph = std::shared_ptr<Graph>(Runtime::end_capture(active_stream()), Runtime::destroy_graph)] {
      const Scope current(state->ordinal);
      Runtime::launch_graph(state->stream, graph.get());
    };
  }

  /// Returns the kernels that `work` launches on the stream. It is captured as a graph, which never runs.
  [[nodiscard]] std::vector<GpuKernel> inspect(const std::function<void()>& work) const {
    if (!state_->graphs) cannot_run("graphs are off, as they are on the default stream and before HIP 5.6");
    const Scope scope(ordinal());
    const Diversion diversion(*state_);
    Runtime::begin_capture(active_stream());
    try {
      work();
      check_launches();
    } catch (...) {
      Runtime::abandon_capture(active_stream());
      Runtime::forget_failed_launch();  // Else the next timed call would be blamed for it.
      throw;
    }
    return merged_launches(Runtime::end_inspection(active_stream()));
  }

  /// The same for all copies.
  [[nodiscard]] const void* identity() const { return state_.get(); }

 protected:
  using Scope = DeviceScope<Runtime>;

  [[nodiscard]] const Chip& chip() const { return state_->chip; }
  [[nodiscard]] DeviceInfo& own_info() { return state_->info; }

  /// Work must read this each time that it is enqueued, since a capture changes it.
  [[nodiscard]] const Stream& active_stream() const { return state_->stream; }

  /// Returns those that `provide` gives, and then those of the registry. Each runs with this device current.
  [[nodiscard]] Kernels kernels_after(const std::function<Kernels()>& provide, const Op& op) const {
    const Scope scope(ordinal());
    Kernels all = state_->registry.kernels(op, provide());
    for (Kernel& kernel : all) {
      kernel.run = [state = state_, run = std::move(kernel.run)](const Arguments& arguments) {
        require_aligned(arguments);
        const Scope current(state->ordinal);
        run(arguments);
      };
      if (!kernel.packing) continue;
      kernel.packing->run = [state = state_, run = std::move(kernel.packing->run)](const void* source,
                                                                                   void* packed) {
        const Scope current(state->ordinal);
        run(source, packed);
      };
    }
    return all;
  }

 private:
  struct State {
    explicit State(const Options& options)
        : ordinal(choose(options.device)),
          chip(Runtime::chip(ordinal)),
          info(info_of(chip)),
          graphs(options.graphs && Runtime::has_graphs() && options.stream != std::optional(Stream{})),
          is_shared(options.stream.has_value()) {
      info.number = ordinal;
      if (!graphs) info.settings["graphs"] = "false";
      const Scope scope(ordinal);
      if (!options.stream) own_stream = {Runtime::make_stream(), Runtime::destroy_stream};
      stream = options.stream.value_or(own_stream.get());
    }

    int ordinal;
    Chip chip;
    DeviceInfo info;
    bool graphs;
    std::atomic<bool> is_shared;  ///< Whether code of the user's may enqueue work.
    std::shared_ptr<std::remove_pointer_t<Stream>> own_stream;
    std::shared_ptr<std::remove_pointer_t<Stream>> capture_stream;
    Stream stream{};
    DeviceMemory flush;
    KernelRegistry registry;  ///< Last, since it may hold handles that must go before the stream.
  };

  /// Sends work to the runtime's stream for captures, while it lives. A user's code may have kept the usual
  /// stream, and its work would then be missing from the graph, so a stream that is shared is not changed.
  class Diversion {
   public:
    explicit Diversion(State& state) : state_(&state), usual_(state.stream) {
      if (state.is_shared) return;
      if (!state.capture_stream) {
        if (const std::optional<Stream> made = Runtime::make_capture_stream())
          state.capture_stream = {*made, Runtime::destroy_stream};
      }
      if (state.capture_stream) state.stream = state.capture_stream.get();
    }
    Diversion(const Diversion&) = delete;
    Diversion& operator=(const Diversion&) = delete;
    ~Diversion() { state_->stream = usual_; }

   private:
    State* state_;
    Stream usual_;
  };

  static int choose(std::optional<int> asked) {
    if (asked.value_or(0) < 0) bad_input("the device is ", asked.value_or(0), "; devices count from 0");
    const int count = Runtime::device_count();
    if (asked.value_or(0) >= count)
      cannot_run("there is no device ", asked.value_or(0), "; the ", Runtime::name, " backend sees ", count);
    return asked ? *asked : Runtime::current_device();
  }

  static DeviceInfo info_of(const Chip& chip) {
    DeviceInfo info{.backend = std::string(Runtime::name),
                    .device = chip.name,
                    .clock = "device",
                    .libraries = Runtime::versions(),
                    .cache_bytes = chip.cache_bytes,
                    .architecture = chip.architecture,
                    .memory_bytes = chip.memory_bytes,
                    .peak_bytes_per_second = chip.peak_bytes_per_second,
                    .settle_seconds = chip.settle_seconds,
                    .pci_address = chip.pci_address,
                    .kind = Runtime::kind};
    const std::optional<double> hertz = std::max(chip.top_clock_hertz, chip.clock_limit_hertz);
    if (!hertz) return info;
    for (const auto& [type, flops] : chip.flops_per_clock)
      info.peak_flops_per_second[type] = flops * static_cast<double>(chip.processors) * *hertz;
    return info;
  }

  static void require_aligned(const Arguments& arguments) {
    for (std::size_t i = 0; i < arguments.operands->size(); ++i) {
      if (reinterpret_cast<std::uintptr_t>(arguments.pointers[i]) % 16 != 0)
        bad_input("the address of ", (*arguments.operands)[i].name, " must be a multiple of 16 on a GPU");
    }
  }

  std::shared_ptr<State> state_;
};

}  // namespace detail::gpu
}  // namespace flopwatch
