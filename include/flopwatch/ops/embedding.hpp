#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/token_ids.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Gives each token its row of a table, which is in the accumulator's type. The backward pass writes the
/// whole gradient of the table. An id outside the table gives a row of NaN, and has no gradient.
///
/// Operands: ids (i32), table, y. Backward: ids, dy, dtable.
struct Embedding {
  Index tokens = 0;
  Index vocabulary = 0;
  Index width = 0;
  bool backward = false;
  std::optional<Index> frozen{};  ///< A row whose gradient is 0, as that of PyTorch's `padding_idx` is.
  std::optional<DType> dtype{};

  using BuiltIn = Embedding;
  static constexpr std::string_view kind = "embedding";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("tokens", tokens);
    detail::require_positive("width", width);
    detail::require_between("the vocabulary", static_cast<double>(vocabulary), 1, 2e9);
    const auto last = static_cast<double>(vocabulary - 1);
    detail::require_between("the frozen row", static_cast<double>(frozen.value_or(0)), 0, last);
    const DType type = detail::float_type(dtype);
    const Operand ids{.name = "ids",
                      .shape = {tokens},
                      .dtype = DType::i32,
                      .axes = "t",
                      .values = {0, last},
                      .indices = true};
    if (backward) {
      return {ids,
              {"dy", {tokens, width}, type, Access::read, "tc"},
              {.name = "dtable",
               .shape = {vocabulary, width},
               .dtype = accumulator_of(type),
               .access = Access::write,
               .axes = "vc",
               .terms = tokens}};
    }
    return {ids,
            {.name = "table",
             .shape = {vocabulary, width},
             .dtype = accumulator_of(type),
             .axes = "vc",
             .used = detail::product({detail::distinct_rows(tokens, vocabulary), width}),
             .weights = true},
            {"y", {tokens, width}, type, Access::write, "tc"}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"tokens", tokens},     {"vocabulary", vocabulary}, {"width", width},
            {"backward", backward}, {"frozen", frozen},         {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'c', &width, 4}}, 16 * (tokens + vocabulary)); }

  [[nodiscard]] Index reference_scratch() const {
    return backward ? detail::product({vocabulary, width}) : 0;
  }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Embedding::reference(const Arguments& arguments) const {
  const std::int32_t* const ids = arguments.get<std::int32_t>("ids");
  S* const rows = arguments.get<S>(backward ? "dy" : "y");
  S* const table = arguments.get<S>(backward ? "dtable" : "table");
  std::vector<double> sums(backward ? detail::to_size(vocabulary * width) : 0);
  for (Index t = 0; t < tokens; ++t) {
    const Index id = ids[t];
    const bool known = id >= 0 && id < vocabulary;
    for (Index c = 0; c < width; ++c) {
      S& own = rows[(t * width) + c];
      if (!backward) own = known ? table[(id * width) + c] : static_cast<S>(detail::not_a_number());
      if (backward && known && frozen != id) sums[detail::to_size((id * width) + c)] += own;
    }
  }
  std::ranges::transform(sums, table, [](double sum) { return static_cast<S>(sum); });
}

}  // namespace flopwatch
