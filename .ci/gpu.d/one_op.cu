// A file that names one op, for either vendor's compiler.

#ifdef __HIP__
#include <flopwatch/backends/hip.hpp>
using Gpu = flopwatch::Hip;
#else
#include <flopwatch/backends/cuda.hpp>
using Gpu = flopwatch::Cuda;
#endif
#include <flopwatch/microbenchmark.hpp>

flopwatch::Result softmax(Gpu& device) {
  return flopwatch::benchmark<float>(device, flopwatch::Softmax{.rows = 64, .width = 64});
}
