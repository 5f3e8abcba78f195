#pragma once

// Checks an output that the user has already computed, from data of their own.

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

#include "flopwatch/check/eigen_types.hpp"
#include "flopwatch/check/verify.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

namespace detail {

template <class V>
concept EigenOperand = std::is_base_of_v<Eigen::DenseBase<V>, V> && Element<typename V::Scalar> &&
                       requires(const V& values) { values.data(); };

template <class V>
concept ContiguousOperand = std::ranges::contiguous_range<V> && Element<std::ranges::range_value_t<V>>;

}  // namespace detail

/// One operand in host memory, which is not copied.
class HostValues {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for either kind, as a parameter
  template <detail::ContiguousOperand V>
    requires(!detail::EigenOperand<V>)
  HostValues(const V& values)
      : data_(std::ranges::data(values)),
        dtype_(dtype_of<std::ranges::range_value_t<V>>),
        columns_(std::ssize(values)) {}

  template <detail::EigenOperand V>
  HostValues(const V& values)
      : data_(values.data()),
        dtype_(dtype_of<typename V::Scalar>),
        rows_(values.rows()),
        columns_(values.cols()),
        row_stride_(values.rowStride()),
        column_stride_(values.colStride()),
        is_matrix_(V::IsVectorAtCompileTime == 0) {}
  // NOLINTEND(google-explicit-constructor)

  /// The elements at these offsets. Throws unless this has the operand's type and size.
  [[nodiscard]] FLOPWATCH_API std::vector<double> pick(const Operand& operand,
                                                       std::span<const Index> offsets) const;

 private:
  const void* data_;
  DType dtype_;
  Index rows_ = 1;
  Index columns_;
  Index row_stride_ = 0;
  Index column_stride_ = 1;
  bool is_matrix_ = false;
};

namespace detail {

FLOPWATCH_API Check check_values(const Op& op, const std::vector<HostValues>& given,
                                 const KernelTraits& traits);

}  // namespace detail

/// Checks outputs that are already computed: `verify_values<float>(op, {a, b, c})`. Data that was not made
/// for the purpose needs worst-case bounds, so this sees far less than `verify` does.
template <FloatElement T, OpDescription D>
[[nodiscard]] Check verify_values(const D& description, const std::vector<HostValues>& operands,
                                  const KernelTraits& traits = {}) {
  const Op op(description, dtype_of<T>);
  detail::require_oracle(op);
  return detail::in_context([&] { return op.text(); },
                            [&] { return detail::check_values(op, operands, traits); });
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/check/verify_values_impl.hpp"
#endif
