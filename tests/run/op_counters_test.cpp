#include "flopwatch/bench/op/op_counters.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/fake_events.hpp"
#include "support/naive.hpp"

namespace flopwatch::test::op_counters_test {

/// Its events are times on the fake processor's clock.
class FakeClockHost : public Host {
 public:
  using Event = double;

  explicit FakeClockHost(FakeEvents& cpu) : cpu_(&cpu) {}

  [[nodiscard]] static Event make_event() { return 0; }
  void record(Event& event) const { event = cpu_->seconds; }
  [[nodiscard]] static double seconds_between(const Event& first, const Event& second) {
    return second - first;
  }

 private:
  FakeEvents* cpu_;
};

/// A body that tells the counters of each sample.
class Counted : public detail::SampleObserver {
 public:
  [[nodiscard]] bool may_start_slowly() const override { return false; }
  Counted(detail::OpCounters& counters, std::function<void()> call)
      : counters_(&counters), call_(std::move(call)) {}

  void operator()() const { call_(); }
  void before_sample(std::int64_t /*calls*/) override { counters_->before_sample(); }
  void after_sample(std::int64_t calls, double /*seconds*/) override { counters_->after_sample(calls); }
  [[nodiscard]] std::int64_t most_calls() const override { return 1000; }

 private:
  detail::OpCounters* counters_;
  std::function<void()> call_;
};

/// Times a call and counts it, as a benchmark does.
struct Fixture {
  FakeEvents cpu;
  BenchmarkOptions options{.measure = {.max_samples = 5, .max_warmup_seconds = 0, .calls_per_sample = 1}};
  std::function<double(int)> seconds_of_call = [](int) { return 1e-4; };
  int calls = 0;
  int further_calls = 0;
  double further_seconds = 0;
  int reads_while_timing = 0;

