#include "support/backends.hpp"

#include <vector>

#include "flopwatch/backends/reference.hpp"
#include "support/remote.hpp"

// The emulator needs ucontext and mmap.
#if defined(__linux__)
#include "emulator/backend.hpp"
#endif

namespace flopwatch::test {

AnyBackend reference_backend() { return Reference{}; }

AnyBackend remote_backend() { return Remote{}; }

std::vector<AnyBackend> gpu_backends() {
  std::vector<AnyBackend> all = hardware_backends();
#if defined(__linux__)
  for (int device = 0; device < emulator::Runtime::device_count() && !hardware_only(); ++device)
    all.emplace_back(emulator::make_gpu(device));
#endif
  return all;
}

std::vector<AnyBackend> backends() {
  std::vector<AnyBackend> all = hardware_backends();
  if (hardware_only()) return all;
  all.push_back(reference_backend());
#if FLOPWATCH_HAVE_ONEDNN
  all.push_back(onednn_backend());
#endif
  all.push_back(remote_backend());
#if defined(__linux__)
  all.emplace_back(emulator::make_gpu(0));
  all.emplace_back(emulator::make_gpu(1));
#endif
  return all;
}

}  // namespace flopwatch::test
