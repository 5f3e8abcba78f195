#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/core/convert.hpp"
#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/error.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/shape.hpp"

namespace flopwatch {

namespace detail {

/// Copies `count` elements in host memory from one element type to another.
FLOPWATCH_API void convert(const void* source, DType from, void* target, DType to, Index count);

}  // namespace detail

/// A dense row-major tensor in host memory, whose element type is a run-time value.
class HostTensor {
 public:
  HostTensor() : HostTensor(DType::f32, {0}) {}

  /// Filled with zeros. As a template it refuses `{}` for the type, which leaves that to mean a scalar's
  /// shape.
  template <std::same_as<DType> Type>
  HostTensor(Type dtype, Shape shape)
      : dtype_(dtype),
        shape_(std::move(shape)),
        bytes_(detail::to_size(detail::product({element_count(shape_), size_of(dtype)}))) {}

  template <Element T>
  HostTensor(Shape shape, const std::vector<T>& elements) : HostTensor(dtype_of<T>, std::move(shape)) {
    require_count(std::ssize(elements));
    if (!elements.empty()) std::memcpy(bytes_.data(), elements.data(), bytes_.size());
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Index count() const { return std::ssize(bytes_) / size_of(dtype_); }
  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  /// Throws unless T is the element type.
  template <Element T>
  [[nodiscard]] std::span<T> elements() {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(bytes_.data()), detail::to_size(count())};
  }

  template <Element T>
  [[nodiscard]] std::span<const T> elements() const {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), detail::to_size(count())};
  }

  /// A copy with another element type. Floating-point values do not convert to integers.
  [[nodiscard]] HostTensor to(DType dtype) const {
    if (is_floating(dtype_) && !is_floating(dtype)) {
      detail::bad_input("the tensor holds ", name_of(dtype_), " values where integers are needed");
    }
    HostTensor copy(dtype, shape_);
    detail::convert(bytes_.data(), dtype_, copy.bytes_.data(), dtype, count());
    return copy;
  }

  /// Keeps the elements and their order.
  void reshape(Shape shape) {
    require_count(element_count(shape));
    shape_ = std::move(shape);
  }

  friend bool operator==(const HostTensor&, const HostTensor&) = default;

 private:
  void require_dtype(DType dtype) const {
    if (dtype != dtype_) detail::bad_input("the tensor holds ", name_of(dtype_), ", not ", name_of(dtype));
  }

  void require_count(Index elements) const {
    if (elements == count()) return;
    detail::bad_input("a tensor of shape ", detail::format_shape(shape_), " has ", count(), " elements, not ",
                      elements);
  }

  DType dtype_;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

/// What a weights file or an input file holds.
using NamedTensors = std::map<std::string, HostTensor, std::less<>>;

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/core/host_tensor_impl.hpp"
#endif
