#pragma once

// What writing a file safely needs beyond the standard library: descriptors, flushing to the disk, and locks.

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#else
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace flopwatch::detail {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

/// Null if opening failed, and errno then says why.
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

#if defined(_WIN32)

inline FileHandle open_file(const std::filesystem::path& path, std::string_view mode) {
  return FileHandle(::_wfopen(path.c_str(), std::wstring(mode.begin(), mode.end()).c_str()));
}

inline FileHandle create_file(const std::filesystem::path& path) { return open_file(path, "wb"); }
inline FileHandle open_descriptor(int /*descriptor*/) { return nullptr; }
inline bool is_open_for_writing(int /*descriptor*/) { return true; }
inline bool is_open_as(const std::filesystem::path& /*path*/, int /*descriptor*/) { return false; }
inline bool is_closed_pipe(int /*descriptor*/) { return false; }
inline bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 && ::_commit(::_fileno(file)) == 0;
}
inline void flush_folder(const std::filesystem::path& /*folder*/) {}

class LockFile {
 public:
  explicit LockFile(const std::filesystem::path& path)
      : descriptor_(
            ::_wsopen(path.c_str(), _O_CREAT | _O_RDWR | _O_TEMPORARY, _SH_DENYRW, _S_IREAD | _S_IWRITE)),
        busy_(descriptor_ < 0 && errno == EACCES) {}
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile() {
    if (descriptor_ >= 0) ::_close(descriptor_);
  }

  [[nodiscard]] bool is_busy() const { return busy_; }

 private:
  int descriptor_;
  bool busy_;
};

#else

inline FileHandle open_file(const std::filesystem::path& path, const char* mode) {
  return FileHandle(std::fopen(path.c_str(), mode));
}

/// Fails if anything has that name, so it follows no link that was planted there.
inline FileHandle create_file(const std::filesystem::path& path) { return open_file(path, "wbx"); }

/// Writes at the descriptor's own offset, behind what the program has printed so far.
inline FileHandle open_descriptor(int descriptor) {
  static_cast<void>(std::fflush(stdout));
  const int copy = ::dup(descriptor);
  FileHandle file(copy < 0 ? nullptr : ::fdopen(copy, "wb"));
  if (!file && copy >= 0) ::close(copy);
  return file;
}

inline bool is_open_for_writing(int descriptor) {
  const int flags = ::fcntl(descriptor, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

/// Whether `descriptor` is open on the file or pipe at `path`. A device such as /dev/null does not count.
inline bool is_open_as(const std::filesystem::path& path, int descriptor) {
  struct ::stat named{};
  struct ::stat opened{};
  return ::stat(path.c_str(), &named) == 0 && ::fstat(descriptor, &opened) == 0 && !S_ISCHR(named.st_mode) &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/// Whether its reader has gone, as `head` does once it has enough. A terminal that has hung up is no pipe.
inline bool is_closed_pipe(int descriptor) {
  struct ::stat file{};
  ::pollfd pipe{descriptor, POLLOUT, 0};
  return ::fstat(descriptor, &file) == 0 && !S_ISCHR(file.st_mode) && ::poll(&pipe, 1, 0) > 0 &&
         (pipe.revents & (POLLERR | POLLHUP)) != 0;
}

/// Returns once the content would survive a power cut. A file system that cannot promise that is no failure.
inline bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 && (::fsync(::fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP);
}

/// Makes a rename in `folder` survive a power cut, where the system allows it.
inline void flush_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

/// An empty file that one holder at a time has locked. The lock ends with the process, so a file that a
/// killed run left is no obstacle. On a file system without locks, it is never busy.
class LockFile {
 public:
  explicit LockFile(std::filesystem::path path) : path_(std::move(path)) {
    // The last holder removes the file, and may do so between our opening and our locking it.
    for (int tries = 0; tries < 100 && descriptor_ < 0 && !busy_; ++tries) {
      descriptor_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
      if (descriptor_ < 0) descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
      if (descriptor_ < 0) return;
      busy_ = ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
      if (busy_ || !is_open_as(path_, descriptor_)) ::close(std::exchange(descriptor_, -1));
    }
  }
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile() {
    if (descriptor_ < 0) return;
    ::unlink(path_.c_str());
    ::close(descriptor_);
  }

  /// Whether another holder has it, so that this one does not.
  [[nodiscard]] bool is_busy() const { return busy_; }

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  bool busy_ = false;
};

#endif

}  // namespace flopwatch::detail
