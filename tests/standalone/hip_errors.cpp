// Which of HIP's errors are faults. It needs no GPU.

#include <chrono>  // Before HIP's headers, whose macro __noinline__ breaks this one of g++ 16.

#include "flopwatch/backends/hip/error.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::hip_errors {

TEST_CASE("an error of a kernel that went wrong is a fault of the device") {
  const hipError_t status = GENERATE(hipErrorIllegalAddress, hipErrorLaunchFailure, hipErrorAssert,
                                     hipErrorLaunchTimeOut, hipErrorECCNotCorrectable);
  CHECK_THAT(refusal([&] { detail::hip::require(status, "the wait"); }, ErrorKind::device_fault),
             StartsWith("the wait failed"));
}

TEST_CASE("an error that leaves the device usable means that the work cannot run") {
  const hipError_t status = GENERATE(hipErrorOutOfMemory, hipErrorNoBinaryForGpu,
                                     hipErrorLaunchOutOfResources, hipErrorStreamCaptureUnsupported);
  CHECK_THAT(refusal([&] { detail::hip::require(status, "the call"); }, ErrorKind::cannot_run),
             StartsWith("the call failed"));
}

}  // namespace flopwatch::test::hip_errors
