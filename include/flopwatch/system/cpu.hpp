#pragma once

// What the processor is, and how much of it this process may use.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/affinity.hpp"
#include "flopwatch/system/cgroup.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/instruction_sets.hpp"

namespace flopwatch::detail {

/// The tightest quota of the enclosing control groups, in CPUs.
inline std::optional<double> cpu_quota(std::string_view root = {}) {
  std::optional<double> tightest;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    std::vector<std::string> fields = split_fields(read_system_file(folder + "/cpu.max"));
    if (fields.size() != 2) {
      fields = {read_system_file(folder + "/cpu.cfs_quota_us"),
                read_system_file(folder + "/cpu.cfs_period_us")};
    }
    const auto quota = static_cast<double>(leading_count(fields[0]).value_or(0));
    const auto period = static_cast<double>(leading_count(fields[1]).value_or(0));
    if (quota > 0 && period > 0) tightest = tighter<double>(tightest, quota / period);
  }
  return tightest;
}

/// How many threads can all run at once. A fractional quota rounds down: one thread too many gets the
/// group throttled, and then every thread waits.
inline int usable_cpus(std::string_view root = {}, int in_mask = affinity_cpus()) {
  const double cpus = std::min<double>(in_mask, cpu_quota(root).value_or(in_mask));
  return std::max(1, static_cast<int>(cpus));
}

/// The name that an x86 processor gives itself. Empty on any other.
inline std::string cpu_brand() {
#if FLOPWATCH_ASKS_X86 && defined(__x86_64__)
  std::array<char, 49> text{};
  for (std::size_t part = 0; part < 3; ++part) {
    const std::array<std::uint32_t, 4> words = cpuid(0x80000002U + static_cast<std::uint32_t>(part), 0);
    std::memcpy(&text[part * sizeof words], words.data(), sizeof words);
  }
  return join(split_fields(text.data()), " ");
#else
  return {};
#endif
}

/// Empty if unknown.
inline std::string cpu_name(std::string_view root = {}) {
  if (!on_linux && root.empty()) return cpu_brand();
  const std::string text = read_system_file(concat(root, "/proc/cpuinfo"));
  for (const std::string_view key : {"model name", "Model Name", "Hardware", "Model", "cpu\t", "uarch"}) {
    const std::string name = join(split_fields(keyed_text(text, key)), " ");
    if (!name.empty() && name != "unknown") return name;
  }
  // Arm servers give only the codes of the designer and the core.
  const std::string part = keyed_text(text, "CPU part");
  return part.empty() ? part
                      : concat("Arm implementer ", keyed_text(text, "CPU implementer"), " part ", part);
}

/// The kernel's names for the processor's features; none if unknown.
inline std::vector<std::string> cpu_features(std::string_view root = {}) {
  const std::string text = read_system_file(concat(root, "/proc/cpuinfo"));
  return split_fields(concat(keyed_text(text, "flags"), ' ', keyed_text(text, "Features")));
}

}  // namespace flopwatch::detail
