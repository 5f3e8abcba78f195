#pragma once

// Each choice is a small JSON file, named by the hash of its key and replaced as a whole. So there is nothing
// to lock, and the last writer wins.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "flopwatch/core/build.hpp"
#include "flopwatch/io/autotune_folder.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/files.hpp"
#include "flopwatch/probes/machine.hpp"

namespace flopwatch {

namespace detail {

class ChoiceFolder final : public ChoiceStore {
 public:
  ChoiceFolder(std::filesystem::path folder, bool retune) : folder_(std::move(folder)), retune_(retune) {}

  std::optional<StoredChoice> find(const std::string& key) override {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (retune_ || folder_.empty()) return std::nullopt;
    std::optional<StoredChoice> choice = read(whole_key(key));
    if (choice) known_[key] = *choice;
    return choice;
  }

  void store(const std::string& key, const StoredChoice& choice, bool lasting) override {
    const std::lock_guard lock(mutex_);
    known_[key] = choice;
    if (folder_.empty()) return;
    if (lasting) {
      write(whole_key(key), choice);
    } else if (retune_) {
      std::error_code ignored;
      std::filesystem::remove(path_of(whole_key(key)), ignored);
    }
  }

  void copy_to(const std::string& folder) override {
    const std::lock_guard lock(mutex_);
    const ChoiceFolder other(folder, false);
    for (const auto& [key, choice] : known_) other.write(whole_key(key), choice);
  }

 private:
  static constexpr std::uintmax_t most_entry_bytes = 1U << 16U;

  /// Our own kernels are as fast as their version and their compiler make them.
  static std::string whole_key(const std::string& key) {
    const Build build = this_build;
    return concat("flopwatch ", version_text(), '\n', build.compiler, ' ', build.features, '\n', key);
  }

  [[nodiscard]] std::filesystem::path path_of(const std::string& key) const {
    return folder_ / concat("kernel-", std::hash<std::string>()(key), ".json");
  }

  [[nodiscard]] std::optional<StoredChoice> read(const std::string& key) const {
    std::error_code error;
    const std::filesystem::path path = path_of(key);
    if (std::filesystem::file_size(path, error) > most_entry_bytes || error) return std::nullopt;
    try {
      const nlohmann::json entry = nlohmann::json::parse(open_regular_file(path));
      if (entry.at("key") != key) return std::nullopt;
      return StoredChoice{entry.at("kernel"), entry.at("search_seconds")};
    } catch (const Error&) {
      return std::nullopt;
    } catch (const nlohmann::json::exception&) {
      return std::nullopt;
    }
  }

  void write(const std::string& key, const StoredChoice& choice) const {
    namespace fs = std::filesystem;
    std::error_code ignored;
    if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
    const fs::path path = path_of(key);
    // A link or a pipe would be written through.
    if (!fs::is_regular_file(fs::symlink_status(path, ignored))) fs::remove(path, ignored);
    const nlohmann::json entry{
        {"key", key}, {"kernel", choice.kernel}, {"search_seconds", choice.search_seconds}};
    try {
      write_file_atomically(path, entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next process then searches again
    }
  }

  std::filesystem::path folder_;
  bool retune_;
  std::mutex mutex_;
  std::map<std::string, StoredChoice> known_;
};

}  // namespace detail

FLOPWATCH_API AutotuneCache open_autotune_cache(const std::filesystem::path& folder,
                                                const AutotuneCacheOptions& options) {
  return AutotuneCache(std::make_shared<detail::ChoiceFolder>(folder, options.retune));
}

}  // namespace flopwatch
