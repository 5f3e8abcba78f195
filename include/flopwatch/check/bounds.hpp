#pragma once

// How far a correct kernel may be from the float64 answer.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "flopwatch/check/evaluate.hpp"
#include "flopwatch/check/test_data.hpp"
#include "flopwatch/device/kernel.hpp"

namespace flopwatch::detail {

/// The largest relative error of one rounding.
inline double unit_roundoff(DType dtype) { return std::ldexp(1.0, -facts(dtype).significand_bits); }

/// What decides the error that a right kernel may have.
struct Numerics {
  DType accumulator = DType::f32;
  Algorithm algorithm = Algorithm::direct;
  bool any_signs = false;  ///< The data is the user's, so rounding errors need not cancel.
  std::optional<DType> rounds_to{};
  std::optional<Tolerance> tolerance{};
};

inline Numerics numerics_of(const Kernel& kernel, const Op& op) {
  return {kernel.accumulator.value_or(accumulator_of(op.dtype())), kernel.algorithm, false, kernel.rounds_to,
          kernel.tolerance};
}

/// What storing `value` may lose, beyond the accumulator's own rounding.
inline double storage_error(DType dtype, DType accumulator, double value) {
  if (dtype == accumulator || (size_of(dtype) > 2 && size_of(dtype) >= size_of(accumulator))) return 0;
  return (unit_roundoff(dtype) * std::fabs(value)) + facts(dtype).underflow_error;
}

/// Such a product is rounded once at most, which counts as its storage.
inline bool is_bare_product(const Op& op) {
  return is_product(op) && *epilogue_of(op) == Epilogue{} && op.operands().back().access == Access::write;
}

/// Widens each bound by what storing its value as `stored` may lose, and then to the kernel's own tolerance.
inline void finish_bounds(std::vector<double>& bounds, std::span<const double> values, DType stored,
                          const Numerics& numerics) {
  const bool rounds = is_floating(stored) && storage_error(stored, numerics.accumulator, 1) > 0;
  for (std::size_t i = 0; rounds && i < bounds.size(); ++i)
    bounds[i] += storage_error(stored, numerics.accumulator, std::fabs(values[i]) + bounds[i]);
  if (!numerics.tolerance) return;
  const auto [absolute, relative] = *numerics.tolerance;
  for (std::size_t i = 0; i < bounds.size(); ++i)
    bounds[i] = std::max(bounds[i], absolute + (relative * std::fabs(values[i])));
}

/// For each element of a product: the sum of its terms, and that of their magnitudes.
struct ProductSums {
  std::vector<double> values;
  std::vector<double> magnitudes;
};

/// For each element of a product, the magnitudes of its bias, its residual and its old value, added up.
inline std::vector<double> added_magnitudes(const Op& op, const OperandValues& others) {
  std::vector<double> added(others.back().size());
  for (std::size_t i = 2; i < others.size(); ++i) {
    if (op.operands()[i].access == Access::write || op.operands()[i].name == "saved") continue;
    // A bias repeats in each row.
    for (std::size_t j = 0; j < added.size(); ++j) added[j] += std::fabs(others[i][j % others[i].size()]);
  }
  return added;
}

/// Bounds for the `results` of a matmul or convolution, each a multiple of the sum of its terms' magnitudes.
/// `others` holds the operands that follow the two factors.
inline std::vector<double> product_bounds(const Op& op, const OperandValues& others, const ProductSums& sums,
                                          std::span<const double> results, Fill fill,
                                          const Numerics& numerics) {
  const auto is_smooth = [](Activation activation) { return activation > Activation::relu6; };
  const bool smooth = is_smooth(epilogue_of(op)->activation) || is_smooth(epilogue_of(op)->derivative);
  const Operand& output = op.operands().back();
  const double unit = unit_roundoff(numerics.accumulator);
  auto terms = static_cast<double>(output.terms);
  if (fill == Fill::sparse) terms = std::min(terms, double{sparse_terms});
  // The first is the worst case. On random signs no order of summation comes near the second.
  double roundings = numerics.any_signs ? terms + 4 : std::min(terms + 4, 8 + (2 * std::sqrt(terms)));
  const bool direct = numerics.algorithm == Algorithm::direct;
  if (!direct) roundings += 512;
  // Wider sums may still be sums of products that were rounded to f32.
  const double products = std::max(4 * (unit_roundoff(accumulator_of(op.dtype())) - unit), 0.0);
  const double growth = (unit * roundings) + products + (wants_tf32(op) ? 0x1p-9 : 0);
  const double underflow = terms * facts(numerics.accumulator).underflow_error;

  const bool bare = is_bare_product(op);
  const std::vector<double> added = added_magnitudes(op, others);
  std::vector<double> bounds(added.size());
  std::ranges::transform(sums.magnitudes, added, bounds.begin(), std::plus());
  // A transform mixes neighbours, so an element shares the error of the largest.
  const double largest = std::ranges::max(bounds);
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    double& bound = bounds[i];
    const double magnitude = direct ? bound : largest;
    bound = direct && fill == Fill::integers && magnitude * unit < 1 ? 0 : (growth * magnitude) + underflow;
    // Such a kernel rounds once for each of the product and what is added to it, and once for their sum.
    if (numerics.rounds_to && !bare)
      bound += 2 * storage_error(*numerics.rounds_to, DType::f32, added[i] + std::fabs(sums.values[i]));
    if (smooth) bound = (1.3 * bound) + (32 * unit * (1 + magnitude));
  }
  finish_bounds(bounds, results, bare ? numerics.rounds_to.value_or(output.dtype) : output.dtype, numerics);
  return bounds;
}

