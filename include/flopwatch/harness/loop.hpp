#pragma once

// The timed loop: the only code that is compiled once for each body.

#include <cstdint>
#include <type_traits>

#include "flopwatch/harness/barrier.hpp"

namespace flopwatch::detail {

template <class Body>
[[gnu::always_inline]] inline void call_once_kept(Body& body) {
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    clobber_memory();
  } else {
    do_not_optimize(body());
  }
}

/// Functions and const objects have no address that fits a void*. This gives them a wrapper that has.
template <class Body>
decltype(auto) addressable(Body& body) {
  static_assert(std::is_invocable_v<Body&>, "a body to be timed must be callable without arguments");
  if constexpr (std::is_class_v<Body> && !std::is_const_v<Body>) {
    return body;
  } else {
    return [&body]() -> decltype(auto) { return body(); };
  }
}

/// A body that is derived from this is told of each sample, outside its timing.
class SampleObserver {
 public:
  SampleObserver() = default;
  SampleObserver(const SampleObserver&) = delete;
  SampleObserver& operator=(const SampleObserver&) = delete;
  virtual ~SampleObserver() = default;

  virtual void before_sample(std::int64_t calls) = 0;
  /// `seconds` is the time of one call.
  virtual void after_sample(std::int64_t calls, double seconds) = 0;
  /// A sample has no more calls than this, unless the clock needs more. A limit of 1 always holds.
  [[nodiscard]] virtual std::int64_t most_calls() const = 0;
  /// Returns false for a body that is known to have reached its steady speed.
  [[nodiscard]] virtual bool may_start_slowly() const = 0;
};

/// Calls a body many times for the price of one indirect call. The body must outlive it.
class Loop {
 public:
  template <class Body>
  static Loop of(Body& body) {
    Loop loop(&body, &repeat<Body>);
    if constexpr (std::is_base_of_v<SampleObserver, Body>) loop.observer_ = &body;
    return loop;
  }

  /// For a body that has its own loop, and takes the number of calls.
  template <class Repeater>
  static Loop of_repeater(Repeater& repeater, SampleObserver* observer) {
    Loop loop(&repeater, [](void* erased, std::int64_t calls) { (*static_cast<Repeater*>(erased))(calls); });
    loop.observer_ = observer;
    return loop;
  }

  /// The loop around a body that does nothing.
  static Loop empty() {
    static auto nothing = [] {};
    return of(nothing);
  }

  void run(std::int64_t calls) const { repeat_(body_, calls); }

  [[nodiscard]] SampleObserver* observer() const { return observer_; }

 private:
  using Repeat = void (*)(void*, std::int64_t);

  Loop(void* body, Repeat function) : body_(body), repeat_(function) {}

  // The counter is diluted by unrolling, not subtracted: a processor overlaps it with the body, so
  // subtracting the time of an empty loop would take away too much.
  template <class Body>
  static void repeat(void* erased, std::int64_t calls) {
    Body& body = *static_cast<Body*>(erased);
    do_not_optimize(body);  // What it captures can then be neither a constant nor unused.
    for (; calls >= 8; calls -= 8) {
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
      call_once_kept(body);
    }
    for (; calls > 0; --calls) call_once_kept(body);
  }

  void* body_;
  Repeat repeat_;
  SampleObserver* observer_ = nullptr;
};

}  // namespace flopwatch::detail
