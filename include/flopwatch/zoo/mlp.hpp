#pragma once

#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/elementwise.hpp"
#include "flopwatch/layers/products.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch::models {

struct MlpOptions {
  Index inputs = 107;
  std::vector<Index> widths{512, 512, 512, 512, 512};
  Index outputs = 1;
};

/// A regression on rows of a table. Layers are numbered as in a PyTorch Sequential: 0 is linear, 1 is ReLU,
/// and so on.
FLOPWATCH_API Network mlp(const MlpOptions& options = {});

}  // namespace flopwatch::models

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/mlp_impl.hpp"
#endif
