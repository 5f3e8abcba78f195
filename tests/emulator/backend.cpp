#include "emulator/backend.hpp"

#include "emulator/isa.hpp"
#include "flopwatch/backends/gpu/gpu_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

namespace flopwatch::test::emulator {

Gpu make_gpu(const Device::Options& options, const MakeVendors& make_vendors) {
  return {options, make_vendors};
}

}  // namespace flopwatch::test::emulator

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::gpu::Provider<flopwatch::test::emulator::Target>);
