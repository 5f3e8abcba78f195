#pragma once

// Convolution on MIOpen. Its search compiles and times its kernels, and keeps the outcome in the user's
// cache. It neither scales nor adds.

#include <miopen/miopen.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "flopwatch/backends/hip/miopen_descriptors.hpp"
#include "flopwatch/backends/hip/runtime.hpp"

namespace flopwatch::detail::hip {

/// The fastest solution of each of its five algorithms, fastest first. It is given its tensors and a limit on
/// its workspace, since it takes from the host's memory what the device lacks.
inline std::vector<gpu::Owned<miopenSolution_t>> miopen_search(miopenHandle_t handle, hipStream_t stream,
                                                               const Conv& op, const MiopenDescriptors& all) {
  const auto scratch = [&](const Operand& operand) {
    const Index bytes = element_count(operand.shape) * size_of(float_type(op.dtype));
    if (bytes > Runtime::free_bytes()) cannot_run("its search needs ", format_bytes(bytes), " more memory");
    std::shared_ptr<void> memory(Runtime::allocate(bytes), Runtime::release);
    Runtime::fill(stream, memory.get(), 0x3c, bytes);
    return memory;
  };
  const Operands operands = op.operands();
  const std::array tensors{scratch(operands[0]), scratch(operands[1]), scratch(operands.back())};

  miopenFindOptions_t made = nullptr;
  require(miopenCreateFindOptions(&made), "miopenCreateFindOptions");
  const gpu::Owned<miopenFindOptions_t> options(made, miopenDestroyFindOptions);
  for (const miopenTensorArgument_t& tensor :
       all.arguments({.first = tensors[0].get(), .second = tensors[1].get(), .output = tensors[2].get()}))
    require(miopenSetFindOptionPreallocatedTensor(made, tensor.id, tensor.buffer),
            "miopenSetFindOptionPreallocatedTensor");
  require(miopenSetFindOptionWorkspaceLimit(
              made, to_size(std::min(gpu::most_workspace_bytes(op), Runtime::free_bytes()))),
          "miopenSetFindOptionWorkspaceLimit");

  std::array<miopenSolution_t, 5> found{};
  std::size_t count = 0;
  require(miopenFindSolutions(handle, all.problem.get(), made, found.data(), &count, found.size()),
          "miopenFindSolutions");
  std::vector<gpu::Owned<miopenSolution_t>> solutions;
  solutions.reserve(count);
  for (std::size_t i = 0; i < count; ++i) solutions.emplace_back(found[i], miopenDestroySolution);
  return solutions;
}

inline gpu::VendorProducts miopen_products(const gpu::Owned<miopenHandle_t>& handle, hipStream_t stream,
                                           const Conv& op) {
  const MiopenDescriptors all(op);
  gpu::VendorProducts products;
  for (const gpu::Owned<miopenSolution_t>& solution : miopen_search(handle.get(), stream, op, all)) {
    std::uint64_t solver = 0;
    std::size_t bytes = 0;
    require(miopenGetSolutionSolverId(solution.get(), &solver), "miopenGetSolutionSolverId");
    require(miopenGetSolutionWorkspaceSize(solution.get(), &bytes), "miopenGetSolutionWorkspaceSize");
    const std::optional<MiopenMethod> method = miopen_method(solver);
    // An answer from its cache may be beyond the limit.
    if (!method || bytes > to_size(gpu::most_workspace_bytes(op))) continue;
    const auto run = [handle, all, solution, bytes](const gpu::VendorCall& call) {
      const auto tensors = all.arguments(call);
      require(miopenRunSolution(handle.get(), solution.get(), tensors.size(), tensors.data(),
                                bytes == 0 ? nullptr : call.workspace, bytes),
              "miopenRunSolution");
    };
    products.push_back({.name = concat("miopen ", method->name, ", solver ", solver),
                        .run = run,
                        .output = float_type(op.dtype),
                        .workspace_bytes = static_cast<Index>(bytes),
                        .algorithm = method->algorithm});
  }
  if (products.empty()) cannot_run("it has no tuned kernel for this with channels-last tensors on this GPU");
  return products;
}

inline gpu::VendorLibrary<Conv> miopen_library(hipStream_t stream) {
  const auto handle = gpu::made_once([stream] {
    miopenHandle_t made = nullptr;
    require(miopenCreateWithStream(&made, stream), "miopenCreateWithStream");
    return gpu::Owned<miopenHandle_t>(made, miopenDestroy);
  });
  std::size_t major = 0;
  std::size_t minor = 0;
  std::size_t patch = 0;
  require(miopenGetVersion(&major, &minor, &patch), "miopenGetVersion");
  return {"MIOpen", concat(major, '.', minor, '.', patch),
          [=](const Conv& op) { return miopen_products(handle(), stream, op); }};
}

}  // namespace flopwatch::detail::hip
