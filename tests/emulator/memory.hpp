#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstring>
#include <functional>
#include <iterator>
#include <map>
#include <stdexcept>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

namespace flopwatch::test::emulator {

/// Device memory. It starts as NaN, and the host faults on it except while the queue runs. An overrun meets a
/// page that is never open, or sooner, under AddressSanitizer, poison.
class Memory {
 public:
  [[nodiscard]] Index used_bytes() const { return used_; }

  void* allocate(Index bytes) {
    constexpr Index page = 16384;
    const Index padded = detail::round_up(bytes, 256);
    const std::size_t open_bytes = detail::to_size(detail::round_up(padded, page));
    void* const pages = ::mmap(nullptr, open_bytes + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    std::byte* const first = static_cast<std::byte*>(pages) + open_bytes - padded;
    Block& block = blocks_[first] = {pages, open_bytes, open_bytes + page, bytes};
    set(block, true);
    std::memset(first, 0xff, detail::to_size(bytes));
    set(block, false);
    detail::set_poisoned(pages, open_bytes, true);
    detail::set_poisoned(first, detail::to_size(bytes), false);
    used_ += bytes;
    return first;
  }

  void release(void* address) {
    const Block block = blocks_.extract(static_cast<std::byte*>(address)).mapped();
    detail::set_poisoned(block.pages, block.open_bytes, false);
    ::munmap(block.pages, block.mapped_bytes);
    used_ -= block.bytes;
  }

  /// Throws unless all of the bytes lie in one allocation.
  void open(const void* address, Index bytes) {
    const auto* const first = static_cast<const std::byte*>(address);
    const auto after = blocks_.upper_bound(first);
    if (after == blocks_.begin() || first - std::prev(after)->first + bytes > std::prev(after)->second.bytes)
      throw std::logic_error("a copy or a fill reaches memory that is not the device's");
    set(std::prev(after)->second, true);
  }

  void set_all(bool open) {
    for (auto& entry : blocks_) set(entry.second, open);
  }

 private:
  struct Block {
    void* pages = nullptr;
    std::size_t open_bytes = 0;
    std::size_t mapped_bytes = 0;
    Index bytes = 0;
    bool is_open = false;
  };

  static void set(Block& block, bool open) {
    if (block.is_open != open)
      ::mprotect(block.pages, block.open_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
    block.is_open = open;
  }

  std::map<const std::byte*, Block> blocks_;
  Index used_ = 0;
};

}  // namespace flopwatch::test::emulator
