#pragma once

// Memory for tensors. Large blocks bypass the heap, which would keep them after release and would not put
// them on huge pages.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "flopwatch/system/address_sanitizer.hpp"

namespace flopwatch::detail {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

constexpr std::align_val_t block_alignment(std::size_t bytes) {
  return std::align_val_t{bytes >= huge_page_bytes ? huge_page_bytes : 64};
}

#if defined(__linux__)

/// Small blocks stay on the heap, since a process may have only so many mappings.
inline bool is_mapped_block(std::size_t bytes) { return bytes >= 65536 && !under_address_sanitizer(); }

inline void* map_block(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t length = (bytes + page - 1) / page * page;
  const std::size_t slack = bytes >= huge_page_bytes ? huge_page_bytes : 0;
  void* mapping = ::mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (slack == 0) return mapping;

  const std::size_t before = (slack - (reinterpret_cast<std::uintptr_t>(mapping) % slack)) % slack;
  char* block = static_cast<char*>(mapping) + before;
  if (before > 0) ::munmap(mapping, before);
  ::munmap(block + length, slack - before);
  ::madvise(block, length, MADV_HUGEPAGE);  // If the kernel declines, small pages serve.
  return block;
}

#endif

/// Zero-filled memory aligned to 64 bytes, and from 2 MiB up to a huge page; null if there is none to be
/// had. On Linux, a block of 64 KiB or more is left untouched, so that its pages land near the thread that
/// first writes them. Under AddressSanitizer every block is on the heap, where overruns are caught.
[[nodiscard]] inline void* allocate_pages(std::size_t bytes) {
  if (bytes > std::numeric_limits<std::size_t>::max() / 2) return nullptr;
#if defined(__linux__)
  if (is_mapped_block(bytes)) return map_block(bytes);
  if (bytes >= std::uint64_t{1} << 39U) return nullptr;  // The sanitizer would abort rather than fail.
#endif
  void* block = ::operator new(bytes, block_alignment(bytes), std::nothrow);
  return block == nullptr ? nullptr : std::memset(block, 0, bytes);
}

/// Gives the whole pages of a block back to the system, so that the next thread to touch each one takes a
/// page fault. Their contents are lost. Returns false where that cannot be done.
inline bool discard_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#if defined(__linux__)
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  if (std::align(page, page, block, bytes) == nullptr) return false;
  ::madvise(block, bytes / page * page, MADV_NOHUGEPAGE);
  return ::madvise(block, bytes / page * page, MADV_DONTNEED) == 0;
#else
  return false;
#endif
}

/// `bytes` is the size that was asked of allocate_pages. A null block is ignored.
inline void free_pages(void* block, std::size_t bytes) noexcept {
  if (block == nullptr) return;
#if defined(__linux__)
  if (is_mapped_block(bytes)) {
    ::munmap(block, bytes);
    return;
  }
#endif
  ::operator delete(block, block_alignment(bytes));
}

}  // namespace flopwatch::detail
