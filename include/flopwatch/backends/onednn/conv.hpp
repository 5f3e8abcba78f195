#pragma once

#include <algorithm>
#include <concepts>
#include <dnnl.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/backends/onednn/primitive.hpp"
#include "flopwatch/kernels/cpu/epilogue.hpp"
#include "flopwatch/ops/conv.hpp"

namespace flopwatch::detail::onednn {

/// Of the trailing paddings that give this axis its output, the nearest to 0. Ops with equal text then get
/// equal primitives.
inline Index trailing_padding(const ConvAxis& axis) {
  const Index unread =
      (axis.input + axis.before + axis.after - dilated(axis.kernel, axis.dilation)) % axis.stride;
  const Index least = axis.after - unread;
  return std::clamp<Index>(0, least, least + axis.stride - 1);
}

/// A convolution in oneDNN's terms, where sizes are listed channels first and dilation counts from 0.
class ConvBuilder {
 public:
  ConvBuilder(Context context, const Conv& op)
      : context_(std::move(context)),
        op_(op),
        x_({op.batch, op.in_channels, op.input.height, op.input.width}, type_of(float_type(op.dtype)),
           Tag::nhwc),
        y_({op.batch, op.out_channels, op.output().height, op.output().width}, x_.get_data_type(), Tag::nhwc),
        w_(op.groups == 1 ? Layout({op.out_channels, op.in_channels, op.kernel.height, op.kernel.width},
                                   weights_type(op), Tag::ohwi)
                          : Layout({op.groups, op.out_channels / op.groups, op.in_channels / op.groups,
                                    op.kernel.height, op.kernel.width},
                                   weights_type(op), Tag::gohwi)),
        any_w_(w_.get_dims(), (op.pass == ConvPass::backward_weights ? w_ : x_).get_data_type(), Tag::any),
        stride_{op.stride.height, op.stride.width},
        dilation_{op.dilation.height - 1, op.dilation.width - 1},
        before_{op.padding.top, op.padding.left},
        after_{trailing_padding(conv_axes(op)[0]), trailing_padding(conv_axes(op)[1])} {}

  void add_forward(Kernels& kernels) const {
    const Epilogue& epilogue = op_.epilogue;
    const Layout bias = epilogue.bias ? Layout({op_.out_channels}, f32, Tag::a) : Layout();
    const auto first =
        forward(dnnl::prop_kind::forward_inference, bias, attributes(epilogue.residual, epilogue.activation));
    add_implementations(
        kernels, first,
        [&](const Forward& description) {
          std::vector<Binding> bindings{{DNNL_ARG_SRC, "x", x_},
                                        {DNNL_ARG_WEIGHTS, "w", description.weights_desc()},
                                        {DNNL_ARG_DST, "y", y_}};
          if (epilogue.bias) bindings.push_back({DNNL_ARG_BIAS, "bias", bias});
          Kernel kernel =
              cpu::with_residual_first(reading_weights(description, bindings), epilogue, context_.threads);
          return cpu::with_epilogue_after(std::move(kernel), Op(op_), {.derivative = epilogue.derivative},
                                          context_.threads);
        },
        [&](std::string_view name) { return has_huge_code(name); });
  }

  void add_backward_data(Kernels& kernels) const {
    using Description = dnnl::convolution_backward_data::primitive_desc;
    const Forward hint = forward_hint();
    if (!hint) return;
    const Description first(context_.engine, direct, x_, any_w_, y_, stride_, dilation_, before_, after_,
                            hint, attributes(), true);
    add_implementations(
        kernels, first,
        [&](const Description& description) {
          Kernel kernel = reading_weights(description, {{DNNL_ARG_DIFF_DST, "dy", y_},
                                                        {DNNL_ARG_WEIGHTS, "w", description.weights_desc()},
                                                        {DNNL_ARG_DIFF_SRC, "dx", x_}});
          return cpu::with_epilogue_after(std::move(kernel), Op(op_), op_.epilogue, context_.threads);
        },
        [&](std::string_view name) { return has_huge_code(name); });
  }

