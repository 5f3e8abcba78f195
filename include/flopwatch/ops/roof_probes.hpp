#pragma once

// The two ops that measure a device's roofs. A backend that has kernels for them has a roofline. The fastest
// kernel counts, and what it leaves in memory does not.

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// At least `count` FLOPs of multiplies and adds, in registers, on all of the backend's threads. The type
/// u8 stands for products of 8-bit integers.
///
/// Operands: sink, where a kernel may write to keep its work from being optimized away.
struct PeakFlops {
  Index count = 0;
  std::optional<DType> dtype{};
  Math math = Math::ieee;

  static constexpr std::string_view kind = "peak-flops";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("count", count);
    const DType type = dtype == DType::u8 ? DType::u8 : detail::float_type(dtype);
    detail::require_math(math, type);
    return {{.name = "sink", .shape = {1024}, .dtype = type, .access = Access::write}};
  }
  [[nodiscard]] Index flops() const { return count; }
  [[nodiscard]] std::string text() const {
    return detail::concat(kind, ' ', count, ' ', detail::precision_name(dtype.value_or(DType::f32), math));
  }
};

/// Reads each of `bytes`, `passes` times over. With `write` it also stores each where it was.
///
/// Operands: x.
struct Stream {
  Index bytes = 0;  ///< A multiple of `unit_bytes` for each thread.
  Index passes = 1;
  bool write = false;
  std::optional<DType> dtype{};  ///< Not used.

  static constexpr std::string_view kind = "stream";
  static constexpr Index unit_bytes = 4096;

  [[nodiscard]] Operands operands() const {
    detail::require_positive("passes", passes);
    return {
        {.name = "x", .shape = {bytes}, .dtype = DType::u8, .access = write ? Access::update : Access::read}};
  }
  [[nodiscard]] std::string text() const {
    return detail::concat(kind, ' ', bytes, ' ', passes, write ? " write" : "");
  }
};

}  // namespace flopwatch
