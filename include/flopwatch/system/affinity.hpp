#pragma once

// The CPUs that the scheduler lets this process run on.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#if defined(__linux__)
#include <sched.h>

#include <cerrno>
#else
#include <thread>
#endif

#include "flopwatch/system/process.hpp"

namespace flopwatch::detail {

#if defined(__linux__)

// Weak references are null in a program without an OpenMP runtime, so nothing has to be linked.
[[gnu::weakref("omp_get_num_places")]] static int openmp_place_count();
[[gnu::weakref("omp_get_place_num_procs")]] static int openmp_place_size(int place);
[[gnu::weakref("omp_get_place_proc_ids")]] static void openmp_place_cpus(int place, int* cpus);

/// The CPUs that OpenMP binds its threads to. Empty unless it was told to bind them.
inline std::vector<int> openmp_bound_cpus() {
  // A question starts some runtimes, so none is asked without cause.
  const bool binds = environment_variable("OMP_PROC_BIND") || environment_variable("OMP_PLACES") ||
                     environment_variable("GOMP_CPU_AFFINITY") || environment_variable("KMP_AFFINITY");
  const bool is_linked =
      openmp_place_count != nullptr && openmp_place_size != nullptr && openmp_place_cpus != nullptr;
  if (!binds || !is_linked) return {};
  std::vector<int> cpus;
  for (int place = 0; place < openmp_place_count(); ++place) {
    const std::size_t known = cpus.size();
    cpus.resize(known + static_cast<std::size_t>(openmp_place_size(place)));
    openmp_place_cpus(place, cpus.data() + known);
  }
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

/// Counts the mask that `read_mask(bytes, mask)` fills. The kernel refuses a buffer with fewer bits than
/// the machine has CPUs, and one cpu_set_t has only 1024.
template <class ReadMask>
std::optional<int> count_affinity_mask(const ReadMask& read_mask) {
  for (std::size_t sets = 1; sets <= 1024; sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const std::size_t bytes = sets * sizeof(cpu_set_t);
    if (read_mask(bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
    if (errno != EINVAL) break;
  }
  return std::nullopt;
}

inline int affinity_cpus() {
  // When it binds threads, libgomp narrows the main thread to one place before main starts. Its list of
  // places is all that is left of the mask that the process was given.
  if (const std::vector<int> bound = openmp_bound_cpus(); !bound.empty())
    return static_cast<int>(bound.size());
  const auto read_mask = [](std::size_t bytes, cpu_set_t* mask) {
    return ::sched_getaffinity(0, bytes, mask);
  };
  return count_affinity_mask(read_mask).value_or(
      static_cast<int>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN))));
}

/// Their numbers. Empty if they are not known.
inline std::vector<int> affinity_cpu_numbers() {
  std::vector<int> cpus = openmp_bound_cpus();
  cpu_set_t mask;
  if (!cpus.empty() || ::sched_getaffinity(0, sizeof mask, &mask) != 0) return cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask) != 0) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

/// Moves this thread to one of its CPUs, counted round, and leaves it free to run on all of them again.
inline void move_to_cpu(std::size_t number) {
  cpu_set_t all;
  if (::sched_getaffinity(0, sizeof all, &all) != 0) return;
  number %= static_cast<std::size_t>(CPU_COUNT(&all));
  cpu_set_t one;
  CPU_ZERO(&one);
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &all) != 0 && number-- == 0) CPU_SET(cpu, &one);
  }
  if (::sched_setaffinity(0, sizeof one, &one) == 0) ::sched_setaffinity(0, sizeof all, &all);
}

#else

inline std::vector<int> affinity_cpu_numbers() { return {}; }

inline void move_to_cpu(std::size_t /*number*/) {}

inline int affinity_cpus() { return static_cast<int>(std::max(1U, std::thread::hardware_concurrency())); }

#endif

}  // namespace flopwatch::detail
