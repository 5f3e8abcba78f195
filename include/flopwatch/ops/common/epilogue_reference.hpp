#pragma once

#include <algorithm>
#include <string_view>

#include "flopwatch/ops/arguments.hpp"
#include "flopwatch/ops/common/activation.hpp"
#include "flopwatch/ops/common/linear_algebra.hpp"

namespace flopwatch::detail {

/// Starts the output at its bias and residual, lets `add_product` add to it, and applies the rest of the
/// epilogue.
template <class S, class Product>
void with_epilogue(const Epilogue& epilogue, const Arguments& arguments, const Product& add_product) {
  const Operand& operand = arguments.operands->back();
  const Index width = operand.shape.back();
  const Index rows = element_count(operand.shape) / width;
  const auto view = [&](std::string_view name) {
    return MatrixView<S>{arguments.get<S>(name), std::max(operand.pitch, width)};
  };
  const MatrixView<S> output = view(operand.name);
  const MatrixView<S> residual = view("residual");
  const MatrixView<S> saved = view("saved");
  const S* const bias = arguments.get<S>("bias");
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < width; ++c) {
      S start = operand.access == Access::update ? output(r, c) : 0;
      if (bias != nullptr) start += bias[c];
      if (residual.data != nullptr) start += residual(r, c);
      output(r, c) = start;
    }
  }
  add_product();
  if (epilogue.activation == Activation::none && saved.data == nullptr) return;
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < width; ++c) {
      const double slope = saved.data == nullptr ? 1 : derivative(epilogue.derivative, saved(r, c));
      output(r, c) = static_cast<S>(activate(epilogue.activation, output(r, c)) * slope);
    }
  }
}

}  // namespace flopwatch::detail
