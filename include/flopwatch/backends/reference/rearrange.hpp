#pragma once

// The ops that move or look up elements, for arrays of S.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "flopwatch/ops/rearrange.hpp"

namespace flopwatch::detail::reference {

template <class S>
void compute(const Concat& op, const Arguments& arguments) {
  S* whole = arguments.get<S>("whole");
  for (Index r = 0; r < op.rows; ++r) {
    for (std::size_t i = 0; i < op.widths.size(); whole += op.widths[i++]) {
      S* const part = arguments.get<S>(Concat::parts[i]) + (r * op.widths[i]);
      std::copy_n(op.split ? whole : part, op.widths[i], op.split ? part : whole);
    }
  }
}

template <class S>
void compute(const Crop& op, const Arguments& arguments) {
  const S* const x = arguments.get<S>("x");
  S* y = arguments.get<S>("y");
  for (Index r = 0; r < op.rows; ++r) {
    for (Index c = 0; c < op.out_width; ++c) *y++ = c < op.in_width ? x[(r * op.in_width) + c] : 0;
  }
}

template <class S>
void compute(const Transpose& op, const Arguments& arguments) {
  const S* x = arguments.get<S>("x");
  S* y = arguments.get<S>("y");
  for (Index n = 0; n < op.batch; ++n, x += op.rows * op.columns * op.width) {
    for (Index c = 0; c < op.columns; ++c) {
      for (Index r = 0; r < op.rows; ++r)
        y = std::copy_n(x + (((r * op.columns) + c) * op.width), op.width, y);
    }
  }
}

template <class S>
void compute(const Embedding& op, const Arguments& arguments) {
  const std::int32_t* const ids = arguments.get<std::int32_t>("ids");
  S* const rows = arguments.get<S>(op.backward ? "dy" : "y");
  S* const table = arguments.get<S>(op.backward ? "dtable" : "table");
  std::vector<double> sums(op.backward ? to_size(op.vocabulary * op.width) : 0);
  for (Index t = 0; t < op.tokens; ++t) {
    const Index id = ids[t];
    const bool known = id >= 0 && id < op.vocabulary;
    for (Index c = 0; c < op.width; ++c) {
      S& own = rows[(t * op.width) + c];
      if (!op.backward) own = known ? table[(id * op.width) + c] : static_cast<S>(not_a_number());
      if (op.backward && known && op.frozen != id) sums[to_size((id * op.width) + c)] += own;
    }
  }
  std::ranges::transform(sums, table, [](double sum) { return static_cast<S>(sum); });
}

}  // namespace flopwatch::detail::reference
