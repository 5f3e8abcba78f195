#pragma once

// Data-parallel training: the gradients become their mean over the ranks, a bucket at a time, while the
// backward pass goes on.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "flopwatch/models/communicator.hpp"
#include "flopwatch/models/lower.hpp"

namespace flopwatch::detail {

struct Bucket {
  Index offset = 0;  ///< Among the gradients, in bytes.
  Index bytes = 0;
  std::size_t after = 0;  ///< The last call that touches it.
};

/// Of the calls before `end`. The last parameters come first, as their gradients do. The bounds follow from
/// the network alone, so ranks agree on them whatever each has fused.
inline std::vector<Bucket> gradient_buckets(const Program& program, std::size_t end, Index all_bytes) {
  std::map<Index, std::size_t, std::greater<>> last_use{{0, 0}};
  for (std::size_t i = 0; i < end; ++i) {
    for (const std::size_t slot : program.calls[i].slots) {
      if (program.slots[slot].region == Region::gradients) last_use[program.slots[slot].offset] = i;
    }
  }
  // Large ones use a link well. The last cannot overlap anything, so even a small model has several.
  const Index least = std::min(all_bytes / 8, Index{25} << 20);
  std::vector<Bucket> buckets;
  std::size_t after = 0;
  for (Index top = all_bytes; const auto& [offset, call] : last_use) {
    after = std::max(after, call);
    if (top - offset < least && offset > 0) continue;
    buckets.push_back({offset, top - offset, after});
    top = offset;
  }
  return buckets;
}

/// For a training step whose kernels are chosen. A step that only adds to a total exchanges nothing, and the
/// one that ends it exchanges that total.
inline void add_gradient_means(Lowered& lowered, const EpochPart& part, const StateLayout& layout,
                               Communicator& communicator) {
  if (!part.updates) return;
  Program& program = lowered.program;
  const Index count = layout.trained_bytes() / size_of(layout.dtype());
  std::size_t update =
      to_size(std::ranges::find(program.calls, "update", &Call::pass) - program.calls.begin());
  Slot all{layout.trained_bytes(), Region::gradients};
  std::vector<Bucket> buckets;
  if (lowered.gradient_total) {
    all = program.slots[lowered.gradient_total->slot];
    buckets = {{0, layout.trained_bytes(), update++}};
  } else {
    buckets = gradient_buckets(program, update, layout.trained_bytes());
  }
  const auto emit = [&](Transfer::Way way, Index offset, Index elements) {
    const Slot slot{elements * size_of(layout.dtype()), all.region, all.offset + offset};
    program.calls.push_back(
        {Op(Transfer{way, elements}, layout.dtype()), {program.add_slot(slot)}, "gradients", "exchange"});
  };
  std::vector<Call> calls = std::exchange(program.calls, {});
  auto next = buckets.begin();
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (i == update) emit(Transfer::Way::finish_means, 0, count);
    if (next != buckets.begin() && i < update) communicator.advance_after(calls[i]);
    program.calls.push_back(std::move(calls[i]));
    for (; next != buckets.end() && next->after == i; ++next)
      emit(Transfer::Way::begin_mean, next->offset, next->bytes / size_of(layout.dtype()));
  }
  communicator.bind(program);
}

}  // namespace flopwatch::detail
