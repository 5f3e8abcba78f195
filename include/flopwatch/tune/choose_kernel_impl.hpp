#pragma once

#include "flopwatch/tune/choose_kernel.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API Choice choose_kernel(OpBuffers& buffers, const Search& search) {
  Choice choice;
  revealing_faults(buffers.device(), [&] { choice = fastest_right_kernel(buffers, search); });
  if (!choice.kernel.warning.empty()) choice.warnings.add(WarningCode::kernel_note, choice.kernel.warning);
  return choice;
}

}  // namespace flopwatch::detail
