#pragma once

// Times work that cannot be run again, lap by lap, from any number of threads.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/core/split_mix.hpp"
#include "flopwatch/harness/tally.hpp"

namespace flopwatch {

struct MeterOptions {
  std::string item_unit{};  ///< Plural: "frames".
  std::optional<double> flops_per_item{};
  std::optional<double> bytes_per_item{};
};

namespace detail {

/// A number of items, from any arithmetic type.
class Items {
 public:
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  // NOLINTNEXTLINE(google-explicit-constructor): stands for any number, as a parameter
  Items(Number count) : count_(static_cast<double>(count)) {
    if ((std::is_floating_point_v<Number> && !is_finite(count_)) || count_ < 0)
      require_amount("the number of items", count_);
  }

  [[nodiscard]] double count() const { return count_; }

 private:
  double count_;
};

template <class Queue>
class QueueLaps;

}  // namespace detail

/// Every member may be called from any thread, at any time.
class Meter {
 public:
  using Clock = std::chrono::steady_clock;

  /// Runs until it is stopped, cancelled or destroyed. It may move to another thread, and the meter must
  /// outlive it.
  class Lap {
   public:
    Lap() = default;
    Lap(Lap&& other) noexcept
        : meter_(std::exchange(other.meter_, nullptr)), items_(other.items_), start_(other.start_) {}

    /// Stops the lap that this one held.
    Lap& operator=(Lap&& other) noexcept {
      if (this == &other) return *this;
      stop();
      meter_ = std::exchange(other.meter_, nullptr);
      items_ = other.items_;
      start_ = other.start_;
      return *this;
    }

    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;

    /// Work that an exception cut short does not count.
    ~Lap() {
      if (std::uncaught_exceptions() <= exceptions_) stop();
    }

    void stop() noexcept {
      if (meter_ != nullptr) std::exchange(meter_, nullptr)->add(start_, Clock::now(), items_);
    }
    void cancel() noexcept { meter_ = nullptr; }

    /// For work whose size is known only at its end.
    void set_items(detail::Items items) { items_ = items.count(); }

   private:
    friend class Meter;

    Lap(Meter* meter, double items) : meter_(meter), items_(items), start_(Clock::now()) {}

    Meter* meter_ = nullptr;
    double items_ = 0;
    int exceptions_ = std::uncaught_exceptions();
    Clock::time_point start_;
  };

  explicit Meter(std::string name, MeterOptions options = {})
      : name_(std::move(name)), options_(std::move(options)) {
    detail::require_amount("flops_per_item", options_.flops_per_item);
    detail::require_amount("bytes_per_item", options_.bytes_per_item);
  }

  [[nodiscard]] Lap lap(detail::Items items = 1) { return {this, items.count()}; }

  /// A lap of the work that is enqueued on a GPU's stream meanwhile. Nothing waits for the device: the lap
  /// counts once the device has got through it.
  template <class Gpu, class = typename Gpu::Event>
  [[nodiscard]] auto lap(const Gpu& device, detail::Items items = 1) {
    return detail::QueueLaps<Gpu>::start(*this, device, items.count());
  }

  /// Adds a lap that something else has timed, and that ended just now.
  void record(double seconds, detail::Items items = 1) {
    detail::require_amount("the time of a lap", seconds);
    const double end = since_origin(Clock::now());
    add({1, items.count(), seconds, seconds, seconds, seconds, end - seconds, end});
  }

  void record(Clock::time_point start, Clock::time_point end, detail::Items items = 1) {
    if (end < start) detail::bad_input("the lap ends before it starts");
    add(start, end, items.count());
  }

  /// All finished laps. Rates are over the wall time from the first one's start to the last one's end, and
  /// those in `busy` over the time within the laps.
  [[nodiscard]] Result result() const {
    const std::lock_guard<std::mutex> lock(reading_);
    collect();
    const detail::LapSums& sums = total_.sums();
    return result_of(total_, sums.laps > 0 ? sums.last_end - sums.first_start : 0);
  }

  /// The laps that finished since the last call of this, with rates over the wall time since then. The first
  /// window opens with the first lap.
  [[nodiscard]] Result window() {
    const std::lock_guard<std::mutex> lock(reading_);
    const double now = since_origin(Clock::now());
    collect();
    const double end = std::max(now, window_.sums().last_end);
    Result result = result_of(window_, end - window_start_.value_or(total_.sums().first_start));
    window_.clear();
    window_start_ = now;
    return result;
  }

