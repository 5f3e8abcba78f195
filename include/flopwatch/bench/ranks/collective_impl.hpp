#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/bench/joint_work.hpp"
#include "flopwatch/bench/ranks/collective.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/ranks/collective_options.hpp"
#include "flopwatch/bench/ranks/merged_result.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/core/finite.hpp"
#include "flopwatch/models/transfer.hpp"

namespace flopwatch {

namespace detail {

/// What each link carries for a byte of the collective, as nccl-tests counts it.
inline double bus_factor(Collective collective, int ranks) {
  const double others = (ranks - 1.0) / ranks;
  if (collective == Collective::broadcast) return 1;
  return collective == Collective::all_reduce ? 2 * others : others;
}

FLOPWATCH_API void require_several(const Ranks& ranks) {
  if (ranks.size() == 1) cannot_run("a collective needs several ranks; start it with mpirun -n 2 or more");
}

class CollectiveRun {
 public:
  CollectiveRun(const AnyBackend& device, const Ranks& ranks, Collective collective, Index bytes,
                const CollectiveOptions& options)
      : device_(device),
        topology_(ranks, device),
        collective_(collective),
        options_(&options),
        size_(size_of(options.dtype)) {
    require_several(ranks);
    require_same_work(ranks,
                      concat(enum_name(collective), " of ", bytes, " bytes in ", name_of(options.dtype), ", ",
                             options.max_seconds, " s, seed ", options.seed));
    require_between("the size in bytes", static_cast<double>(bytes), 1, 1e12);
    require_between("the time limit in seconds", options.max_seconds, 1e-9, 1e9);
    float_type(options.dtype);
    const Index parts = collective == Collective::all_gather ? ranks.size() : 1;
    own_count_ = std::max<Index>(bytes / size_ / parts, 1);
    count_ = own_count_ * parts;
  }

  Result run() && {
    const Ranks& ranks = topology_.ranks();
    Result result{.settings = {{"bytes", concat(count_ * size_)}},
                  .fill = "dense random",
                  .bytes = static_cast<double>(count_ * size_),
                  .peak_memory_bytes = buffer_bytes()};
    const DeviceInfo info = device_.info();
    result.parallel = parallel_of(topology_, info, "collective", result);
    result.implementation = result.parallel->transport;
    try {
      on_every_rank(ranks, [&] { allocate(); });
      call();
      on_every_rank(ranks, [&] { result.check = checked(); });
      join_check(result.check, ranks);
      time(result);
    } catch (const JointError& error) {
      if (error.kind() == ErrorKind::device_fault) throw;
      result.status = error.kind() == ErrorKind::failed_check ? Status::failed : Status::skipped;
      result.reason = error.what();
      if (result.status == Status::failed) result.check = Check{.message = result.reason};
    }
    topology_.add_warnings(result.warnings);
    join_warnings(result.warnings, ranks);
    result.settings["ranks"] = concat(ranks.size());
    set_header(result, std::string(enum_name(collective_)), name_of(options_->dtype), info);
    result.emulated = false;
    add_libraries(result, topology_);
    return result;
  }

 private:
  static constexpr Index period = 4099;  // A prime, so that a part in the wrong place shows.

  /// What a rank's buffer repeats, rounded to the type.
  [[nodiscard]] std::vector<double> pattern_of(int rank) const {
    Random random(options_->seed, concat("rank ", rank));
    std::vector<double> values(to_size(period));
    std::ranges::generate(values, [&] { return random.uniform(-1, 1); });
    const HostTensor rounded = HostTensor({period}, values).to(options_->dtype).to(DType::f64);
    return {rounded.elements<double>().begin(), rounded.elements<double>().end()};
  }

  [[nodiscard]] Index buffer_bytes() const {
    return (own_count_ + (collective_ == Collective::broadcast ? 0 : count_)) * size_;
  }

  void allocate() {
    const Index bytes = buffer_bytes();
    if (collective_ == Collective::all_gather)
      topology_.communicator()->exchange().require_gather(own_count_ * size_);
    if (const std::optional<Index> free = topology_.own_share().free_bytes(); free && 2 * bytes > *free)
      cannot_run("its buffers and the library's need up to ", format_bytes(2 * bytes), " on each rank; ",
                 format_bytes(*free), " are free");
    own_ = device_.allocate(own_count_ * size_);
    if (collective_ != Collective::broadcast) all_ = allocate_zeroed(device_, count_ * size_);
    std::vector<double> values;
    const std::vector<double> pattern = pattern_of(topology_.ranks().rank());
    while (std::ssize(values) < std::min(own_count_, 64 * period))
      values.insert(values.end(), pattern.begin(), pattern.end());
    const HostTensor chunk = HostTensor({std::ssize(values)}, values).to(options_->dtype);
    for (Index first = 0; first < own_count_; first += chunk.count())
      device_.upload(offset_by(own_.get(), first * size_), chunk.bytes().data(),
                     std::min(chunk.count(), own_count_ - first) * size_);
  }

