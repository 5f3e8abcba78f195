#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/common/token_ids.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Gives the `tokens` ids from `position` on their rows of a table. An id outside it gives a row of NaN.
///
/// Operands: ids (i32, [batch, capacity]), position (i32), table, y [batch, tokens, width].
struct EmbedTokens {
  Index batch = 1;
  Index tokens = 1;
  Index capacity = 0;
  Index vocabulary = 0;
  Index width = 0;
  std::optional<DType> dtype{};
  std::optional<DType> table_dtype{};  ///< Unset, it follows `dtype`.
  /// Set for a part of a table, which starts at this id. An id outside the part then gives a row of 0.
  std::optional<Index> first{};

  using BuiltIn = EmbedTokens;
  static constexpr std::string_view kind = "embed-tokens";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("width", width);
    const Operand position = detail::position_operand(tokens, capacity);
    Operand ids = detail::ids_operand(batch, capacity, vocabulary, Access::read);
    const Index rows = detail::product({batch, tokens});
    ids.used = rows;
    if (first) {
      detail::require_between("the first id", static_cast<double>(*first), 0, 1e8);
      const Index margin = (vocabulary / 16) + 1;
      ids.values = {static_cast<double>(*first - margin), static_cast<double>(*first + vocabulary + margin)};
      ids.timed_values = {static_cast<double>(*first), static_cast<double>(*first + vocabulary - 1)};
    }
    const DType type = detail::float_type(dtype);
    return {ids,
            position,
            {.name = "table",
             .shape = {vocabulary, width},
             .dtype = detail::float_type(table_dtype.value_or(type)),
             .axes = "vc",
             .used = detail::product({detail::distinct_rows(rows, vocabulary), width}),
             .weights = true},
            {"y", {batch, tokens, width}, type, Access::write, "ntc"}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch}, {"tokens", tokens}, {"capacity", capacity},       {"vocabulary", vocabulary},
            {"width", width}, {"dtype", dtype},   {"table_dtype", table_dtype}, {"first", first}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'c', &width, 4}}, 16 * ((batch * tokens) + vocabulary)); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void EmbedTokens::reference(const Arguments& arguments) const {
  const std::int32_t* const ids =
      arguments.get<std::int32_t>("ids") + detail::position_of(arguments, tokens, capacity);
  for (Index r = 0; r < batch * tokens; ++r) {
    const Index id = ids[(r / tokens * capacity) + (r % tokens)] - first.value_or(0);
    S* const y = arguments.get<S>("y") + (r * width);
    if (id >= 0 && id < vocabulary) {
      std::copy_n(arguments.get<S>("table") + (id * width), width, y);
    } else {
      std::fill_n(y, width, first ? S{0} : static_cast<S>(detail::not_a_number()));
    }
  }
}

}  // namespace flopwatch
