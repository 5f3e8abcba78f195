#pragma once

// The CUDA runtime, with each call checked. This file is plain C++.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/backends/cuda/chip.hpp"
#include "flopwatch/backends/cuda/context.hpp"
#include "flopwatch/backends/cuda/graph_kernels.hpp"
#include "flopwatch/core/device_kind.hpp"
#include "flopwatch/system/nvml.hpp"

namespace flopwatch::detail::cuda {

struct Runtime {
  using Stream = cudaStream_t;
  using Event = cudaEvent_t;
  using Graph = cudaGraphExec_t;

  static constexpr std::string_view name = "cuda";
  static constexpr DeviceKind kind = DeviceKind::nvidia_gpu;

  static int device_count() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    dismiss(status);
    if (status == cudaSuccess && count > 0) return count;
    if (status == cudaSuccess || status == cudaErrorNoDevice)
      cannot_run("no CUDA device was found; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    cannot_run("no CUDA device can be used, as the NVIDIA driver is missing, broken or too old for CUDA ",
               version_text(CUDART_VERSION), " (", cudaGetErrorName(status), "); check nvidia-smi");
  }

  static int current_device() {
    int device = 0;
    require(cudaGetDevice(&device), "cudaGetDevice");
    return device;
  }
  static void set_device(int device) { require(cudaSetDevice(device), "cudaSetDevice"); }
  static void restore_device(int device) noexcept { return_to_device(device); }

  static gpu::Chip chip(int device) { return chip_of(device); }

  static std::map<std::string, std::string> versions() {
    int runtime = 0;
    int driver = 0;
    require(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
    require(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
    return {{"CUDA", version_text(runtime)}, {"CUDA driver", version_text(driver)}};
  }

  static std::optional<double> clock_hertz(const gpu::Chip& chip) {
    return nvml::Library::installed().clock_hertz(chip.pci_address);
  }

  static Index free_bytes() {
    std::size_t free = 0;
    std::size_t total = 0;
    require(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return static_cast<Index>(free);
  }
  static void* allocate(Index bytes) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, to_size(bytes)), "cudaMalloc");
    return memory;
  }
  static void release(void* memory) noexcept { dismiss(cudaFree(memory)); }

  static Stream make_stream() {
    Stream stream = nullptr;
    require(cudaStreamCreate(&stream), "cudaStreamCreate");
    return stream;
  }
  /// While a blocking stream is captured, every other thread's use of the default stream fails.
  static std::optional<Stream> make_capture_stream() {
    Stream stream = nullptr;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    return stream;
  }
  static void destroy_stream(Stream stream) noexcept { dismiss(cudaStreamDestroy(stream)); }
  static void synchronize(Stream stream) { require(cudaStreamSynchronize(stream), "cudaStreamSynchronize"); }
  static void require_no_failed_launch() {
    require(cudaGetLastError(), "an earlier CUDA call or kernel launch");
  }
  static void forget_failed_launch() noexcept { static_cast<void>(cudaGetLastError()); }

  static void fill(Stream stream, void* target, std::uint8_t byte, Index bytes) {
    require(cudaMemsetAsync(target, byte, to_size(bytes), stream), "cudaMemsetAsync");
  }
  static void upload(Stream stream, void* target, const void* source, Index bytes) {
    require(cudaMemcpyAsync(target, source, to_size(bytes), cudaMemcpyHostToDevice, stream),
            "cudaMemcpyAsync");
  }
  static void download(Stream stream, void* target, const void* source, Index bytes) {
    require(cudaMemcpyAsync(target, source, to_size(bytes), cudaMemcpyDeviceToHost, stream),
            "cudaMemcpyAsync");
  }

  static void copy(Stream stream, void* target, const void* source, Index bytes) {
    require(cudaMemcpyAsync(target, source, to_size(bytes), cudaMemcpyDeviceToDevice, stream),
            "cudaMemcpyAsync");
  }

  template <void (*Function)(void*)>
  static void call_on_host(Stream stream, void* data) {
    require(cudaLaunchHostFunc(stream, Function, data), "cudaLaunchHostFunc");
  }

  static Event make_event() {
    Event event = nullptr;
    require(cudaEventCreate(&event), "cudaEventCreate");
    return event;
  }
  static void destroy_event(Event event) noexcept { dismiss(cudaEventDestroy(event)); }
  static void record(Stream stream, Event event) {
    require(cudaEventRecord(event, stream), "cudaEventRecord");
  }

  static bool is_done(Event event) {
    const cudaError_t status = cudaEventQuery(event);
    if (status != cudaErrorNotReady) require(status, "cudaEventQuery");
    if (cudaPeekAtLastError() == cudaErrorNotReady) dismiss(status);
    return status == cudaSuccess;
  }

  static double seconds_between(Event first, Event second) {
    float milliseconds = 0;
    require(cudaEventSynchronize(second), "cudaEventSynchronize");
    require(cudaEventElapsedTime(&milliseconds, first, second), "cudaEventElapsedTime");
    return 1e-3 * milliseconds;
  }

  static bool has_graphs() { return true; }
  static void begin_capture(Stream stream) {
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  }
  static void abandon_capture(Stream stream) noexcept {
    cudaGraph_t graph = nullptr;
    dismiss(cudaStreamEndCapture(stream, &graph));
    if (graph != nullptr) dismiss(cudaGraphDestroy(graph));
  }
  static Graph end_capture(Stream stream) {
    cudaGraph_t graph = nullptr;
    require(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
    Graph ready = nullptr;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&ready, graph, 0);
    dismiss(cudaGraphDestroy(graph));
    require(status, "cudaGraphInstantiateWithFlags");
    return ready;
  }
  /// Ends a capture, and gives its kernels in place of a graph.
  static std::vector<GpuKernel> end_inspection(Stream stream) {
    cudaGraph_t graph = nullptr;
    require(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
    const auto destroy = [](cudaGraph_t captured) { dismiss(cudaGraphDestroy(captured)); };
    const std::unique_ptr<std::remove_pointer_t<cudaGraph_t>, decltype(destroy)> owner(graph, destroy);
    std::vector<GpuKernel> kernels;
    add_kernels_of(graph, kernels);
    return kernels;
  }
  static void launch_graph(Stream stream, Graph graph) {
    require(cudaGraphLaunch(graph, stream), "cudaGraphLaunch");
  }
  static void destroy_graph(Graph graph) noexcept { dismiss(cudaGraphExecDestroy(graph)); }

 private:
  static std::string version_text(int version) { return concat(version / 1000, '.', version % 1000 / 10); }
};

}  // namespace flopwatch::detail::cuda
