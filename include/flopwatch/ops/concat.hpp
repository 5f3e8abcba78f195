#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/common/rows_operand.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// Lays the rows of up to eight parts side by side. With `split`, it takes them apart again.
///
/// Operands: part0, part1, ..., whole. With `split`, whole comes first.
struct Concat {
  Index rows = 0;
  std::vector<Index> widths{};
  bool split = false;
  std::optional<DType> dtype{};

  using BuiltIn = Concat;
  static constexpr std::string_view kind = "concat";
  static constexpr std::array<std::string_view, 8> parts{"part0", "part1", "part2", "part3",
                                                         "part4", "part5", "part6", "part7"};

  [[nodiscard]] Index width() const {
    Index total = 0;
    for (const Index one : widths) total = detail::sum({total, one});
    return total;
  }

  [[nodiscard]] Operands operands() const {
    detail::require_between("the number of widths", static_cast<double>(widths.size()), 1, parts.size());
    Operands all;
    for (std::size_t i = 0; i < widths.size(); ++i)
      all.push_back(
          detail::rows_operand(parts[i], rows, widths[i], dtype, split ? Access::write : Access::read));
    all.insert(split ? all.begin() : all.end(),
               detail::rows_operand("whole", rows, width(), dtype, split ? Access::read : Access::write));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows}, {"widths", widths}, {"split", split}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'r', &rows, 4}}, 16 * width()); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void Concat::reference(const A& arguments) const {
  for (Index r = 0, in_whole = 0; r < rows; ++r) {
    for (std::size_t i = 0; i < widths.size(); in_whole += widths[i++]) {
      const auto source = detail::reading<S>(arguments, split ? "whole" : parts[i]);
      const auto target = detail::writing<S>(arguments, split ? parts[i] : "whole");
      const Index from = split ? in_whole : r * widths[i];
      const Index to = split ? r * widths[i] : in_whole;
      for (Index c = 0; c < widths[i]; ++c) target[to + c] = source[from + c];
    }
  }
}

}  // namespace flopwatch
