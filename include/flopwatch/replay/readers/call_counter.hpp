#pragma once

// Merges equal calls, in memory that grows only with the distinct ones.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/replay/readers/call.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"

namespace flopwatch::detail::workload {

inline constexpr std::size_t most_distinct_ops = 100'000;

/// Times in bins that are 1% wide, so the median is good to that.
class LoggedTimes {
 public:
  void add(double seconds, Index calls) {
    const auto place = static_cast<int>(std::floor(100 * std::log(std::max(seconds, 1e-12))));
    add(place, {calls, seconds * static_cast<double>(calls)});
  }

  void add(const LoggedTimes& other) {
    for (const auto& [place, bin] : other.bins_) add(place, bin);
  }

  [[nodiscard]] Index calls() const { return all_.calls; }
  [[nodiscard]] double total_seconds() const { return all_.seconds; }
  [[nodiscard]] double median_seconds() const { return (at((calls() - 1) / 2) + at(calls() / 2)) / 2; }

 private:
  struct Bin {
    Index calls = 0;
    double seconds = 0;
  };

  void add(int place, Bin more) {
    for (Bin* const bin : {&bins_[place], &all_})
      *bin = {sum({bin->calls, more.calls}), bin->seconds + more.seconds};
  }

  [[nodiscard]] double at(Index rank) const {
    for (const auto& [place, bin] : bins_) {
      if (rank < bin.calls) return bin.seconds / static_cast<double>(bin.calls);
      rank -= bin.calls;
    }
    return 0;
  }

  std::map<int, Bin> bins_;
  Bin all_;
};

struct Counted {
  Call call;  ///< With the count and the changes of all.
  LoggedTimes times{};
  bool is_other_work = false;  ///< Some of the times are of another batch or type.
};

/// Lets a map of strings be searched with a view.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name
};

class CallCounter {
 public:
  /// In the order in which they first came.
  [[nodiscard]] const std::vector<Counted>& all() const { return all_; }

  void add(const Counted& more) {
    Counted& counted = all_[place_of(more.call)];
    counted.call.count = sum({counted.call.count, more.call.count});
    counted.times.add(more.times);
    counted.is_other_work = counted.is_other_work || more.is_other_work;
  }

  /// Counts what `parse` gives, `repeats` times. It is called only if `key` is not remembered, so the key
  /// must hold all that it reads. `seconds` are those of one call.
  void add(std::string_view key, const std::function<Calls()>& parse, Index repeats = 1,
           std::optional<double> seconds = {}) {
    add_if(key, parse, [](const Call&, Index) { return true; }, repeats, seconds);
  }

  /// Counts only those for which `is_work(call, count)` holds. The others are in `all()` with no calls.
  template <class IsWork>
  void add_if(std::string_view key, const std::function<Calls()>& parse, const IsWork& is_work, Index repeats,
              std::optional<double> seconds = {}) {
    auto known = known_.find(key);
    if (known == known_.end()) known = remember(key, parse());
    for (const auto& [place, count] : known->second) {
      const Index calls = product({count, repeats});
      if (!is_work(all_[place].call, calls)) continue;
      all_[place].call.count = sum({all_[place].call.count, calls});
      if (seconds) all_[place].times.add(*seconds, calls);
    }
  }

  [[nodiscard]] bool has_work() const {
    return std::ranges::any_of(all_, [](const Counted& counted) { return counted.call.count > 0; });
  }

 private:
  using Places = std::vector<std::pair<std::size_t, Index>>;
  using Known = std::unordered_map<std::string, Places, TextHash, std::equal_to<>>;

  Known::iterator remember(std::string_view key, const Calls& calls) {
    Places places;
    for (const Call& call : calls) places.emplace_back(place_of(call), call.count);
    // Lines can differ without end in what does not change the op.
    if (known_bytes_ > 1'000'000 + (2000 * all_.size())) {
      known_.clear();
      known_bytes_ = 0;
    }
    known_bytes_ += key.size() + (sizeof(Places::value_type) * places.size()) + 100;
    return known_.emplace(key, std::move(places)).first;
  }

  std::size_t place_of(const Call& call) {
    std::string key = concat(call.op ? call.op->text() : call.name, '\n', call.other_type,
                             static_cast<int>(call.batch_axis));
    if (const auto found = places_.find(key); found != places_.end()) {
      for (const std::string& change : call.changes) add_change(all_[found->second].call.changes, change);
      return found->second;
    }
    if (all_.size() == most_distinct_ops)
      definitely_bad("there are more distinct ops than the limit of ", most_distinct_ops, "; split the log");
    all_.push_back({call});
    all_.back().call.count = 0;
    return places_[std::move(key)] = all_.size() - 1;
  }

  std::vector<Counted> all_;
  std::unordered_map<std::string, std::size_t> places_;
  Known known_;
  std::size_t known_bytes_ = 0;
};

/// Refuses what cannot be the time of a call.
inline double checked_seconds(double seconds) {
  if (!is_finite(seconds) || seconds < 0 || seconds > 1e9) bad_input(seconds, " s is not the time of a call");
  return seconds;
}

}  // namespace flopwatch::detail::workload
