#pragma once

// The backends behind AnyBackend, so that a test body is written and compiled once for all of them.

#include <optional>
#include <vector>

#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::test {

/// A new instance of each: Reference, Onednn if this build has it, Remote, an emulated GPU of each warp
/// width, and any real GPU. With FLOPWATCH_TEST_BACKEND=cuda, hip or emulator, that GPU alone.
std::vector<AnyBackend> backends();

/// The same for GPUs only, with every emulated model.
std::vector<AnyBackend> gpu_backends();

/// The real GPUs that this build can use. It throws if FLOPWATCH_TEST_BACKEND names one that is not there.
std::vector<AnyBackend> hardware_backends();
bool hardware_only();

AnyBackend reference_backend();

/// Include support/remote.hpp instead to limit its memory or to read its counts.
AnyBackend remote_backend();

#if FLOPWATCH_HAVE_ONEDNN
AnyBackend onednn_backend(std::optional<int> threads = {});
#endif

}  // namespace flopwatch::test
