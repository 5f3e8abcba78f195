#pragma once

// AddressSanitizer's interface, which is null in a program that is built without it.

#include <cstddef>

namespace flopwatch::test::emulator::sanitizer {

[[gnu::weakref("__asan_address_is_poisoned")]] static int address_is_poisoned(const volatile void*);
[[gnu::weakref("__sanitizer_start_switch_fiber")]] static void start_switch(void**, const void*, std::size_t);
[[gnu::weakref("__sanitizer_finish_switch_fiber")]] static void finish_switch(void*, const void**,
                                                                              std::size_t*);

inline bool is_on() { return start_switch != nullptr && finish_switch != nullptr; }

inline bool is_poisoned(const void* address) {
  return address_is_poisoned != nullptr && address_is_poisoned(address) != 0;
}

}  // namespace flopwatch::test::emulator::sanitizer
