#pragma once

// Runs a reference on operands that are too large to hold in float64. Inputs are read a page at a time, and
// outputs are handed on as they are written.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/oracle_inputs.hpp"

namespace flopwatch::detail {

class StreamedOperands final : public StreamedArguments {
 public:
  /// Gets consecutive elements of output number `position`, from number `first` on.
  using Sink = std::function<void(std::size_t position, Index first, std::vector<double> values)>;

  /// The slice and the inputs must outlive it. The sink gets at most `at_once` elements in a call.
  StreamedOperands(const Slice& slice, const OracleInputs& inputs, Index at_once, Sink sink)
      : slice_(&slice),
        inputs_(&inputs),
        at_once_(at_once),
        sink_(std::move(sink)),
        read_(slice.op().operands().size(), std::vector<std::pair<Page, Page>>(sets)),
        written_(read_.size()) {}

  [[nodiscard]] std::size_t position(std::string_view name) const override {
    return slice_->op().position(name).value_or(max_operands);
  }

  [[nodiscard]] double read(std::size_t position, Index number) const override {
    auto& [page, other] = read_[position][set_of(number)];
    if (!page.holds(number)) std::swap(page, other);
    if (!page.holds(number)) {
      const Box whole = whole_box(slice_->op().operands()[position].shape);
      page.first = number / page_elements * page_elements;
      page.values = inputs_->values(*slice_, position, whole,
                                    {page.first, std::min(page_elements, elements_in(whole) - page.first)});
    }
    return page.values[to_size(number - page.first)];
  }

  void write(std::size_t position, Index number, double value) const override {
    Page& page = written_[position];
    if (number != page.end() || std::ssize(page.values) >= at_once_) flush(position);
    if (page.values.empty()) page.first = number;
    page.values.push_back(value);
  }

  void flush(std::size_t position) const {
    Page& page = written_[position];
    if (!page.values.empty()) sink_(position, page.first, std::exchange(page.values, {}));
  }

 private:
  static constexpr Index page_elements = 512;
  static constexpr std::size_t sets = 512;

  /// A hash of the page's number, so that the rows under a window seldom share a set.
  static std::size_t set_of(Index number) {
    return static_cast<std::size_t>((static_cast<std::uint64_t>(number / page_elements) * split_mix_step) >>
                                    32U) %
           sets;
  }

  struct Page {
    Index first = 0;
    std::vector<double> values;

    [[nodiscard]] Index end() const { return first + std::ssize(values); }
    [[nodiscard]] bool holds(Index number) const { return number >= first && number < end(); }
  };

  const Slice* slice_;
  const OracleInputs* inputs_;
  Index at_once_;
  Sink sink_;
  mutable std::vector<std::vector<std::pair<Page, Page>>>
      read_;  ///< For each operand, a two-way cache of 4 MB.
  mutable std::vector<Page> written_;
};

}  // namespace flopwatch::detail
