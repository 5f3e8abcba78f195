#pragma once

// What a device can do at most, and how near a result came to it. This file is C++17.

#include <cstdint>
#include <optional>
#include <vector>

namespace flopwatch {

/// The rates for data that is used again and again.
struct CacheRoof {
  std::int64_t working_set_bytes = 0;
  double bytes_per_second = 0;
  double read_bytes_per_second = 0;
};

/// The limits of one device, at one thread count and element type.
struct Roofs {
  std::optional<double> flops_per_second{};
  std::optional<double> bytes_per_second{};       ///< Of main memory, reads and writes together.
  std::optional<double> read_bytes_per_second{};  ///< Of main memory, reads alone.
  std::vector<CacheRoof> caches{};                ///< By rising working set.
  /// These two are not measured: they follow from a GPU's attributes, at its top clock.
  std::optional<double> peak_flops_per_second{};
  std::optional<double> peak_bytes_per_second{};
  /// What the caches hold. A larger working set is held against main memory.
  std::optional<std::int64_t> cache_bytes{};
  /// Other programs took the CPUs from some of the probes each time, so the roofs of those are absent.
  bool disturbed = false;
};

enum class Bound : std::uint8_t { compute, memory };

/// The roofs over one result.
struct Roofline {
  std::optional<double> flops_per_second{};
  std::optional<double> bytes_per_second{};  ///< For this mix of reads and writes.
  double fraction = 0;                       ///< The least time that the roofs allow, over the median time.
  Bound bound = Bound::compute;
  bool in_cache = false;  ///< `bytes_per_second` is that of a cache, since the data stays in it.
  std::optional<double> peak_flops_per_second{};  ///< As in Roofs, as is the next.
  std::optional<double> peak_bytes_per_second{};
  /// The rates of main memory, as in Roofs, whatever this result's mix and working set.
  std::optional<double> memory_bytes_per_second{};
  std::optional<double> memory_read_bytes_per_second{};
};

}  // namespace flopwatch
