#pragma once

// A Conv in MIOpen's terms. None of this needs a GPU.

#include <miopen/miopen.h>
#include <miopen/version.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::detail::hip {

inline void require(miopenStatus_t status, std::string_view call) {
  if (status != miopenStatusSuccess) cannot_run(call, " failed with ", miopenGetErrorString(status));
}

/// What keeps a convolution's arithmetic as it was asked for. It is a template, so that it can tell whether
/// the header has a math type. A release without one has no TF32 either.
template <class Attribute = miopenConvolutionAttrib_t>
std::vector<std::pair<Attribute, int>> miopen_attributes([[maybe_unused]] Math math) {
  // On gfx90a the backward passes would else multiply f16 as bf16.
  std::vector<std::pair<Attribute, int>> attributes{{Attribute::MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL, 0}};
  if constexpr (requires { Attribute::MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE; }) {
    // miopenMathDefault and miopenMathPedantic. If neither is set, MIOPEN_TF32_OVERRIDE chooses.
    attributes.emplace_back(Attribute::MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE, math == Math::tf32 ? 0 : 1);
  }
  return attributes;
}

struct MiopenMethod {
  std::string_view name;
  Algorithm algorithm = Algorithm::direct;
};

/// How a solver works. It is absent for MIOpen's plain reference kernels, which are no measure of the vendor.
/// Only their numbers, which every release keeps, tell them from its tuned direct kernels.
inline std::optional<MiopenMethod> miopen_method(std::uint64_t solver) {
  if (solver >= 85 && solver <= 87) return std::nullopt;  // ConvDirectNaiveConvFwd, Bwd and Wrw
  miopenConvAlgorithm_t algorithm{};
  require(miopenGetSolverIdConvAlgorithm(solver, &algorithm), "miopenGetSolverIdConvAlgorithm");
  if (algorithm == miopenConvolutionAlgoFFT) return MiopenMethod{"fft", Algorithm::fft};
  if (algorithm == miopenConvolutionAlgoWinograd) return MiopenMethod{"winograd", Algorithm::winograd};
  if (algorithm == miopenConvolutionAlgoImplicitGEMM) return MiopenMethod{"implicit gemm"};
  return MiopenMethod{algorithm == miopenConvolutionAlgoGEMM ? "gemm" : "direct"};
}

struct MiopenDescriptors {
  explicit MiopenDescriptors(const Conv& op) : pass(op.pass) {
    gpu::require_plain_conv(op);
    const DType dtype = float_type(op.dtype);
    x = channels_last(dtype, op.batch, op.in_channels, op.input);
    w = channels_last(dtype, op.out_channels, op.in_channels / op.groups, op.kernel);
    y = channels_last(dtype, op.batch, op.out_channels, op.output());
    conv = convolution(op);

    const miopenProblemDirection_t backward = pass == ConvPass::backward_data
                                                  ? miopenProblemDirectionBackward
                                                  : miopenProblemDirectionBackwardWeights;
    miopenProblem_t made = nullptr;
    require(miopenCreateConvProblem(&made, conv.get(),
                                    pass == ConvPass::forward ? miopenProblemDirectionForward : backward),
            "miopenCreateConvProblem");
    problem = {made, miopenDestroyProblem};
    for (const auto& [id, tensor] : {std::pair{miopenTensorConvolutionX, x.get()},
                                     {miopenTensorConvolutionW, w.get()},
                                     {miopenTensorConvolutionY, y.get()}})
      require(miopenSetProblemTensorDescriptor(made, id, tensor), "miopenSetProblemTensorDescriptor");
  }

  /// In every pass, MIOpen calls a tensor and its gradient by their name in the forward pass.
  [[nodiscard]] std::array<miopenTensorArgument_t, 3> arguments(const gpu::VendorCall& call) const {
    const auto argument = [](miopenTensorArgumentId_t id, const void* data) {
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): inputs and outputs share one type.
      return miopenTensorArgument_t{id, nullptr, const_cast<void*>(data)};
    };
    std::array ids{miopenTensorConvolutionX, miopenTensorConvolutionW, miopenTensorConvolutionY};
    if (pass == ConvPass::backward_data) std::swap(ids[0], ids[2]);
    if (pass == ConvPass::backward_weights) std::swap(ids[1], ids[2]);
    return {argument(ids[0], call.first), argument(ids[1], call.second), argument(ids[2], call.output)};
  }

  ConvPass pass;
  gpu::Owned<miopenTensorDescriptor_t> x;
  gpu::Owned<miopenTensorDescriptor_t> w;
  gpu::Owned<miopenTensorDescriptor_t> y;
  gpu::Owned<miopenConvolutionDescriptor_t> conv;
  gpu::Owned<miopenProblem_t> problem;

 private:
  static gpu::Owned<miopenConvolutionDescriptor_t> convolution(const Conv& op) {
    using gpu::vendor_int;
    miopenConvolutionDescriptor_t made = nullptr;
    require(miopenCreateConvolutionDescriptor(&made), "miopenCreateConvolutionDescriptor");
    gpu::Owned<miopenConvolutionDescriptor_t> owned(made, miopenDestroyConvolutionDescriptor);
    require(miopenInitConvolutionDescriptor(made, miopenConvolution, vendor_int(op.padding.top),
                                            vendor_int(op.padding.left), vendor_int(op.stride.height),
                                            vendor_int(op.stride.width), vendor_int(op.dilation.height),
                                            vendor_int(op.dilation.width)),
            "miopenInitConvolutionDescriptor");
    require(miopenSetConvolutionGroupCount(made, vendor_int(op.groups)), "miopenSetConvolutionGroupCount");
    for (const auto& [attribute, value] : miopen_attributes(op.math))
      require(miopenSetConvolutionAttribute(made, attribute, value), "miopenSetConvolutionAttribute");
#if MIOPEN_VERSION_MAJOR * 100 + MIOPEN_VERSION_MINOR >= 304
    // The default mode takes one answer from AMD's table, and leaves out the kernels that are compiled for a
    // size.
    if (!environment_variable("MIOPEN_FIND_MODE"))
      require(miopenSetConvolutionFindMode(made, miopenConvolutionFindModeNormal),
              "miopenSetConvolutionFindMode");
#endif
    return owned;
  }

  /// MIOpen takes sizes as N, C, H, W, and tells the layout from the strides.
  static gpu::Owned<miopenTensorDescriptor_t> channels_last(DType dtype, Index count, Index channels,
                                                            Size2 size) {
    using gpu::vendor_int;
    std::array sizes{vendor_int(count), vendor_int(channels), vendor_int(size.height),
                     vendor_int(size.width)};
    std::array strides{vendor_int(size.height * size.width * channels), 1, vendor_int(size.width * channels),
                       vendor_int(channels)};

    miopenTensorDescriptor_t made = nullptr;
    require(miopenCreateTensorDescriptor(&made), "miopenCreateTensorDescriptor");
    gpu::Owned<miopenTensorDescriptor_t> tensor(made, miopenDestroyTensorDescriptor);
    require(miopenSetTensorDescriptor(made, by_kernel_type(dtype, miopenFloat, miopenHalf, miopenBFloat16), 4,
                                      sizes.data(), strides.data()),
            "miopenSetTensorDescriptor");
    return tensor;
  }
};

}  // namespace flopwatch::detail::hip
