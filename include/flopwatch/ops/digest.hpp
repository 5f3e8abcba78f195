#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// Sums up `count` elements where they lie, which spares a check their download. A backend need not have it.
/// Each row of `parts` gets a hash of some of the elements and their places, and then a number that is 0
/// only if those are all finite.
///
/// Operands: x, parts.
struct Digest {
  Index count = 0;
  std::optional<DType> dtype{};  ///< Of two bytes or more.

  static constexpr std::string_view kind = "digest";
  static constexpr Index part_count = 1024;

  [[nodiscard]] Operands operands() const {
    return {{.name = "x", .shape = {count}, .dtype = dtype.value_or(DType::f32)},
            {.name = "parts", .shape = {part_count, 2}, .dtype = DType::i64, .access = Access::write}};
  }
  [[nodiscard]] std::string text() const {
    return concat(kind, ' ', count, ' ', name_of(dtype.value_or(DType::f32)));
  }
};

}  // namespace flopwatch::detail
