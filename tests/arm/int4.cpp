// Checks the CPU's decoder kernels where there is no Catch2 and no oneDNN: built for Arm, and run under QEMU.
// The argument names the 4-bit tile that the processor must choose.

#include <exception>
#include <iostream>
#include <span>
#include <string_view>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/kernels/cpu/attention.hpp"
#include "flopwatch/kernels/cpu/int4/kernels.hpp"
#include "flopwatch/kernels/cpu/streamed_matmul.hpp"

namespace fw = flopwatch;
namespace cpu = fw::detail::cpu;

namespace {

bool passes(const fw::Op& op, const fw::Kernel& kernel) {
  fw::detail::OpBuffers buffers(fw::Host({.threads = 1}), op);
  const fw::Check check = fw::detail::check_kernel(buffers, kernel, {.in_place = true, .repeats = 1});
  std::cout << kernel.name << ", " << op.text() << ": " << (check.passed ? "passed" : check.message) << '\n';
  return check.passed;
}

bool all_pass(std::string_view expected) {
  const cpu::Int4Tiler tiler = cpu::usable_int4_tilers().front();
  bool passed = tiler.name == expected;
  for (fw::Index m = 1; m <= 5; ++m) {
    const fw::Int4Matmul op{m, 16 * m, 512, fw::Index{32} << (m % 4), m % 2 == 0, true};
    passed = passes(fw::Op(op), cpu::int8_kernel(tiler, op, 1)) && passed;
  }
  const fw::Matmul head{.m = 2, .n = 9, .k = 264, .transpose_b = true, .b_dtype = fw::DType::f16};
  passed = passes(fw::Op(head), cpu::streamed_kernel(head, 1, cpu::best_dot(fw::DType::f16))) && passed;
  const fw::CausalAttention attention{{1, 3, 2, 1, 8, 40}, fw::DType::f32, fw::DType::f16};
  for (const fw::Kernel& kernel : cpu::make_kernels(attention, 1))
    passed = passes(fw::Op(attention), kernel) && passed;
  for (const fw::detail::PeakLoop& loop : fw::detail::int8_peak_loops()) loop.run(10);
  return passed;
}

}  // namespace

int main(int count, char** words) {
  try {
    return count == 2 && all_pass(std::span(words, 2)[1]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
