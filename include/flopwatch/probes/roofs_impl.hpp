#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/roofline.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/ops/roof_probes.hpp"
#include "flopwatch/probes/roofs.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

/// One rate, which the best of several kernels reaches.
class RoofProbe {
 public:
  /// `make(count)` gives an op that does `count` times `unit` FLOPs or bytes.
  RoofProbe(const AnyBackend& device, const std::function<Op(Index)>& make, double unit, void* memory)
      : device_(&device), op_(make(1)), kernels_(device.kernels(op_)), amount_(unit), memory_(memory) {
    // A GPU needs longer to fill up, and its library's products come in powers of two.
    const double run_seconds = is_queued(device.info()) ? 8e-3 : 1e-3;
    for (Index count = 1; count < Index{1} << 30 && !kernels_.empty();) {
      const double seconds = std::min(time(kernels_.front()), time(kernels_.front()));
      if (seconds >= 0.5 * run_seconds) break;
      count *=
          std::bit_floor(static_cast<unsigned>(std::clamp(run_seconds / std::max(seconds, 1e-9), 2.0, 64.0)));
      op_ = make(count);
      kernels_ = device.kernels(op_);
      amount_ = unit * static_cast<double>(count);
    }
  }

  /// The first run of a small working set also brings it into the cache, so the fastest so far goes again.
  void run() {
    if (kernels_.empty()) return;
    const std::size_t next = turn_++ % kernels_.size();
    for (const std::size_t index : {next, fastest_}) {
      const double seconds = time(kernels_[index]);
      if (seconds <= 0 || amount_ / seconds <= best_) continue;
      best_ = amount_ / seconds;
      fastest_ = index;
    }
  }

  [[nodiscard]] double best() const { return best_; }

 private:
  double time(const Kernel& kernel) {
    if (kernel.workspace_bytes > 0 && kernel.workspace_bytes > device_->free_bytes().value_or(largest_index))
      return positive_infinity();
    const DeviceMemory workspace = allocate_zeroed(*device_, kernel.workspace_bytes);
    AnyBackend::Event start = device_->make_event();
    AnyBackend::Event end = device_->make_event();
    device_->record(start);
    kernel.run({.operands = &op_.operands(), .pointers = {memory_}, .workspace = workspace.get()});
    device_->record(end);
    return device_->seconds_between(start, end);
  }

  const AnyBackend* device_;
  Op op_;
  Kernels kernels_;
  double amount_;
  void* memory_;
  std::size_t turn_ = 0;
  std::size_t fastest_ = 0;
  double best_ = 0;
};

/// From one that fits the first cache, by twos, to the size of the last, and then one that only main memory
/// holds. `also` is among them, if it lies between. None if the largest does not fit.
inline std::vector<Index> probed_working_sets(const AnyBackend& device, std::optional<double> also = {}) {
  const DeviceInfo info = device.info();
  const Index unit = Stream::unit_bytes * info.threads.value_or(1);
  const Index largest = round_up(beyond_cache_bytes(info), unit);
  if (!device.supports(Op(Stream{largest})) || largest > device.free_bytes().value_or(largest_index) / 2)
    return {};
  std::set<Index> sizes{largest};
  for (Index bytes = 4 * unit; bytes <= std::min(info.cache_bytes.value_or(largest), largest / 2); bytes *= 2)
    sizes.insert(bytes);
  if (also && *also < static_cast<double>(largest))
    sizes.insert(std::max<Index>(static_cast<Index>(*also) / unit, 1) * unit);
  return {sizes.begin(), sizes.end()};
}

/// `probes` are of reads and of updates, for each of `sizes`. A smaller working set can do what a larger one
/// does.
inline void set_memory_roofs(Roofs& roofs, const std::vector<Index>& sizes,
                             const std::vector<RoofProbe>& probes) {
  CacheRoof roof;
  for (std::size_t i = sizes.size(); i-- > 0;) {
    roof.working_set_bytes = sizes[i];
    roof.read_bytes_per_second = std::max(roof.read_bytes_per_second, probes[2 * i].best());
    roof.bytes_per_second =
        std::max({roof.bytes_per_second, roof.read_bytes_per_second, probes[(2 * i) + 1].best()});
    if (i + 1 == sizes.size()) {
      roofs.bytes_per_second = roof.bytes_per_second;
      roofs.read_bytes_per_second = roof.read_bytes_per_second;
    }
    roofs.caches.insert(roofs.caches.begin(), roof);
  }
}

