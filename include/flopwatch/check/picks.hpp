#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/check/storage.hpp"
#include "flopwatch/core/convert.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

/// Some elements of one operand, in the order of their numbers.
struct Picks {
  Picks(std::vector<Index> numbers, const Storage& storage) : offsets(std::move(numbers)) {
    storage.to_offsets(offsets);
    if (storage.is_reordered()) sort();
  }

  /// The elements at these offsets, which may come in any order.
  explicit Picks(std::span<const Index> at) : offsets(at.begin(), at.end()) {
    if (!std::ranges::is_sorted(offsets)) sort();
  }

  [[nodiscard]] bool is_in_memory_order() const { return order_.empty(); }

  /// Which pick comes at this place in memory.
  [[nodiscard]] std::size_t in_memory_order(std::size_t place) const {
    return order_.empty() ? place : order_[place];
  }

  std::vector<Index> offsets;

 private:
  void sort() {
    order_.resize(offsets.size());
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    std::ranges::sort(order_, {}, [&](std::size_t i) { return offsets[i]; });
  }

  std::vector<std::size_t> order_;
};

/// Gives what a kernel has written to these elements of output number `position`.
using ReadOutput = std::function<std::vector<double>(std::size_t position, const Picks& picks)>;

/// Downloads the picked elements of an operand that starts at `data`, with near ones in one transfer.
inline std::vector<double> download_picks(const AnyBackend& device, void* data, DType dtype,
                                          const Picks& picks) {
  constexpr Index widest_gap = 16384;
  constexpr Index longest = Index{1} << 20;
  const auto offset = [&](std::size_t place) { return picks.offsets[picks.in_memory_order(place)]; };
  std::vector<double> values(picks.offsets.size());
  std::vector<std::byte> window;
  // Most often they follow one another.
  if (const Index count = std::ssize(values);
      count > 0 && picks.is_in_memory_order() && offset(values.size() - 1) - offset(0) == count - 1) {
    window.resize(to_size(count * size_of(dtype)));
    device.download(window.data(), offset_by(data, offset(0) * size_of(dtype)), std::ssize(window));
    convert_to(window.data(), dtype, values.data(), count);
    return values;
  }
  const bool on_host = is_on_host(device.info());
  for (std::size_t place = 0, end = 1; place < values.size(); ++end) {
    const Index first = offset(place);
    if (end < values.size() && offset(end) - offset(end - 1) <= widest_gap && offset(end) - first < longest)
      continue;
    const Index size = size_of(dtype);
    const Index bytes = (offset(end - 1) + 1 - first) * size;
    const void* source = offset_by(data, first * size);
    if (!on_host) {
      window.resize(std::max(window.size(), to_size(bytes)));
      device.download(window.data(), source, bytes);
      source = window.data();
    }
    visit_dtype(dtype, [&]<class T>(T) {
      for (; place < end; ++place)
        values[picks.in_memory_order(place)] =
            convert_element<double>(static_cast<const T*>(source)[offset(place) - first]);
    });
  }
  return values;
}

}  // namespace flopwatch::detail
