#pragma once

// Convolution on cuDNN. The engines that its heuristics put first are the candidates, and the caller times
// and checks them. Those whose numerical notes admit less precision than the op has are left out.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/backends/cuda/cudnn_plan.hpp"

namespace flopwatch::detail::cuda {

/// The numbers of a convolution's tensors, which are their places in `cudnn_addresses`.
enum CudnnTensor : std::uint8_t {
  cudnn_first,
  cudnn_second,
  cudnn_addend,
  cudnn_bias,
  cudnn_saved,
  cudnn_output
};

inline std::array<const void*, 6> cudnn_addresses(const gpu::VendorCall& call) {
  return {call.first, call.second, call.addend, call.bias, call.saved, call.output};
}

/// Returns the start of an epilogue that cuDNN can fuse. Our kernels do the rest.
inline Epilogue cudnn_epilogue(Epilogue epilogue, DType dtype) {
  if (epilogue.activation != Activation::none && !gpu::library_fuses(epilogue.activation, dtype))
    return {.bias = epilogue.bias, .residual = epilogue.residual};
  if (!gpu::library_fuses(epilogue.derivative, dtype)) epilogue.derivative = Activation::none;
  return epilogue;
}

/// Returns the op's product followed by `epilogue`, in the order that cuDNN's precompiled engines match.
inline CudnnGraph cudnn_graph(const Conv& op, const Epilogue& epilogue) {
  const Operands operands = op.operands();
  const DType dtype = float_type(op.dtype);
  const Shape& shape = operands.back().shape;
  CudnnGraph graph;
  int steps = int{epilogue.residual} + int{epilogue.bias} + int{epilogue.activation != Activation::none} +
              int{epilogue.derivative != Activation::none};
  const auto next_result = [&] {
    return steps-- > 0 ? graph.passing(shape) : graph.image(cudnn_output, shape, dtype);
  };

  const CudnnGraph::Tensor first = graph.image(cudnn_first, operands[0].shape, dtype);
  const CudnnGraph::Tensor second = graph.image(cudnn_second, operands[1].shape, dtype);
  CudnnGraph::Tensor result = next_result();
  if (op.pass == ConvPass::forward) graph.convolve(op, first, second, result);
  if (op.pass == ConvPass::backward_data) graph.convolve(op, result, second, first);
  if (op.pass == ConvPass::backward_weights) graph.convolve(op, first, result, second);

  const auto then = [&](const auto& step) {
    const CudnnGraph::Tensor before = std::exchange(result, next_result());
    step(before);
  };
  if (epilogue.residual)
    then([&](const auto& x) { graph.add(x, graph.image(cudnn_addend, shape, dtype), result); });
  if (epilogue.bias)
    then([&](const auto& x) {
      graph.add(x, graph.image(cudnn_bias, {1, 1, 1, shape.back()}, dtype), result);
    });
  if (epilogue.activation != Activation::none)
    then([&](const auto& x) { graph.activate(epilogue.activation, x, result); });
  if (epilogue.derivative != Activation::none)
    then([&](const auto& x) {
      graph.activate_backward(epilogue.derivative, x, graph.image(cudnn_saved, shape, dtype), result);
    });
  return graph;
}

/// Returns the kind of an engine's algorithm, or nothing if its arithmetic is too coarse for the op.
inline std::optional<Algorithm> accepted_algorithm(const CudnnEngine& engine, const Conv& op) {
  const bool ieee_f32 = float_type(op.dtype) == DType::f32 && op.math == Math::ieee;
  if (engine.has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
      engine.has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
      (ieee_f32 && engine.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)))
    return std::nullopt;
  const bool fft = engine.has(CUDNN_NUMERICAL_NOTE_FFT);
  if (!fft && !engine.has(CUDNN_NUMERICAL_NOTE_WINOGRAD)) return Algorithm::direct;
  // A transform keeps its intermediate values in the operands' type, which is too coarse in 16 bits or TF32.
  if (!ieee_f32) return std::nullopt;
  return fft ? Algorithm::fft : Algorithm::winograd;
}

