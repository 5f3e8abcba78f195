#pragma once

// Threads that all run one function. They need no OpenMP, since the code that is held against a roof may have
// threads of its own.

#include <functional>

#ifndef _OPENMP
#include <atomic>
#include <cstdint>
#include <system_error>
#include <thread>
#include <vector>
#endif

#include "flopwatch/kernels/cpu/threads.hpp"

namespace flopwatch::detail {

#ifdef _OPENMP

class Team {
 public:
  explicit Team(int threads) : threads_(threads) {}

  void run(const std::function<void(Index thread)>& body) const {
    require_threads(threads_);
    const ThreadScope whole_team(threads_);
    parallel_for(threads_, threads_, [&](Index part, Index) { body(part); });
  }

 private:
  int threads_;
};

#else

/// Its threads outlast a run, since starting many takes longer than the run itself.
class Team {
 public:
  explicit Team(int threads) {
    try {
      for (int thread = 1; thread < threads; ++thread)
        others_.emplace_back([this, thread] { serve(thread); });
    } catch (const std::system_error&) {
      start(nullptr);
      refuse_threads(static_cast<int>(others_.size()) + 1, threads);
    } catch (...) {
      start(nullptr);
      throw;
    }
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { start(nullptr); }

  void run(const std::function<void(Index thread)>& body) {
    working_ = std::ssize(others_);
    start(&body);
    body(0);
    while (working_ > 0) std::this_thread::yield();
  }

 private:
  /// Null ends the threads.
  void start(const std::function<void(Index)>* body) {
    body_ = body;
    ++runs_;
    runs_.notify_all();
  }

  void serve(Index thread) {
    for (std::uint32_t done = 0;; ++done) {
      // The next run usually follows at once, and waking from sleep would delay it.
      for (int turn = 0; turn < 5000 && runs_ == done; ++turn) std::this_thread::yield();
      runs_.wait(done);
      if (body_ == nullptr) return;
      (*body_)(thread);
      --working_;
    }
  }

  const std::function<void(Index)>* body_ = nullptr;
  std::atomic<std::uint32_t> runs_{0};
  std::atomic<Index> working_{0};
  std::vector<std::jthread> others_;
};

#endif

}  // namespace flopwatch::detail
