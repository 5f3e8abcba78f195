// What the CPU's passes over memory do only on some processors, or only for very large tensors.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "flopwatch/kernels/cpu/pieces.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::passes {

namespace cpu = detail::cpu;

TEST_CASE("narrowing to bf16 rounds ties to even, and keeps subnormals and NaN, at every place") {
  const std::uint32_t bits = GENERATE(0x3f808000U, 0x3f818000U, 0x3f808001U, 0x7f7fffffU, 0x00400000U,
                                      0x80018000U, 0x007fffffU, 0x7f800001U, 0xffffffffU, 0xff800000U);
  const auto special = std::bit_cast<float>(bits);
  for (std::size_t place = 0; place < 75; ++place) {
    std::vector<float> values(75, 1.5F);
    values[place] = special;
    std::vector<BFloat16> narrowed(values.size());
    cpu::narrow(values.data(), narrowed.data(), DType::bf16, std::ssize(values));
    const auto is_right = [](BFloat16 got, float value) {
      return cpu::has_nan_bits(value)
                 ? cpu::has_nan_bits(static_cast<float>(got))
                 : std::bit_cast<std::uint16_t>(got) == std::bit_cast<std::uint16_t>(BFloat16(value));
    };
    CAPTURE(bits, place);
    REQUIRE(std::ranges::equal(narrowed, values, is_right));
  }
}

TEST_CASE("pieces cover each element once and in order, and fit their buffers") {
  detail::Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Index rows = random.between(1, trial % 2 == 0 ? 5 : 600);
    const Index channels = random.between(1, trial % 3 == 0 ? 40 : 2100);
    const cpu::PieceGrid grid(rows, channels);
    Index next = 0;
    bool is_right = true;
    for (Index i = 0; i < grid.pieces(); ++i) {
      const cpu::Piece piece = grid.piece(i);
      is_right = is_right && piece.first == next && next == (piece.row * channels) + piece.channel &&
                 piece.count > 0 && piece.count <= cpu::chunk_elements &&
                 piece.channel + piece.count <= grid.band_elements();
      next += piece.count;
    }
    CAPTURE(rows, channels);
    REQUIRE((is_right && next == rows * channels));
  }
}

TEST_CASE("an output that bypasses the caches is right at any alignment, and nothing beside it changes") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  const Index shift = GENERATE(0, 1, 32);
  constexpr Index count = 20'005;
  constexpr Index room = count + 64;
  struct alignas(64) Memory {
    std::array<float, room> floats{};
  };
  std::vector<Memory> memory(3);
  const auto stored = [&](std::size_t i, Index first) {
    return cpu::Stored(detail::offset_by(memory[i].floats.data(), first * size_of(dtype)), dtype);
  };
  std::vector<float> values(count);
  std::ranges::generate(values, [i = 0]() mutable { return static_cast<float>(1 + (i++ % 61)); });
  for (const std::size_t input : {0U, 1U}) stored(input, 0).write(0, count, values.data());

  cpu::map_pieces(2, {count, 1}, {stored(0, 0), stored(1, 0), stored(2, shift), count, 0},
                  []<cpu::LoopElement T>(const T* a, const T* b, float* y, cpu::Piece piece) {
                    for (Index i = 0; i < piece.count; ++i) y[i] = cpu::value_of(a[i]) + cpu::value_of(b[i]);
                  });

  std::vector<float> expected(room);
  std::ranges::transform(values, expected.begin() + shift, [](float value) { return 2 * value; });
  std::vector<float> got(room);
  stored(2, 0).copy(0, room, got.data());
  CHECK(got == expected);
}

}  // namespace flopwatch::test::passes
