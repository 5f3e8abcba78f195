#pragma once

// Opening the user's files, and replacing them so that a failed or interrupted write leaves the old content.

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <ios>
#include <ostream>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/system/files.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch::detail {

inline std::string quoted_path(const std::filesystem::path& path) {
  return concat('\'', printable(path.string()), '\'');
}

/// Streams keep no reason for a failure, but the call that failed beneath them left one.
inline std::string last_system_error() {
  return errno == 0 ? "input/output error" : std::generic_category().message(errno);
}

/// Opens a file in which one can seek. A pipe is refused before it is opened, since that could block for
/// ever.
inline std::ifstream open_regular_file(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& why) {
    bad_input("cannot read ", quoted_path(path), ": ", why);
  };
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) refuse(error.message());
  if (std::filesystem::is_directory(status)) refuse("it is a directory; name a file in it");
  if (!std::filesystem::is_regular_file(status)) refuse("it is a pipe or a device; save it to a file first");
  errno = 0;
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse(last_system_error());
  return file;
}

/// A rename would replace a device or a pipe (such as /dev/null) itself, so those are written in place.
inline bool is_written_in_place(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored);
}

/// Windows reports a file of such a name as merely absent, so only the rename after the run would fail.
inline bool is_bad_windows_name(const std::filesystem::path& name) {
  return name.native().size() > 255 || name.string().find_first_of("<>:\"|?*") != std::string::npos;
}

/// A hidden file beside its target. It takes the target's place on commit(), and is removed otherwise.
class PendingFile {
 public:
  explicit PendingFile(const std::filesystem::path& path) : name_(quoted_path(path)), target_(path) {
    if (path.empty()) bad_input("the name of the file to write is empty");
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (!std::filesystem::status_known(status)) refuse(error.message());
    if (std::filesystem::is_directory(status) || !path.has_filename())
      refuse("it is a directory; name a file");
    if (on_windows && is_bad_windows_name(path.filename()))
      refuse("on Windows, a name has at most 255 characters, and none of <>:\"|?*");
    if (is_written_in_place(path)) {
      open(path, std::ios::out);
      return;
    }
    if (std::filesystem::exists(status)) {
      open(path, std::ios::app);  // A rename alone would replace a file that is protected from writing.
      stream_.close();
    }
    // The link stays, and what it points to is replaced. status() has ruled out a loop.
    while (std::filesystem::is_symlink(target_, error)) {
      target_ = target_.parent_path() / std::filesystem::read_symlink(target_, error);
    }
    const std::filesystem::path folder = target_.parent_path();
    if (!folder.empty() && !std::filesystem::is_directory(folder, error)) {
      refuse(concat("there is no folder ", quoted_path(folder), "; create it first"));
    }
    std::random_device random;
    temporary_ = folder / concat(".flopwatch-", random(), '-', random(), ".tmp");
    open(temporary_, std::ios::out);
    if (std::filesystem::exists(status))
      std::filesystem::permissions(temporary_, status.permissions(), error);
  }

  PendingFile(const PendingFile&) = delete;
  PendingFile(PendingFile&&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  PendingFile& operator=(PendingFile&&) = delete;

  ~PendingFile() {
    stream_.close();
    std::error_code ignored;
    if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
  }

  [[nodiscard]] std::ostream& stream() { return stream_; }

  void commit() {
    stream_.close();
    if (!stream_) cannot_run("cannot write ", name_, ": ", last_system_error());
    if (temporary_.empty()) return;
    std::error_code error;
    std::filesystem::rename(temporary_, target_, error);
    if (error) refuse(error.message());
    temporary_.clear();
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const { bad_input("cannot write ", name_, ": ", why); }

  void open(const std::filesystem::path& path, std::ios::openmode mode) {
    errno = 0;
    stream_.open(path, mode | std::ios::binary);
    if (!stream_) refuse(last_system_error());
  }

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::ofstream stream_;
};

/// Throws what writing to `path` would, short of a full disk, and changes nothing. Call it before a long run.
inline void require_writable(const std::filesystem::path& path) {
  if (is_written_in_place(path)) return;  // Opening and closing a pipe would end its reader's input.
  const PendingFile trial(path);
}

/// Refuses to write over another file that the same command line names.
inline void require_apart(const std::string& written, std::string_view flag, const std::string& other,
                          std::string_view other_flag) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  if (written.empty() || other.empty() || resolved(written) != resolved(other) ||
      is_written_in_place(written))
    return;
  bad_input(
      flag, " and ", other_flag,
      written == "-" ? " both name standard output" : concat(" name the same file, ", in_quotes(written)),
      "; give each its own");
}

inline void write_file_atomically(const std::filesystem::path& path, std::string_view text) {
  PendingFile file(path);
  file.stream() << text;
  file.commit();
}

}  // namespace flopwatch::detail
