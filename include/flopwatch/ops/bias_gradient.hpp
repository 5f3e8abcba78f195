#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// The sum of each channel over all rows.
///
/// Operands: dy, dbias.
struct BiasGradient {
  Index rows = 0;
  Index channels = 0;
  std::optional<DType> dtype{};

  using BuiltIn = BiasGradient;
  static constexpr std::string_view kind = "bias-gradient";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    Operands all{make.input("dy"), make.vector("dbias", Access::write)};
    all[0].values = {-0.5, 1};  // So that the sum never cancels to nothing.
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"rows", rows}, {"channels", channels}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'c', &channels, 4}}, 16 * rows); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void BiasGradient::reference(const A& arguments) const {
  const auto dy = detail::reading<S>(arguments, "dy");
  const auto dbias = detail::writing<S>(arguments, "dbias");
  const std::vector<double> means =
      detail::channel_means(rows, channels, [&](Index i, Index) -> double { return dy[i]; });
  for (Index c = 0; c < channels; ++c)
    dbias[c] = static_cast<S>(means[detail::to_size(c)] * static_cast<double>(rows));
}

}  // namespace flopwatch
