// The multiply-adds of each type, alone, so that .ci/rocm can read which instructions a target gets.

#include "flopwatch/backends/hip/isa.hpp"

namespace flopwatch::detail {

template <class T>
__device__ void multiply(float* out, const gpu::Chunk* a, const gpu::Chunk* b) {
  using Unit = hip::Unit<T>;
  if constexpr (Unit::kind != gpu::UnitKind::none) {
    typename Unit::template Sums<64> sums{};
    Unit::template multiply<hip::Isa, 64>(sums, a, b);
    gpu::for_each_sum(sums, [&](float sum, int, int) { *out += sum; });
  }
}

__global__ void multiply_each_type(float* out, const gpu::Chunk* a, const gpu::Chunk* b) {
  multiply<float>(out, a, b);
  multiply<gpu::Tf32>(out, a, b);
  multiply<Half>(out, a, b);
  multiply<BFloat16>(out, a, b);
}

}  // namespace flopwatch::detail