inline Roofs probe_roofs(const AnyBackend& device, DType dtype, Math math, const std::vector<Index>& sizes,
                         double seconds) {
  const Op least(PeakFlops{1, dtype, math});
  const bool computes = device.supports(least);
  const DeviceInfo info = device.info();
  Roofs roofs{.peak_bytes_per_second = info.peak_bytes_per_second, .cache_bytes = info.cache_bytes};
  const auto rated = info.peak_flops_per_second.find(std::string(precision_name(dtype, math)));
  if (rated != info.peak_flops_per_second.end()) roofs.peak_flops_per_second = rated->second;
  if (!computes && sizes.empty()) return roofs;
  const Index bytes = std::max(sizes.empty() ? 0 : sizes.back(), least.bytes());
  const DeviceMemory memory = device.allocate(bytes);
  device.fill(memory.get(), 0x3c, bytes);
  std::vector<RoofProbe> probes;
  for (const Index size : sizes) {
    for (const bool write : {false, true}) {
      probes.emplace_back(
          device, [=](Index passes) { return Op(Stream{size, passes, write}); },
          static_cast<double>(write ? 2 * size : size), memory.get());
    }
  }
  constexpr Index unit = Index{1} << 22;
  std::optional<RoofProbe> peak;
  if (computes)
    peak.emplace(
        device, [=](Index count) { return Op(PeakFlops{count * unit, dtype, math}); }, unit, memory.get());

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  // Three rounds give each kind of stream a turn.
  for (int round = 0; round < 3 || std::chrono::steady_clock::now() < deadline; ++round) {
    for (std::size_t i = 0; i < std::max<std::size_t>(probes.size(), 1); ++i) {
      if (!probes.empty()) probes[i].run();
      if (peak && i % 2 == 0) peak->run();
    }
  }
  if (peak && peak->best() > 0) roofs.flops_per_second = peak->best();
  set_memory_roofs(roofs, sizes, probes);
  return roofs;
}

/// The roofs that this process has measured on one device, by type. It holds a lock for as long as it lives.
class KnownRoofs {
 public:
  explicit KnownRoofs(const AnyBackend& device) : lock_(mutex()), by_type_(&entry_of(device)) {}

  [[nodiscard]] std::map<std::string_view, Roofs>& by_type() const { return *by_type_; }

 private:
  static std::mutex& mutex() {
    static std::mutex only;
    return only;
  }

  static std::map<std::string_view, Roofs>& entry_of(const AnyBackend& device) {
    static std::map<std::string, std::map<std::string_view, Roofs>> known;
    const DeviceInfo info = device.info();
    // A GPU's probes depend on its libraries, and a backend without kernels has none.
    std::string key =
        concat(info.backend, '\n', info.device, '\n', info.number, '\n', info.threads.value_or(0),
               device.supports(Op(Stream{Stream::unit_bytes})) ? "\n" : "");
    for (const auto& library : info.libraries) key += library.first;
    return known[key];
  }

  std::lock_guard<std::mutex> lock_;
  std::map<std::string_view, Roofs>* by_type_;
};

FLOPWATCH_API void probe_compute_again(const AnyBackend& device, DType dtype, Math math) {
  const KnownRoofs known(device);
  const auto found = known.by_type().find(precision_name(dtype, math));
  if (found == known.by_type().end()) return;
  std::optional<double>& roof = found->second.flops_per_second;
  roof = std::max(roof, probe_roofs(device, dtype, math, {}, 0.5).flops_per_second);
}

FLOPWATCH_API std::optional<CacheRoof> probe_memory_again(const AnyBackend& device,
                                                          std::optional<double> working_set_bytes) {
  const KnownRoofs known(device);
  const Roofs fresh =
      probe_roofs(device, DType::f32, Math::ieee, probed_working_sets(device, working_set_bytes), 1);
  for (auto& [type, roofs] : known.by_type()) {
    roofs.read_bytes_per_second = std::max(roofs.read_bytes_per_second, fresh.read_bytes_per_second);
    roofs.bytes_per_second = std::max(roofs.bytes_per_second, fresh.bytes_per_second);
    for (CacheRoof& cache : roofs.caches) {
      const auto again =
          std::ranges::find(fresh.caches, cache.working_set_bytes, &CacheRoof::working_set_bytes);
      if (again == fresh.caches.end()) continue;
      cache.bytes_per_second = std::max(cache.bytes_per_second, again->bytes_per_second);
      cache.read_bytes_per_second = std::max(cache.read_bytes_per_second, again->read_bytes_per_second);
    }
  }
  const auto beyond = std::ranges::find_if(fresh.caches, [&](const CacheRoof& cache) {
    return static_cast<double>(cache.working_set_bytes) > working_set_bytes.value_or(0);
  });
  if (beyond == fresh.caches.begin() || beyond == fresh.caches.end()) return std::nullopt;
  return *std::prev(beyond);
}

}  // namespace detail

FLOPWATCH_API Roofs measure_roofs(const AnyBackend& device, DType dtype, const RoofOptions& options) {
  detail::require_above_zero("the time for measuring roofs", options.max_seconds);
  return detail::probe_roofs(device, dtype, options.math, detail::probed_working_sets(device),
                             options.max_seconds);
}

FLOPWATCH_API Roofs roofs_of(const AnyBackend& device, DType dtype, Math math) {
  const detail::KnownRoofs known(device);
  std::map<std::string_view, Roofs>& by_type = known.by_type();
  const std::string_view type = detail::precision_name(dtype, math);
  if (const auto found = by_type.find(type); found != by_type.end()) return found->second;
  const auto with_memory = std::ranges::find_if(
      by_type, [](const auto& entry) { return entry.second.bytes_per_second.has_value(); });
  if (with_memory == by_type.end()) return by_type[type] = measure_roofs(device, dtype, {.math = math});
  Roofs roofs = with_memory->second;
  const Roofs computing = detail::probe_roofs(device, dtype, math, {}, 0.5);
  roofs.flops_per_second = computing.flops_per_second;
  roofs.peak_flops_per_second = computing.peak_flops_per_second;
  return by_type[type] = roofs;
}

}  // namespace flopwatch
