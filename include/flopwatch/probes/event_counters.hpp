#pragma once

// Counts a CPU's events over all threads of the process, and says why any is missing.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/system/perf_events.hpp"

namespace flopwatch::detail {

inline std::string why_not_opened(std::errc error) {
  switch (error) {
    case std::errc::no_such_file_or_directory:
    case std::errc::no_such_device:
    case std::errc::operation_not_supported:
      return "the processor offers no such counter, as in most virtual machines";
    case std::errc::permission_denied:
    case std::errc::operation_not_permitted:
      return "perf_event_open is not allowed; set kernel.perf_event_paranoid to 2 or less, and in a "
             "container allow that call";
    case std::errc::function_not_supported: return "this system has no perf_event, which is part of Linux";
    default: return "perf_event_open failed: " + std::make_error_code(error).message();
  }
}

/// The sum of what a counter gained over some stretches of time.
struct EventGain {
  double count = 0;
  double enabled_nanoseconds = 0;
  double running_nanoseconds = 0;

  void add(const EventReading& from, const EventReading& to) {
    const auto gain = [](std::uint64_t before, std::uint64_t after) {
      return after > before ? static_cast<double>(after - before) : 0.0;
    };
    count += gain(from.count, to.count);
    enabled_nanoseconds += gain(from.enabled_nanoseconds, to.enabled_nanoseconds);
    running_nanoseconds += gain(from.running_nanoseconds, to.running_nanoseconds);
  }

  /// What it would have counted, had it been on the hardware all the time.
  [[nodiscard]] double scaled() const {
    return running_nanoseconds > 0 ? count * enabled_nanoseconds / running_nanoseconds : count;
  }
};

/// One event on each thread. If any thread's counter fails, the event is absent, since its sum would be low.
class EventCounter {
 public:
  /// `source` must outlive it.
  explicit EventCounter(EventSource& source) : source_(&source) {}
  EventCounter(const EventCounter&) = delete;
  EventCounter& operator=(const EventCounter&) = delete;
  ~EventCounter() { close(); }

  /// It takes at most `most_descriptors`, and returns how many it has taken.
  std::size_t open(CpuEvent event, const std::vector<int>& threads, std::size_t most_descriptors) {
    threads_.reserve(threads.size());
    for (const int thread : threads) {
      if (threads_.size() == most_descriptors) {
        fail(concat("counting on ", threads.size(), " threads needs too many open files; raise ulimit -n"));
        return 0;
      }
      const OpenedEvent opened = source_->open(event, thread);
      if (opened.descriptor >= 0) {
        threads_.push_back({.descriptor = opened.descriptor});
      } else if (opened.error != std::errc::no_such_process) {  // That thread has ended since.
        fail(why_not_opened(opened.error));
        return 0;
      }
    }
    if (threads_.empty()) fail("the process's threads cannot be listed; mount /proc");
    return threads_.size();
  }

  /// Where the events since the last reading belong.
  enum class Stretch : std::uint8_t { ignored, work, overhead };

  void read(Stretch stretch) {
    for (Thread& thread : threads_) {
      const std::optional<EventReading> now = source_->read(thread.descriptor);
      if (!now) {
        fail("a counter could not be read");
        return;
      }
      if (stretch == Stretch::work) thread.work.add(thread.last, *now);
      if (stretch == Stretch::overhead) thread.overhead.add(thread.last, *now);
      thread.last = *now;
    }
  }

  void clear() {
    for (Thread& thread : threads_) thread.work = thread.overhead = {};
  }

  [[nodiscard]] bool is_open() const { return !threads_.empty(); }

  struct Total {
    std::optional<double> count{};
    double counted_share = 1;
    std::string reason{};  ///< Why there is no count.
  };

