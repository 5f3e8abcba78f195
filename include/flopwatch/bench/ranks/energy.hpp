#pragma once

// The energy of several ranks: one rank reads each sensor, and the figures are added up.

#include <algorithm>
#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/bench/energy_choice.hpp"
#include "flopwatch/bench/ranks/topology.hpp"
#include "flopwatch/probes/energy/gauge.hpp"
#include "flopwatch/system/affinity.hpp"

namespace flopwatch::detail {

/// A model's sensor, or none if another rank reads it. A wall meter is read once for each host, and any other
/// once for each device. It reads the idle power too.
inline Sensor rank_sensor(const Topology& topology, const EnergyOptions& options, const DeviceInfo& device,
                          const std::atomic<bool>* stop) {
  Sensor sensor = chosen_sensor(
      options, device, true, topology.is_alone() ? affinity_cpu_numbers() : topology.placement().host_cpus);
  const auto* const gauge = static_cast<const SensorGauge*>(SensorParts(sensor).gauge);
  const bool is_wall_meter = gauge != nullptr && gauge->spec().options.source == "command";
  if (!(is_wall_meter ? topology.leads_host() : topology.leads_device())) sensor = {};
  on_every_rank(topology.ranks(), [&] { sensor.idle_watts(stop); });
  return sensor;
}

/// The distinct texts that are not empty.
inline std::string joined_texts(const Ranks& ranks, const std::string& own, std::string_view separator) {
  const std::vector<std::string> all = gather_text(ranks, own);
  std::set<std::string> distinct(all.begin(), all.end());
  distinct.erase("");
  return join(distinct, separator);
}

/// There is none unless every sensor gave a figure.
inline void join_energy(Result& result, const Ranks& ranks) {
  const bool reads = result.energy.has_value();
  const double sensors = total_of(ranks, reads ? 1 : 0);
  result.energy_reason = joined_texts(ranks, result.energy_reason, "; ");
  if (sensors == 0 || !result.energy_reason.empty()) {
    result.energy.reset();
    return;
  }
  Energy energy = result.energy.value_or(Energy{});
  for (double* const figure : {&energy.joules, &energy.watts, &energy.watt_hours})
    *figure = total_of(ranks, *figure);
  for (auto* const figure :
       {&energy.peak_watts, &energy.joules_per_item, &energy.idle_watts, &energy.power_cap_watts})
    *figure = total_if_known(ranks, reads ? *figure : 0.0);
  for (auto* const figure : {&energy.clock_hertz, &energy.memory_clock_hertz}) {
    *figure = total_if_known(ranks, reads ? *figure : 0.0);
    if (*figure) **figure /= sensors;
  }
  constexpr double coldest = -300;
  const double celsius = highest_of(ranks, energy.celsius.value_or(coldest));
  energy.celsius = celsius > coldest ? std::optional(celsius) : std::nullopt;
  if (energy.joules_per_item) energy.items_per_joule = 1 / *energy.joules_per_item;
  energy.window_seconds = highest_of(ranks, energy.window_seconds);
  energy.assumed = for_any(ranks, energy.assumed);
  energy.source = joined_texts(ranks, energy.source, ", ");
  energy.scope = joined_texts(ranks, energy.scope, "; ");
  if (sensors > 1)
    energy.scope = concat("the sum of ", sensors, energy.scope.empty() ? "" : ": ", energy.scope);
  result.energy = std::move(energy);
}

/// All ranks go on with the work for as long as any of them reads.
inline void add_energy_of_ranks(Result& result, const Topology& topology, const Sensor& sensor,
                                const MoreWork& work, const std::atomic<bool>* stop) {
  const Ranks& ranks = topology.ranks();
  const auto announced = [&] {
    for_any(ranks, true);
    return work();
  };
  add_energy(result, sensor, announced, stop);
  while (for_any(ranks, false)) work();
  if (!topology.is_alone()) join_energy(result, ranks);
}

}  // namespace flopwatch::detail
