#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/common/token_ids.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Greedy decoding: the id at `position` becomes that of the row's largest logit, the lowest among equals.
/// It becomes -1 if a logit of the row is not finite.
///
/// Operands: logits [batch, vocabulary], which are in the accumulator's type; position (i32); ids (i32,
/// [batch, capacity]).
struct PickToken {
  Index batch = 1;
  Index capacity = 0;
  Index vocabulary = 0;
  std::optional<DType> dtype{};

  using BuiltIn = PickToken;
  static constexpr std::string_view kind = "pick-token";

  [[nodiscard]] Operands operands() const {
    const Operand position = detail::position_operand(1, capacity);
    Operand ids = detail::ids_operand(batch, capacity, vocabulary, Access::update);
    ids.used = batch;
    return {{"logits", {batch, vocabulary}, accumulator_of(detail::float_type(dtype)), Access::read, "nv"},
            position,
            ids};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch}, {"capacity", capacity}, {"vocabulary", vocabulary}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] static HardCases hard_cases() {
    return {{"large negative", {{"logits", {-detail::large_logit, -1}}}},
            {"masked", {{"logits", {}, HardPattern::masked}}}};
  }

  void slice(Slicer& slicer) { slicer.cut({{'n', &batch, 3}}, 16 * (capacity + vocabulary)); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void PickToken::reference(const Arguments& arguments) const {
  std::int32_t* const ids = arguments.get<std::int32_t>("ids") + detail::position_of(arguments, 1, capacity);
  for (Index r = 0; r < batch; ++r) {
    const S* const logits = arguments.get<S>("logits") + (r * vocabulary);
    const S* const end = logits + vocabulary;
    const bool sound = std::all_of(logits, end, [](double logit) { return detail::is_finite(logit); });
    ids[r * capacity] = sound ? static_cast<std::int32_t>(std::max_element(logits, end) - logits) : -1;
  }
}

}  // namespace flopwatch
