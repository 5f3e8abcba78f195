#pragma once

#include <cstddef>
#include <optional>

#include "flopwatch/backends/host/host_device.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/system/memory.hpp"
#include "flopwatch/system/pages.hpp"

namespace flopwatch::detail {

// NOLINTBEGIN(readability-convert-member-functions-to-static): the Backend concept asks an instance
FLOPWATCH_API std::optional<Index> HostDevice::free_bytes() const { return free_memory_bytes(); }

FLOPWATCH_API DeviceMemory HostDevice::allocate(Index bytes) {
  const std::size_t size = to_size(bytes);
  void* const address = allocate_pages(size);
  if (address == nullptr) {
    cannot_run("the system refused ", format_bytes(bytes), " of memory; use smaller sizes");
  }
  return {address, [size](void* pages) { free_pages(pages, size); }};
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace flopwatch::detail