  void add_backward_weights(Kernels& kernels) const {
    using Description = dnnl::convolution_backward_weights::primitive_desc;
    const Forward hint = forward_hint();
    if (!hint) return;
    const Description first(context_.engine, direct, x_, any_w_, y_, stride_, dilation_, before_, after_,
                            hint, attributes(), true);
    const auto make = [&](const Description& description) {
      const Layout chosen = description.diff_weights_desc();
      Kernel kernel = primitive_kernel(
          context_, description,
          {{DNNL_ARG_SRC, "x", x_}, {DNNL_ARG_DIFF_DST, "dy", y_}, {DNNL_ARG_DIFF_WEIGHTS, "dw", chosen}});
      if (chosen == w_) return kernel;
      const Index offset = reserve_workspace(kernel, static_cast<Index>(chosen.get_size()));
      kernel.run = [run = std::move(kernel.run), unpack = reorder(context_, chosen, w_),
                    offset](Arguments arguments) {
        void* const packed = offset_by(arguments.workspace, offset);
        void* const plain = std::exchange(arguments.pointers[2], packed);
        run(arguments);
        unpack(packed, plain);
      };
      return kernel;
    };
    add_implementations(kernels, first, make, [&](std::string_view name) {
      return is_unsafe_for_weights(name) || has_huge_code(name);
    });
  }

 private:
  using Forward = dnnl::convolution_forward::primitive_desc;
  static constexpr dnnl::algorithm direct = dnnl::algorithm::convolution_direct;

  static dnnl::memory::data_type weights_type(const Conv& op) {
    return type_of(op.weights_dtype.value_or(float_type(op.dtype)));
  }

  /// These generate about 100 bytes of code for each pixel of a row, or for each of its taps. No plan counts
  /// that memory, and oneDNN crashes where it runs out.
  [[nodiscard]] bool has_huge_code(std::string_view name) const {
    if (name.starts_with("brg")) return op_.input.width > Index{1} << 19;
    return name == "jit:avx2" && op_.pass == ConvPass::backward_weights &&
           op_.input.width * op_.kernel.width > Index{1} << 20;
  }

  /// oneDNN 3.13's direct kernels for the weight gradient accept two forms that they get wrong. They also
  /// write out of bounds there, so it is too late to leave them to the check.
  [[nodiscard]] bool is_unsafe_for_weights(std::string_view name) const {
    if (!name.starts_with("jit")) return false;
    const bool cropped = std::ranges::min(after_) < 0;
    const bool narrower_than_a_vector = op_.in_channels / op_.groups < 16;
    return cropped || (name.starts_with("jit_1x1") && op_.stride != Size2{1} && narrower_than_a_vector);
  }

  [[nodiscard]] Forward forward(dnnl::prop_kind kind, const Layout& bias,
                                const dnnl::primitive_attr& attributes) const {
    return {context_.engine,
            kind,
            direct,
            x_,
            Layout(w_.get_dims(), x_.get_data_type(), Tag::any),
            bias,
            y_,
            stride_,
            dilation_,
            before_,
            after_,
            attributes,
            true};
  }

  /// It must outlive the search through implementations, which keeps a bare pointer to it.
  [[nodiscard]] Forward forward_hint() const {
    return forward(dnnl::prop_kind::forward_training, Layout(), attributes());
  }

  [[nodiscard]] Kernel reading_weights(const dnnl::primitive_desc_base& description,
                                       const std::vector<Binding>& bindings) const {
    return with_packing(primitive_kernel(context_, description, bindings), context_, "w", w_,
                        description.weights_desc(0));
  }

  Context context_;
  Conv op_;
  Layout x_;
  Layout y_;
  Layout w_;
  Layout any_w_;
  dnnl::memory::dims stride_;
  dnnl::memory::dims dilation_;
  dnnl::memory::dims before_;
  dnnl::memory::dims after_;
};

template <std::same_as<Conv> D>
void add_kernels(Kernels& kernels, const Context& context, const D& op) {
  const ConvBuilder builder(context, op);
  switch (op.pass) {
    case ConvPass::forward: builder.add_forward(kernels); break;
    case ConvPass::backward_data: builder.add_backward_data(kernels); break;
    case ConvPass::backward_weights: builder.add_backward_weights(kernels); break;
  }
}

}  // namespace flopwatch::detail::onednn
