#pragma once

// AddressSanitizer's interface, where the program has it. Asking the linker, where a macro would ask the
// compiler, gives every file of a program the same answer. So it works from a file that is not instrumented.

#include <cstddef>

namespace flopwatch::detail {

#if defined(__linux__)

[[gnu::weakref("__asan_poison_memory_region")]] static void sanitizer_poison(const volatile void* address,
                                                                             std::size_t bytes);
[[gnu::weakref("__asan_unpoison_memory_region")]] static void sanitizer_unpoison(const volatile void* address,
                                                                                 std::size_t bytes);

inline bool under_address_sanitizer() { return sanitizer_poison != nullptr && sanitizer_unpoison != nullptr; }

/// Has the sanitizer report any use of these bytes, or allow it again.
inline void set_poisoned(const void* address, std::size_t bytes, bool poisoned) {
  if (under_address_sanitizer()) (poisoned ? sanitizer_poison : sanitizer_unpoison)(address, bytes);
}

#else

inline bool under_address_sanitizer() { return false; }

inline void set_poisoned(const void* /*address*/, std::size_t /*bytes*/, bool /*poisoned*/) {}

#endif

}  // namespace flopwatch::detail
