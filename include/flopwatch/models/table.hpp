#pragma once

#include "flopwatch/core/host_tensor.hpp"

namespace flopwatch {

struct Table {
  Index rows = 2'000'000;
  bool full_batch = false;  ///< The batches only add up their gradients, and an epoch is one update.
};

}  // namespace flopwatch
