#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/roofline.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/harness/driver.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/ops/roof_probes.hpp"
#include "flopwatch/probes/contention.hpp"
#include "flopwatch/probes/roofs.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/system/scheduler.hpp"

namespace flopwatch {

namespace detail {

/// One rate, which the best of several kernels reaches.
class RoofProbe {
 public:
  /// `make(count)` gives an op that does `count` times `unit` FLOPs or bytes.
  RoofProbe(const AnyBackend& device, std::function<Op(Index)> make, double unit, void* memory)
      : device_(&device),
        make_(std::move(make)),
        op_(make_(1)),
        kernels_(device.kernels(op_)),
        unit_(unit),
        // A GPU needs longer to fill up.
        run_seconds_(is_queued(device.info()) ? 8e-3 : 1e-3),
        memory_(memory) {
    while (!kernels_.empty() && lengthen(std::min(time(kernels_.front()), time(kernels_.front())))) {
    }
  }

  /// The first run of a small working set also brings it into the cache, so the fastest so far goes again.
  /// With `watched`, it counts the runs in which no thread waited for a CPU.
  void run(bool watched) {
    if (kernels_.empty()) return;
    const std::size_t next = turn_++ % kernels_.size();
    for (const std::size_t index : {next, fastest_}) {
      const double seconds = watched ? watched_time(kernels_[index]) : time(kernels_[index]);
      const double rate = unit_ * static_cast<double>(count_) / seconds;
      // A disturbance may have made a short run pass for a long one when its length was chosen.
      if (seconds <= 0 || (seconds < run_seconds_ / 8 && lengthen(seconds))) return;

      if (rate <= best_) continue;
      best_ = rate;
      fastest_ = index;
    }
  }

  [[nodiscard]] double best() const { return best_; }

  /// Returns whether enough of the watched runs were undisturbed.
  [[nodiscard]] bool is_trusted() const {
    return kernels_.empty() || undisturbed_runs_ >= 3 * kernels_.size();
  }

 private:
  /// Makes a run longer if it took only `seconds`, and returns whether it did. A GPU library's products come
  /// in powers of two.
  bool lengthen(double seconds) {
    if (seconds >= 0.5 * run_seconds_ || count_ >= Index{1} << 30) return false;
    count_ *=
        std::bit_floor(static_cast<unsigned>(std::clamp(run_seconds_ / std::max(seconds, 1e-9), 2.0, 64.0)));
    op_ = make_(count_);
    kernels_ = device_->kernels(op_);
    fastest_ = 0;
    return true;
  }

  /// One thread's waits can be taken off its time. Those of several may or may not have held up the others.
  double watched_time(const Kernel& kernel) {
    const ContentionWatch contention;
    const auto began = std::chrono::steady_clock::now();
    const std::optional<double> cpu_before = thread_cpu_seconds();
    const double seconds = time(kernel);
    const double cpu = thread_cpu_seconds().value_or(0) - cpu_before.value_or(0);
    const double wall = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    const bool is_undisturbed = contention.waited_seconds() < 0.05 * seconds;
    const bool is_alone = cpu_before && device_->info().threads.value_or(1) == 1 && seconds <= wall;
    if (is_undisturbed || is_alone) ++undisturbed_runs_;
    return is_alone && !is_undisturbed ? std::min(seconds, cpu) : seconds;
  }

  double time(const Kernel& kernel) {
    if (kernel.workspace_bytes > 0 && kernel.workspace_bytes > device_->free_bytes().value_or(largest_index))
      return positive_infinity();
    const DeviceMemory workspace = allocate_zeroed(*device_, kernel.workspace_bytes);
    DeviceStopwatch watch(*device_, false);
    watch.start();
    kernel.run({.operands = &op_.operands(), .pointers = {memory_}, .workspace = workspace.get()});
    return watch.stop();
  }

  const AnyBackend* device_;
  std::function<Op(Index)> make_;
  Op op_;
  Kernels kernels_;
  double unit_;
  double run_seconds_;
  Index count_ = 1;
  void* memory_;
  std::size_t turn_ = 0;
  std::size_t fastest_ = 0;
  double best_ = 0;
  std::size_t undisturbed_runs_ = 0;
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

/// Rounds of probes. When they are watched, only those that cannot be trusted yet go on.
class ProbeRounds final : public TimedWork {
 public:
  /// `peak` may be null.
  ProbeRounds(std::vector<RoofProbe>& streams, RoofProbe* peak, bool watched)
      : streams_(&streams), peak_(peak), watched_(watched) {}