/// Returns the op with no negative padding, which cuDNN lacks. It throws if that changes the output's size.
inline Conv uncropped(Conv op) {
  const Size2 output = op.output();
  op.padding.bottom = std::max<Index>(op.padding.bottom, 0);
  op.padding.right = std::max<Index>(op.padding.right, 0);
  if (op.output() != output) cannot_run("it does not crop an image");
  return op;
}

/// Returns the plans of one heuristic for the product and `epilogue`.
inline gpu::VendorProducts cudnn_plans(const CudnnDevice& device, const Conv& op, const Epilogue& epilogue,
                                       cudnnBackendHeurMode_t mode) {
  constexpr std::size_t most_plans = 10;
  // Compiling takes up to a second. What it fuses saves a pass over the output, which is worth that only if
  // large.
  const int last_compiled_choice = stored_bytes(op.operands().back()) >= Index{4} << 20 ? 3 : 0;
  const bool fused = epilogue != Epilogue{};
  const CudnnGraph graph = cudnn_graph(op, epilogue);
  gpu::VendorProducts products;
  int choice = 0;
  for (const CudnnEngine& engine : cudnn_engines(device, graph, mode)) {
    const std::optional<Algorithm> algorithm = accepted_algorithm(engine, op);
    if (products.size() == most_plans) break;
    if (++choice > last_compiled_choice && engine.compiles) continue;
    const std::optional<CudnnPlan> plan = algorithm ? CudnnPlan::make(device, graph, engine) : std::nullopt;
    if (!plan || plan->workspace_bytes() > gpu::most_workspace_bytes(op)) continue;
    products.push_back(
        {.name =
             concat("cudnn engine ", engine.number, mode == CUDNN_HEUR_MODE_A ? ", choice " : ", reserve ",
                    choice, fused ? ", fused" : ""),
         .run = [plan =
                     *plan](const gpu::VendorCall& call) { plan.run(cudnn_addresses(call), call.workspace); },
         .output = float_type(op.dtype),
         .workspace_bytes = plan->workspace_bytes(),
         .algorithm = *algorithm,
         .adding = epilogue.residual ? gpu::Adding::anywhere : gpu::Adding::never,
         .bias = epilogue.bias,
         .activation = epilogue.activation != Activation::none,
         .derivative = epilogue.derivative != Activation::none});
  }
  return products;
}

/// Returns plans for the bare product, and for the product with as much of its epilogue as cuDNN fuses.
inline gpu::VendorProducts cudnn_products(const CudnnDevice& device, const Conv& given) {
  const Conv op = uncropped(given);
  gpu::VendorProducts products = cudnn_plans(device, op, {}, CUDNN_HEUR_MODE_A);
  if (products.empty()) products = cudnn_plans(device, op, {}, CUDNN_HEUR_MODE_FALLBACK);
  const Epilogue epilogue = cudnn_epilogue(op.epilogue, float_type(op.dtype));
  if (epilogue == Epilogue{}) return products;
  const gpu::VendorProducts fused = cudnn_plans(device, op, epilogue, CUDNN_HEUR_MODE_A);
  products.insert(products.begin(), fused.begin(), fused.end());
  return products;
}

inline gpu::VendorLibrary<Conv> cudnn_library(const cudaStream_t* stream) {
  const auto handle = gpu::made_once([] {
    cudnnHandle_t made = nullptr;
    require(cudnnCreate(&made), "cudnnCreate");
    return gpu::Owned<cudnnHandle_t>(made, cudnnDestroy);
  });
  std::vector<int> version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL})
    require(cudnnGetProperty(part, &version.emplace_back()), "cudnnGetProperty");
  return {"cuDNN", join(version, "."),
          [=](const Conv& op) { return cudnn_products({handle(), stream}, op); }};
}

}  // namespace flopwatch::detail::cuda
