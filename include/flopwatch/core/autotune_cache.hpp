#pragma once

// A handle to where chosen kernels are remembered. It holds no code that reads or writes a file.

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace flopwatch {

namespace detail {

/// What one search has found.
struct StoredChoice {
  std::string kernel{};
  double search_seconds = 0;  ///< The time that the search was allowed.
};

/// Any thread may call it, and it throws no Error.
class ChoiceStore {
 public:
  ChoiceStore() = default;
  ChoiceStore(const ChoiceStore&) = delete;
  ChoiceStore& operator=(const ChoiceStore&) = delete;
  virtual ~ChoiceStore() = default;

  [[nodiscard]] virtual std::optional<StoredChoice> find(const std::string& key) = 0;
  /// A choice that is not `lasting` is remembered by this process alone.
  virtual void store(const std::string& key, const StoredChoice& choice, bool lasting) = 0;
  /// Writes every choice that was found or stored into another folder, lasting or not.
  virtual void copy_to(const std::string& folder) = 0;
};

}  // namespace detail

/// Remembers which of a backend's kernels was the fastest for each op, so that the search is not made again.
/// `open_autotune_cache` in results.hpp makes one. Copies are cheap, and stand for the same cache.
class AutotuneCache {
 public:
  /// Remembers nothing.
  AutotuneCache() = default;
  explicit AutotuneCache(std::shared_ptr<detail::ChoiceStore> store) : store_(std::move(store)) {}

  /// Returns null if it remembers nothing.
  [[nodiscard]] detail::ChoiceStore* store() const { return store_.get(); }

 private:
  std::shared_ptr<detail::ChoiceStore> store_;
};

}  // namespace flopwatch