  bool take_sample() override {
    const auto run = [&](RoofProbe& probe) {
      if (!watched_ || !probe.is_trusted()) probe.run(watched_);
    };
    for (std::size_t i = 0; i < std::max<std::size_t>(streams_->size(), 1); ++i) {
      if (!streams_->empty()) run((*streams_)[i]);
      if (peak_ != nullptr && i % 2 == 0) run(*peak_);
    }
    ++rounds_;
    return true;
  }

  [[nodiscard]] std::int64_t samples() const override { return rounds_; }
  [[nodiscard]] double now() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  [[nodiscard]] bool is_stopped() const override { return false; }
  bool is_conclusive() override {
    return watched_ && std::ranges::all_of(*streams_, &RoofProbe::is_trusted) &&
           (peak_ == nullptr || peak_->is_trusted());
  }

 private:
  std::vector<RoofProbe>* streams_;
  RoofProbe* peak_;
  bool watched_;
  std::int64_t rounds_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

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

  const auto take_rounds = [&](bool watched, double limit) {
    ProbeRounds rounds(probes, peak ? &*peak : nullptr, watched);
    drive(rounds, {.min_samples = 3, .deadline = limit});  // Three rounds give each kind of stream a turn.
  };
  const ContentionWatch contention;
  take_rounds(false, seconds);
  const bool was_busy = !is_queued(info) && contention.is_busy();
  if (was_busy) take_rounds(true, std::max(2 * seconds, 1.0));
  const bool trusts_peak = !was_busy || !peak || peak->is_trusted();
  const bool trusts_streams = !was_busy || std::ranges::all_of(probes, &RoofProbe::is_trusted);
  if (peak && peak->best() > 0 && trusts_peak) roofs.flops_per_second = peak->best();
  if (trusts_streams) set_memory_roofs(roofs, sizes, probes);
  roofs.disturbed = !trusts_peak || !trusts_streams;
  return roofs;
}

/// The roofs that this process has measured on one device, by type. It holds a lock for as long as it lives.
class KnownRoofs {
 public:
  explicit KnownRoofs(const AnyBackend& device) : lock_(mutex()), entry_(&entry_of(device)) {}

  [[nodiscard]] std::map<std::string_view, Roofs>& by_type() const { return entry_->by_type; }

  /// Notes that roofs were probed just now.
  void note_probe() const { entry_->probed = std::chrono::steady_clock::now(); }

  /// Forgets the roofs that were disturbed, once the machine may have become quiet.
  void forget_disturbed() const {
    if (std::chrono::steady_clock::now() - entry_->probed < std::chrono::seconds(20)) return;
    std::erase_if(entry_->by_type, [](const auto& roofs) { return roofs.second.disturbed; });
  }

 private:
  struct Entry {
    std::map<std::string_view, Roofs> by_type;
    std::chrono::steady_clock::time_point probed;
  };

  static std::mutex& mutex() {
    static std::mutex only;
    return only;
  }

  static Entry& entry_of(const AnyBackend& device) {
    static std::map<std::string, Entry> known;
    const DeviceInfo info = device.info();
    // A GPU's probes depend on its libraries, and a backend without kernels has none.
    std::string key =
        concat(info.backend, '\n', info.device, '\n', info.number, '\n', info.threads.value_or(0),
               device.supports(Op(Stream{Stream::unit_bytes})) ? "\n" : "");
    for (const auto& library : info.libraries) key += library.first;
    return known[key];
  }

  std::lock_guard<std::mutex> lock_;
  Entry* entry_;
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
  known.forget_disturbed();
  std::map<std::string_view, Roofs>& by_type = known.by_type();
  const std::string_view type = detail::precision_name(dtype, math);
  if (const auto found = by_type.find(type); found != by_type.end()) return found->second;
  const auto with_memory = std::ranges::find_if(
      by_type, [](const auto& entry) { return entry.second.bytes_per_second.has_value(); });
  const bool has_memory = with_memory != by_type.end();
  const Roofs fresh = has_memory ? detail::probe_roofs(device, dtype, math, {}, 0.5)
                                 : measure_roofs(device, dtype, {.math = math});
  Roofs roofs = has_memory ? with_memory->second : fresh;
  roofs.flops_per_second = fresh.flops_per_second;
  roofs.peak_flops_per_second = fresh.peak_flops_per_second;
  roofs.disturbed = fresh.disturbed;
  known.note_probe();
  return by_type[type] = roofs;
}

}  // namespace flopwatch
