// Gives the command the emulator where it asks for CUDA.

#include "../../tools/flopwatch/backends.hpp"
#include "emulator/backend.hpp"

namespace flopwatch::command {

AnyBackend make_cuda(const GpuFlags& flags) { return test::emulator::make_gpu(flags.device, flags.graphs); }

}  // namespace flopwatch::command
