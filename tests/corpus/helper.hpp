#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>

namespace flopwatch::test::corpus {

/// A pool of one thread, which runs one job at a time.
class Helper {
 public:
  enum class Idle : std::uint8_t { sleeps, spins };

  explicit Helper(Idle idle) : idle_(idle), thread_([this] { serve(); }) {}
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    start({});
    thread_.join();
  }

  /// Waits for the job before, and starts this one. An empty job ends the thread.
  void start(std::function<void()> job) {
    finish();
    job_ = std::move(job);
    set_busy(true);
  }

  void finish() const { wait_while(true); }

 private:
  void serve() {
    for (wait_while(false); job_; wait_while(false)) {
      job_();
      set_busy(false);
    }
  }

  void set_busy(bool busy) {
    busy_ = busy;
    if (idle_ == Idle::sleeps) busy_.notify_all();
  }

  void wait_while(bool busy) const {
    if (idle_ == Idle::sleeps) busy_.wait(busy);
    while (busy_ == busy) std::this_thread::yield();
  }

  Idle idle_;
  std::atomic<bool> busy_{false};
  std::function<void()> job_;
  std::thread thread_;
};

/// A thread that calls `step` over and over while it exists.
class Spinner {
 public:
  explicit Spinner(std::function<void()> step)
      : thread_([this, work = std::move(step)] {
          while (!stop_) work();
        }) {}
  Spinner(const Spinner&) = delete;
  Spinner& operator=(const Spinner&) = delete;
  ~Spinner() {
    stop_ = true;
    thread_.join();
  }

 private:
  std::atomic<bool> stop_{false};
  std::thread thread_;
};

}  // namespace flopwatch::test::corpus
