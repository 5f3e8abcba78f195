#pragma once

// OpenMP, where the program is compiled with it. Without it, everything here runs on the calling thread.

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <array>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/system/thread_room.hpp"

namespace flopwatch::detail {

/// Sets the thread count that libraries read from OpenMP, and puts the host program's back afterwards.
/// It also forbids smaller teams, on which some of oneDNN's kernels leave work undone.
class ThreadScope {
 public:
  explicit ThreadScope(int threads) : before_(exchange({threads, 0})) {}
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope(ThreadScope&&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ThreadScope& operator=(ThreadScope&&) = delete;
  ~ThreadScope() { exchange(before_); }

 private:
  struct Settings {
    int threads;
    int dynamic;
  };

  static Settings exchange(Settings wanted) {
#ifdef _OPENMP
    const Settings before{omp_get_max_threads(), omp_get_dynamic()};
    if (before.threads != wanted.threads) omp_set_num_threads(wanted.threads);
    if (before.dynamic != wanted.dynamic) omp_set_dynamic(wanted.dynamic);
    return before;
#else
    return wanted;
#endif
  }

  Settings before_;
};

[[noreturn]] inline void refuse_threads(int possible, int asked) {
  cannot_run("the system allows only ", possible, " of the ", asked,
             " threads; use fewer, or raise the limit on processes (ulimit -u) or on memory (ulimit -v)");
}

#ifdef _OPENMP

/// The most threads that the calling thread is known to be able to start.
inline thread_local int largest_team = 1;

/// An OpenMP runtime ends the process if it cannot create a thread. So before the calling thread's team
/// grows, this finds out whether the system allows that many, and throws if it does not.
[[gnu::noinline]] inline void try_larger_team(int threads) {
  if (omp_in_parallel() != 0) return;
  const int more = std::min(threads, omp_get_thread_limit()) - largest_team;
  const int started = try_threads(more, openmp_stack_bytes());
  if (started < more) refuse_threads(largest_team + started, threads);
  largest_team = threads;
}

/// It is in every timed call, so the usual case is inline.
inline void require_team_can_start(int threads) {
  if (threads > largest_team) try_larger_team(threads);
}

#endif

/// Inside the host's parallel region, work that was cut up for several threads would get only one.
inline void require_threads([[maybe_unused]] int threads) {
#ifdef _OPENMP
  require_team_can_start(threads);
  if (threads == 1 || omp_in_parallel() == 0) return;
  cannot_run("a backend with ", threads,
             " threads cannot run inside a parallel region; make one there, or give it 1 thread");
#endif
}

struct Span {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
};

/// Share number `index` of `count` things, cut `ways` ways as evenly as possible.
constexpr Span share(Index count, Index ways, Index index) {
  const Index each = count / ways;
  const Index extra = count % ways;
  const Index begin = (index * each) + (index < extra ? index : extra);
  return {begin, begin + each + (index < extra ? 1 : 0)};
}

/// The part that lies as far from the end of a thread's share as `part` does from its start.
constexpr Index mirrored_part(int threads, Index parts, Index part) {
  for (Index thread = 0;; ++thread) {
    const Span own = share(parts, threads, thread);
    if (part < own.end) return own.begin + own.end - 1 - part;
  }
}

#ifdef _OPENMP
inline constexpr bool has_openmp = true;
#else
inline constexpr bool has_openmp = false;
#endif

/// Calls `body(thread, team)` once on each of a team of up to `threads`. It must not throw.
template <class Body>
void on_each_thread([[maybe_unused]] int threads, const Body& body) {
#ifdef _OPENMP
  if (threads > 1) {
    require_team_can_start(threads);
#pragma omp parallel num_threads(threads)
    body(Index{omp_get_thread_num()}, Index{omp_get_num_threads()});
    return;
  }
#endif
  body(Index{0}, Index{1});
}

/// Calls `body(part, thread)` for each part, with `thread` below `threads`. It must not throw.
/// Each thread starts on a share of its own, so that from one kernel to the next it finds its rows in its own
/// cache. It then helps with the other shares, so that one interrupted thread does not hold up the rest.
template <class Body>
void parallel_for([[maybe_unused]] int threads, Index parts, const Body& body) {
#ifdef _OPENMP
  if (threads > 1 && parts > 1) {
    require_team_can_start(threads);
    struct alignas(64) Counter {
      Index taken;
    };
    std::array<Counter, 64> counters;  // NOLINT(*-member-init): those in use are cleared next
    const Index shares = std::min({Index{threads}, parts, Index{counters.size()}});
    std::fill_n(counters.begin(), shares, Counter{0});
#pragma omp parallel num_threads(threads)
    for (Index i = 0; i < shares;) {
      const Index thread = omp_get_thread_num();
      const Index owner = (thread + i) % shares;
      const Span own = share(parts, shares, owner);
      Index& counter = counters[to_size(owner)].taken;
      Index taken = 0;
#pragma omp atomic capture
      taken = counter++;
      if (taken < own.size()) {
        body(own.begin + taken, thread);
      } else {
        ++i;
      }
    }
    return;
  }
#endif
  for (Index part = 0; part < parts; ++part) body(part, Index{0});
}

}  // namespace flopwatch::detail
