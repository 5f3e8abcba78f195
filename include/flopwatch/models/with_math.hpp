#pragma once

#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail {

/// The same op in that mode, if it is a product.
inline Op with_math(const Op& op, Math math) {
  const auto changed = [&](auto description) {
    description.math = math;
    return Op(description);
  };
  if (const auto* const matmul = op.as<Matmul>()) return changed(*matmul);
  return op.as<Conv>() != nullptr ? changed(*op.as<Conv>()) : op;
}

}  // namespace flopwatch::detail
