#pragma once

// Device memory for running one op alone, with a guard zone on both sides of each buffer.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/test_data.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

namespace flopwatch::detail {

class GuardedBuffer {
 public:
  static constexpr Index guard_bytes = 1024;

  /// What is allocated beyond the buffer's own bytes: guards, room to move its start, and an input's room to
  /// slide.
  static constexpr Index extra_bytes(Access access) {
    return (2 * guard_bytes) + (2 * tensor_alignment) + (access == Access::read ? sliding_bytes : 0);
  }

  /// It starts as poison. The guards of an input are NaN, so that reading them shows. Those of anything that
  /// is written are ordinary numbers, since a kernel that runs past its inputs too would write that very NaN.
  GuardedBuffer(const AnyBackend& device, Index bytes, Access access = Access::write)
      : bytes_(bytes), allocated_(sum({bytes, extra_bytes(access)})), memory_(device.allocate(allocated_)) {
    align_to(tensor_alignment);
    std::uint64_t random = 1;
    for (std::size_t i = 0; i < guard_.size(); ++i) {
      const auto bits = static_cast<std::uint8_t>(split_mix(random));
      const std::uint8_t ordinary = i % 2 == 0 ? bits : 0x3e;
      guard_[i] = access == Access::read ? poison : ordinary;
    }
    device.fill(data(), poison, bytes);
    restore_guards(device);
  }

  [[nodiscard]] void* data() const { return offset_by(memory_.get(), start_); }
  [[nodiscard]] Index bytes() const { return bytes_; }

  /// Moves the start to a multiple of `alignment`, and below 256 of nothing larger. Contents and guards are
  /// lost.
  void align_to(Index alignment) {
    const auto address =
        static_cast<Index>(reinterpret_cast<std::uintptr_t>(memory_.get()) % tensor_alignment);
    start_ = round_up(address, tensor_alignment) - address + guard_bytes + (alignment % tensor_alignment);
  }

  /// For host memory: has AddressSanitizer report any use of what lies around the buffer, or allow it again.
  void set_surroundings_poisoned(bool poisoned) const {
    set_poisoned(memory_.get(), to_size(start_), poisoned);
    set_poisoned(offset_by(data(), bytes_), to_size(allocated_ - start_ - bytes_), poisoned);
  }

  /// Where a guard was written, if one was.
  [[nodiscard]] std::optional<std::string_view> damage(const AnyBackend& device) const {
    for (const Index offset : {-guard_bytes, bytes_}) {
      std::array<std::uint8_t, guard_bytes> guard{};
      device.download(guard.data(), offset_by(data(), offset), guard_bytes);
      if (guard != guard_) return offset < 0 ? "before the start" : "past the end";
    }
    return std::nullopt;
  }

  void restore_guards(const AnyBackend& device) const {
    device.upload(offset_by(data(), -guard_bytes), guard_.data(), guard_bytes);
    device.upload(offset_by(data(), bytes_), guard_.data(), guard_bytes);
  }

 private:
  Index bytes_;
  Index allocated_;
  Index start_ = 0;
  DeviceMemory memory_;
  std::array<std::uint8_t, guard_bytes> guard_{};
};

/// Fills `bytes` at `target`. A device that can copy repeats the pattern itself, which is far quicker than
/// its bus. More `threads` than 1 need host memory.
inline void repeat_pattern(const AnyBackend& device, std::span<const std::byte> pattern, void* target,
                           Index bytes, int threads = 1) {
  if (const Index period = std::ssize(pattern); threads > 1 && bytes > 0) {
    share_work(threads, divide_up(bytes, period), [&](Index i) {
      std::memcpy(offset_by(target, i * period), pattern.data(),
                  to_size(std::min(period, bytes - (i * period))));
    });
    return;
  }
  const bool copies = is_queued(device.info());
  for (Index done = 0; done < bytes;) {
    const Index doubled = std::min(done, bytes - done);
    if (copies && doubled > 0 && device.copy(offset_by(target, done), target, doubled)) {
      done += doubled;
    } else {
      device.upload(offset_by(target, done), pattern.data(), std::min(std::ssize(pattern), bytes - done));
      done += std::ssize(pattern);
    }
  }
}

/// Whether outputs share the memory of the inputs that they may replace.
enum class Placement : std::uint8_t { apart, in_place };

class OpBuffers {
 public:
  OpBuffers(AnyBackend device, Op op)
      : device_(std::move(device)),
        current_(device_.make_current()),
        op_(std::move(op)),
        workspace_(device_, 0) {
    for (const Operand& operand : op_.operands())
      buffers_.emplace_back(device_, stored_bytes(operand), operand.access);
  }

  [[nodiscard]] const AnyBackend& device() const { return device_; }
  [[nodiscard]] const Op& op() const { return op_; }
  [[nodiscard]] const GuardedBuffer& buffer(std::size_t position) const { return buffers_[position]; }
  [[nodiscard]] const GuardedBuffer& workspace() const { return workspace_; }

