#include "flopwatch/tune/rotation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <set>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::rotation {

/// Its cache is so small that the least rotation, of 64 MiB, is used.
struct SmallCache : Host {
  [[nodiscard]] DeviceInfo info() const {
    DeviceInfo info = Host::info();
    info.cache_bytes = 1024;
    return info;
  }
};

TEST_CASE("a cold operand comes back only after all its copies, and constant weights are the same in each") {
  const Cache cache = GENERATE(Cache::hot, Cache::cold_weights, Cache::cold);
  const bool packs = GENERATE(false, true);
  const Op op(Matmul{.m = 128, .n = 512, .k = 512, .epilogue = {.residual = true}, .constant_b = true});
  const detail::OpBuffers buffers(SmallCache(), op);
  detail::TimedInputs inputs(buffers, 1);
  std::array<std::set<void*>, 4> addresses;
  std::set<float> last_weights;
  bool in_place = true;
  const Index weights = Index{512} * 512;
  Kernel kernel{.run = [&](const Arguments& arguments) {
    for (std::size_t i = 0; i < addresses.size(); ++i) addresses[i].insert(arguments.pointers[i]);
    last_weights.insert(arguments.get<float>("b")[(packs ? 2 * weights : weights) - 1]);
    in_place = in_place && arguments.pointers[2] == arguments.pointers[3];
  }};
  if (packs)
    kernel.packing = {"b", 8 * weights, [&](const void*, void* packed) {
                        std::fill_n(static_cast<float*>(packed), 2 * weights, 7.0F);
                      }};
  detail::RotatingKernel call(kernel, inputs, cache);
  const Index copy_bytes = ((packs ? 8 : 4) * weights) + (cache == Cache::cold ? 2 * weights : 0);
  const auto copies = detail::to_size(detail::divide_up(64 << 20, copy_bytes));
  for (std::size_t i = 0; i < copies; ++i) call();
  CHECK(addresses[0].size() == (cache == Cache::cold ? copies : std::min<std::size_t>(copies, 48)));
  CHECK(addresses[1].size() == (cache == Cache::hot ? 1 : copies));
  CHECK(in_place);
  CHECK(last_weights ==
        std::set{packs ? 7.0F : static_cast<const float*>(buffers.buffer(1).data())[weights - 1]});
}

TEST_CASE(
    "the cold calls of an op that touches little of an operand still pass over more than a cache holds") {
  const Op op(Embedding{.tokens = 128, .vocabulary = 30'000, .width = 256});
  const detail::OpBuffers buffers(SmallCache(), op);
  detail::TimedInputs inputs(buffers, 1);
  std::set<std::uintptr_t> lines;
  bool in_range = true;
  const Kernel kernel{.run = [&](const Arguments& arguments) {
    for (Index token = 0; token < 128; ++token) {
      const float* const row =
          arguments.get<float>("table") + (Index{256} * arguments.get<std::int32_t>("ids")[token]);
      in_range = in_range && std::abs(row[0]) <= 1 && std::abs(row[255]) <= 1;
      for (Index i = 0; i < 256; i += 64) lines.insert(reinterpret_cast<std::uintptr_t>(row + i) / 256);
    }
  }};
  detail::RotatingKernel call(kernel, inputs, GENERATE(Cache::cold_weights, Cache::cold));
  for (int i = 0; i < 2048; ++i) call();
  CHECK(in_range);
  CHECK(lines.size() > (64U << 20U) / 256);
}

}  // namespace flopwatch::test::rotation
