#pragma once

#include <span>
#include <utility>
#include <vector>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/shape.hpp"
#include "flopwatch/device/backend_for.hpp"

namespace flopwatch {

/// A dense row-major tensor in a backend's memory. The backend must outlive it.
template <Element T>
class Tensor {
 public:
  /// Filled with zeros.
  Tensor(const detail::BackendWith<detail::OpList<>>& device, Shape shape)
      : device_(device), shape_(std::move(shape)), memory_(detail::allocate_zeroed(device_, bytes())) {}

  Tensor(const detail::BackendWith<detail::OpList<>>& device, Shape shape, std::span<const T> elements)
      : Tensor(device, std::move(shape)) {
    upload(elements);
  }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Index count() const { return element_count(shape_); }

  /// A device address.
  [[nodiscard]] T* data() { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(memory_.get()); }

  void upload(std::span<const T> elements) {
    if (std::ssize(elements) != count()) {
      detail::bad_input("a tensor of shape ", detail::format_shape(shape_), " takes ", count(),
                        " elements, not ", elements.size());
    }
    if (!elements.empty()) device_.upload(data(), elements.data(), bytes());
  }

  /// Waits for the work that is enqueued.
  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> elements(detail::to_size(count()));
    if (!elements.empty()) device_.download(elements.data(), data(), bytes());
    return elements;
  }

 private:
  [[nodiscard]] Index bytes() const { return detail::product({count(), size_of(dtype_of<T>)}); }

  AnyBackend device_;
  Shape shape_;
  DeviceMemory memory_;
};

}  // namespace flopwatch
