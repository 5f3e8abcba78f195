#pragma once

// From a graph to what runs it: the engines that cuDNN proposes, and a plan for each.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "flopwatch/backends/cuda/cudnn_graph.hpp"

namespace flopwatch::detail::cuda {

/// What plans are made for: the GPU of a handle, or else one that is only described, and cannot run them.
struct CudnnDevice {
  gpu::Owned<cudnnHandle_t> handle{};
  const cudaStream_t* stream = nullptr;
  std::optional<CudnnDescriptor> properties{};
};

/// An engine with a choice of its tuning knobs.
struct CudnnEngine {
  CudnnDescriptor configuration;
  std::int64_t number;
  std::vector<cudnnBackendNumericalNote_t> notes;
  bool compiles;  ///< Making its plan runs a compiler, which takes up to seconds.

  [[nodiscard]] bool has(cudnnBackendNumericalNote_t note) const {
    return std::ranges::count(notes, note) > 0;
  }
};

/// Returns the engines of one of cuDNN's heuristics, the likeliest to be fastest first.
inline std::vector<CudnnEngine> cudnn_engines(const CudnnDevice& device, const CudnnGraph& graph,
                                              cudnnBackendHeurMode_t mode) {
  CudnnDescriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (device.handle) operations.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, device.handle.get());
  if (!operations.refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations()).try_to_finalize()) return {};
  CudnnDescriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
#if CUDNN_VERSION >= 90800
  if (device.properties) heuristic.refer(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {*device.properties});
#endif
  heuristic.refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {operations})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.try_to_finalize()) return {};
  std::vector<CudnnEngine> engines;
  for (const CudnnDescriptor& configuration :
       heuristic.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 64)) {
    const CudnnDescriptor engine =
        configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto behavior = engine.read<cudnnBackendBehaviorNote_t>(
        CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    engines.push_back(
        {configuration, engine.read<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1).at(0),
         engine.read<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT),
         std::ranges::count(behavior, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0});
  }
  return engines;
}

class CudnnPlan {
 public:
  /// Returns nothing if the engine does not take the graph after all.
  static std::optional<CudnnPlan> make(const CudnnDevice& device, const CudnnGraph& graph,
                                       const CudnnEngine& engine) {
    CudnnPlan made(device, graph);
    if (device.handle)
      made.plan_.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, device.handle.get());
#if CUDNN_VERSION >= 90800
    if (device.properties) made.plan_.refer(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, {*device.properties});
#endif
    if (!made.plan_.refer(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {engine.configuration}).try_to_finalize())
      return std::nullopt;
    return made;
  }

  [[nodiscard]] Index workspace_bytes() const {
    return plan_.read<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
  }

  /// Enqueues the work. `addresses` has that of each tensor, at the tensor's number.
  void run(std::span<const void* const> addresses, void* workspace) const {
    std::array<const void*, max_operands> used{};
    for (std::size_t i = 0; i < numbers_.size(); ++i) used.at(i) = addresses[to_size(numbers_[i])];
    CudnnDescriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, numbers_)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(numbers_),
             static_cast<const void*>(used.data()))
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finalize();
    require(cudnnSetStream(handle_.get(), *stream_), "cudnnSetStream");
    require(cudnnBackendExecute(handle_.get(), plan_.get(), pack.get()), "cudnnBackendExecute");
  }

 private:
  CudnnPlan(const CudnnDevice& device, const CudnnGraph& graph)
      : handle_(device.handle), stream_(device.stream), numbers_(graph.numbers()) {}

  gpu::Owned<cudnnHandle_t> handle_;
  const cudaStream_t* stream_;
  std::vector<std::int64_t> numbers_;
  CudnnDescriptor plan_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
};

}  // namespace flopwatch::detail::cuda
