// The reference backend.

// A user's file may compile Eigen for another instruction set, and so with another allocator. Under its own
// name, this copy shares no function with that one.
#define Eigen flopwatch_eigen  // NOLINT(readability-identifier-naming)

#include "flopwatch/backends/reference/reference_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::reference::Provider);
FLOPWATCH_HOLDERS_OF(Reference, );