/// How large the finite elements of an output are.
struct OutputSize {
  Index count = 0;
  double squares = 0;
  double largest = 0;

  void add(double value) {
    if (!is_finite(value)) return;
    ++count;
    squares += value * value;
    largest = std::max(largest, std::fabs(value));
  }
};

/// The relative error that sums of `terms` terms may have in an op that is no product.
struct ErrorGrowth {
  double random = 0;   ///< If the rounding errors have random signs.
  double ordered = 0;  ///< If terms are added in order, so that some are below the last place of the sum.
  double alike = 0;    ///< If terms take few values, which are rounded alike.

  ErrorGrowth(const Op& op, Index terms, const Numerics& numerics) {
    const double unit =
        std::max(unit_roundoff(numerics.accumulator), unit_roundoff(accumulator_of(op.dtype())));
    const double worst = std::min(unit * static_cast<double>(terms), 0.25);
    random = unit * (32 + (2 * std::sqrt(static_cast<double>(terms))));
    // The errors of rounded factors have random signs, so they grow no faster than the sum itself.
    if (numerics.rounds_to) random += 4 * unit_roundoff(*numerics.rounds_to);
    ordered = random + (worst * std::sqrt(worst));
    alike = random + (worst / 2);
  }
};

/// A whole number from whole numbers is a sum that is exact in any order, so one lost term shows however long
/// it is.
inline bool is_exact_sum(double result, const Operand& output, Fill fill, const Numerics& numerics) {
  return fill == Fill::integers && output.terms > 1 &&
         std::fabs(result) * unit_roundoff(numerics.accumulator) < 1 &&
         std::fabs(result - std::round(result)) < 1e-7;
}

/// Bounds for some `results` in an output of any other op, from their own size and that of their neighbours.
inline std::vector<double> general_bounds(const Op& op, std::size_t position, std::span<const double> results,
                                          const std::vector<OutputSize>& sizes, Fill fill,
                                          const Numerics& numerics) {
  const Operand& operand = op.operands()[position];
  std::vector<double> bounds(results.size());
  double scale =
      std::sqrt(sizes[position].squares / static_cast<double>(std::max<Index>(sizes[position].count, 1)));
  // The default range says nothing of an op whose outputs may all be tiny.
  const bool unstated = op.data().error_scale == ErrorScale::own && operand.values.low == ValueRange{}.low &&
                        operand.values.high == ValueRange{}.high;
  if (!unstated) scale = std::max({scale, -operand.values.low, operand.values.high});
  // A kernel may take subnormal numbers for 0.
  double absolute = numerics.accumulator == DType::f64 ? 0 : 0x1p-120;
  if (op.data().error_scale == ErrorScale::normalized && sizes.size() > 2) {
    scale = std::max(scale, sizes.back().largest);
    // It may be worked out as x * scale + shift, whose two terms cancel.
    if (position + 2 < sizes.size())
      absolute +=
          8 * unit_roundoff(numerics.accumulator) * sizes.back().largest * sizes[sizes.size() - 2].largest;
  }

  const ErrorGrowth growths(op, operand.terms, numerics);
  const bool alike = fill == Fill::integers || fill == Fill::hard || numerics.any_signs;
  const double growth = (alike ? growths.alike : growths.ordered) +
                        (operand.extra_roundings * unit_roundoff(numerics.accumulator));
  for (std::size_t i = 0; is_floating(operand.dtype) && i < bounds.size(); ++i)
    bounds[i] = (growth * (std::fabs(results[i]) + scale)) + absolute;
  for (std::size_t i = 0; fill == Fill::integers && i < bounds.size(); ++i) {
    // A kernel may still scale such a sum, and round that.
    if (bounds[i] > 0.25 && is_exact_sum(results[i], operand, fill, numerics))
      bounds[i] =
          std::clamp(8 * unit_roundoff(numerics.accumulator) * std::fabs(results[i]), 0.25, bounds[i]);
  }
  finish_bounds(bounds, results, operand.dtype, numerics);
  return bounds;
}

}  // namespace flopwatch::detail
