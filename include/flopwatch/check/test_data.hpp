#pragma once

// What operands hold during a check. No single fill finds every fault, so there are three.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/sparse_factor.hpp"
#include "flopwatch/check/storage.hpp"
#include "flopwatch/core/convert.hpp"
#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

enum class Fill : std::uint8_t {
  integers,  ///< Sums are exact in any order, so one lost term shows. It also has ties and zeros.
  sparse,    ///< Full mantissas but few products per output, so lost precision shows.
  dense,     ///< Full mantissas everywhere.
  timed,     ///< The same, in the ranges for timing.
};

template <>
struct EnumNames<Fill> {
  static constexpr std::array<std::string_view, 4> names{"integer", "sparse", "dense", "timed"};
};

inline constexpr std::uint8_t poison = 0xff;  // NaN in every floating-point type
/// A large number in each of them, for a kernel that happens to ignore NaN, as fmax does.
inline constexpr std::uint8_t finite_poison = 0x6b;

inline double rounded_to(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return convert_element<double>(convert_element<T>(value)); });
}

/// The contents of one operand, made a chunk at a time so that the host never holds a whole large tensor.
/// Values repeat with a long prime period, which differs from operand to operand.
class TestData {
 public:
  TestData(const Op& op, std::size_t position, Storage storage, Fill fill, std::uint64_t seed,
           std::uint8_t unwritten = poison)
      : operand_(op.operands()[position]), storage_(std::move(storage)), op_dtype_(op.dtype()) {
    constexpr std::array<Index, max_operands> periods{65521, 65519, 65497, 65479, 65449, 65447, 65437, 65423,
                                                      65419, 65413, 65407, 65393, 65381, 65371, 65357, 65353};
    // Ids that repeated so soon would keep their rows of a table in a cache.
    const Index rounds = fill == Fill::timed && operand_.indices ? 64 : 1;
    pool_.resize(
        to_size(std::min(rounds * periods[position], stored_elements(operand_)) * size_of(operand_.dtype)));
    Random random(seed, concat(operand_.name, ' ', enum_name(fill)));
    const bool factor = is_product(op) && position < 2;
    if (operand_.access == Access::write) {
      std::ranges::fill(pool_, std::byte{unwritten});
    } else if (fill == Fill::sparse && factor && position == 1) {
      sparse_.emplace(op, random);
    } else {
      std::vector<double> values(to_size(period()));
      for (double& value : values) value = draw(random, fill, factor);
      // Weights of another type may be cast to the op's before they are multiplied, so they hold no more.
      if (factor && operand_.dtype != op.dtype()) {
        for (double& value : values) value = rounded_to(op.dtype(), value);
      }
      convert_from_double(values.data(), pool_.data(), operand_.dtype, period());
    }
  }

  /// Calls `visit(first, bytes)` on consecutive chunks that cover the operand, gaps between rows included.
  template <class Visitor>
  void for_each_chunk(const Visitor& visit) {
    const Index total = stored_elements(operand_);
    const Index size = size_of(operand_.dtype);
    for (Index first = 0; first < total; first += period()) {
      if (sparse_) scatter(first, std::min(first + period(), total));
      visit(first, std::span<const std::byte>(
                       std::span(pool_).first(to_size(std::min(period(), total - first) * size))));
    }
  }

  /// What the operand repeats from its start to its end. Empty for the sparse factor, which does not.
  [[nodiscard]] std::span<const std::byte> pattern() const {
    return sparse_ ? std::span<const std::byte>() : std::span(pool_);
  }

  /// The elements at these offsets.
  [[nodiscard]] std::vector<double> at(std::span<const Index> offsets) const {
    std::vector<double> values(offsets.size());
    visit_dtype(operand_.dtype, [&]<class T>(T) {
      const T* const pool = reinterpret_cast<const T*>(pool_.data());
      const Index length = period();
      Index start = 0;  // Of the repetition that the last offset lay in, which mostly saves the division.
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (offsets[i] < start || offsets[i] >= start + length) start = offsets[i] / length * length;
        values[i] = convert_element<double>(sparse_ ? convert_element<T>(sparse_at(offsets[i]))
                                                    : pool[offsets[i] - start]);
      }
    });
    return values;
  }

 private:
  [[nodiscard]] Index period() const { return std::ssize(pool_) / size_of(operand_.dtype); }

  double draw(Random& random, Fill fill, bool factor) const {
    if (fill == Fill::integers && factor) return std::array{-2, -1, 1, 2}[random.bits() % 4];
    const auto [low, high] =
        fill == Fill::timed ? operand_.timed_values.value_or(operand_.values) : operand_.values;
    const bool whole =
        !is_floating(operand_.dtype) || (fill == Fill::integers && std::ceil(low) < std::floor(high));
    if (!whole) return random.uniform(low, high);
    return static_cast<double>(
        random.between(static_cast<Index>(std::ceil(low)), static_cast<Index>(std::floor(high))));
  }

  [[nodiscard]] double sparse_at(Index offset) const {
    const std::optional<Index> number = storage_.number_at(offset);
    const double value = sparse_ && number ? sparse_->at(*number) : 0;
    return value == 0 ? 0 : rounded_to(op_dtype_, value);
  }

  /// Puts the sparse factor's elements from offset `first` up to `end` in the pool.
  void scatter(Index first, Index end) {
    std::ranges::fill(pool_, std::byte{0});
    const auto put = [&](Index offset, double value) {
      if (value == 0) return;
      convert_from_double(&value, &pool_[to_size((offset - first) * size_of(operand_.dtype))], operand_.dtype,
                          1);
    };
    if (sparse_ && !storage_.is_reordered() && operand_.pitch == 0) {
      sparse_->for_each_term(first, end,
                             [&](Index number, double value) { put(number, rounded_to(op_dtype_, value)); });
      return;
    }
    for (Index offset = first; offset < end; ++offset) put(offset, sparse_at(offset));
  }

  Operand operand_;
  Storage storage_;
  DType op_dtype_;
  std::vector<std::byte> pool_;
  std::optional<SparseFactor> sparse_;
};

}  // namespace flopwatch::detail
