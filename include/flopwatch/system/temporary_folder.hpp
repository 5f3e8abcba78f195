#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <system_error>

#include "flopwatch/core/error.hpp"

namespace flopwatch::detail {

/// A new folder that only this user can enter, removed with its contents.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::error_code error;
    std::random_device random;
    path_ = std::filesystem::temp_directory_path(error) / concat("flopwatch-", random(), '-', random());
    if (error || !std::filesystem::create_directory(path_, error))
      cannot_run("cannot make a temporary folder: ", error.message(), "; set TMPDIR");
    std::filesystem::permissions(path_, std::filesystem::perms::owner_all, error);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const char* name) const { return (path_ / name).string(); }

 private:
  std::filesystem::path path_;
};

}  // namespace flopwatch::detail
