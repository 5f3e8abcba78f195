#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch {

/// Where an op's operands are when a timed call begins.
enum class Cache : std::uint8_t {
  hot,           ///< Wherever the call before has left them.
  cold_weights,  ///< The weights are in main memory, as they are inside a large network.
  cold,          ///< All are in main memory.
};

template <>
struct detail::EnumNames<Cache> {
  static constexpr std::array<std::string_view, 3> names{"hot", "cold-weights", "cold"};
};

}  // namespace flopwatch
