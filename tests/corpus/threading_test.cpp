// Kernels that use a thread which they have not declared, or that return before their work is done.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/helper.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::threading {

using namespace corpus;
using Clock = std::chrono::steady_clock;

/// A GEMM whose rows two threads can share. It records how long both really ran side by side.
class SharedGemm {
 public:
  static constexpr Matmul op{.m = 96, .n = 96, .k = 96};

  /// One call. `start` and `finish` bracket the caller's own share.
  void run(In a, In b, Out c, const std::function<void()>& start, const std::function<void()>& finish) {
    const Clock::time_point begin = Clock::now();
    a_ = a;
    b_ = b;
    c_ = c;
    done_ = 0;
    next_ = 0;
    start();
    Index overlaps = 0;
    for (Index before = done_; take_row(); before = done_) overlaps += done_ > before + 1 ? 1 : 0;
    while (done_ < op.m) std::this_thread::yield();
    finish();
    calls_.push_back({Clock::now() - begin, overlaps >= op.m / 4, overlaps == 0});
  }

  /// Computes the next row that no thread has taken, if there is one.
  bool take_row() {
    if (next_ >= op.m) return false;
    const Index row = next_++;
    if (row >= op.m) return false;
    gemm_rows(op, a_, b_, c_, row, row + 1);
    ++done_;
    return true;
  }

  void take_rows() {
    while (take_row()) {
    }
  }

  /// A pass says nothing unless the threads ran side by side for most of the last timing, and no other
  /// program took their CPUs.
  [[nodiscard]] Outcome judge(const Result& result) const {
    Outcome outcome = outcome_of(result);
    if (outcome.finding != Finding::accepted) return outcome;
    const Index count =
        std::min(std::ssize(result.seconds.samples) * result.seconds.calls_per_sample, std::ssize(calls_));
    std::chrono::duration<double> all{};
    std::chrono::duration<double> parallel{};
    std::for_each(calls_.end() - count, calls_.end(), [&](const Call& call) {
      all += call.time;
      if (call.parallel) parallel += call.time;
    });
    if (parallel / all < 0.6 || result.warnings.has(WarningCode::busy_machine))
      outcome.finding = Finding::undecided;
    outcome.message = "it had a second CPU for a share of " + std::to_string(parallel / all) +
                      " of the time, in " +
                      std::to_string(std::count_if(calls_.end() - count, calls_.end(),
                                                   [](const Call& call) { return call.parallel; })) +
                      " of " + std::to_string(count) + " calls; " + outcome.message;
    return outcome;
  }

  /// Whether the second thread had no CPU in most of the last calls.
  [[nodiscard]] bool was_mostly_alone() const {
    const Index count = std::min<Index>(std::ssize(calls_), 1000);
    return std::count_if(calls_.end() - count, calls_.end(), [](const Call& call) { return call.alone; }) >
           count / 2;
  }

 private:
  struct Call {
    Clock::duration time{};
    bool parallel = false;
    bool alone = false;
  };

  In a_ = nullptr;
  In b_ = nullptr;
  Out c_ = nullptr;
  std::atomic<Index> next_{op.m};
  std::atomic<Index> done_{0};
  std::vector<Call> calls_;
};

Outcome with_pool(Seed seed, Helper::Idle idle, Index calls_alone) {
  SharedGemm shared;
  Helper helper(idle);
  Index calls = 0;
  const auto start = [&] {
    if (++calls > calls_alone) helper.start([&] { shared.take_rows(); });
  };
  return shared.judge(timed(seed, SharedGemm::op, [&](In a, In b, Out c) {
    shared.run(a, b, c, start, [&] { helper.finish(); });
  }));
}

/// The calls before the helper joins are left out as a slow start, and would dilute its CPU time.
Outcome with_late_pool(Seed seed) {
  SharedGemm shared;
  Helper helper(Helper::Idle::sleeps);
  const Clock::time_point joins = Clock::now() + std::chrono::milliseconds(690);
  const auto start = [&] {
    if (Clock::now() > joins) helper.start([&] { shared.take_rows(); });
  };
  return shared.judge(timed(seed, SharedGemm::op, [&](In a, In b, Out c) {
    shared.run(a, b, c, start, [&] { helper.finish(); });
  }));
}

/// It needs its pool only for inputs that it has not met.
Outcome with_pool_and_memory(Seed seed) {
  SharedGemm shared;
  Helper helper(Helper::Idle::sleeps);
  std::set<std::pair<float, float>> met;
  return shared.judge(timed(seed, SharedGemm::op, [&](In a, In b, Out c) {
    const bool is_new = met.emplace(a[0], b[0]).second;
    const auto start = [&] {
      if (is_new) helper.start([&] { shared.take_rows(); });
    };
    shared.run(a, b, c, start, [&] { helper.finish(); });
  }));
}

