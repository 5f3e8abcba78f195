#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/device/backend_holder.hpp"

namespace flopwatch {

namespace detail {

/// An AnyBackend, or a class that adds nothing to it. It is copied, and not wrapped again.
template <class B>
inline constexpr bool is_backend_handle = std::same_as<B, AnyBackend>;

}  // namespace detail

/// A backend whose type is chosen at run time. It refers to an lvalue, which must outlive it and its copies,
/// and takes over an rvalue. Code written against it compiles once for all backends.
class AnyBackend {
 public:
  using Event = std::shared_ptr<void>;

  template <class B>
    requires(!detail::is_backend_handle<std::remove_cvref_t<B>> && Backend<std::remove_reference_t<B>>)
  AnyBackend(B&& backend)  // NOLINT(google-explicit-constructor): stands for any backend, as a parameter
      : self_(detail::hold_backend<B, void>(std::forward<B>(backend))) {}

  [[nodiscard]] DeviceInfo info() const { return self_->info(); }
  [[nodiscard]] std::optional<Index> free_bytes() const {
    const std::optional<Index> free = self_->free_bytes();
    return free ? std::optional(std::min(*free, most_free_bytes_)) : free;
  }

  /// The memory keeps a backend that was taken over alive, since freeing may need it.
  [[nodiscard]] DeviceMemory allocate(Index bytes) const {
    DeviceMemory memory = self_->allocate(bytes);
    memory.get_deleter() = [self = self_, release = memory.get_deleter()](void* address) {
      release(address);
    };
    return memory;
  }

  void fill(void* target, std::uint8_t byte, Index bytes) const { self_->fill(target, byte, bytes); }
  void upload(void* target, const void* source, Index bytes) const { self_->upload(target, source, bytes); }
  void download(void* target, const void* source, Index bytes) const {
    self_->download(target, source, bytes);
  }
  void synchronize() const { self_->synchronize(); }
  [[nodiscard]] Event make_event() const { return self_->make_event(); }
  void record(Event& event) const { self_->record(event); }
  [[nodiscard]] double seconds_between(const Event& first, const Event& second) const {
    return self_->seconds_between(first, second);
  }
  [[nodiscard]] bool supports(const Op& op) const { return self_->supports(op); }
  [[nodiscard]] Kernels kernels(const Op& op) const { return self_->kernels(op); }

  // Each of these does nothing, and gives false or an empty value, if the backend lacks it.
  [[nodiscard]] std::shared_ptr<void> make_current() const { return self_->make_current(); }
  void check_launches() const { self_->check_launches(); }
  void adapt_waits() const { self_->adapt_waits(); }
  [[nodiscard]] bool copy(void* target, const void* source, Index bytes) const {
    return self_->copy(target, source, bytes);
  }
  [[nodiscard]] std::function<bool()> hold() const { return self_->hold(); }
  [[nodiscard]] std::optional<ClockReading> read_clock() const { return self_->read_clock(); }
  [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const {
    return self_->capture(work);
  }
  [[nodiscard]] std::optional<std::vector<GpuKernel>> inspect(const std::function<void()>& work) const {
    return self_->inspect(work);
  }

 protected:
  template <class B, detail::AnyOpList Ops>
  AnyBackend(B&& backend, Ops /*ops*/)
      : self_(detail::hold_backend<
              B, std::conditional_t<detail::TakesOpList<std::remove_reference_t<B>>, Ops, void>>(
            std::forward<B>(backend))) {}

 private:
  /// The same device, for planning within a part of its memory.
  friend AnyBackend with_free_bytes(AnyBackend device, Index bytes) {
    device.most_free_bytes_ = bytes;
    return device;
  }

  std::shared_ptr<detail::BackendInterface> self_;
  Index most_free_bytes_ = detail::largest_index;
};

static_assert(Backend<AnyBackend>);

namespace detail {

/// Zeroed, which also touches every page.
inline DeviceMemory allocate_zeroed(const AnyBackend& device, Index bytes) {
  if (bytes == 0) return {};
  DeviceMemory memory = device.allocate(bytes);
  device.fill(memory.get(), 0, bytes);
  return memory;
}

/// How much data must pass before a cache has lost what it held. It is no simple queue, so that is several
/// times its size.
inline Index beyond_cache_bytes(const DeviceInfo& info) {
  return std::clamp(4 * info.cache_bytes.value_or(Index{64} << 20), Index{64} << 20, Index{2} << 30);
}

inline void require_support(const AnyBackend& device, const Op& op) {
  if (device.supports(op)) return;
  cannot_run(op.text(), ": the ", device.info().backend,
             " backend has no kernel for this; use f32. f64 needs the reference backend, and "
             "TF32 needs an NVIDIA GPU from sm_80 on, or AMD's gfx942.");
}

}  // namespace detail
}  // namespace flopwatch
