#pragma once

// A CPU's kernels for PeakFlops and Stream.

#include <cstddef>
#include <memory>
#include <string>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/roofs/loops.hpp"
#include "flopwatch/kernels/cpu/team.hpp"
#include "flopwatch/ops/roof_probes.hpp"

namespace flopwatch::detail {

inline Kernels peak_kernels(const PeakFlops& op, int threads, const std::shared_ptr<Team>& team) {
  Kernels kernels;
  for (const PeakLoop& loop : peak_loops_for(op.dtype.value_or(DType::f32))) {
    const Index turns = divide_up(op.count, threads * loop.flops_per_turn);
    kernels.push_back(
        {std::string(loop.name), [=](const Arguments&) { team->run([&](Index) { loop.run(turns); }); }});
  }
  return kernels;
}

/// Several streams in each thread keep more reads in flight, and one suits some prefetchers better.
inline Kernels stream_kernels(const Stream& op, int threads, const std::shared_ptr<Team>& team) {
  const StreamLoop loop = op.write ? stream_loops().update : stream_loops().read;
  Kernels kernels;
  for (const Index streams : {1, 2, 4}) {
    const auto run_share = [=](std::byte* x, Index thread) {
      const Span units = share(op.bytes / Stream::unit_bytes, threads, thread);
      const Index length = units.size() * Stream::unit_bytes / streams;
      StreamPlaces places{};
      for (Index i = 0; i < 4; ++i)
        places[to_size(i)] = x + (units.begin * Stream::unit_bytes) + (i % streams * length) +
                             (i / streams * stream_turn_bytes);
      for (Index pass = 0; pass < op.passes && length > 0; ++pass)
        loop(places, 4 / streams * stream_turn_bytes, length);
    };
    kernels.push_back({concat(streams, " streams"), [=](const Arguments& arguments) {
                         team->run([&](Index thread) { run_share(arguments.get<std::byte>("x"), thread); });
                       }});
  }
  return kernels;
}

/// The provider of `Host`, and the base of the other CPU backends' providers.
class CpuRoofProvider {
 public:
  explicit CpuRoofProvider(int threads) : threads_(threads) {}

  [[nodiscard]] static bool accepts(const PeakFlops& peak, const Op& /*op*/) {
    return peak.math == Math::ieee && !peak_loops_for(peak.dtype.value_or(DType::f32)).empty();
  }
  [[nodiscard]] Kernels kernels(const PeakFlops& peak, const Op& /*op*/) const {
    return peak_kernels(peak, threads_, team());
  }

  [[nodiscard]] static bool accepts(const Stream& /*stream*/, const Op& /*op*/) {
    return stream_loops().read != nullptr;
  }
  [[nodiscard]] Kernels kernels(const Stream& stream, const Op& /*op*/) const {
    return stream_kernels(stream, threads_, team());
  }

  template <OpDescription D>
  [[nodiscard]] static bool accepts(const D& /*description*/, const Op& /*op*/) {
    return false;
  }
  template <OpDescription D>
  [[nodiscard]] static Kernels kernels(const D& /*description*/, const Op& /*op*/) {
    return {};
  }

 private:
  /// The kernels share one team, which ends with the last of them.
  [[nodiscard]] std::shared_ptr<Team> team() const {
    std::shared_ptr<Team> living = team_.lock();
    if (!living) team_ = living = std::make_shared<Team>(threads_);
    return living;
  }

  int threads_;
  mutable std::weak_ptr<Team> team_;
};

}  // namespace flopwatch::detail
