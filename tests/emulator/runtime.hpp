#pragma once

// A third runtime beside CUDA's and HIP's. Its queues run only when something waits for them, and it throws
// std::logic_error for what a real one would refuse.

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/grid.hpp"
#include "flopwatch/core/counters.hpp"
#include "flopwatch/core/device_kind.hpp"
#include "flopwatch/kernels/gpu/chip.hpp"

namespace flopwatch::test::emulator {

enum class Units : std::uint8_t { none, tensor_cores, cdna, rdna3, rdna4, wide_cdna };

struct Model {
  std::string_view name;
  int warp_width;
  Order order;
  Units units;
};

/// The devices, by their numbers. They have each warp width in each order.
inline constexpr std::array<Model, 6> models{
    {{"warp 32, rising, tensor cores", 32, Order::rising, Units::tensor_cores},
     {"warp 64, falling, no matrix units", 64, Order::falling, Units::none},
     {"warp 64, rising, CDNA", 64, Order::rising, Units::cdna},
     {"warp 32, falling, RDNA 3", 32, Order::falling, Units::rdna3},
     {"warp 32, rising, RDNA 4", 32, Order::rising, Units::rdna4},
     {"warp 64, falling, TF32 of CDNA 3 and 16 bits of CDNA 4", 64, Order::falling, Units::wide_cdna}}};

/// What a test sets and reads.
struct Controls {
  Index memory_bytes =
      Index{120} << 20;  ///< Too little for the probes of the memory roofs, which would take long.
  std::function<std::optional<double>()> clock_hertz{};
  bool failed_launch = false;
  Index launches = 0;  ///< Of kernels and graphs, outside a capture.
  Index waits = 0;
  Index events = 0;
  Index holds = 0;
};

Controls& controls();

struct Runtime {
  using Stream = struct StreamState*;
  using Event = struct EventState*;
  using Graph = struct GraphState*;

  static constexpr std::string_view name = "emulator";
  static constexpr DeviceKind kind = DeviceKind::other;

  static int device_count() { return static_cast<int>(models.size()); }
  static int current_device();
  static void set_device(int device);
  static void restore_device(int device) noexcept;
  static detail::gpu::Chip chip(int device);
  static std::map<std::string, std::string> versions() { return {}; }
  static std::optional<double> clock_hertz(const detail::gpu::Chip& chip);

  static Index free_bytes();
  static void* allocate(Index bytes);
  static void release(void* memory) noexcept;

  static Stream make_stream();
  static std::optional<Stream> make_capture_stream() { return make_stream(); }
  static void destroy_stream(Stream stream) noexcept;
  static void synchronize(Stream stream);
  static void require_no_failed_launch();
  static void forget_failed_launch() noexcept { controls().failed_launch = false; }

  static void fill(Stream stream, void* target, std::uint8_t byte, Index bytes);
  static void upload(Stream stream, void* target, const void* source, Index bytes);
  static void download(Stream stream, void* target, const void* source, Index bytes);
  static void copy(Stream stream, void* target, const void* source, Index bytes);

  /// Enqueues work that may touch all of the device's memory. An inspection finds `kernel`, with the
  /// occupancy of a multiprocessor that has 2048 threads, 65536 registers and 64 KiB of shared memory.
  static void launch(Stream stream, std::function<void()> work, const GpuKernel& kernel = {});

  template <void (*Function)(void*)>
  static void call_on_host(Stream stream, void* data) {
    ++controls().holds;
    enqueue(stream, [data] { Function(data); });
  }

  static Event make_event();
  static void destroy_event(Event event) noexcept;
  static void record(Stream stream, Event event);
  static bool is_done(Event event);
  static double seconds_between(Event first, Event second);

  static bool has_graphs() { return true; }
  static void begin_capture(Stream stream);
  static void abandon_capture(Stream stream) noexcept;
  static Graph end_capture(Stream stream);
  static std::vector<GpuKernel> end_inspection(Stream stream);
  static void launch_graph(Stream stream, Graph graph);
  static void destroy_graph(Graph graph) noexcept;

 private:
  static void enqueue(Stream stream, std::function<void()> work);
};

}  // namespace flopwatch::test::emulator
