#pragma once

// For the test cases tagged [.ranks], which every rank of an mpirun goes through in the same order. A REQUIRE
// that fails on one rank alone would leave the others waiting.

#include <cstdlib>
#include <vector>

#include "emulator/backend.hpp"
#include "flopwatch/mpi.hpp"
#include "support/backends.hpp"

namespace flopwatch::test {

inline Ranks world() {
  int running = 0;
  MPI_Initialized(&running);
  if (running == 0) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &running);
    static_cast<void>(std::atexit([] { MPI_Finalize(); }));
  }
  return mpi_ranks(MPI_COMM_WORLD);
}

/// An emulated GPU at a place of its own. Ranks that name the same place share its memory and its sensor.
class PlacedGpu : public emulator::Gpu {
 public:
  explicit PlacedGpu(int place) : emulator::Gpu(emulator::make_gpu(0)) {
    own_info().pci_address = detail::concat(place);
  }
};

/// One whose memory is the host's, and one whose memory must be staged.
inline std::vector<AnyBackend> rank_backends() {
#if FLOPWATCH_HAVE_ONEDNN
  return {onednn_backend(1), PlacedGpu(world().rank())};
#else
  return {reference_backend(), PlacedGpu(world().rank())};
#endif
}

}  // namespace flopwatch::test
