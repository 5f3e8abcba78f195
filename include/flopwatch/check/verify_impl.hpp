#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/user_kernel.hpp"
#include "flopwatch/check/verify.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

/// Runs the kernel once on allocations that end where its operands do, with the outputs left as they come. A
/// GPU's sanitizer knows only allocations, so only this shows it a stray read.
inline void run_without_guards(const OpBuffers& buffers, const Kernel& kernel, std::uint64_t seed) {
  const AnyBackend& device = buffers.device();
  const Op& op = buffers.op();
  Index bytes = sum({kernel.workspace_bytes, packed_bytes(kernel), Index{64} << 20});
  for (const Operand& operand : op.operands()) bytes = sum({bytes, stored_bytes(operand)});
  if (bytes > device.free_bytes().value_or(bytes)) return;
  std::vector<DeviceMemory> memory;
  Arguments arguments{.operands = &op.operands(),
                      .workspace = memory.emplace_back(device.allocate(kernel.workspace_bytes)).get()};
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& operand = op.operands()[i];
    void*& address = arguments.pointers[i] =
        memory.emplace_back(device.allocate(stored_bytes(operand))).get();
    if (operand.access != Access::write)
      repeat_pattern(device, TestData(op, i, Storage(operand), {Fill::dense, seed}).pattern(), address,
                     stored_bytes(operand));
    if (!kernel.packing || kernel.packing->operand != operand.name) continue;
    void* const packed = memory.emplace_back(device.allocate(kernel.packing->bytes)).get();
    kernel.packing->run(std::exchange(address, packed), packed);
  }
  kernel.run(arguments);
  device.synchronize();
}

FLOPWATCH_API void require_oracle(const Op& op) {
  if (!has_oracle(op)) bad_input(op.text(), " cannot be checked: give the op a `reference` member");
}

FLOPWATCH_API Check verify_kernel(const AnyBackend& device, const Op& op, const Kernel& kernel,
                                  const CheckOptions& options, const Storages& storages) {
  require_oracle(op);
  admit_check(device, op, options);
  OpBuffers buffers(device, op);
  Check check = check_kernel(buffers, kernel, options, storages);
  if (check.passed && options.thorough && is_queued(device.info()))
    run_without_guards(buffers, kernel, options.seed);
  return check;
}

FLOPWATCH_API Check verify_on_host(const Op& op, const FittedKernel& fitted, const CheckOptions& options) {
  /// Host memory, without the roofs that `Host` has.
  struct HostMemory : HostDevice {
    [[nodiscard]] static DeviceInfo info() { return {.clock = "wall", .kind = DeviceKind::cpu}; }
  };
  return verify_kernel(HostMemory(), op, fitted.kernel, options, fitted.storages);
}

}  // namespace flopwatch::detail
