#pragma once

// What the name of an output leads to: a file that may be replaced, or a stream that may only be added to.

#include <cerrno>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/output.hpp"

namespace flopwatch::detail {

inline std::string quoted_path(const std::filesystem::path& path) {
  return concat('\'', printable(path.string()), '\'');
}

/// Streams keep no reason for a failure, but the call that failed beneath them left one.
inline std::string last_system_error() {
  return errno == 0 ? "input/output error" : std::generic_category().message(errno);
}

struct Destination {
  std::filesystem::path path{};     ///< With links followed, so that a link stays when its file is replaced.
  std::optional<int> descriptor{};  ///< Of this process, if the output must go through it.
  bool in_place = false;            ///< A descriptor, a pipe or a device, which a rename would destroy.
};

/// Follows /dev/stdout, /dev/fd/N and /proc/PID/fd/N only as far as the descriptor. What lies behind one,
/// such as a log that a shell opened with >>, is not ours to replace. Nor is a file that standard output or
/// standard error is redirected to.
inline Destination destination_of(const std::filesystem::path& name) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  Destination found{name};
  for (int links = 0; links < 64; ++links) {
    const fs::path folder = fs::canonical(fs::absolute(found.path, ignored).parent_path(), ignored);
    const std::string text = folder.generic_string();
    if (text == "/dev/fd" || (text.starts_with("/proc/") && text.ends_with("/fd"))) {
      const std::string number = found.path.filename().string();
      const int descriptor = static_cast<int>(leading_count(number).value_or(0));
      const bool own =
          text == "/dev/fd" || text.starts_with(fs::canonical("/proc/self", ignored).string() + '/');
      if (own && number == concat(descriptor)) found.descriptor = descriptor;
      found.in_place = true;
      break;
    }
    if (!fs::is_symlink(found.path, ignored)) break;
    found.path = found.path.parent_path() / fs::read_symlink(found.path, ignored);
  }
  if (found.descriptor != 2 && is_open_as(name, 1)) found.descriptor = 1;
  if (!found.descriptor && is_open_as(name, 2)) found.descriptor = 2;
  found.in_place = found.in_place || found.descriptor || fs::is_other(name, ignored);
  return found;
}

inline bool is_written_in_place(const std::filesystem::path& path) { return destination_of(path).in_place; }

/// On a command line, "-" is standard output too.
inline bool is_standard_output(const std::string& name) {
  return name == "-" || destination_of(name).descriptor == 1;
}

/// Whether two names lead to one file or pipe, which need not exist yet. A device can take any number of
/// outputs, and standard error stays apart from standard output wherever the shell has sent them.
inline bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const Destination one = destination_of(first);
  const Destination other = destination_of(second);
  if (one.descriptor && other.descriptor) return one.descriptor == other.descriptor;
  if (fs::is_character_file(first, ignored)) return false;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  const fs::path path = resolved(one.path);
  return fs::equivalent(first, second, ignored) || (!path.empty() && path == resolved(other.path));
}

/// Refuses to write over another file that the same command line names.
inline void require_apart(const std::string& written, std::string_view flag, const std::string& other,
                          std::string_view other_flag) {
  if (written.empty() || other.empty()) return;
  if (is_standard_output(written) && is_standard_output(other))
    bad_input(flag, " and ", other_flag, " both name standard output; give each its own");
  if (written != "-" && other != "-" && is_same_file(written, other))
    bad_input(flag, " and ", other_flag, " name the same file, ", in_quotes(written), "; give each its own");
}

}  // namespace flopwatch::detail
