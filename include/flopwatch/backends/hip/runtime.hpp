#pragma once

// The HIP runtime, with each call checked. This file is plain C++.

#include <hip/hip_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/backends/gpu/amd_facts.hpp"
#include "flopwatch/backends/hip/error.hpp"
#include "flopwatch/backends/hip/graph_kernels.hpp"
#include "flopwatch/core/device_kind.hpp"

namespace flopwatch::detail::hip {

struct Runtime {
  using Stream = hipStream_t;
  using Event = hipEvent_t;
  using Graph = hipGraphExec_t;

  static constexpr std::string_view name = "hip";
  static constexpr DeviceKind kind = DeviceKind::amd_gpu;

  static int device_count() {
    int count = 0;
    const hipError_t status = hipGetDeviceCount(&count);
    dismiss(status);
    if (status == hipSuccess && count > 0) return count;
    cannot_run("no HIP device was found (", hipGetErrorName(status == hipSuccess ? hipErrorNoDevice : status),
               "); check the amdgpu driver, your access to /dev/kfd, and HIP_VISIBLE_DEVICES");
  }

  static int current_device() {
    int device = 0;
    require(hipGetDevice(&device), "hipGetDevice");
    return device;
  }
  static void set_device(int device) { require(hipSetDevice(device), "hipSetDevice"); }
  static void restore_device(int device) noexcept { dismiss(hipSetDevice(device)); }

  static gpu::Chip chip(int device) {
    hipDeviceProp_t properties{};
    require(hipGetDeviceProperties(&properties, device), "hipGetDeviceProperties");
    std::array<char, 32> address{};
    require(hipDeviceGetPCIBusId(address.data(), static_cast<int>(address.size()), device),
            "hipDeviceGetPCIBusId");
    gpu::Chip chip{.name = static_cast<const char*>(properties.name),
                   .pci_address = address.data(),
                   .processors = properties.multiProcessorCount,
                   .warp_width = properties.warpSize,
                   .memory_bytes = static_cast<Index>(properties.totalGlobalMem)};
    if (properties.l2CacheSize > 0) chip.cache_bytes = properties.l2CacheSize;
    if (properties.clockRate > 0) chip.top_clock_hertz = 1e3 * properties.clockRate;
    gpu::set_amd_architecture(chip, static_cast<const char*>(properties.gcnArchName),
                              1e3 * properties.memoryClockRate * properties.memoryBusWidth / 8);
    if (chip.name.empty()) chip.name = chip.architecture;
    return chip;
  }

  static std::map<std::string, std::string> versions() {
    const int number = version();
    return {{"HIP", concat(number / 10'000'000, '.', number / 100'000 % 100, '.', number % 100'000)}};
  }

  static std::optional<double> clock_hertz(const gpu::Chip& chip) {
    return gpu::amd_clock_hertz(chip.pci_address);
  }

  static Index free_bytes() {
    std::size_t free = 0;
    std::size_t total = 0;
    require(hipMemGetInfo(&free, &total), "hipMemGetInfo");
    return static_cast<Index>(free);
  }
  static void* allocate(Index bytes) {
    void* memory = nullptr;
    require(hipMalloc(&memory, to_size(bytes)), "hipMalloc");
    return memory;
  }
  static void release(void* memory) noexcept { dismiss(hipFree(memory)); }

  static Stream make_stream() {
    Stream stream = nullptr;
    require(hipStreamCreate(&stream), "hipStreamCreate");
    return stream;
  }
  /// MIOpen cannot change its stream without allocating, so the backend's own is captured.
  static std::optional<Stream> make_capture_stream() { return std::nullopt; }
  static void destroy_stream(Stream stream) noexcept { dismiss(hipStreamDestroy(stream)); }
  static void synchronize(Stream stream) { require(hipStreamSynchronize(stream), "hipStreamSynchronize"); }
  static void require_no_failed_launch() {
    require(hipGetLastError(), "an earlier HIP call or kernel launch");
  }
  static void forget_failed_launch() noexcept { static_cast<void>(hipGetLastError()); }