 private:
  template <class Queue>
  friend class detail::QueueLaps;

  static constexpr std::size_t shard_count = 64;

  /// The laps on one device's queue.
  struct Source {
    const void* queue;
    void* laps;
    std::function<void()> harvest;
  };

  /// Threads write to shards of their own, and a reader empties them.
  struct alignas(128) Shard {
    std::mutex mutex;
    detail::Tally tally;
    std::uint64_t random = 0;
  };

  [[nodiscard]] double since_origin(Clock::time_point moment) const {
    return std::chrono::duration<double>(moment - origin_).count();
  }

  void add(Clock::time_point start, Clock::time_point end, double items) noexcept {
    const double seconds = std::chrono::duration<double>(end - start).count();
    add({1, items, seconds, 0, seconds, seconds, since_origin(start), since_origin(end)});
  }

  [[gnu::noinline]] void add(const detail::LapSums& lap) noexcept {
    static std::atomic<std::size_t> threads{0};
    static thread_local const std::size_t own = threads++ % shard_count;
    Shard& shard = shards_[own];
    const std::lock_guard<std::mutex> lock(shard.mutex);
    if (shard.random == 0) shard.random = std::uint64_t{own} << 40U;
    try {
      shard.tally.add(lap, detail::split_mix(shard.random));
    } catch (const std::bad_alloc&) {
      lost_ = true;
    }
  }

  void collect() const {
    for (const Source& source : sources_) source.harvest();
    std::size_t writers = 0;
    for (Shard& shard : shards_) {
      const std::lock_guard<std::mutex> lock(shard.mutex);
      if (shard.random != 0) ++writers;
      if (shard.tally.sums().laps == 0) {
        shard.tally = {};  // Gives its memory back, since its thread may have ended.
        continue;
      }
      total_.merge(shard.tally);
      window_.merge(shard.tally);
      shard.tally.clear();
    }
    writers_ = static_cast<double>(writers);
  }

  [[nodiscard]] Busy busy_of(const detail::LapSums& sums, double wall_seconds) const {
    const auto rate = [&](std::optional<double> per_item) {
      return per_item ? detail::per_second(*per_item * sums.items, sums.seconds) : std::nullopt;
    };
    return {sums.seconds, sums.seconds / wall_seconds, rate(1), rate(options_.flops_per_item),
            rate(options_.bytes_per_item)};
  }

  Result result_of(detail::Tally& tally, double wall_seconds) const {
    const detail::LapSums& sums = tally.sums();
    Result result;
    detail::set_name(result, name_);
    detail::append_all(result.item_unit, {options_.item_unit, options_.item_unit.empty() ? "items" : ""});
    if (!sources_.empty()) result.clock = detail::concat("device");
    result.laps = sums.laps;
    result.seconds = tally.timing();
    detail::add_timing_warnings(result.warnings, result.seconds);
    if (lost_)
      detail::add_warning(result.warnings, WarningCode::lost_laps,
                          {"laps were lost, for lack of memory or by a device's error"});
    if (!(wall_seconds > 0)) return result;
    result.loop_seconds = wall_seconds;
    result.items_per_second = sums.items / wall_seconds;
    const auto set = [&](std::optional<double> per_item, std::optional<double>& per_lap,
                         std::optional<double>& rate) {
      if (per_item) rate = *per_item * sums.items / wall_seconds;
      if (per_item && sums.laps > 0) per_lap = *per_item * sums.items / static_cast<double>(sums.laps);
    };
    set(options_.flops_per_item, result.flops, result.flops_per_second);
    set(options_.bytes_per_item, result.bytes, result.bytes_per_second);
    result.busy = busy_of(sums, wall_seconds);
    if (sums.undated_seconds - sums.longest > writers_ * wall_seconds) {
      detail::add_warning(
          result.warnings, WarningCode::overlapping_laps,
          {"the recorded times add up to ", detail::format_short(sums.undated_seconds / wall_seconds),
           " times the wall time, so the rates assume that they "
           "overlapped; if they did not, record each start and end"});
    }
    return result;
  }

  mutable std::array<Shard, shard_count> shards_;
  std::string name_;
  MeterOptions options_;
  Clock::time_point origin_ = Clock::now();
  std::atomic<bool> lost_{false};
  mutable std::mutex reading_;  ///< Guards all below.
  mutable detail::Tally total_;
  mutable detail::Tally window_;
  mutable double writers_ = 0;
  std::optional<double> window_start_;
  std::vector<Source> sources_;
};

}  // namespace flopwatch
