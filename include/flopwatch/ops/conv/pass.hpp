#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch {

enum class ConvPass : std::uint8_t { forward, backward_data, backward_weights };

template <>
struct detail::EnumNames<ConvPass> {
  static constexpr std::array<std::string_view, 3> names{"forward", "backward-data", "backward-weights"};
};

}  // namespace flopwatch
