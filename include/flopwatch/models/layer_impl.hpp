#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "flopwatch/models/layer.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API LayerCore::LayerCore(const AnyBackend& device, const Network& network, Index batch, DType dtype,
                                   const LayerOptions& options)
    : mode_(options.mode),
      ends_(admit(device, network, batch, dtype, options.mode)),
      model_(device, network, dtype, {.seed = options.seed}),
      verdicts_(model_.prepare(ends_.program, mode_)),
      executable_(model_.state(), std::exchange(ends_.program, {})) {
  const std::vector<Call>& calls = executable_.program().calls;
  first_backward_ = to_size(
      std::ranges::find_if(calls, [](const Call& call) { return call.pass != "forward"; }) - calls.begin());
}

FLOPWATCH_API Lowered LayerCore::admit(const AnyBackend& device, const Network& network, Index batch,
                                       DType dtype, Mode mode) {
  const auto lower = [&](Index items) {
    Lowered lowered = NetworkLowerer(network, dtype, mode, items).alone();
    Fuser(lowered.program, [&](const Op& op) { return device.supports(op); }).run();
    return lowered;
  };
  return admit_program(device, network.name(), batch, 0, lower);
}

}  // namespace flopwatch::detail
