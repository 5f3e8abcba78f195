#pragma once

// Which elements of an output are compared with float64: those of a slice, or all of them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "flopwatch/check/judge.hpp"
#include "flopwatch/check/screen.hpp"

namespace flopwatch::detail {

/// Adds small parts of `slice` that together have all of the `suspects` among its last output's elements.
inline void add_slices_around(const Slice& slice, std::vector<Index> suspects, std::vector<Slice>& found) {
  const Operand& output = slice.op().operands().back();
  std::erase_if(suspects,
                [&](Index number) { return !slice.holds(slice.op().operands().size() - 1, number); });
  if (suspects.empty()) return;
  const bool is_small = element_count(output.shape) <= std::max(4 * std::ssize(suspects), Index{256});
  const std::vector<Slice> halves = is_small ? std::vector<Slice>{} : slice.halves(true);
  if (halves.empty()) found.push_back(slice);
  for (const Slice& half : halves) add_slices_around(half, suspects, found);
}

/// Whether all of the output can be checked on this fill, in a few passes over the operands.
inline bool can_cover(const Op& op, const Slice& slice, Fill fill) {
  return slice.is_whole() || slice.is_light() || fill == Fill::repeated ||
         (can_project(op) && fill != Fill::sparse);
}

/// Compares the slice with the oracle, and with `all` the rest of the output too, where `can_cover` allows.
/// `seed` is that of the data.
inline Judgements judge_call(const Op& op, const Slice& slice, const Oracle& oracle, const ReadOutput& read,
                             bool all, std::uint64_t seed, bool names_bits = false) {
  const bool more = all && !slice.is_whole() && can_cover(op, slice, oracle.fill());
  Judgements judged = judge_outputs(op, {&slice, 1}, oracle, read, names_bits);
  if (!more || has_wrong(judged)) return judged;
  const Slice whole = Slice::whole(op);
  if (slice.is_light()) return judge_outputs(op, {&whole, 1}, oracle, read);
  Screen screen(op, oracle, read, seed);
  const std::vector<Index> suspects =
      oracle.fill() == Fill::repeated ? screen.suspects_by_repetition() : screen.suspects_by_projection();
  const Index elements = element_count(op.operands().back().shape);
  constexpr std::size_t at_once = 65536;
  for (std::size_t first = 0; first < suspects.size(); first += at_once) {
    const std::span<const Index> some =
        std::span(suspects).subspan(first, std::min(at_once, suspects.size() - first));
    std::vector<Slice> around;
    add_slices_around(whole, {some.begin(), some.end()}, around);
    Judgements close = judge_outputs(op, around, oracle, read);
    if (has_wrong(close)) return close;
    judged.back().error = std::max(judged.back().error, close.back().error);
  }
  judged.back().zeros = judged.back().zeros * (elements / judged.back().checked);
  judged.back().checked = elements;
  return judged;
}

}  // namespace flopwatch::detail