  static void fill(Stream stream, void* target, std::uint8_t byte, Index bytes) {
    require(hipMemsetAsync(target, byte, to_size(bytes), stream), "hipMemsetAsync");
  }
  static void upload(Stream stream, void* target, const void* source, Index bytes) {
    require(hipMemcpyAsync(target, source, to_size(bytes), hipMemcpyHostToDevice, stream), "hipMemcpyAsync");
  }
  static void download(Stream stream, void* target, const void* source, Index bytes) {
    require(hipMemcpyAsync(target, source, to_size(bytes), hipMemcpyDeviceToHost, stream), "hipMemcpyAsync");
  }

  static void copy(Stream stream, void* target, const void* source, Index bytes) {
    require(hipMemcpyAsync(target, source, to_size(bytes), hipMemcpyDeviceToDevice, stream),
            "hipMemcpyAsync");
  }

  /// HIP 5 declares hipLaunchHostFunc, but has only the older call.
  template <void (*Function)(void*)>
  static void call_on_host(Stream stream, void* data) {
    const hipStreamCallback_t callback = [](hipStream_t, hipError_t, void* given) { Function(given); };
    require(hipStreamAddCallback(stream, callback, data, 0), "hipStreamAddCallback");
  }

  static Event make_event() {
    Event event = nullptr;
#ifdef hipEventDisableSystemFence  // Else each event writes the caches back, and empties them.
    require(hipEventCreateWithFlags(&event, hipEventDisableSystemFence), "hipEventCreateWithFlags");
#else
    require(hipEventCreate(&event), "hipEventCreate");
#endif
    return event;
  }
  static void destroy_event(Event event) noexcept { dismiss(hipEventDestroy(event)); }
  static void record(Stream stream, Event event) { require(hipEventRecord(event, stream), "hipEventRecord"); }

  static bool is_done(Event event) {
    const hipError_t status = hipEventQuery(event);
    if (status != hipErrorNotReady) require(status, "hipEventQuery");
    if (hipPeekAtLastError() == hipErrorNotReady) dismiss(status);
    return status == hipSuccess;
  }

  static double seconds_between(Event first, Event second) {
    float milliseconds = 0;
    require(hipEventSynchronize(second), "hipEventSynchronize");
    require(hipEventElapsedTime(&milliseconds, first, second), "hipEventElapsedTime");
    return 1e-3 * milliseconds;
  }

  /// Before 5.6, a graph may keep only the address of a launch's parameters, and misses MIOpen's launches.
  static bool has_graphs() { return version() >= 50'600'000; }
  static void begin_capture(Stream stream) {
    require(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal), "hipStreamBeginCapture");
  }
  static void abandon_capture(Stream stream) noexcept {
    hipGraph_t graph = nullptr;
    dismiss(hipStreamEndCapture(stream, &graph));
    if (graph != nullptr) dismiss(hipGraphDestroy(graph));
  }
  static Graph end_capture(Stream stream) {
    hipGraph_t graph = nullptr;
    require(hipStreamEndCapture(stream, &graph), "hipStreamEndCapture");
    Graph ready = nullptr;
    const hipError_t status = hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
    dismiss(hipGraphDestroy(graph));
    require(status, "hipGraphInstantiate");
    return ready;
  }
  /// Ends a capture, and gives its kernels in place of a graph.
  static std::vector<GpuKernel> end_inspection(Stream stream) {
    hipGraph_t graph = nullptr;
    require(hipStreamEndCapture(stream, &graph), "hipStreamEndCapture");
    const auto destroy = [](hipGraph_t captured) { dismiss(hipGraphDestroy(captured)); };
    const std::unique_ptr<std::remove_pointer_t<hipGraph_t>, decltype(destroy)> owner(graph, destroy);
    std::vector<GpuKernel> kernels;
    add_kernels_of(graph, stream, kernels);
    return kernels;
  }
  static void launch_graph(Stream stream, Graph graph) {
    require(hipGraphLaunch(graph, stream), "hipGraphLaunch");
  }
  static void destroy_graph(Graph graph) noexcept { dismiss(hipGraphExecDestroy(graph)); }

 private:
  static int version() {
    int number = 0;
    require(hipRuntimeGetVersion(&number), "hipRuntimeGetVersion");
    return number;
  }
};

}  // namespace flopwatch::detail::hip
