#pragma once

#include <cstdint>

#include "flopwatch/check/check_kernel.hpp"
#include "support/catch.hpp"

namespace flopwatch::test {

/// Every kernel that the backend offers must be right, not only the one that is fastest on this machine. Of a
/// GPU vendor's, which are offered untried, one must be.
inline void check_candidates(const AnyBackend& device, const Op& op, std::uint64_t seed = 1) {
  const DeviceInfo info = device.info();
  INFO(op.text() << " on " << info.backend << ", " << info.device << " with " << info.threads.value_or(1));
  REQUIRE(device.supports(op));
  const Kernels kernels = device.kernels(op);
  REQUIRE(!kernels.empty());
  // The fills before the last run with the outputs apart. The emulator gives the same in every run.
  const CheckOptions options{.seed = seed, .in_place = true, .repeats = info.backend == "emulator" ? 1 : 3};
  detail::OpBuffers buffers(device, op);
  int vendors_wrong = 0;
  int vendors_right = 0;
  for (const Kernel& kernel : kernels) {
    const bool untried = kernel.vendor && (info.backend == "cuda" || info.backend == "hip");
    try {
      const Check check = detail::check_kernel(buffers, detail::pack_unless_constant(kernel, op), options);
      INFO(kernel.name << ": " << check.message);
      CHECK((check.passed || untried));
      if (untried) ++(check.passed ? vendors_right : vendors_wrong);
      if (untried && !check.passed) WARN(kernel.name << ": " << check.message);
    } catch (const Error& error) {
      if (!untried || error.kind() != ErrorKind::cannot_run) throw;
      WARN(kernel.name << ": " << error.what());
    }
  }
  CHECK((vendors_wrong == 0 || vendors_right > 0));
}

}  // namespace flopwatch::test
