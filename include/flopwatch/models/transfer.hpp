#pragma once

// Host tensors to and from device memory.

#include <algorithm>
#include <vector>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/random.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

inline void upload(const AnyBackend& device, void* target, const HostTensor& tensor) {
  device.upload(target, tensor.bytes().data(), std::ssize(tensor.bytes()));
}

inline void upload_scalar(const AnyBackend& device, void* target, DType dtype, double value) {
  upload(device, target, HostTensor(Shape{}, std::vector{value}).to(dtype));
}

inline HostTensor download(const AnyBackend& device, const void* source, DType dtype, const Shape& shape) {
  HostTensor tensor(dtype, shape);
  device.download(tensor.bytes().data(), source, std::ssize(tensor.bytes()));
  return tensor;
}

/// Looks at a chunk at a time, so that the host holds no second copy of a large tensor.
inline bool all_finite_on(const AnyBackend& device, void* source, DType dtype, Index count) {
  constexpr Index at_once = Index{1} << 20;
  for (Index first = 0; first < count; first += at_once) {
    const HostTensor chunk = download(device, offset_by(source, first * size_of(dtype)), dtype,
                                      {std::min(at_once, count - first)});
    if (!all_finite(chunk.bytes(), dtype)) return false;
  }
  return true;
}

/// Uniform in `range`, made a chunk at a time.
inline void upload_random(const AnyBackend& device, void* target, DType dtype, Index count, ValueRange range,
                          Random random) {
  std::vector<double> values(to_size(std::min<Index>(count, 65536)));
  HostTensor chunk(dtype, {std::ssize(values)});
  for (Index first = 0; first < count; first += chunk.count()) {
    for (double& value : values) {
      value = is_floating(dtype) ? random.uniform(range.low, range.high)
                                 : static_cast<double>(random.between(static_cast<Index>(range.low),
                                                                      static_cast<Index>(range.high)));
    }
    convert(values.data(), DType::f64, chunk.bytes().data(), dtype, chunk.count());
    device.upload(offset_by(target, first * size_of(dtype)), chunk.bytes().data(),
                  std::min(chunk.count(), count - first) * size_of(dtype));
  }
}

}  // namespace flopwatch::detail
