#include "flopwatch/tune/choose_kernel.hpp"

#include <algorithm>
#include <atomic>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/backends/reference.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::choosing {

/// Offers copies of four floats. Its clock moves only by what each of them says that it costs.
class Scripted : public Reference {
 public:
  using Event = double;

  /// `fault` is added to the first element. `count` elements are written, which should be 4.
  Kernel& offer(std::string name, double seconds, float fault = 0, Index count = 4) {
    return kernels_.emplace_back(
        Kernel{.name = std::move(name), .run = [this, seconds, fault, count](const Arguments& arguments) {
                 now_ += seconds;
                 auto* const y = arguments.get<float>("y");
                 std::fill_n(y + 4, count - 4, 0.0F);
                 std::copy_n(arguments.get<float>("x"), 4, y);
                 y[0] += fault;
               }});
  }

  detail::Choice choose(const std::atomic<bool>* stop = nullptr) {
    detail::OpBuffers buffers(*this, Op(Activate{.count = 4}));
    return detail::choose_kernel(buffers, {.stop = stop});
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
  refusal([&] { device.choose(&stop); }, ErrorKind::stopped);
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
