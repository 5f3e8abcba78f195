#pragma once

// Whether the system will give this process more threads. Limits on processes and on memory both decide
// that, and no probe sees them all, so the threads are tried.

#include <cctype>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#endif

#include "flopwatch/system/files.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::detail {

/// The size in an OMP_STACKSIZE: a number, then B, K, M or G. With no unit it is K. 0 if there is no number.
inline std::size_t stack_bytes_in(std::string_view text) {
  const std::vector<std::string> fields = split_fields(text);
  if (fields.empty()) return 0;
  const auto last = static_cast<char>(std::toupper(static_cast<unsigned char>(fields.back().back())));
  const std::size_t unit = std::string_view("BKMG").find(last);
  return static_cast<std::size_t>(leading_count(fields.front()).value_or(0))
         << (10 * (unit == std::string_view::npos ? 1 : unit));
}

/// The stack that the environment asks for each of OpenMP's threads, or 0 for the system's default.
inline std::size_t openmp_stack_bytes() {
  const std::optional<std::string> size = environment_variable("OMP_STACKSIZE");
  return stack_bytes_in(size ? *size : environment_variable("GOMP_STACKSIZE").value_or(""));
}

#if defined(__unix__) || defined(__APPLE__)

/// Starts up to `count` threads that live at the same time, ends them, and returns how many there were. They
/// are POSIX's, since a std::thread takes no stack size, and leaves a heap of its own behind.
inline int try_threads(int count, std::size_t stack_bytes) {
  const auto living = [] { return keyed_count(read_system_file("/proc/self/status"), "Threads"); };
  const auto before = living();
  std::vector<::pthread_t> threads;
  threads.reserve(static_cast<std::size_t>(count > 0 ? count : 0));
  ::pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  if (stack_bytes > 0) ::pthread_attr_setstacksize(&attributes, stack_bytes);
  std::mutex gate;
  const auto wait = [](void* mutex) -> void* {
    const std::lock_guard lock(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  {
    const std::lock_guard lock(gate);
    ::pthread_t thread{};
    while (static_cast<int>(threads.size()) < count &&
           ::pthread_create(&thread, &attributes, wait, &gate) == 0)
      threads.push_back(thread);
  }
  for (const auto& thread : threads) ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
  // Linux counts a thread against its limits until a moment after it was joined.
  for (int turn = 0; turn < 1000 && living() > before; ++turn) std::this_thread::yield();
  return static_cast<int>(threads.size());
}

#else

inline int try_threads(int count, std::size_t /*stack_bytes*/) { return count; }

#endif

}  // namespace flopwatch::detail
