#pragma once

// What an AnyBackend holds: a backend behind virtual functions.

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/harness/stopwatch.hpp"

namespace flopwatch {

class AnyBackend;

namespace detail {

struct BackendInterface {
  BackendInterface() = default;
  BackendInterface(const BackendInterface&) = delete;
  BackendInterface(BackendInterface&&) = delete;
  BackendInterface& operator=(const BackendInterface&) = delete;
  BackendInterface& operator=(BackendInterface&&) = delete;
  virtual ~BackendInterface() = default;

  using Event = std::shared_ptr<void>;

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
  virtual void adapt_waits() = 0;
  virtual bool copy(void* target, const void* source, Index bytes) = 0;
  virtual std::function<bool()> hold() = 0;
  virtual std::optional<ClockReading> read_clock() = 0;
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;
  virtual std::optional<std::vector<GpuKernel>> inspect(const std::function<void()>& work) = 0;
};

/// `Ops` is void for all ops.
template <class B, class Ops>
class BackendHolder final : public BackendInterface {
 public:
  using Own = std::remove_reference_t<B>;

  explicit BackendHolder(B backend) : backend_(std::forward<B>(backend)) {}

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
  bool supports(const Op& op) override {
    if constexpr (std::is_void_v<Ops>) {
      return backend_.supports(op);
    } else {
      return backend_.template supports<Ops>(op);
    }
  }
  Kernels kernels(const Op& op) override {
    if constexpr (std::is_void_v<Ops>) {
      return backend_.kernels(op);
    } else {
      return backend_.template kernels<Ops>(op);
    }
  }
  std::shared_ptr<void> make_current() override {
    if constexpr (MakesCurrent<Own>) {
      return backend_.make_current();
    } else {
      return {};
    }
  }
  void check_launches() override { detail::check_launches(backend_, 0); }
  void adapt_waits() override { detail::adapt_waits(backend_, 0); }
  bool copy([[maybe_unused]] void* target, [[maybe_unused]] const void* source,
            [[maybe_unused]] Index bytes) override {
    if constexpr (std::derived_from<std::remove_cvref_t<B>, AnyBackend>) {
      return backend_.copy(target, source, bytes);
    } else {
      constexpr bool can = Copies<Own>;
      if constexpr (can) backend_.copy(target, source, bytes);
      return can;
    }
  }
  std::function<bool()> hold() override { return detail::hold(backend_, 0); }
  std::optional<ClockReading> read_clock() override { return detail::read_clock(backend_, 0); }
  std::function<void()> capture([[maybe_unused]] const std::function<void()>& work) override {
    if constexpr (Captures<Own>) {
      return backend_.capture(work);
    } else {
      return {};
    }
  }
  std::optional<std::vector<GpuKernel>> inspect([[maybe_unused]] const std::function<void()>& work) override {
    if constexpr (Inspects<Own>) {
      return backend_.inspect(work);
    } else {
      return std::nullopt;
    }
  }

 private:
  using OwnEvent = typename Own::Event;

  static OwnEvent& own(const Event& event) { return *static_cast<OwnEvent*>(event.get()); }

  B backend_;
};

template <class B, class Ops>
std::shared_ptr<BackendInterface> hold_backend(B&& backend) {
  return std::make_shared<BackendHolder<B, Ops>>(std::forward<B>(backend));
}

}  // namespace detail

}  // namespace flopwatch

/// With the linkage `extern`, a file need not compile the holders of B. With none, it compiles them for all
/// files.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FLOPWATCH_HOLDERS_OF(B, linkage)                                \
  linkage template std::shared_ptr<flopwatch::detail::BackendInterface> \
  flopwatch::detail::hold_backend<flopwatch::B, void>(flopwatch::B&&);  \
  linkage template std::shared_ptr<flopwatch::detail::BackendInterface> \
  flopwatch::detail::hold_backend<flopwatch::B&, void>(flopwatch::B&)
// NOLINTEND(bugprone-macro-parentheses)