  [[nodiscard]] Total total() const {
    if (!is_open()) return {.reason = reason_};
    double count = 0;
    double enabled = 0;
    double running = 0;
    double unseen = 0;  // The time of threads whose counter never had its turn.
    for (const Thread& thread : threads_) {
      count += thread.work.scaled() - thread.overhead.scaled();
      enabled += thread.work.enabled_nanoseconds;
      running += thread.work.running_nanoseconds;
      if (thread.work.running_nanoseconds == 0) unseen += thread.work.enabled_nanoseconds;
    }
    if (enabled == 0) return {.count = std::max(0.0, count)};
    if (running == 0)
      return {.reason = "no hardware counter was free for it; end any profiler, or raise max_seconds"};
    return {.count = std::max(0.0, count) * enabled / (enabled - unseen),
            .counted_share = std::min(1.0, running / enabled)};
  }

 private:
  struct Thread {
    int descriptor = -1;
    EventReading last{};
    EventGain work{};
    EventGain overhead{};
  };

  void close() noexcept {
    for (const Thread& thread : threads_) source_->close(thread.descriptor);
    threads_.clear();
  }

  void fail(std::string reason) {
    close();
    reason_ = std::move(reason);
  }

  EventSource* source_;
  std::vector<Thread> threads_;
  std::string reason_;
};

/// All the events, on the threads that live now and on those that they start.
class EventCounters {
 public:
  /// `source` must outlive it. It leaves the program half of the files that it may still open.
  explicit EventCounters(EventSource& source)
      : counters_{EventCounter(source), EventCounter(source), EventCounter(source), EventCounter(source),
                  EventCounter(source)} {
    const std::vector<int> threads = source.threads();
    std::size_t descriptors = source.free_descriptors() / 2;
    for (std::size_t i = 0; i < kinds.size(); ++i)
      descriptors -= counters_[i].open(kinds[i].event, threads, descriptors);
  }

  [[nodiscard]] bool is_any_open() const { return std::ranges::any_of(counters_, &EventCounter::is_open); }

  void start() { read(EventCounter::Stretch::ignored); }

  /// Adds the events since `start`, as those of `calls` calls. A further reading around nothing gives what
  /// reading itself adds, which is taken off.
  void stop(std::int64_t calls) {
    read(EventCounter::Stretch::work);
    read(EventCounter::Stretch::overhead);
    calls_ += calls;
  }

  /// Forgets what has been counted.
  void clear() {
    for (EventCounter& counter : counters_) counter.clear();
    calls_ = 0;
  }

  [[nodiscard]] std::int64_t calls() const { return calls_; }

  /// Sets `counters` and `counters_reason`. If any counter is open, some calls must have been counted.
  void add_to(Result& result) const {
    CpuCounters counters{.calls = calls_};
    Missing missing;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      const EventCounter::Total total = counters_[i].total();
      if (total.count) {
        counters.*kinds[i].member = *total.count / static_cast<double>(calls_);
        counters.counted_share = std::min(counters.counted_share, total.counted_share);
        result.counters = counters;
      } else {
        auto same = std::ranges::find(missing, total.reason, &Missing::value_type::first);
        if (same == missing.end()) same = missing.insert(same, {total.reason, {}});
        same->second.push_back(kinds[i].name);
      }
    }
    std::vector<std::string> sentences;
    for (const auto& [reason, names] : missing) sentences.push_back(concat(join(names, ", "), ": ", reason));
    result.counters_reason = join(sentences, ". ");
  }

 private:
  using Member =
      std::optional<double> CpuCounters::*;  // Spelled out in a field, it draws a warning under nvcc.

  struct Kind {
    CpuEvent event;
    std::string_view name;
    Member member;
  };

  /// Each reason, with the events that it holds for.
  using Missing = std::vector<std::pair<std::string, std::vector<std::string_view>>>;

  static constexpr std::array<Kind, 5> kinds{
      {{CpuEvent::cycles, "cycles", &CpuCounters::cycles},
       {CpuEvent::instructions, "instructions", &CpuCounters::instructions},
       {CpuEvent::cache_misses, "cache misses", &CpuCounters::cache_misses},
       {CpuEvent::branch_misses, "branch misses", &CpuCounters::branch_misses},
       {CpuEvent::page_faults, "page faults", &CpuCounters::page_faults}}};

  void read(EventCounter::Stretch stretch) {
    for (EventCounter& counter : counters_) counter.read(stretch);
  }

  std::array<EventCounter, kinds.size()> counters_;
  std::int64_t calls_ = 0;
};

}  // namespace flopwatch::detail
