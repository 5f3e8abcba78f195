#pragma once

// Opening the user's files, and replacing them so that a failed or interrupted write leaves the old content.

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <ios>
#include <ostream>
#include <random>
#include <streambuf>
#include <string>
#include <string_view>
#include <system_error>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/io/destination.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/output.hpp"

namespace flopwatch::detail {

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

/// Windows reports a file of such a name as merely absent, so only the rename after the run would fail.
inline bool is_bad_windows_name(const std::filesystem::path& name) {
  return name.native().size() > 255 || name.string().find_first_of("<>:\"|?*") != std::string::npos;
}

/// Throws for what can be seen to stand in the way of writing, and opens no pipe.
inline Destination usable_destination(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  const auto refuse = [&](const std::string& why) {
    bad_input("cannot write ", quoted_path(path), ": ", why);
  };
  if (path.empty()) bad_input("the name of the file to write is empty");
  const Destination destination = destination_of(path);
  if (destination.descriptor) {
    if (!is_open_for_writing(*destination.descriptor))
      refuse(concat("the descriptor ", *destination.descriptor, " is not open for writing"));
    return destination;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status) || (destination.in_place && !fs::exists(status))) refuse(error.message());
  if (fs::is_directory(status) || !path.has_filename()) refuse("it is a directory; name a file");
  if (fs::is_block_file(status) || fs::is_socket(status)) refuse("it is a disk or a socket; name a file");
  if (on_windows && is_bad_windows_name(path.filename()))
    refuse("on Windows, a name has at most 255 characters, and none of <>:\"|?*");
  if (destination.in_place) return destination;
  // A rename alone would replace a file that is protected from writing.
  if (fs::exists(status) && !open_file(path, "ab")) refuse(last_system_error());
  const fs::path folder = destination.path.parent_path();
  if (!folder.empty() && !fs::is_directory(folder, error))
    refuse(concat("there is no folder ", quoted_path(folder), "; create it first"));
  return destination;
}

/// Makes a new file that is to replace `target`, with the same permissions.
inline FileHandle create_replacement(const std::filesystem::path& path, const std::filesystem::path& target) {
  std::error_code ignored;
  const std::filesystem::file_status old = std::filesystem::status(target, ignored);
  FileHandle file = create_file(path);
  if (file && std::filesystem::exists(old)) std::filesystem::permissions(path, old.permissions(), ignored);
  return file;
}

/// Closes `file`, which is open at `path`, and renames it. Its content is on the disk before it has the new
/// name, so a power cut leaves the old file or the new. Returns the cause of a failure, or nothing.
inline std::string move_into_place(FileHandle file, const std::filesystem::path& path,
                                   const std::filesystem::path& target) {
  if (std::ferror(file.get()) != 0 || !flush_to_disk(file.get()) || std::fclose(file.release()) != 0)
    return last_system_error();
  std::error_code error;
  std::filesystem::rename(path, target, error);
  if (error) return error.message();
  flush_folder(target.parent_path());
  return {};
}

/// A hidden file beside its target. It takes the target's place on commit(), and is removed otherwise.
/// A descriptor, a pipe or a device is added to instead.
class PendingFile : private std::streambuf {
 public:
  explicit PendingFile(const std::filesystem::path& path)
      : name_(quoted_path(path)), target_(usable_destination(path)) {
    if (target_.descriptor) {
      file_ = open_descriptor(*target_.descriptor);
    } else if (target_.in_place) {
      file_ = open_file(path, "ab");
    } else {
      std::random_device random;
      temporary_ = target_.path.parent_path() / concat(".flopwatch-", random(), '-', random(), ".tmp");
      file_ = create_replacement(temporary_, target_.path);
    }
    if (file_) return;
    // NOLINTNEXTLINE(clang-analyzer-unix.Errno): each way to open it sets errno where it fails
    if (errno == ENOSPC) fail(last_system_error());
    bad_input("cannot write ", name_, ": ", last_system_error());
  }

  PendingFile(const PendingFile&) = delete;
  PendingFile(PendingFile&&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  PendingFile& operator=(PendingFile&&) = delete;

  ~PendingFile() override {
    file_.reset();
    std::error_code ignored;
    if (!temporary_.empty()) std::filesystem::remove(temporary_, ignored);
  }

  [[nodiscard]] std::ostream& stream() { return stream_; }

  void commit() {
    if (!stream_ || std::fflush(file_.get()) != 0) fail(last_system_error());
    if (temporary_.empty()) return;
    if (const std::string why = move_into_place(std::move(file_), temporary_, target_.path); !why.empty())
      fail(why);
    temporary_.clear();
  }

 private:
  [[noreturn]] void fail(const std::string& why) const { cannot_run("cannot write ", name_, ": ", why); }

  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    if (count == 0) return 0;  // The bytes of an empty tensor may be null.
    return static_cast<std::streamsize>(std::fwrite(bytes, 1, static_cast<std::size_t>(count), file_.get()));
  }

  int overflow(int byte) override { return byte == EOF ? 0 : std::fputc(byte, file_.get()); }

  std::string name_;
  Destination target_;
  std::filesystem::path temporary_;
  FileHandle file_;
  std::ostream stream_{this};
};

/// Throws what writing to `path` would, short of a full disk, and changes nothing. Call it before a long run.
inline void require_writable(const std::filesystem::path& path) {
  if (usable_destination(path).in_place) return;  // Opening and closing a pipe would end its reader's input.
  const PendingFile trial(path);
}

inline void write_file_atomically(const std::filesystem::path& path, std::string_view text) {
  PendingFile file(path);
  file.stream() << text;
  file.commit();
}

}  // namespace flopwatch::detail
