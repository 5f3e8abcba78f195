#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/shape.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch {

enum class Collective : std::uint8_t { all_reduce, all_gather, broadcast };

template <>
struct detail::EnumNames<Collective> {
  static constexpr std::array<std::string_view, 3> names{"all-reduce", "all-gather", "broadcast"};
};

struct CollectiveOptions {
  DType dtype = DType::f32;
  double max_seconds = 0.25;  ///< For the timing. Six samples are taken in any case.
  std::uint64_t seed = 1;
  const std::atomic<bool>* stop{};
};

}  // namespace flopwatch
