#pragma once

// Fresh pages cost more than most kernels that are then run on them. The ops of one model have operands of a
// few sizes, so one op's memory is kept for the next.

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

/// The same device, which keeps large blocks that are freed, until it and all its copies and blocks are gone.
/// It never holds more than was in use at one time. A block comes with its old contents.
class RecyclingBackend : public AnyBackend {
 public:
  explicit RecyclingBackend(AnyBackend device) : AnyBackend(std::move(device)) {}

  [[nodiscard]] std::optional<Index> free_bytes() const {
    const std::optional<Index> free = AnyBackend::free_bytes();
    return free ? std::optional(sum({*free, pool_->held_bytes - pool_->used_bytes})) : free;
  }

  [[nodiscard]] DeviceMemory allocate(Index bytes) const {
    if (bytes < least_bytes) return AnyBackend::allocate(bytes);
    Pool& pool = *pool_;
    // An input has a little more room than an output of its shape, and most often falls into the same grain.
    bytes = round_up(bytes, grain_bytes);
    auto block = std::ranges::find_if(pool.blocks,
                                      [&](const Block& one) { return !one.is_used && one.bytes == bytes; });
    pool.most_bytes = std::max(pool.most_bytes, pool.used_bytes + bytes);
    if (block == pool.blocks.end()) {
      pool.make_room(bytes);
      block = pool.blocks.insert(pool.blocks.end(), Block{AnyBackend::allocate(bytes), bytes});
      pool.held_bytes += bytes;
    }
    block->is_used = true;
    pool.used_bytes += bytes;
    return {block->memory.get(), [owner = pool_, block](void*) {
              block->is_used = false;
              owner->used_bytes -= block->bytes;
            }};
  }

 private:
  static constexpr Index least_bytes = Index{4} << 20;
  static constexpr Index grain_bytes = Index{128} << 10;

  struct Block {
    DeviceMemory memory;
    Index bytes = 0;
    bool is_used = false;
  };

  struct Pool {
    std::list<Block> blocks;  ///< Oldest first.
    Index held_bytes = 0;
    Index used_bytes = 0;
    Index most_bytes = 0;

    void make_room(Index bytes) {
      blocks.remove_if([&](const Block& block) {
        const bool goes = !block.is_used && held_bytes + bytes > most_bytes;
        if (goes) held_bytes -= block.bytes;
        return goes;
      });
    }
  };

  std::shared_ptr<Pool> pool_ = std::make_shared<Pool>();
};

}  // namespace flopwatch::detail
