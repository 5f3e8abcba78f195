#include "flopwatch/tune/choose_kernel.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/backends/reference.hpp"
#include "flopwatch/io/autotune_folder.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::choosing {

/// Offers copies of four floats. Its clock moves only by what each of them says that it costs.
class Scripted : public Reference {
 public:
  using Event = double;

  std::map<std::size_t, int> calls;  ///< Of each kernel, by its number.
  std::function<double(std::size_t kernel, int call)> slowed_by = [](std::size_t, int) { return 1; };

  /// `fault` is added to the first element. `count` elements are written, which should be 4.
  Kernel& offer(std::string name, double seconds, float fault = 0, Index count = 4) {
    return kernels_.emplace_back(
        Kernel{.name = std::move(name),
               .run = [this, seconds, fault, count, number = kernels_.size()](const Arguments& arguments) {
                 now_ += seconds * slowed_by(number, ++calls[number]);
                 auto* const y = arguments.get<float>("y");
                 std::fill_n(y + 4, count - 4, 0.0F);
                 std::copy_n(arguments.get<float>("x"), 4, y);
                 y[0] += fault;
               }});
  }

  detail::Choice choose(const detail::Search& search = {}) {
    detail::OpBuffers buffers(*this, Op(Activate{.count = 4}));
    return detail::choose_kernel(buffers, search);
  }

  // NOLINTBEGIN(readability-convert-member-functions-to-static): the Backend concept asks an instance
  [[nodiscard]] Event make_event() { return 0; }
  [[nodiscard]] double seconds_between(Event first, Event second) { return second - first; }
  [[nodiscard]] std::optional<Index> free_bytes() const { return 1 << 20; }
  // NOLINTEND(readability-convert-member-functions-to-static)
  void record(Event& event) const { event = now_; }
  [[nodiscard]] Kernels kernels(const Op&) const { return kernels_; }

 private:
  Kernels kernels_;
  double now_ = 0;
};

TEST_CASE("the fastest kernel is chosen, wherever it is listed") {
  const int place = GENERATE(0, 1, 2);
  Scripted device;
  for (int i = 0; i < 3; ++i) device.offer(std::to_string(i), i == place ? 1e-3 : 1.1e-3);
  const detail::Choice choice = device.choose();
  CHECK(choice.kernel.name == std::to_string(place));
  CHECK(choice.check.value().passed);
  CHECK(choice.warnings.empty());
}

TEST_CASE("disturbed samples do not drop the fastest kernel") {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    Scripted device;
    device.offer("slow", 4.5e-6);
    device.offer("fast", 2.7e-6);
    detail::Random random(seed);
    // Its first calls compile code and wake threads, and the machine is at half speed now and then.
    device.slowed_by = [&](std::size_t kernel, int call) {
      if (kernel == 1 && call == 1) return 5000.0;
      return (kernel == 1 && call < 150 ? 3.0 : 1.0) * (random.uniform(0, 1) < 0.01 ? 50 : 1);
    };
    CHECK(device.choose().kernel.name == "fast");
  }
}

TEST_CASE("a hopeless kernel is called once, and the search keeps to its time") {
  Scripted device;
  device.offer("hopeless", 1);
  device.offer("near", 0.105);
  device.offer("best", 0.1);
  CHECK(device.choose({.seconds = 0.1}).kernel.name == "best");
  CHECK(device.calls[0] == 1);
  CHECK(device.calls[1] == 1);
}

TEST_CASE("a remembered choice is checked, and is not searched for again") {
  Scripted device;
  device.offer("slow", 2e-3);
  device.offer("fast", 1e-3);
  const detail::Search search{.choices = open_autotune_cache("")};
  CHECK(device.choose(search).kernel.name == "fast");
  device.calls.clear();
  CHECK(device.choose(search).check.value().passed);
  CHECK(device.calls[0] == 0);
  CHECK(device.calls[1] > 0);

  SECTION("unless the search may now take far longer") {
    device.choose({.seconds = 1, .choices = search.choices});
  }
  SECTION("unless the operands are to be colder") {
    device.choose({.cache = Cache::cold, .choices = search.choices});
  }
  SECTION("unless there is a new candidate") {
    device.offer("new", 1e-4);
    CHECK(device.choose(search).kernel.name == "new");
  }
  CHECK(device.calls[0] > 0);
}

TEST_CASE("a remembered kernel that has become wrong is not timed") {
  const detail::Search search{.choices = open_autotune_cache("")};
  const bool vendor = GENERATE(false, true);
  const auto choice_with = [&](float fault) {
    Scripted device;
    device.offer("slow", 2e-3);
    device.offer("fast", 1e-3, fault).vendor = vendor;
    return device.choose(search);
  };
  CHECK(choice_with(0).kernel.name == "fast");
  const detail::Choice choice = choice_with(0.5F);
  CHECK(choice.check.value().passed == vendor);
  CHECK(choice.kernel.name == (vendor ? "slow" : "fast"));
  CHECK(choice.rejected.size() == (vendor ? 1 : 0));
}