  /// A model adds a product to its residual in place, and that can be repeated without harm, unless the
  /// growing sums go into an exponential. Other ops' data would decay to zeros or subnormals.
  [[nodiscard]] Placement timed_placement() const {
    const Epilogue* const epilogue = epilogue_of(op_);
    const bool harmless = epilogue != nullptr && epilogue->activation <= Activation::relu6;
    return harmless && !apart_ ? Placement::in_place : Placement::apart;
  }

  /// For a kernel that cannot work in place.
  void time_apart() { apart_ = true; }

  /// The operand whose buffer holds operand number `position`.
  [[nodiscard]] std::size_t home(std::size_t position, Placement placement) const {
    if (placement == Placement::apart) return position;
    return op_.position(op_.operands()[position].may_replace).value_or(position);
  }

  /// Invalidates the arguments of earlier bindings.
  void resize_workspace(Index bytes) {
    if (bytes == workspace_.bytes()) return;
    workspace_ = GuardedBuffer(device_, 0);  // The old one goes first.
    workspace_ = GuardedBuffer(device_, bytes);
  }

  /// Moves each operand to a multiple of `alignment`, or of its element's size if that is larger. It
  /// invalidates their contents, and the arguments of earlier bindings.
  void align_to(Index alignment) {
    if (std::exchange(alignment_, alignment) == alignment) return;
    for (std::size_t i = 0; i < buffers_.size(); ++i)
      buffers_[i].align_to(std::max(alignment, size_of(op_.operands()[i].dtype)));
    restore_guards();
  }

  /// So that a kernel is not blamed for what an earlier one overwrote.
  void restore_guards() const {
    for (const GuardedBuffer& buffer : buffers_) buffer.restore_guards(device_);
    workspace_.restore_guards(device_);
  }

  void upload(std::size_t position, Index first, std::span<const std::byte> bytes) const {
    const Index offset = first * size_of(op_.operands()[position].dtype);
    device_.upload(offset_by(buffers_[position].data(), offset), bytes.data(), std::ssize(bytes));
  }

  /// More `threads` than 1 need host memory.
  void load(std::size_t position, const TestData& data, int threads = 1) const {
    void* const start = buffers_[position].data();
    const Index size = size_of(op_.operands()[position].dtype);
    const auto write = [&](Index first, std::span<const std::byte> bytes) {
      // A backend's `upload` need not be safe to call from several threads.
      if (threads > 1)
        std::memcpy(offset_by(start, first * size), bytes.data(), bytes.size());
      else
        upload(position, first, bytes);
    };
    if (data.pattern().empty())
      data.for_each_chunk(write, threads);
    else
      repeat_pattern(device_, data.pattern(), start, buffers_[position].bytes(), threads);
  }

 private:
  AnyBackend device_;
  std::shared_ptr<void> current_;  ///< For the launches of a user's kernel.
  Op op_;
  std::vector<GuardedBuffer> buffers_;
  GuardedBuffer workspace_;
  Index alignment_ = tensor_alignment;
  bool apart_ = false;
};

inline Index packed_bytes(const Kernel& kernel) { return kernel.packing ? kernel.packing->bytes : 0; }

/// A kernel that is ready to run on an op's buffers, with its constant operand packed from what they now
/// hold.
class BoundKernel {
 public:
  /// The kernel and the buffers must outlive it, and their workspace must be large enough.
  BoundKernel(const Kernel& kernel, const OpBuffers& buffers, Placement placement)
      : kernel_(&kernel),
        arguments_{.operands = &buffers.op().operands(), .workspace = buffers.workspace().data()} {
    for (std::size_t i = 0; i < arguments_.operands->size(); ++i)
      arguments_.pointers[i] = buffers.buffer(buffers.home(i, placement)).data();
    if (!kernel.packing) return;
    void*& operand = arguments_.pointers[buffers.op().position(kernel.packing->operand).value_or(0)];
    void* const packed = packed_.emplace(buffers.device(), kernel.packing->bytes).data();
    kernel.packing->run(std::exchange(operand, packed), packed);
  }

  void operator()() const { kernel_->run(arguments_); }

  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const std::optional<GuardedBuffer>& packed() const { return packed_; }

 private:
  const Kernel* kernel_;
  Arguments arguments_;
  std::optional<GuardedBuffer> packed_;
};

/// While it lives, AddressSanitizer reports a kernel that reads or writes beside its buffers in host memory.
class PoisonedSurroundings {
 public:
  PoisonedSurroundings(const OpBuffers& buffers, const BoundKernel& bound) {
    if (!under_address_sanitizer() || !is_on_host(buffers.device().info())) return;
    for (std::size_t i = 0; i < buffers.op().operands().size(); ++i) all_.push_back(&buffers.buffer(i));
    all_.push_back(&buffers.workspace());
    if (const std::optional<GuardedBuffer>& packed = bound.packed()) all_.push_back(&*packed);
    for (const GuardedBuffer* const buffer : all_) buffer->set_surroundings_poisoned(true);
  }
  PoisonedSurroundings(const PoisonedSurroundings&) = delete;
  PoisonedSurroundings& operator=(const PoisonedSurroundings&) = delete;
  ~PoisonedSurroundings() {
    for (const GuardedBuffer* const buffer : all_) buffer->set_surroundings_poisoned(false);
  }

 private:
  std::vector<const GuardedBuffer*> all_;
};

}  // namespace flopwatch::detail
