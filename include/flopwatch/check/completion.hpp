#pragma once

// Notices work that does not lie between a call's start and its end, and so would not be timed: work that
// goes on after the call has returned, or that is on another stream.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

/// Keeps some stretches of each output at a few moments, and compares them later.
class CompletionWatch {
 public:
  /// The device must outlive it.
  CompletionWatch(const AnyBackend& device, const Op& op)
      : device_(&device), queued_(is_queued(device.info())) {
    for (std::size_t i = 0; i < op.operands().size(); ++i) {
      if (op.operands()[i].access == Access::read) continue;
      const Index bytes = stored_bytes(op.operands()[i]);
      const Index length = std::min(bytes, stretch_bytes);
      const Index count = std::min<Index>(divide_up(bytes, length), queued_ ? 4 : 16);
      // The end comes first, since it is mostly written last.
      for (Index j = count; j-- > 0; bytes_ += length)
        stretches_.push_back({i, (bytes - length) * j / std::max<Index>(count - 1, 1), length, bytes_});
    }
    if (queued_) copies_ = device.allocate(2 * bytes_);
    at_end_.resize(to_size(bytes_));
  }

  /// Holds a GPU's stream, so that all that comes to pass before `finish` is the work of another. `outputs`
  /// are those of the call that follows.
  void start(const Arguments& outputs) {
    if (!queued_) return;
    at_start_ = download(outputs);
    release_ = device_->hold();
    if (!copy(outputs, 0)) at_start_.clear();
  }

  /// Call it as soon as the kernel has returned.
  void finish(const Arguments& outputs) {
    device_->check_launches();
    if (!queued_ || !copy(outputs, bytes_)) {
      if (release_) std::exchange(release_, nullptr)();
      download(outputs, at_end_);
      return;
    }
    if (release_) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      std::exchange(release_, nullptr)();
    }
    device_->download(at_end_.data(), offset_by(copies_.get(), bytes_), bytes_);
  }

  /// Empty if there is no fault. The later it is called, the more it sees.
  [[nodiscard]] std::string_view fault(const Arguments& outputs) {
    const std::vector<std::byte> before = std::exchange(at_start_, {});
    std::vector<std::byte> first(before.size());
    if (!before.empty()) device_->download(first.data(), copies_.get(), bytes_);
    if (first != before)
      return "it wrote its output before the device's stream had reached the call; launch it on that stream";
    if (download(outputs) == at_end_) return {};
    return queued_ ? "its output changed after the device's stream had passed the call; have that stream "
                     "wait for all of its work"
                   : "its output changed after it had returned; wait for all of its work";
  }

 private:
  static constexpr Index stretch_bytes = 4096;

  struct Stretch {
    std::size_t position;
    Index offset;
    Index bytes;
    Index kept_at;
  };

  void download(const Arguments& outputs, std::vector<std::byte>& kept) const {
    for (const Stretch& one : stretches_)
      device_->download(&kept[to_size(one.kept_at)], offset_by(outputs.pointers[one.position], one.offset),
                        one.bytes);
  }

  [[nodiscard]] std::vector<std::byte> download(const Arguments& outputs) const {
    std::vector<std::byte> kept(to_size(bytes_));
    download(outputs, kept);
    return kept;
  }

  [[nodiscard]] bool copy(const Arguments& outputs, Index first) const {
    return std::ranges::all_of(stretches_, [&](const Stretch& one) {
      return device_->copy(offset_by(copies_.get(), first + one.kept_at),
                           offset_by(outputs.pointers[one.position], one.offset), one.bytes);
    });
  }

  const AnyBackend* device_;
  bool queued_;
  std::vector<Stretch> stretches_;
  Index bytes_ = 0;
  DeviceMemory copies_;  ///< On a GPU: the stretches as its stream met them, before the calls and after.
  std::vector<std::byte> at_start_;
  std::vector<std::byte> at_end_;
  std::function<bool()> release_;
};

}  // namespace flopwatch::detail
