#pragma once

// cuDNN's graph API, through its C calls: tensors, and the operations between them. None of this needs a GPU.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::detail::cuda {

inline void require(cudnnStatus_t status, std::string_view call) {
  if (status != CUDNN_STATUS_SUCCESS) cannot_run(call, " failed: ", cudnnGetErrorString(status));
}

/// Owns a descriptor, and those that it refers to. Copies share them.
class CudnnDescriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit CudnnDescriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    require(cudnnBackendCreateDescriptor(type, &made), "cudnnBackendCreateDescriptor");
    own_ = {made, cudnnBackendDestroyDescriptor};
  }

  [[nodiscard]] cudnnBackendDescriptor_t get() const { return own_.get(); }

  CudnnDescriptor& set(Attribute attribute, cudnnBackendAttributeType_t type, Index count,
                       const void* values) {
    require(cudnnBackendSetAttribute(get(), attribute, type, count, values), "cudnnBackendSetAttribute");
    return *this;
  }

  template <class T>
  CudnnDescriptor& set(Attribute attribute, cudnnBackendAttributeType_t type, T value) {
    return set(attribute, type, 1, static_cast<const void*>(&value));
  }

  CudnnDescriptor& set(Attribute attribute, const std::vector<std::int64_t>& numbers) {
    return set(attribute, CUDNN_TYPE_INT64, std::ssize(numbers), numbers.data());
  }

  CudnnDescriptor& refer(Attribute attribute, const std::vector<CudnnDescriptor>& others) {
    for (const CudnnDescriptor& other : others) {
      referred_.push_back(other.own_);
      referred_.insert(referred_.end(), other.referred_.begin(), other.referred_.end());
    }
    return set(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(others),
               static_cast<const void*>(handles_of(others).data()));
  }

  CudnnDescriptor& finalize() {
    require(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
    return *this;
  }

  /// Returns false where cuDNN does not support what the descriptor asks for.
  [[nodiscard]] bool try_to_finalize() const { return cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS; }

  /// Returns the first `most` values of an attribute.
  template <class T>
  [[nodiscard]] std::vector<T> read(Attribute attribute, cudnnBackendAttributeType_t type, Index most) const {
    std::vector<T> values(to_size(most));
    values.resize(to_size(fetch(attribute, type, most, values.data())));
    return values;
  }

  /// Returns the first `most` of the descriptors, all of one type, that an attribute lists.
  [[nodiscard]] std::vector<CudnnDescriptor> parts(Attribute attribute, cudnnBackendDescriptorType_t type,
                                                   Index most) const {
    std::vector<CudnnDescriptor> all;
    while (std::ssize(all) < most) {
      all.emplace_back(type).referred_ = referred_;
      all.back().referred_.push_back(own_);
    }
    const Index count =
        fetch(attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles_of(all).data()));
    all.erase(all.begin() + count, all.end());
    return all;
  }

 private:
  static std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<CudnnDescriptor>& descriptors) {
    std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
    std::ranges::transform(descriptors, handles.begin(), &CudnnDescriptor::get);
    return handles;
  }

  Index fetch(Attribute attribute, cudnnBackendAttributeType_t type, Index most, void* values) const {
    std::int64_t count = 0;
    require(cudnnBackendGetAttribute(get(), attribute, type, most, &count, values),
            "cudnnBackendGetAttribute");
    return std::min<Index>(count, most);
  }

  std::vector<gpu::Owned<cudnnBackendDescriptor_t>> referred_;
  gpu::Owned<cudnnBackendDescriptor_t> own_;
};

/// Operations on tensors. A tensor in memory has a number that the caller gives, by which a run finds its
/// address. All arithmetic between the operations is in f32.
class CudnnGraph {
 public:
  using Tensor = CudnnDescriptor;

  /// `shape` is [images, height, width, channels], or that of a filter.
  Tensor image(std::int64_t number, const Shape& shape, DType dtype) {
    numbers_.push_back(number);
    return tensor(number, shape, dtype, false);
  }

  /// Returns a tensor that passes from one operation to the next, and is never stored.
  Tensor passing(const Shape& shape) { return tensor(next_passing_++, shape, DType::f32, true); }

  /// Adds one pass of a convolution. Each of x, w and y stands for its gradient where the pass has that.
  void convolve(const Conv& op, const Tensor& x, const Tensor& w, const Tensor& y) {
    CudnnDescriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    window.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {op.padding.top, op.padding.left})
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {op.padding.bottom, op.padding.right})
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {op.dilation.height, op.dilation.width})
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {op.stride.height, op.stride.width})
        .finalize();
    const PassNames& names = pass_names.at(static_cast<std::size_t>(op.pass));
    operations_.emplace_back(names.operation)
        .refer(names.window, {window})
        .refer(names.x, {x})
        .refer(names.w, {w})
        .refer(names.y, {y})
        .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
        .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
        .finalize();
  }

  void add(const Tensor& a, const Tensor& b, const Tensor& y) {
    pointwise(CUDNN_POINTWISE_ADD, a)
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {b})
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {y})
        .finalize();
  }

  /// The activation is relu or gelu_tanh, here and in the next.
  void activate(Activation activation, const Tensor& x, const Tensor& y) {
    pointwise(
        activation == Activation::relu ? CUDNN_POINTWISE_RELU_FWD : CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, x)
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {y})
        .finalize();
  }

  void activate_backward(Activation activation, const Tensor& dy, const Tensor& saved, const Tensor& dx) {
    pointwise(
        activation == Activation::relu ? CUDNN_POINTWISE_RELU_BWD : CUDNN_POINTWISE_GELU_APPROX_TANH_BWD,
        saved)
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, {dy})
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, {dx})
        .finalize();
  }

  [[nodiscard]] const std::vector<CudnnDescriptor>& operations() const { return operations_; }
  [[nodiscard]] const std::vector<std::int64_t>& numbers() const { return numbers_; }

 private:
  struct PassNames {
    cudnnBackendDescriptorType_t operation;
    CudnnDescriptor::Attribute window, x, w, y, alpha, beta;
  };

  static constexpr std::array<PassNames, 3> pass_names{
      {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};

  /// Sizes go in as N, C, H, W, and the strides say that channels come last.
  static Tensor tensor(std::int64_t number, const Shape& shape, DType dtype, bool is_virtual) {
    return CudnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             by_kernel_type(dtype, CUDNN_DATA_FLOAT, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {shape[0], shape[3], shape[1], shape[2]})
        .set(CUDNN_ATTR_TENSOR_STRIDES, {shape[1] * shape[2] * shape[3], 1, shape[2] * shape[3], shape[3]})
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {number})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  /// The caller gives it its other tensors, and finalizes it.
  CudnnDescriptor& pointwise(cudnnPointwiseMode_t mode, const Tensor& x) {
    CudnnDescriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .finalize();
    return operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {x})
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0F)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1.0F);
  }

  std::vector<CudnnDescriptor> operations_;
  std::vector<std::int64_t> numbers_;
  std::int64_t next_passing_ = 1000;
};

}  // namespace flopwatch::detail::cuda
