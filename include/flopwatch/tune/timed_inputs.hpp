#pragma once

// The data that kernels are timed on. Each call starts a cache line further into it than the last. So every
// value of an input differs from call to call, while all but one line of it stay where the last call left
// them.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwatch/check/op_buffers.hpp"

namespace flopwatch::detail {

/// A seed that no kernel can know, and so no answer can be worked out beforehand.
inline std::uint64_t unforeseeable_seed() {
  const auto ticks = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  std::uint64_t state = ticks ^ (std::uint64_t{reinterpret_cast<std::uintptr_t>(&ticks)} << 16U);
  return split_mix(state);
}

class TimedInputs {
 public:
  /// Fills the buffers, which must outlive it, on up to `threads`.
  TimedInputs(const OpBuffers& buffers, std::uint64_t seed, int threads = 1)
      : buffers_(&buffers),
        random_(seed, "timed"),
        windows_(is_queued(buffers.device().info()) ? sliding_bytes / tensor_alignment : 48) {
    for (std::size_t i = 0; i < buffers.op().operands().size(); ++i) {
      data_.push_back(draw(i));
      load(i, threads);
    }
  }

  [[nodiscard]] const OpBuffers& buffers() const { return *buffers_; }

  /// What an operand's buffer was last filled with.
  [[nodiscard]] const TestData& data(std::size_t position) const { return data_[position]; }

  /// Other values for the same operand, which may be read for `more_bytes` past its end.
  [[nodiscard]] TestData draw(std::size_t position, Index more_bytes = sliding_bytes) {
    const Storage storage(buffers_->op().operands()[position]);
    return {buffers_->op(),
            position,
            storage,
            {.fill = Fill::timed, .seed = random_.bits(), .more_bytes = more_bytes}};
  }

  /// Whether a timed call both reads and writes the operand's memory.
  [[nodiscard]] bool is_updated(std::size_t position) const {
    const Operands& operands = buffers_->op().operands();
    const bool replaced = buffers_->timed_placement() == Placement::in_place &&
                          operands.back().may_replace == operands[position].name;
    return replaced || operands[position].access == Access::update;
  }

  [[nodiscard]] bool slides(std::size_t position) const {
    const Operand& operand = buffers_->op().operands()[position];
    return operand.access == Access::read && !operand.constant && !is_updated(position);
  }

  /// How many calls can have inputs of their own before those must be renewed.
  [[nodiscard]] Index windows() const { return windows_; }
  [[nodiscard]] Index windows_left() const { return windows_ - taken_; }

  /// The number of the next call's window. After the last one comes the first again.
  Index next_window() {
    ++taken_;
    window_ = window_ + 1 == windows_ ? 0 : window_ + 1;
    return window_;
  }

  /// Gives new values to all but the constant operands.
  void renew() {
    last_renewal_ = random_;
    draw_only();
    load_renewed();
    rewind();
  }

  /// Whether `renew` gives the operand new values.
  [[nodiscard]] bool is_renewed(std::size_t position) const {
    return slides(position) || is_updated(position);
  }

  /// The same in steps: this draws the values, the caller writes `filled_bytes` of each, and then rewinds.
  void draw_only() {
    for (std::size_t i = 0; i < data_.size(); ++i) {
      if (is_renewed(i)) data_[i] = draw(i);
    }
  }

  [[nodiscard]] Index filled_bytes(std::size_t position) const {
    return buffers_->buffer(position).bytes() + (slides(position) ? sliding_bytes : 0);
  }

  /// Writes the values that `draw_only` drew.
  void load_renewed() const {
    for (std::size_t i = 0; i < data_.size(); ++i) {
      if (is_renewed(i)) load(i);
    }
  }

  /// Gives the next call the first window.
  void rewind() {
    taken_ = 0;
    window_ = -1;
  }

  /// Leaves the caches as the last `renew` did, by doing the same again. The next call gets the next window.
  void repeat_renewal() {
    random_ = last_renewal_;
    draw_only();
    load_renewed();
  }

 private:
  /// Writes an operand's values.
  void load(std::size_t position, int threads = 1) const {
    if (buffers_->op().operands()[position].access == Access::write) return;
    repeat_pattern(buffers_->device(), data_[position].pattern(), buffers_->buffer(position).data(),
                   filled_bytes(position), threads);
  }

  const OpBuffers* buffers_;
  Random random_;
  Random last_renewal_{0};
  Index windows_;
  Index taken_ = 0;
  Index window_ = -1;
  std::vector<TestData> data_;
};

}  // namespace flopwatch::detail
