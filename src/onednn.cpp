// The oneDNN backend, with our kernels for CPUs.

#include "flopwatch/backends/onednn/onednn_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::onednn::Provider);
FLOPWATCH_HOLDERS_OF(Onednn, );
