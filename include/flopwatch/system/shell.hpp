#pragma once

// Runs a user's line in the shell, and takes what it prints.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <string>
#include <system_error>

#if defined(__unix__) || defined(__APPLE__)
#include <poll.h>

#include <csignal>
#endif

#include "flopwatch/system/spawn.hpp"

namespace flopwatch::detail {

struct ShellOutput {
  ProgramEnding ending{};
  bool cut_short = false;  ///< It ran too long or printed too much, and was ended.
  std::string output{};
  std::string errors{};
};

#if defined(__unix__) || defined(__APPLE__)

class Pipe {
 public:
  Pipe() {
    if (::pipe(ends_.data()) != 0) cannot_run("cannot make a pipe: ", std::generic_category().message(errno));
    for (const int end : ends_)
      ::fcntl(end, F_SETFD, FD_CLOEXEC);  // NOLINT(*-vararg): POSIX has no other way
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close_entrance();
    ::close(exit());
  }

  [[nodiscard]] int exit() const { return ends_[0]; }
  [[nodiscard]] int entrance() const { return ends_[1]; }
  void close_entrance() {
    if (entrance() >= 0) ::close(entrance());
    ends_[1] = -1;
  }

 private:
  std::array<int, 2> ends_{};
};

/// In a process group of its own, so that all that it starts can be ended with it.
inline ::pid_t start_shell(const std::string& line, const Pipe& output, const Pipe& errors) {
  ::posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.entrance(), 1);
  ::posix_spawn_file_actions_adddup2(&actions, errors.entrance(), 2);
  return start_program({"/bin/sh", "-c", line}, actions, true);
}

/// Appends what has come. At the end, it takes the pipe out of the poll.
inline void drain(::pollfd& pipe, std::string& text) {
  if (pipe.fd < 0 || pipe.revents == 0) return;
  std::array<char, 1024> block{};
  const ::ssize_t count = ::read(pipe.fd, block.data(), block.size());
  if (count > 0) text.append(block.data(), static_cast<std::size_t>(count));
  if (count == 0 || (count < 0 && errno != EINTR)) pipe.fd = -1;
}

/// Without collecting it, so that its number stays its own.
inline bool has_ended(::pid_t child) {
  ::siginfo_t info{};
  return ::waitid(P_PID, static_cast<::id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

inline ShellOutput run_shell(const std::string& line, double limit_seconds) {
  constexpr std::size_t most_bytes = 65'536;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(limit_seconds);
  Pipe output;
  Pipe errors;
  const ::pid_t child = start_shell(line, output, errors);
  output.close_entrance();
  errors.close_entrance();
  ShellOutput result;
  std::array<::pollfd, 2> pipes{{{output.exit(), POLLIN, 0}, {errors.exit(), POLLIN, 0}}};
  while (!result.cut_short) {
    // What it has left running, such as a shared ssh connection, may hold the pipes open.
    const bool ended = has_ended(child);
    const int ready = ::poll(pipes.data(), pipes.size(), ended ? 0 : 5);
    if (ready == 0 && ended) break;
    if (ready > 0) drain(pipes[0], result.output);
    if (ready > 0) drain(pipes[1], result.errors);
    result.cut_short = std::chrono::steady_clock::now() > deadline ||
                       std::max(result.output.size(), result.errors.size()) > most_bytes;
  }
  if (result.cut_short) ::kill(-child, SIGKILL);
  result.ending = wait_for(child, "/bin/sh");
  return result;
}

#else

inline ShellOutput run_shell(const std::string& /*line*/, double /*limit_seconds*/) {
  cannot_run("running another program is unavailable, since this is not a POSIX system");
}

#endif

}  // namespace flopwatch::detail
