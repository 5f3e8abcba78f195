#pragma once

// A vendor's product as a whole kernel: with the cast of its weights, and the rest of its epilogue.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/kernels/gpu/gemm/staging.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::gpu {

/// Lets the library do what it can of `output`, and takes that out of it.
inline void hand_over(const VendorProduct& product, Output& output, VendorCall& call) {
  call.output = output.data;
  if (std::exchange(output.accumulate, false)) {
    call.addend = output.data;
  } else if (product.adding == Adding::anywhere || output.residual == output.data) {
    call.addend = std::exchange(output.residual, nullptr);
  }
  if (product.bias) call.bias = std::exchange(output.bias, nullptr);
  if (product.activation) output.activation = Activation::none;
  if (product.derivative) call.saved = std::exchange(output.saved, nullptr);
}

template <class Target>
Kernel vendor_kernel(const Launcher<Target>& launch, const Op& op, const VendorProduct& product) {
  const Operand& operand = op.operands().back();
  const Epilogue& epilogue = *epilogue_of(op);
  const bool adds = epilogue.residual || operand.access == Access::update;
  const bool direct = product.output == operand.dtype && (!adds || product.adding != Adding::never);
  Kernel kernel{.name = product.name,
                .workspace_bytes = product.workspace_bytes,
                .vendor = true,
                .algorithm = product.algorithm,
                .maker = product.maker};
  if (size_of(product.output) == 2 && (!direct || adds || epilogue != Epilogue{}))
    kernel.rounds_to = product.output;
  const Index apart =
      direct ? 0 : reserve_workspace(kernel, stored_elements(operand) * size_of(product.output));
  Staging bias(DType::f32, product.output);
  if (product.bias && product.output != DType::f32) bias.add(View::row(operand.shape.back()));
  const Index bias_at = bias.empty() ? 0 : reserve_workspace(kernel, bias.bytes());

  kernel.run = [=](const Arguments& arguments) {
    Output output = output_of(op, arguments);
    VendorCall call{
        .first = arguments.pointers[0], .second = arguments.pointers[1], .workspace = arguments.workspace};
    if (direct) {
      hand_over(product, output, call);
    } else {
      call.output = offset_by(arguments.workspace, apart);
    }
    if (!bias.empty()) {
      void* const narrowed = offset_by(arguments.workspace, bias_at);
      bias.run(launch, std::exchange(call.bias, narrowed), narrowed);
    }
    product.run(call);
    const bool done = direct && output.bias == nullptr && output.residual == nullptr &&
                      output.activation == Activation::none && output.saved == nullptr;
    if (!done)
      launch_finish(launch, {call.output, product.output, pitch_of(op.operands().back())}, output,
                    op.operands().back());
  };
  const Operand& second = op.operands()[1];
  Staging weights(second.dtype, op.dtype());
  if (second.dtype != op.dtype()) weights.add(View::row(stored_elements(second)));
  return with_staging(std::move(kernel), launch, op, {Staging(), weights});
}

/// A convolution that looks at one pixel is a matmul. For the weight gradient, its factors change places.
inline std::optional<Matmul> as_matmul(const Conv& op) {
  if (op.kernel != Size2{1} || op.stride != Size2{1} || op.padding != Padding{} || op.groups != 1)
    return std::nullopt;
  const Index pixels = op.batch * op.input.height * op.input.width;
  if (op.pass == ConvPass::backward_weights) {
    return Matmul{.m = op.out_channels,
                  .n = op.in_channels,
                  .k = pixels,
                  .transpose_a = true,
                  .dtype = op.dtype,
                  .c_dtype = op.weights_dtype,
                  .math = op.math};
  }
  const bool forward = op.pass == ConvPass::forward;
  return Matmul{.m = pixels,
                .n = forward ? op.out_channels : op.in_channels,
                .k = forward ? op.in_channels : op.out_channels,
                .transpose_b = forward,
                .epilogue = op.epilogue,
                .dtype = op.dtype,
                .math = op.math};
}

/// What the libraries have for one op.
struct VendorOffers {
  VendorProducts products;
  std::vector<std::string> refusals;

  VendorOffers(const Vendors& vendors, const Op& op) {
    const auto* const conv = op.as<Conv>();
    if (conv == nullptr) {
      ask(vendors.matmul, *op.as<Matmul>());
      return;
    }
    if (const std::optional<Matmul> matmul = as_matmul(*conv)) ask(vendors.matmul, *matmul);
    if (conv->pass == ConvPass::backward_weights) {
      for (VendorProduct& product : products) {
        product.run = [run = std::move(product.run)](VendorCall call) {
          std::swap(call.first, call.second);
          run(call);
        };
      }
    }
    ask(vendors.conv, *conv);
  }

 private:
  void ask(const std::vector<VendorLibrary<Matmul>>& libraries, const Matmul& matmul) {
    for (const VendorLibrary<Matmul>& library : libraries) ask(library, matmul);
  }

  template <class Description>
  void ask(const VendorLibrary<Description>& library, const Description& description) {
    if (!library.products) {
      refusals.push_back("this build has no " + library.name);
      return;
    }
    try {
      const VendorProducts more = library.products(description);
      if (more.empty()) refusals.push_back(library.name + " has no algorithm for it");
      for (const VendorProduct& product : more)
        products.emplace_back(product).maker = lower_case(library.name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cannot_run) throw;
      refusals.push_back(concat(library.name, " declined: ", error.what()));
    }
  }
};

/// The data gradient of one pixel is a forward pass with the weights transposed. For that cuDNN lists
/// other engines with a fused derivative, which then compete.
template <class Target>
Kernels transposed_kernels(const Launcher<Target>& launch, const Op& op, const Vendors& vendors) {
  Kernels kernels;
  const auto* const conv = op.as<Conv>();
  if (conv == nullptr || conv->pass != ConvPass::backward_data ||
      conv->epilogue.derivative != Activation::relu || !as_matmul(*conv) || conv->out_channels % 8 != 0)
    return kernels;
  Conv forward = *conv;
  std::swap(forward.in_channels, forward.out_channels);
  forward.pass = ConvPass::forward;
  forward.weights_dtype.reset();
  Staging weights(op.operands()[1].dtype, op.dtype());
  weights.add({{1, 1, 1, conv->in_channels, conv->out_channels}, {0, 0, 0, 1, conv->in_channels}});
  const Op rewritten(forward);
  for (VendorProduct& product : VendorOffers({.conv = vendors.conv}, rewritten).products) {
    if (!product.derivative) continue;
    product.name += ", transposed";
    kernels.push_back(
        with_staging(vendor_kernel(launch, rewritten, product), launch, op, {Staging(), weights}));
  }
  return kernels;
}

}  // namespace flopwatch::detail::gpu