  void call() {
    Exchange& exchange = topology_.communicator()->exchange();
    switch (collective_) {
      case Collective::all_reduce: exchange.sum(own_.get(), all_.get(), count_, options_->dtype); break;
      case Collective::all_gather: exchange.gather(own_.get(), all_.get(), own_count_ * size_); break;
      case Collective::broadcast: exchange.broadcast(own_.get(), count_ * size_, 0); break;
    }
  }

  /// Copies must be exact. A sum may be rounded after each rank, in any order.
  [[nodiscard]] Check checked() const {
    const int ranks = topology_.ranks().size();
    std::vector<double> sums(to_size(period));
    std::vector<double> bounds(to_size(period));
    for (int rank = 0; rank < ranks && collective_ == Collective::all_reduce; ++rank) {
      for (std::size_t i = 0; const double value : pattern_of(rank)) {
        sums[i] += value;
        bounds[i++] += std::ldexp(ranks * std::fabs(value), -facts(options_->dtype).significand_bits);
      }
    }
    Check check{.passed = true, .elements = count_};
    for (Index part = 0; part < count_ / own_count_; ++part)
      compare(part, collective_ == Collective::all_reduce ? sums : pattern_of(static_cast<int>(part)), bounds,
              check);
    return check;
  }

  void compare(Index part, const std::vector<double>& expected, const std::vector<double>& bounds,
               Check& check) const {
    for (Index first = 0; first < own_count_; first += 64 * period) {
      const Index at = (part * own_count_) + first;
      const HostTensor got = download(device_, offset_by((all_ ? all_ : own_).get(), at * size_),
                                      options_->dtype, {std::min(64 * period, own_count_ - first)})
                                 .to(DType::f64);
      for (std::size_t i = 0; const double value : got.elements<double>()) {
        const std::size_t place = i++ % expected.size();
        const double error = std::fabs(value - expected[place]);
        if (!is_finite(value) || error > bounds[place])
          throw_error(ErrorKind::failed_check,
                      {"element ", to_size(at) + i - 1, " is ", value, ", and should be ", expected[place]});
        if (error > 0) check.error = std::max(check.error, error / bounds[place]);
      }
    }
  }

  /// The slowest rank's time for each of `calls` in a row. The ranks start together.
  double sample(Index calls) {
    DeviceStopwatch watch(device_, false);
    watch.start();
    for (Index i = 0; i < calls; ++i) call();
    return highest_of(topology_.ranks(), watch.stop()) / static_cast<double>(calls);
  }

  void time(Result& result) {
    const double limit = options_->max_seconds;
    sample(1);
    Index calls = 1;
    while (calls < 100'000 && sample(calls) * static_cast<double>(calls) < std::min(limit / 100, 0.002))
      calls *= 2;
    JointSamples samples;
    const auto take = [&] {
      samples.wall_seconds += samples.seconds.emplace_back(sample(calls)) * static_cast<double>(calls);
      return true;
    };
    JointFunction(samples, topology_.ranks(), options_->stop, take)
        .run({.min_samples = samples_for_interval, .max_samples = 10'000, .deadline = limit});
    if (samples.seconds.empty()) throw Error(ErrorKind::stopped, "stopped before the first sample");
    if (samples.cpu_seconds) *samples.cpu_seconds /= static_cast<double>(calls);
    samples.cpu_seconds = total_if_known(topology_.ranks(), samples.cpu_seconds);
    set_timing(result, samples, {.bytes = result.bytes});
    result.seconds.calls_per_sample = calls;
    if (result.bytes_per_second && result.parallel)
      result.parallel->bus_bytes_per_second =
          *result.bytes_per_second * bus_factor(collective_, topology_.ranks().size());
  }

  AnyBackend device_;
  Topology topology_;
  Collective collective_;
  const CollectiveOptions* options_;
  Index size_;
  Index own_count_ = 0;
  Index count_ = 0;
  DeviceMemory own_;
  DeviceMemory all_;
};

}  // namespace detail

FLOPWATCH_API Result benchmark_collective(const AnyBackend& device, const Ranks& ranks, Collective collective,
                                          Index bytes, const CollectiveOptions& options) {
  return detail::CollectiveRun(device, ranks, collective, bytes, options).run();
}

}  // namespace flopwatch
