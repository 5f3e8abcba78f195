#pragma once

// Several devices and hosts: the ranks of an MPI communicator, for the `ranks` of a run's options.

#include <mpi.h>

#include <memory>

#include "flopwatch/core/ranks.hpp"  // IWYU pragma: export
#include "flopwatch/system/mpi_group.hpp"

namespace flopwatch {

/// Every rank of the communicator must call it. MPI_Init and MPI_Finalize are yours to call, and flopwatch
/// calls MPI only from the thread that calls flopwatch.
[[nodiscard]] inline Ranks mpi_ranks(MPI_Comm communicator) {
  return Ranks(std::make_shared<detail::MpiGroup>(communicator));
}

}  // namespace flopwatch