  Result run() {
    const auto call = [&] {
      cpu.work(1, calls == 0 ? 1000 : 1);  // The first call sets things up.
      cpu.seconds += seconds_of_call(calls++);
    };
    const AnyBackend device = FakeClockHost(cpu);
    detail::OpCounters counter(device, options, cpu, [&] { return cpu.seconds; });
    Counted body(counter, call);
    Result result = measure(device, "call", body, options.measure);
    reads_while_timing = cpu.reads;
    const int timed_calls = calls;
    const double timed_seconds = cpu.seconds;
    counter.add_to(result, call);
    further_calls = calls - timed_calls;
    further_seconds = cpu.seconds - timed_seconds;
    CHECK(cpu.open_count() == 0);
    return result;
  }
};

TEST_CASE("short calls are counted after the timing, within 2% of the time limit") {
  Fixture fixture;
  const double each = GENERATE(1e-6, 1e-4, 0.007, 0.015);
  fixture.seconds_of_call = [=](int) { return each; };
  const CpuCounters counters = fixture.run().counters.value();
  CHECK(counters.cycles == 100);
  CHECK(fixture.reads_while_timing == 0);
  CHECK(fixture.further_seconds <= 0.02 + 1e-9);
  CHECK(fixture.further_seconds > 0.01);
  CHECK(counters.calls == std::max(1, fixture.further_calls - 1));
}

TEST_CASE("long calls are counted around their samples, without the first, and no call is added") {
  Fixture fixture;
  fixture.seconds_of_call = [](int) { return 0.5; };
  const Result result = fixture.run();
  CHECK(result.counters.value().cycles == 100);
  CHECK(result.counters->calls == 4);
  CHECK(fixture.further_calls == 0);
}

TEST_CASE("the counters are read outside a sample's two events") {
  FakeEvents cpu;
  const BenchmarkOptions options;
  const AnyBackend device = FakeClockHost(cpu);
  // On this clock, each reading so far has taken a second.
  detail::OpCounters counter(device, options, cpu, [&] { return cpu.seconds += cpu.reads; });
  Counted body(counter, [&] { cpu.seconds += 0.5; });
  const Result result =
      measure(device, "call", body, {.max_samples = 3, .max_warmup_seconds = 0, .calls_per_sample = 1});
  CHECK(cpu.reads > 0);
  CHECK(result.seconds.samples == std::vector{0.5, 0.5, 0.5});
}

TEST_CASE("neither a slow first call nor a later stall makes a short call count as long") {
  Fixture fixture;
  const int slow = GENERATE(0, 2);
  fixture.seconds_of_call = [=](int call) { return call == slow ? 3 : 1e-4; };
  CHECK(fixture.run().counters.value().calls > 100);
  CHECK(fixture.reads_while_timing == (slow == 0 ? 5 : 0));
}

TEST_CASE("a long call that was made only once is not repeated") {
  Fixture fixture;
  fixture.options.measure.max_samples = 1;
  fixture.seconds_of_call = [](int) { return 5; };
  const Result result = fixture.run();
  CHECK_FALSE(result.counters);
  CHECK_THAT(result.counters_reason, ContainsSubstring("too long to repeat"));
  CHECK(fixture.further_calls == 0);
}

TEST_CASE("a set-up runs before each counted call, and is not counted") {
  Fixture fixture;
  int setups = 0;
  fixture.options.measure.setup = [&] {
    ++setups;
    fixture.cpu.work(1, 50);
    fixture.cpu.seconds += 1e-3;
  };
  CHECK(fixture.run().counters.value().cycles == 100);
  CHECK(setups == fixture.calls);
  CHECK(fixture.further_seconds <= 0.02);
}

TEST_CASE("no call is added where nothing is wanted, or nothing can be counted") {
  Fixture fixture;
  const auto reason = [&] {
    const Result result = fixture.run();
    CHECK(result.status == Status::ok);
    CHECK_FALSE(result.counters);
    CHECK(fixture.further_calls == 0);
    CHECK(fixture.cpu.opens == 0);
    return result.counters_reason;
  };
  SECTION("switched off") {
    fixture.options.counters = false;
    CHECK(reason().empty());
  }
  SECTION("for a profiler") {
    fixture.options.measure.once = true;
    CHECK(reason().empty());
  }
  SECTION("not allowed") {
    fixture.cpu.refused_threads[1] = std::errc::operation_not_permitted;
    CHECK_THAT(reason(), ContainsSubstring("not allowed"));
  }
  SECTION("interrupted") {
    std::atomic<bool> stop = false;
    fixture.options.measure.stop = &stop;
    fixture.seconds_of_call = [&](int) {
      stop = true;
      return 1e-4;
    };
    CHECK(reason() == "the run was interrupted");
  }
}

TEST_CASE("a kernel that throws while it is counted has failed") {
  Fixture fixture;
  fixture.seconds_of_call = [](int call) { return call < 8 ? 1e-4 : throw std::runtime_error("worn out"); };
  const Result result = fixture.run();
  CHECK(result.status == Status::failed);
  CHECK(result.reason == "worn out");
  CHECK(result.seconds.samples.empty());
  CHECK_FALSE(result.counters);
}

TEST_CASE("a built-in kernel, a user's and a tuning's winner each have every counter or its reason") {
  constexpr Matmul op{.m = 5, .n = 6, .k = 7};
  const auto kernel = [&](const float* a, const float* b, float* c) { naive_matmul(op, a, b, c); };
  const BenchmarkOptions brief{
      .measure = {.max_seconds = 0.02}, .roofline = false, .compare = {.max_seconds = 0.005}};
  const AnyBackend device = reference_backend();
  for (const Result& result :
       {benchmark<float>(device, op, brief), benchmark<float>(device, op, kernel, brief),
        tune<float>(device, op, {{"a", kernel}, {"b", kernel}}, brief).best}) {
    INFO(result.id << ": " << result.counters_reason);
    const CpuCounters counters = result.counters.value_or(CpuCounters{});
    const auto is_excused = [&](const char* name) {
      return result.counters_reason.find(name) != std::string::npos;
    };
    CHECK(counters.instructions.has_value() != is_excused("instructions"));
    CHECK(counters.page_faults.has_value() != is_excused("page faults"));
    CHECK(result.gpu_kernels.empty());
  }
}

}  // namespace flopwatch::test::op_counters_test
