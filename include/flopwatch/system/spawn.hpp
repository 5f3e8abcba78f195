#pragma once

// Runs another program, with no shell between.

#include <atomic>
#include <string>
#include <system_error>
#include <vector>

#if defined(__unix__) || defined(__APPLE__)
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>
#endif
#if defined(__APPLE__)
#include <crt_externs.h>
#endif

#include "flopwatch/core/error.hpp"

namespace flopwatch::detail {

struct ProgramEnding {
  int status = 0;  ///< Its exit status, or the number of the signal.
  bool by_signal = false;
};

#if defined(__unix__) || defined(__APPLE__)

/// Its standard input is empty. `actions` say where its output goes, and are destroyed. A name without a
/// slash is looked up in PATH.
inline ::pid_t start_program(std::vector<std::string> words, ::posix_spawn_file_actions_t& actions,
                             bool own_group) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
#if defined(__APPLE__)
  char** const environ = *_NSGetEnviron();
#endif
  ::posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  ::posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (own_group) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  ::pid_t child = 0;
  const int failure =
      ::posix_spawnp(&child, words.front().c_str(), &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (failure != 0)
    bad_input("cannot run ", in_quotes(words.front()), ": ", std::generic_category().message(failure));
  return child;
}

inline ProgramEnding wait_for(::pid_t child, const std::string& name) {
  int raw = 0;
  while (::waitpid(child, &raw, 0) < 0) {
    if (errno != EINTR)
      cannot_run("cannot wait for ", in_quotes(name), ": ", std::generic_category().message(errno));
  }
  return WIFEXITED(raw) ? ProgramEnding{WEXITSTATUS(raw), false} : ProgramEnding{WTERMSIG(raw), true};
}

/// Returns once the child has ended, or has been asked to since `stop` was raised. It leaves the child to be
/// waited for.
inline void pass_on_stop(::pid_t child, const std::atomic<bool>& stop) {
  ::siginfo_t ended{};
  while (::waitid(P_PID, static_cast<::id_t>(child), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         ended.si_pid == 0) {
    if (stop) {
      ::kill(child, SIGTERM);
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

/// Waits for it, and ends it if `stop` is raised. Its standard error goes to the file `log`, and its standard
/// output nowhere.
inline ProgramEnding run_program(const std::vector<std::string>& words, const std::string& log,
                                 const std::atomic<bool>* stop = nullptr) {
  ::posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, 2, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const ::pid_t child = start_program(words, actions, false);
  if (stop != nullptr) pass_on_stop(child, *stop);
  return wait_for(child, words.front());
}

#else

inline ProgramEnding run_program(const std::vector<std::string>& /*words*/, const std::string& /*log*/,
                                 const std::atomic<bool>* /*stop*/ = nullptr) {
  cannot_run("running another program is unavailable, since this is not a POSIX system");
}

#endif

}  // namespace flopwatch::detail
