#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/flat_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Decides on a step whose gradient was multiplied by `scale`. If all of it is finite, `unscale` is 1 /
/// scale. If not, `unscale` is 0 and `skipped` counts the step.
///
/// With an `interval`, the scale is dynamic: a skipped step halves it, and so many `clean` ones in a row
/// double it.
///
/// Operands: gradient, scale, clean (i64), skipped (i64), unscale.
struct LossScale {
  Index count = 0;
  Index interval = 0;
  std::optional<DType> dtype{};

  using BuiltIn = LossScale;
  static constexpr std::string_view kind = "loss-scale";
  static constexpr float least = 0x1p-14F;
  static constexpr float most = 0x1p24F;

  [[nodiscard]] Operands operands() const {
    detail::require_between("interval", static_cast<double>(interval), 0, 1e9);
    const DType wide = accumulator_of(detail::float_type(dtype));
    return {detail::flat_operand("gradient", count, dtype),
            {.name = "scale", .dtype = wide, .access = Access::update, .values = {2, 4}},
            {.name = "clean",
             .dtype = DType::i64,
             .access = Access::update,
             .values = {0, static_cast<double>(interval)}},
            {.name = "skipped", .dtype = DType::i64, .access = Access::update, .values = {0, 9}},
            {.name = "unscale", .dtype = wide, .access = Access::write}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"interval", interval}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void LossScale::reference(const Arguments& arguments) const {
  const S* const gradient = arguments.get<S>("gradient");
  S& scale = *arguments.get<S>("scale");
  std::int64_t& clean = *arguments.get<std::int64_t>("clean");
  const bool finite =
      std::all_of(gradient, gradient + count, [](double value) { return detail::is_finite(value); });
  *arguments.get<S>("unscale") = finite ? 1 / scale : 0;
  if (!finite) ++*arguments.get<std::int64_t>("skipped");
  if (interval == 0 || (finite && ++clean < interval)) return;
  scale = std::clamp<S>(finite ? scale * 2 : scale / 2, least, most);
  clean = 0;
}

}  // namespace flopwatch