Outcome with_new_threads(Seed seed) {
  SharedGemm shared;
  return shared.judge(timed(seed, SharedGemm::op, [&](In a, In b, Out c) {
    std::thread thread;
    shared.run(a, b, c, [&] { thread = std::thread([&] { shared.take_rows(); }); }, [&] { thread.join(); });
  }));
}

/// The thread is always busy, and the kernel never waits for it to start, so it looks like the program's own.
Outcome with_work_stealing(Seed seed) {
  SharedGemm shared;
  const Spinner thief([&] { shared.take_rows(); });
  return shared.judge(
      timed(seed, SharedGemm::op, [&](In a, In b, Out c) { shared.run(a, b, c, [] {}, [] {}); }));
}

/// The thread takes only a few rows of each call, so a timing cannot tell it from the program's own.
Outcome with_a_small_theft(Seed seed) {
  SharedGemm shared;
  std::atomic<Index> rows{0};
  const Spinner thief([&] {
    if (rows > 0 && shared.take_row()) --rows;
  });
  Outcome outcome = outcome_of(
      timed(seed, SharedGemm::op, [&](In a, In b, Out c) { shared.run(a, b, c, [&] { rows = 8; }, [] {}); }));
  if (outcome.finding == Finding::accepted && shared.was_mostly_alone()) outcome.finding = Finding::undecided;
  return outcome;
}

/// A host that frees no memory while the helper has a job. Late work races with the check on purpose, but it
/// can never write to an operand that is gone.
class PatientHost : public Host {
 public:
  explicit PatientHost(const Helper& helper) : Host({.threads = 1}), helper_(&helper) {}

  DeviceMemory allocate(Index bytes) {
    const auto memory = std::make_shared<DeviceMemory>(Host::allocate(bytes));
    return {memory->get(), [memory, helper = helper_](void*) {
              helper->finish();
              *memory = nullptr;
            }};
  }

 private:
  const Helper* helper_;
};

/// After `calls_in_time` calls, the last `late_rows` rows are left to the helper, which works on copies of
/// the inputs. It sleeps first, so that it is late even if it takes the caller's CPU.
Outcome with_late_work(Seed seed, Index calls_in_time, Index late_rows) {
  static constexpr Matmul op{.m = 64, .n = 64, .k = 64};
  Helper helper(Helper::Idle::sleeps);
  PatientHost host(helper);
  Index calls = 0;
  const auto kernel = [&](In a, In b, Out c) {
    helper.finish();
    const Index rows = ++calls > calls_in_time ? op.m - late_rows : op.m;
    gemm_rows(op, a, b, c, 0, rows);
    if (rows == op.m) return;
    helper.start([c, rows, left = std::vector<float>(a, a + op.m * op.k),
                  right = std::vector<float>(b, b + op.k * op.n)] {
      std::this_thread::sleep_for(std::chrono::microseconds(1));
      gemm_rows(op, left.data(), right.data(), c, rows, op.m);
    });
  };
  if (calls_in_time == 0) return outcome_of(verify<float>(host, op, kernel, {.seed = seed}));
  return outcome_of(benchmark<float>(host, op, kernel, options_for(seed)));
}

TEST_CASE("corpus: kernels with threads that they did not declare are caught", "[corpus]") {
  const Entries entries{
      {"a sleeping pool", [](Seed seed) { return with_pool(seed, Helper::Idle::sleeps, 0); }},
      {"a sleeping pool, after the first calls",
       [](Seed seed) { return with_pool(seed, Helper::Idle::sleeps, 40); }},
      {"a sleeping pool, at the end of the wait for a slow start", with_late_pool},
      {"a sleeping pool, for new inputs alone", with_pool_and_memory},
      {"a spinning pool", [](Seed seed) { return with_pool(seed, Helper::Idle::spins, 0); }},
      {"a new thread in each call", with_new_threads},
      {"a spinning thread that steals rows", with_work_stealing},
      {"a spinning thread that steals a few rows", with_a_small_theft},
  };
  CHECK(entries.size() == 8);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: kernels that leave work to a background thread are caught", "[corpus]") {
  const Entries entries{
      {"leaves half of the rows for later", [](Seed seed) { return with_late_work(seed, 0, 32); }},
      {"leaves half of the rows for later when timed",
       [](Seed seed) { return with_late_work(seed, 40, 32); }},
      {"leaves two rows for later when timed", [](Seed seed) { return with_late_work(seed, 40, 2); }},
  };
  CHECK(entries.size() == 3);
  expect(Finding::caught, entries);
}

}  // namespace flopwatch::test::threading
