#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/shape.hpp"

namespace flopwatch {

enum class Access : std::uint8_t {
  read,
  write,   ///< Every element is written, and the old contents are never used.
  update,  ///< Read, then written.
};

/// The values that test data takes, both ends included.
struct ValueRange {
  double low = -1;
  double high = 1;
};

/// One tensor that an op reads or writes: row-major, and dense but for `pitch`. The names are literals.
struct Operand {
  std::string_view name{};
  Shape shape{};
  DType dtype = DType::f32;
  Access access = Access::read;
  std::string_view axes{};         ///< A letter per axis, such as "nhwc". Operands of one op share letters.
  Index pitch = 0;                 ///< Elements from one row of the last axis to the next; 0 is dense.
  ValueRange values{};             ///< For an output: errors are judged against values at least this large.
  bool constant = false;           ///< The same in every run, so a kernel may pack it beforehand.
  std::string_view may_replace{};  ///< An input whose memory this output may share.
  Index terms = 1;                 ///< The longest sum behind one element of this output.
  std::optional<Index> used{};     ///< How many elements the op touches, if not all.
  bool weights = false;  ///< A model's parameter, which the rest of a step would push out of the caches.
  /// In place of `values` for timing, where those would take the op far from its use, or decay over many
  /// calls.
  std::optional<ValueRange> timed_values{};
  bool indices = false;  ///< Its values pick rows of another operand, so they decide what is in a cache.
  /// For an output: how many roundings' worth of error the op's own constants may cause.
  double extra_roundings = 0;
};

using Operands = std::vector<Operand>;

inline constexpr std::size_t max_operands = 16;

/// The elements from the first to the last, gaps between rows included.
inline Index stored_elements(const Operand& operand) {
  const Index count = element_count(operand.shape);
  if (operand.pitch == 0 || count == 0) return count;
  const Index width = operand.shape.back();
  return detail::sum({detail::product({(count / width) - 1, operand.pitch}), width});
}

namespace detail {

/// Those of the elements that the op touches.
inline Index touched_bytes(const Operand& operand) {
  return product({operand.used.value_or(element_count(operand.shape)), size_of(operand.dtype)});
}

}  // namespace detail

inline Index stored_bytes(const Operand& operand) {
  return detail::product({stored_elements(operand), size_of(operand.dtype)});
}

}  // namespace flopwatch
