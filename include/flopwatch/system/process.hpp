#pragma once

// The surroundings of this process: its environment, its terminal and its operating system.

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#if defined(__unix__) || defined(__APPLE__)
#include <sys/utsname.h>
#include <unistd.h>
#elif defined(_WIN32)
#include <fcntl.h>
#include <io.h>

#include <cstdio>
#endif

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

inline std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library never sets one.
  if (value == nullptr) return std::nullopt;
  return value;
}

inline bool is_terminal([[maybe_unused]] int descriptor) {
#if defined(__unix__) || defined(__APPLE__)
  return ::isatty(descriptor) == 1;
#else
  return false;
#endif
}

/// From now on, standard output gets the bytes that are written to it. Windows would turn the "\r\n" of a CSV
/// file into "\r\r\n".
inline void make_output_binary() {
#if defined(_WIN32)
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(::_setmode(::_fileno(stdout), _O_BINARY));
#endif
}

/// "Linux 6.1.0 x86_64", "Windows", or empty.
inline std::string kernel_name() {
#if defined(__unix__) || defined(__APPLE__)
  ::utsname names{};
  if (::uname(&names) >= 0) return concat(names.sysname, ' ', names.release, ' ', names.machine);
  return {};
#elif defined(_WIN32)
  return "Windows";
#else
  return {};
#endif
}

/// "Debian GNU/Linux 12 (bookworm)", or empty.
inline std::string distribution_name(std::string_view root = {}) {
  const std::string name = keyed_text(read_system_file(concat(root, "/etc/os-release")), "PRETTY_NAME");
  const bool quoted = name.size() >= 2 && (name.front() == '"' || name.front() == '\'');
  return quoted ? name.substr(1, name.size() - 2) : name;
}

}  // namespace flopwatch::detail
