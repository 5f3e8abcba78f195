#pragma once

// What operands hold during a check. No single fill finds every fault, so there are several.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/columns.hpp"
#include "flopwatch/check/hard_data.hpp"
#include "flopwatch/check/shared_work.hpp"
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
  repeated,  ///< The same, but a product has few columns that differ, so all of its output is quick to work
             ///< out.
  hard,      ///< Dense, but for what a hard case changes.
  timed,     ///< Dense, in the ranges for timing.
};

template <>
struct EnumNames<Fill> {
  static constexpr std::array<std::string_view, 6> names{"integer",  "sparse", "dense",
                                                         "repeated", "hard",   "timed"};
};

inline constexpr std::uint8_t poison = 0xff;  // NaN in every floating-point type
/// A large number in each of them, for a kernel that happens to ignore NaN, as fmax does.
inline constexpr std::uint8_t finite_poison = 0x6b;

/// How far the timed data of an input goes on after its end, so that each call can start further in.
inline constexpr Index sliding_bytes = Index{20} << 10;

inline double rounded_to(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return convert_element<double>(convert_element<T>(value)); });
}

/// Decides the values of all operands.
struct DataChoice {
  Fill fill = Fill::dense;
  std::uint64_t seed = 1;
  HardCase hard{};       ///< For the hard fill.
  Index more_bytes = 0;  ///< How far past an operand's end its values go on before they must repeat.
  /// The same values with the other sign, where an input's range allows, so that a ReLU passes what it had
  /// clamped.
  bool mirrored = false;
};

/// The contents of one operand, made a chunk at a time so that the host never holds a whole large tensor.
/// Values repeat with a long prime period, which differs from operand to operand.
class TestData {
 public:
  TestData(const Op& op, std::size_t position, Storage storage, const DataChoice& choice,
           std::uint8_t unwritten = poison)
      : operand_(op.operands()[position]), storage_(std::move(storage)), op_dtype_(op.dtype()) {
    constexpr std::array<Index, max_operands> periods{65521, 65519, 65497, 65479, 65449, 65447, 65437, 65423,
                                                      65419, 65413, 65407, 65393, 65381, 65371, 65357, 65353};
    const bool timed = choice.fill == Fill::timed;
    // Ids that repeated so soon would keep their rows of a table in a cache.
    const Index rounds = timed && operand_.indices ? 64 : 1;
    const Index length = stored_elements(operand_) + (choice.more_bytes / size());
    pool_.resize(to_size(std::min(rounds * periods[position], length) * size()));
    Random random(choice.seed, concat(operand_.name, ' ', enum_name(choice.fill), choice.hard.name));
    const bool factor = is_product(op) && position < 2;
    if (operand_.access == Access::write) {
      std::ranges::fill(pool_, std::byte{unwritten});
    } else if (choice.fill == Fill::sparse && factor && position == 1) {
      sparse_.emplace(op, random);
    } else {
      const HardInput* const hard = hard_input_for(choice.hard, operand_);
      // One factor of a product keeps its sign.
      const bool negated = choice.mirrored && (!factor || position == 1) && is_floating(operand_.dtype) &&
                           operand_.values.low == -operand_.values.high;
      draw_pool(random, choice.fill, factor, hard, negated);
      if (hard != nullptr) by_place_ = hard_values_by_place(*hard, op, operand_, random);
      if (choice.fill == Fill::repeated && position > 0) repeated_.emplace(op, position);
    }
  }

  /// Calls `visit(first, bytes)` on consecutive chunks that cover the operand, gaps between rows included.
  /// With more `threads` than 1 they come in any order, and at the same time.
  void for_each_chunk(const std::function<void(Index, std::span<const std::byte>)>& visit,
                      int threads = 1) const {
    const Index total = stored_elements(operand_);
    const Index chunks = total == 0 ? 0 : divide_up(total, period());
    const Index parts = std::min<Index>(chunks, threads == 1 ? 1 : 4 * threads);
    share_work(threads, parts, [&](Index part) {
      std::vector<std::byte> made(pattern().empty() ? pool_.size() : 0);
      const Span own = share(chunks, parts, part);
      for (Index first = own.begin * period(); first < own.end * period(); first += period()) {
        const Index count = std::min(period(), total - first);
        if (!made.empty()) make_chunk(first, count, made);
        visit(first, std::span(made.empty() ? pool_ : made).first(to_size(count * size())));
      }
    });
  }

