#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch {

enum class Split : std::uint8_t {
  tensor,    ///< Each rank has some heads, a part of each feed-forward layer and a part of the vocabulary.
  pipeline,  ///< Each rank has some layers.
};

template <>
struct detail::EnumNames<Split> {
  static constexpr std::array<std::string_view, 2> names{"tensor", "pipeline"};
};

}  // namespace flopwatch
