#pragma once

// What every main function here does around its work: signals, error messages and the exit status.

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <iostream>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/cli/signals.hpp"
#include "flopwatch/core/error.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/system/output.hpp"

namespace flopwatch::detail {

namespace exit_status {
inline constexpr int done = 0;
inline constexpr int failed = 1;
inline constexpr int bad_input = 2;
inline constexpr int cannot_run = 3;
inline constexpr int unsure = 4;
inline constexpr int interrupted = 130;
}  // namespace exit_status

inline int exit_status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_input: return exit_status::bad_input;
    case ErrorKind::cannot_run: return exit_status::cannot_run;
    case ErrorKind::failed_check:
    case ErrorKind::device_fault: return exit_status::failed;
    case ErrorKind::stopped: break;
  }
  return exit_status::interrupted;
}

inline int exit_status_of(std::span<const Result> results, bool interrupted) {
  const auto count = [&](Status status) { return std::ranges::count(results, status, &Result::status); };
  if (count(Status::failed) > 0) return exit_status::failed;
  if (interrupted) return exit_status::interrupted;
  return count(Status::ok) == 0 ? exit_status::cannot_run : exit_status::done;
}

/// Runs steps of which none may keep the others from running, such as the writing of several files.
class Errors {
 public:
  /// Returns whether `step` threw nothing.
  bool attempt(const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      add(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      add(ErrorKind::cannot_run, out_of_memory);
    } catch (const std::exception& error) {
      add(ErrorKind::cannot_run, error.what());
    }
    return false;
  }

  /// The first error decides the kind, unless a later one is a failure.
  void add(ErrorKind kind, const std::string& message) {
    if (!kind_ || is_failure(kind)) kind_ = kind;
    message_ += (message_.empty() || message.empty() ? "" : "; ") + message;
  }

  [[nodiscard]] std::optional<ErrorKind> kind() const { return kind_; }
  [[nodiscard]] const std::string& message() const { return message_; }

  /// Throws one Error with all the messages. `failed` says that a result has failed, which decides the
  /// status.
  void throw_if_any(bool failed = false) const {
    if (kind_) throw Error(failed ? ErrorKind::failed_check : *kind_, message_);
  }

 private:
  std::optional<ErrorKind> kind_;
  std::string message_;
};

struct Ending {
  int status = exit_status::done;
  std::string message{};  ///< Of what was thrown.
};

inline Ending ending_of(const std::function<int(const std::atomic<bool>& stop)>& work) {
  const SignalScope signals;
  int status = exit_status::done;
  Errors errors;
  errors.attempt([&] { status = work(SignalScope::flag()); });
  // A reader that has closed its pipe wants no more text.
  const bool text_lost = !std::cout.flush() && !is_closed_pipe(1);
  if (const std::optional<ErrorKind> kind = errors.kind()) return {exit_status_of(*kind), errors.message()};
  if (!text_lost) return {status};
  return {status == exit_status::done ? exit_status::cannot_run : status,
          "standard output cannot be written"};
}

/// Gives the status, once any message has gone to standard error.
inline int announce(std::string_view program, const Ending& ending) {
  if (!ending.message.empty()) std::cerr << concat(program, ": ", ending.message, '\n');
  return ending.status;
}

inline int guarded_main(std::string_view program,
                        const std::function<int(const std::atomic<bool>& stop)>& work) {
  return announce(program, ending_of(work));
}

}  // namespace flopwatch::detail