  /// What the operand repeats from its start on. Empty if its values go by their places.
  [[nodiscard]] std::span<const std::byte> pattern() const {
    return sparse_ || repeated_ || by_place_ ? std::span<const std::byte>() : std::span(pool_);
  }

  /// The elements at these offsets, for an input that starts `shift` elements into its pattern.
  [[nodiscard]] std::vector<double> at(std::span<const Index> offsets, Index shift = 0) const {
    std::vector<double> values(offsets.size());
    if (sparse_) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = sparse_at(offsets[i]);
      return values;
    }

    const Index length = period();
    Index start = 0;  // Of the repetition that the last offset lay in, which mostly saves the division.
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Index offset = (repeated_ ? original_offset(*repeated_, offsets[i]) : offsets[i]) + shift;
      if (offset < start || offset >= start + length) start = offset / length * length;
      values[i] = values_[to_size(offset - start)];
    }
    if (!by_place_) return values;
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = by_place_(storage_.number_at(offsets[i]).value_or(0), values[i]);
    round_all(values, operand_.dtype);
    return values;
  }

 private:
  [[nodiscard]] Index size() const { return size_of(operand_.dtype); }
  [[nodiscard]] Index period() const { return std::ssize(pool_) / size(); }

  static void round_all(std::vector<double>& values, DType dtype) {
    std::vector<std::byte> stored(values.size() * to_size(size_of(dtype)));
    convert_from_double(values.data(), stored.data(), dtype, std::ssize(values));
    convert_to(stored.data(), dtype, values.data(), std::ssize(values));
  }

  void draw_pool(Random& random, Fill fill, bool factor, const HardInput* hard, bool negated) {
    values_.resize(to_size(period()));
    ValueRange range =
        fill == Fill::timed ? operand_.timed_values.value_or(operand_.values) : operand_.values;
    if (hard != nullptr && hard->pattern == HardPattern::uniform) range = hard->values;
    const auto [low, high] = range;
    if (fill == Fill::integers && factor) {
      for (double& value : values_) value = std::array{-2, -1, 1, 2}[random.bits() % 4];
    } else if (!is_floating(operand_.dtype) ||
               (fill == Fill::integers && std::ceil(low) < std::floor(high))) {
      const auto least = static_cast<Index>(std::ceil(low));
      const auto most = static_cast<Index>(std::floor(high));
      for (double& value : values_) value = static_cast<double>(random.between(least, most));
    } else {
      for (double& value : values_) value = (negated ? -1 : 1) * random.uniform(low, high);
    }
    for (std::size_t i = 0; hard != nullptr && i < values_.size(); ++i)
      values_[i] = hard_value(*hard, values_[i], i == 0, random);
    // Weights of another type may be cast to the op's before they are multiplied, so they hold no more.
    if (factor && operand_.dtype != op_dtype_) round_all(values_, op_dtype_);
    convert_from_double(values_.data(), pool_.data(), operand_.dtype, period());
    convert_to(pool_.data(), operand_.dtype, values_.data(), period());
  }

  [[nodiscard]] Index original_offset(const ColumnAxis& axis, Index offset) const {
    const Index number = storage_.number_at(offset).value_or(0);
    return axis.moved(number, axis.column_of(number) % distinct_columns, axis.columns);
  }

  [[nodiscard]] double sparse_at(Index offset) const {
    const std::optional<Index> number = storage_.number_at(offset);
    const double value = sparse_ && number ? sparse_->at(*number) : 0;
    return value == 0 ? 0 : rounded_to(operand_.dtype, rounded_to(op_dtype_, value));
  }

  void make_chunk(Index first, Index count, std::vector<std::byte>& chunk) const {
    if (sparse_ && !storage_.is_reordered() && operand_.pitch == 0) {
      std::ranges::fill(chunk, std::byte{0});
      sparse_->for_each_term(first, first + count, [&](Index number, double value) {
        value = rounded_to(op_dtype_, value);
        convert_from_double(&value, &chunk[to_size((number - first) * size())], operand_.dtype, 1);
      });
      return;
    }
    std::vector<Index> offsets(to_size(count));
    for (Index i = 0; i < count; ++i) offsets[to_size(i)] = first + i;
    convert_from_double(at(offsets).data(), chunk.data(), operand_.dtype, count);
  }

  Operand operand_;
  Storage storage_;
  DType op_dtype_;

  std::vector<std::byte> pool_;
  std::vector<double> values_;  ///< Those of the pool. An output has none.
  std::optional<SparseFactor> sparse_;
  std::optional<ColumnAxis> repeated_;
  ValueAt by_place_;
};

}  // namespace flopwatch::detail
