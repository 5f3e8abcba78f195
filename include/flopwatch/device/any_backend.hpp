#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/harness/stopwatch.hpp"

namespace flopwatch {

/// A backend whose type is chosen at run time. It refers to an lvalue, which must outlive it and its copies,
/// and takes over an rvalue. Code written against it compiles once for all backends.
class AnyBackend {
 public:
  using Event = std::shared_ptr<void>;

  template <class B>
    requires(!std::same_as<std::remove_cvref_t<B>, AnyBackend> && Backend<std::remove_reference_t<B>>)
  AnyBackend(B&& backend)  // NOLINT(google-explicit-constructor): stands for any backend, as a parameter
      : self_(std::make_shared<Holder<B>>(std::forward<B>(backend))) {}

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
  [[nodiscard]] bool copy(void* target, const void* source, Index bytes) const {
    return self_->copy(target, source, bytes);
  }
  [[nodiscard]] std::function<bool()> hold() const { return self_->hold(); }
  [[nodiscard]] std::optional<ClockReading> read_clock() const { return self_->read_clock(); }
  [[nodiscard]] std::function<void()> capture(const std::function<void()>& work) const {
    return self_->capture(work);
  }

 private:
  /// The same device, for planning within a part of its memory.
  friend AnyBackend with_free_bytes(AnyBackend device, Index bytes) {
    device.most_free_bytes_ = bytes;
    return device;
  }

  struct Interface {
    Interface() = default;
    Interface(const Interface&) = delete;
    Interface(Interface&&) = delete;
    Interface& operator=(const Interface&) = delete;
    Interface& operator=(Interface&&) = delete;
    virtual ~Interface() = default;

    virtual DeviceInfo info() = 0;
    virtual std::optional<Index> free_bytes() = 0;
    virtual DeviceMemory allocate(Index bytes) = 0;
    virtual void fill(void* target, std::uint8_t byte, Index bytes) = 0;
    virtual void upload(void* target, const void* source, Index bytes) = 0;
    virtual void download(void* target, const void* source, Index bytes) = 0;
    virtual void synchronize() = 0;
    virtual Event make_event() = 0;
    virtual void record(Event& event) = 0;
    virtual double seconds_between(const Event& first, const Event& second) = 0;
    virtual bool supports(const Op& op) = 0;
    virtual Kernels kernels(const Op& op) = 0;
    virtual std::shared_ptr<void> make_current() = 0;
    virtual void check_launches() = 0;
    virtual bool copy(void* target, const void* source, Index bytes) = 0;
    virtual std::function<bool()> hold() = 0;
    virtual std::optional<ClockReading> read_clock() = 0;
    virtual std::function<void()> capture(const std::function<void()>& work) = 0;
  };

  template <class B>
  class Holder final : public Interface {
   public:
    explicit Holder(B backend) : backend_(std::forward<B>(backend)) {}

    DeviceInfo info() override { return backend_.info(); }
    std::optional<Index> free_bytes() override { return backend_.free_bytes(); }
    DeviceMemory allocate(Index bytes) override { return backend_.allocate(bytes); }
    void fill(void* target, std::uint8_t byte, Index bytes) override { backend_.fill(target, byte, bytes); }
    void upload(void* target, const void* source, Index bytes) override {
      backend_.upload(target, source, bytes);
    }
    void download(void* target, const void* source, Index bytes) override {
      backend_.download(target, source, bytes);
    }
    void synchronize() override { backend_.synchronize(); }
    Event make_event() override { return std::make_shared<OwnEvent>(backend_.make_event()); }
    void record(Event& event) override { backend_.record(own(event)); }
    double seconds_between(const Event& first, const Event& second) override {
      return backend_.seconds_between(own(first), own(second));
    }
    bool supports(const Op& op) override { return backend_.supports(op); }
    Kernels kernels(const Op& op) override { return backend_.kernels(op); }
    std::shared_ptr<void> make_current() override {
      if constexpr (requires(B& backend) { backend.make_current(); }) {
        return backend_.make_current();
      } else {
        return {};
      }
    }
    void check_launches() override { detail::check_launches(backend_, 0); }
    bool copy([[maybe_unused]] void* target, [[maybe_unused]] const void* source,
              [[maybe_unused]] Index bytes) override {
      if constexpr (std::derived_from<std::remove_cvref_t<B>, AnyBackend>) {
        return backend_.copy(target, source, bytes);
      } else {
        constexpr bool can = requires(B& backend) { backend.copy(target, source, bytes); };
        if constexpr (can) backend_.copy(target, source, bytes);
        return can;
      }
    }
    std::function<bool()> hold() override { return detail::hold(backend_, 0); }
    std::optional<ClockReading> read_clock() override { return detail::read_clock(backend_, 0); }
    std::function<void()> capture([[maybe_unused]] const std::function<void()>& work) override {
      if constexpr (requires(B& backend) { backend.capture(work); }) {
        return backend_.capture(work);
      } else {
        return {};
      }
    }

   private:
    using OwnEvent = typename std::remove_reference_t<B>::Event;

    static OwnEvent& own(const Event& event) { return *static_cast<OwnEvent*>(event.get()); }

    B backend_;
  };

  std::shared_ptr<Interface> self_;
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
