#pragma once

// What the scheduler knows of this process's threads.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#if defined(__linux__)
#include <dirent.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#endif

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

/// The numbers that name the entries of a folder of /proc. Empty on other systems.
inline std::vector<int> numbers_in([[maybe_unused]] const std::string& path) {
  std::vector<int> ids;
#if defined(__linux__)
  const auto close = [](::DIR* stream) { ::closedir(stream); };
  const std::unique_ptr<::DIR, decltype(close)> folder(::opendir(path.c_str()), close);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own
  while (const ::dirent* const entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (const std::optional<std::int64_t> id = leading_count(entry->d_name))
      ids.push_back(static_cast<int>(*id));
  }
#endif
  return ids;
}

inline std::vector<int> thread_ids(std::string_view root = {}) {
  return numbers_in(concat(root, "/proc/self/task"));
}

/// Field number `field` of a thread's `stat` file, counted as proc(5) does, from the third on. Empty if the
/// thread has ended.
inline std::string thread_stat(int id, std::size_t field) {
  const std::string status = read_system_file(concat("/proc/self/task/", id, "/stat"));
  // The second is the thread's name, which is in brackets and may hold any.
  const std::vector<std::string> fields = split_fields(status.substr(status.rfind(')') + 1));
  return field - 3 < fields.size() ? fields[field - 3] : "";
}

/// How many of them run or are ready to, the calling one included.
inline int running_threads() {
  int count = 0;
  for (const int id : thread_ids()) count += thread_stat(id, 3) == "R" ? 1 : 0;
  return count;
}

/// How often a thread has been the first to touch a page.
inline std::optional<std::int64_t> minor_page_faults(int id) { return leading_count(thread_stat(id, 10)); }

struct ThreadUsage {
  int id = 0;
  std::int64_t minor_page_faults = 0;
  std::int64_t sleeps = 0;  ///< How often it gave up its CPU to wait for something.
};

/// Of the calling thread. It allocates nothing, and so causes no page fault itself.
inline ThreadUsage own_usage() {
#if defined(__linux__)
  ::rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access): glibc pads the fields with unions
  return {static_cast<int>(::syscall(SYS_gettid)), usage.ru_minflt, usage.ru_nvcsw};
#else
  return {};
#endif
}

/// The CPU time of the calling thread. Absent where the system does not tell.
inline std::optional<double> thread_cpu_seconds() {
#if defined(__linux__)
  ::timespec time{};
  if (::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0)
    return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
#endif
  return std::nullopt;
}

/// How long the living threads have been ready to run without a CPU to run on, summed over them.
inline std::optional<double> cpu_wait_seconds(std::string_view root = {}) {
  std::optional<double> total;
  for (const int id : thread_ids(root)) {
    // Nanoseconds of running, nanoseconds of waiting, and the number of turns.
    const std::vector<std::string> fields =
        split_fields(read_system_file(concat(root, "/proc/self/task/", id, "/schedstat")));
    const std::optional<std::int64_t> waited = fields.size() == 3 ? leading_count(fields[1]) : std::nullopt;
    if (waited) total = total.value_or(0) + (1e-9 * static_cast<double>(*waited));
  }
  return total;
}

}  // namespace flopwatch::detail
