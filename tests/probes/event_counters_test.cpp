#include "flopwatch/probes/event_counters.hpp"

#include <cstddef>
#include <functional>
#include <future>
#include <string>
#include <system_error>
#include <thread>

#if defined(__linux__)
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "support/catch.hpp"
#include "support/fake_events.hpp"

namespace flopwatch::test::event_counters_test {

using detail::CpuEvent;
using detail::EventCounters;

/// `work` stands for two calls.
Result counted(detail::EventSource& source, const std::function<void()>& work) {
  EventCounters counters(source);
  counters.start();
  work();
  counters.stop(2);
  Result result;
  counters.add_to(result);
  return result;
}

TEST_CASE("each event is summed over the threads, and divided by the calls") {
  FakeEvents cpu;
  cpu.living = {1, 2, 3};
  const Result result = counted(cpu, [&] {
    cpu.work(1, 4);
    cpu.work(3, 16);
  });
  const CpuCounters& counters = result.counters.value();
  CHECK(counters.cycles == 1000);
  CHECK(counters.instructions == 2000);
  CHECK(counters.cache_misses == 80);
  CHECK(counters.branch_misses == 40);
  CHECK(counters.page_faults == 20);
  CHECK(counters.calls == 2);
  CHECK(counters.counted_share == 1);
  CHECK(result.counters_reason.empty());
  CHECK(cpu.open_count() == 0);
}

TEST_CASE("neither what lies between two stretches nor the readings themselves are counted") {
  FakeEvents cpu;
  cpu.living = {1, 2};
  cpu.units_per_read = 3;
  EventCounters counters(cpu);
  for (int i = 0; i < 3; ++i) {
    cpu.work(1, 500);
    counters.start();
    cpu.work(1, 1);
    counters.stop(1);
  }
  Result result;
  counters.add_to(result);
  CHECK(result.counters.value().cycles == 100);
  CHECK(result.counters->page_faults == 2);
}

TEST_CASE("a multiplexed event is scaled on each thread by that thread's own share") {
  FakeEvents cpu;
  cpu.living = {1, 2};
  const auto work = [&] {
    cpu.work(1, 8);
    cpu.work(2, 8);
  };
  cpu.shares = {{{CpuEvent::cycles, 1}, 0.5}, {{CpuEvent::cycles, 2}, 0.25}};
  CpuCounters counters = counted(cpu, work).counters.value();
  CHECK(counters.cycles == 800);
  CHECK(counters.counted_share == 0.375);

  // A thread whose turn never came is taken to be like the others.
  cpu.shares[{CpuEvent::cycles, 2}] = 0;
  counters = counted(cpu, work).counters.value();
  CHECK(counters.cycles == 800);
  CHECK(counters.counted_share == 0.25);

  cpu.shares[{CpuEvent::cycles, 1}] = 0;
  const Result never = counted(cpu, work);
  CHECK_FALSE(never.counters.value().cycles);
  CHECK(never.counters->instructions == 1600);
  CHECK_THAT(never.counters_reason, StartsWith("cycles: no hardware counter was free"));
}

TEST_CASE("an event that is unavailable is absent, and each reason is given once") {
  FakeEvents cpu;
  cpu.refused_events = {{CpuEvent::cycles, std::errc::no_such_file_or_directory},
                        {CpuEvent::cache_misses, std::errc::operation_not_supported}};
  cpu.unreadable = CpuEvent::branch_misses;
  const Result result = counted(cpu, [&] { cpu.work(1, 2); });
  CHECK_FALSE(result.counters.value().cycles);
  CHECK_FALSE(result.counters->cache_misses);
  CHECK_FALSE(result.counters->branch_misses);
  CHECK(result.counters->instructions == 200);
  CHECK(result.counters_reason ==
        "cycles, cache misses: the processor offers no such counter, as in most virtual machines. "
        "branch misses: a counter could not be read");
}

TEST_CASE("a thread that has ended is passed over, but one that is refused leaves no partial sum") {
  FakeEvents cpu;
  cpu.living = {1, 2};
  const auto work = [&] { cpu.work(1, 2); };
  cpu.refused_threads[2] = std::errc::no_such_process;
  CHECK(counted(cpu, work).counters.value().cycles == 100);

  cpu.refused_threads[2] = std::errc::permission_denied;
  const Result refused = counted(cpu, work);
  CHECK_FALSE(refused.counters);
  CHECK_THAT(refused.counters_reason, ContainsSubstring("page faults: perf_event_open is not allowed") &&
                                          ContainsSubstring("perf_event_paranoid"));
  CHECK(cpu.open_count() == 0);

  cpu.living.clear();
  CHECK_THAT(counted(cpu, work).counters_reason, ContainsSubstring("cannot be listed"));
}

TEST_CASE("the counters leave the program half of its free descriptors") {
  FakeEvents cpu;
  cpu.living = {1, 2, 3, 4};
  cpu.descriptors = 20;
  const Result result = counted(cpu, [&] {
    CHECK(cpu.open_count() == 8);
    cpu.work(4, 2);
  });
  CHECK(result.counters.value().instructions == 200);
  CHECK_FALSE(result.counters->cache_misses);
  CHECK_THAT(result.counters_reason, ContainsSubstring("4 threads") && ContainsSubstring("ulimit -n"));
}

#if defined(__linux__)

/// Each page is a mapping of its own, so that no huge page serves several.
void fault_pages(int pages) {
  const auto bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  for (int i = 0; i < pages; ++i) {
    void* const page = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(page) = 1;
    ::munmap(page, bytes);
  }
}

TEST_CASE("the system counts page faults on this thread, on one that waited, and on one that came and went") {
  std::promise<void> go;
  std::thread waiting([gone = go.get_future()] {
    gone.wait();
    fault_pages(4000);
  });
  const std::size_t free_before = detail::perf_events().free_descriptors();
  const Result result = counted(detail::perf_events(), [&] {
    fault_pages(2000);
    go.set_value();
    waiting.join();
    std::thread(fault_pages, 8000).join();
  });
  CHECK(detail::perf_events().free_descriptors() == free_before);
  if (!result.counters || !result.counters->page_faults) {
    CHECK_THAT(result.counters_reason, ContainsSubstring("page faults"));
    return;
  }
  CHECK(*result.counters->page_faults >= 6990);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // Shadow memory faults too.
  CHECK(*result.counters->page_faults < 7900);
#endif
  CHECK(result.counters->cycles.has_value() != (result.counters_reason.find("cycles") != std::string::npos));
}

#endif

}  // namespace flopwatch::test::event_counters_test
