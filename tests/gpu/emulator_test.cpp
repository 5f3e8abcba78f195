// Faults that are planted, to show that the emulator can fail.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "emulator/backend.hpp"
#include "emulator/isa.hpp"
#include "emulator/sanitizer.hpp"
#include "flopwatch/device/tensor.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::emulator_test {

using emulator::Device;
using emulator::Runtime;

enum class Fault : std::uint8_t {
  none,
  no_barrier,
  early_return,
  warp_of_32,
  lone_shuffle,
  past_shared,
  past_global
};

/// Each thread gets the value of its neighbour on one side, plus the number of lanes in its warp.
struct Planted {
  using Shared = detail::gpu::Floats<256>;

  Fault fault;
  int side;
  float* values;

  template <class Isa>
  void run(Shared& shared) const {
    const int thread = Isa::thread();
    if (fault == Fault::early_return && thread == 255) return;
    (&shared[0])[thread + (fault == Fault::past_shared ? 1 : 0)] = values[thread];
    if (fault != Fault::no_barrier) Isa::sync();
    const float neighbour = shared[std::clamp(thread + side, 0, 255)];
    float lanes = 1;
    for (int mask = (fault == Fault::warp_of_32 ? 32 : Isa::warp_width()) / 2; mask > 0; mask /= 2) {
      if (fault != Fault::lone_shuffle || thread % 2 == 0) lanes += Isa::shuffle_xor(lanes, mask);
    }
    values[thread + (fault == Fault::past_global ? 1 : 0)] = neighbour + lanes;
  }
};

bool is_right(int model, Fault fault, int side = 1) {
  const Device device({.device = model});
  std::vector<float> values(256);
  std::iota(values.begin(), values.end(), 0.0F);
  Tensor<float> tensor(device, {256}, values);
  const auto current = device.make_current();
  emulator::Target::launch(device.stream(), 1, Planted{fault, side, tensor.data()});
  const auto lanes = static_cast<float>(emulator::models.at(detail::to_size(model)).warp_width);
  for (float& value : values) value = std::clamp(value + static_cast<float>(side), 0.0F, 255.0F) + lanes;
  return tensor.download() == values;
}

/// Runs it in a child process.
bool dies(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::close(STDERR_FILENO);
    static_cast<void>(std::signal(SIGSEGV, SIG_DFL));
    body();
    std::_Exit(0);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return status != 0;
}

TEST_CASE("a sound kernel is right on every model") {
  for (int model = 0; model < Runtime::device_count(); ++model)
    CHECK((is_right(model, Fault::none, 1) && is_right(model, Fault::none, -1)));
  CHECK(!dies([] { is_right(0, Fault::none); }));
}

TEST_CASE("a missing barrier shows in one of the two orders") {
  CHECK(!is_right(0, Fault::no_barrier, 1));
  CHECK(is_right(0, Fault::no_barrier, -1));
  CHECK(is_right(1, Fault::no_barrier, 1));
  CHECK(!is_right(1, Fault::no_barrier, -1));
}

TEST_CASE("an assumed warp width shows on the other width") {
  CHECK(is_right(0, Fault::warp_of_32));
  CHECK(!is_right(1, Fault::warp_of_32));
}

TEST_CASE("threads that can never meet are reported, and the emulator goes on") {
  CHECK_THROWS_AS(is_right(0, Fault::early_return), std::logic_error);
  CHECK_THROWS_AS(is_right(1, Fault::lone_shuffle), std::logic_error);
  CHECK(is_right(0, Fault::none));
}

TEST_CASE("an overrun is fatal") {
  CHECK(dies([] { is_right(0, Fault::past_global); }));
  if (emulator::sanitizer::is_on()) CHECK(dies([] { is_right(0, Fault::past_shared); }));
}

TEST_CASE("a missing copy or wait fails") {
  const Device device;
  const Tensor<float> tensor(device, {1}, std::vector{7.0F});
  CHECK(dies([&] { static_cast<void>(*static_cast<const volatile float*>(tensor.data())); }));
  float value = 0;
  Runtime::download(device.stream(), &value, tensor.data(), sizeof value);
  CHECK(value == 0);
  device.synchronize();
  CHECK(value == 7);
  CHECK_THROWS_AS(device.download(&value, &value, sizeof value), std::logic_error);
}

TEST_CASE("a stream takes work only while its device is current") {
  const Device device({.device = 1});
  CHECK_THROWS_AS(Runtime::launch(device.stream(), [] {}), std::logic_error);
}

}  // namespace flopwatch::test::emulator_test
