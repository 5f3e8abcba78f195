#pragma once

#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/core/version.hpp"  // Here, so that every header gives it.

namespace flopwatch {

enum class ErrorKind : std::uint8_t {
  bad_input,     ///< The request is wrong on any machine.
  cannot_run,    ///< The request is sound, but this machine or backend cannot serve it.
  failed_check,  ///< No kernel gave the right answer. Functions that return a Result report it there.
  stopped,       ///< The caller's stop flag was raised before there was anything to report.
  device_fault,  ///< Work went wrong on the device, which may now be unusable until the process ends.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

namespace detail {

[[noreturn, gnu::noinline, gnu::cold]] inline void throw_error(ErrorKind kind,
                                                               std::initializer_list<Part> parts) {
  throw Error(kind, concat_all(parts));
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void bad_input(const Parts&... parts) {
  throw_error(ErrorKind::bad_input, {parts...});
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void cannot_run(const Parts&... parts) {
  throw_error(ErrorKind::cannot_run, {parts...});
}

/// Whether work was tried and went wrong, so that its result has failed and was not merely skipped.
constexpr bool is_failure(ErrorKind kind) {
  return kind == ErrorKind::failed_check || kind == ErrorKind::device_fault;
}

/// `unit` starts with a space.
inline void require_between(std::string_view name, double value, double low, double high,
                            std::string_view unit = "") {
  if (is_nan(value) || value < low || value > high)
    bad_input(name, " is ", value, unit, "; it must be from ", low, " to ", high);
}

/// The error keeps its type.
[[gnu::noinline, gnu::cold]] inline void add_context(Error& error, const Part& context) {
  error = Error(error.kind(), concat_all({context, ": ", error.what()}));
}

/// Calls `body`, and puts `context()` in front of the message of any Error that leaves it.
template <class Context, class Body>
decltype(auto) in_context(const Context& context, const Body& body) {
  try {
    return body();
  } catch (Error& error) {
    add_context(error, context());
    throw;
  }
}

}  // namespace detail
}  // namespace flopwatch
