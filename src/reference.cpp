// The reference backend.

#include "flopwatch/backends/reference/reference_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::reference::Provider);
FLOPWATCH_HOLDERS_OF(Reference, );
