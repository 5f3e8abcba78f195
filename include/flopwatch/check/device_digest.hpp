#pragma once

// Looks at every element of a large operand on the device, since its bus would take a hundred times as long.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/ops/digest.hpp"

namespace flopwatch::detail {

struct OperandDigest {
  std::uint64_t hash = 0;
  bool finite = true;
};

/// Returns the digest of the operand at `data`, or nothing if a download is the better way or the only one.
inline std::optional<OperandDigest> digest_on_device(const AnyBackend& device, const Operand& operand,
                                                     void* data) {
  constexpr Index least_bytes = Index{1} << 20;
  if (stored_bytes(operand) < least_bytes || size_of(operand.dtype) == 1) return std::nullopt;
  const Op op(Digest{stored_elements(operand), operand.dtype});
  const Kernels kernels = device.supports(op) ? device.kernels(op) : Kernels{};
  if (kernels.empty()) return std::nullopt;
  const Index bytes = stored_bytes(op.operands().back());
  const DeviceMemory memory = device.allocate(bytes);
  kernels.front().run({.operands = &op.operands(), .pointers = {data, memory.get()}});
  std::vector<std::uint64_t> parts(2 * Digest::part_count);
  device.download(parts.data(), memory.get(), bytes);
  OperandDigest digest;
  for (std::size_t i = 0; i < parts.size(); i += 2)
    digest = {digest.hash + parts[i], digest.finite && parts[i + 1] == 0};
  return digest;
}

}  // namespace flopwatch::detail
