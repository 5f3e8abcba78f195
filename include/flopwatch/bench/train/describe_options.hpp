#pragma once

#include <optional>

#include "flopwatch/models/optimizer.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch {

struct DescribeOptions {
  std::optional<Index> batch{};  ///< Unset: the network's default for training, and 1 for inference.
};

}  // namespace flopwatch