TEST_CASE("only a large product has a part that stands for it") {
  const auto part_of = [](const char* text) { return detail::trial_op(parse_op(text), 2); };
  CHECK_FALSE(part_of("matmul 512x512x512"));
  CHECK_FALSE(part_of("add count=1000000000"));
  for (const char* const text :
       {"matmul 4096x4096x4096", "conv mb32ic64ih56oc64kh3ph1", "conv mb1ic64ih128oc64kh31ph15"})
    CHECK(part_of(text).value().flops().value() * 8 <= parse_op(text).flops().value());
}

TEST_CASE("a wrong kernel that is not the vendor's fails the choice, though a slower one is right") {
  Scripted device;
  device.offer("wrong", 1e-3, 0.5F);
  device.offer("right", 2e-3).vendor = GENERATE(false, true);
  const detail::Choice choice = device.choose();
  CHECK(!choice.check.value().passed);
  CHECK_THAT(choice.check.value().message, StartsWith("wrong failed its check: y[e=0] is"));
  CHECK(choice.rejected.empty());
}

TEST_CASE("a wrong kernel of the vendor's is rejected, and the next fastest is taken") {
  Scripted device;
  device.offer("slow", 3e-3);
  device.offer("wrong", 1e-3, 0.5F).vendor = true;
  device.offer("middling", 2e-3).vendor = true;
  const detail::Choice choice = device.choose();
  CHECK(choice.kernel.name == "middling");
  CHECK(choice.check.value().passed);
  REQUIRE(choice.warnings.size() == 1);
  CHECK_THAT(choice.warnings[0], ContainsSubstring("wrong failed its check: y[e=0] is"));
  REQUIRE(choice.rejected.size() == 1);
  CHECK(choice.rejected[0].implementation == "wrong");
  CHECK(choice.rejected[0].op == "activate count=4 dtype=f32");
}

TEST_CASE("the choice fails when no kernel is right") {
  Scripted device;
  device.offer("first", 1e-3, 0.5F).vendor = true;
  device.offer("second", 2e-3, 0.5F).vendor = true;
  const Check check = device.choose().check.value();
  CHECK(!check.passed);
  CHECK_THAT(check.message,
             ContainsSubstring(" failed its check: ") && ContainsSubstring("(activate count=4 dtype=f32, "));
}

TEST_CASE("a kernel is not blamed for what another overwrote while they were timed") {
  Scripted device;
  device.offer("right", 1e-3);
  device.offer("overruns", 2e-3, 0, 5);
  const detail::Choice choice = device.choose();
  CHECK(choice.kernel.name == "right");
  CHECK(choice.check.value().passed);
}

TEST_CASE("a kernel whose workspace does not fit is not tried") {
  Scripted device;
  device.offer("greedy", 1e-3).workspace_bytes = Index{1} << 40;
  CHECK_THAT(refusal([&] { device.choose(); }, ErrorKind::cannot_run), ContainsSubstring("fits in memory"));
  device.offer("modest", 2e-3);
  const detail::Choice choice = device.choose();
  CHECK(choice.kernel.name == "modest");
  REQUIRE(choice.warnings.size() == 1);
  CHECK_THAT(choice.warnings[0], ContainsSubstring("greedy was not tried"));
}

TEST_CASE("the search for a kernel heeds the stop flag") {
  Scripted device;
  device.offer("only", 1e-3);
  const std::atomic<bool> stop = true;
  refusal([&] { device.choose({.stop = &stop}); }, ErrorKind::stopped);
}

TEST_CASE("packing is part of each run unless its operand is constant") {
  int packings = 0;
  Kernel kernel{.run = [](const Arguments&) {},
                .packing = Packing{"b", 4, [&](const void*, void*) { ++packings; }}};
  for (const bool constant : {false, true}) {
    detail::OpBuffers buffers(Reference{}, Op(Matmul{.m = 1, .n = 1, .k = 1, .constant_b = constant}));
    const Kernel ready = detail::pack_unless_constant(kernel, buffers.op());
    buffers.resize_workspace(ready.workspace_bytes);
    packings = 0;
    const detail::BoundKernel bound(ready, buffers, detail::Placement::apart);
    for (int run = 0; run < 3; ++run) bound();
    CHECK(packings == (constant ? 1 : 3));
  }
  CHECK_THAT(refusal([&] { detail::pack_unless_constant(kernel, Op(Activate{.count = 1})); }),
             ContainsSubstring("which is no operand"));
}

}  // namespace flopwatch::test::choosing
