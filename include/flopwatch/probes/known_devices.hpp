#pragma once

// What data sheets say of some devices, and how a device is found by its name.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/warnings.hpp"

namespace flopwatch {

/// The limits of a device, in SI units. Rates are for dense products. What is unknown is absent.
struct DeviceSpec {
  std::string name{};
  std::string architecture{};  ///< "sm_89", "gfx906"; "cpu" for a CPU.
  std::optional<double> f32_flops_per_second{};
  std::optional<double> tf32_flops_per_second{};
  std::optional<double> f16_flops_per_second{};  ///< With sums in f32, as flopwatch's products have them.
  std::optional<double> bytes_per_second{};      ///< Of main memory, reads and writes together.
  std::optional<std::int64_t> memory_bytes{};
  std::optional<double> watts{};
  std::string source{};  ///< "data sheet", or the name of the file that it was read from.
  /// Unset: it follows from that of f16, on an architecture that is known to have bf16.
  std::optional<double> bf16_flops_per_second{};
  std::optional<double> int8_ops_per_second{};  ///< Of the units that a CPU multiplies 4-bit weights on.
  std::optional<std::int64_t> cache_bytes{};    ///< The most that its caches hold.
  std::optional<int> threads{};                 ///< That a CPU's rates were measured with.
  bool measured = false;                        ///< The rates are a result's roofs.
  Warnings warnings{};  ///< Reasons to doubt the rates. Each bound on it repeats them.
  /// Of main memory, reads alone. Unset: reads can use all of `bytes_per_second`.
  std::optional<double> read_bytes_per_second{};
};

namespace detail {

/// In a data sheet's units. 0 stands for unknown.
struct DataSheet {
  std::string_view name;
  std::string_view architecture;
  double f32_tflops;
  double tf32_tflops;
  double f16_tflops;
  double bf16_tflops;
  double gb_per_second;
  std::int64_t memory_gib;
  double watts;
};

/// Peaks at the boost clock, with sums in f32. A GeForce RTX then has half the f16 rate that it has with sums
/// in f16, and a chip with no instruction that adds two f16 products to an f32 sum has its f32 rate. RDNA 3.5
/// issues two f32 instructions at once.
inline constexpr std::array<DataSheet, 22> data_sheets{
    {// name                architecture  f32     tf32     f16     bf16    GB/s   GiB  watts
     {"Radeon RX 570 16GB", "gfx803", 5.09, 0, 5.09, 0, 224, 16, 150},
     {"Radeon Vega FE", "gfx900", 13.11, 0, 13.11, 0, 483.8, 16, 300},
     {"Radeon VII", "gfx906", 13.44, 0, 26.88, 0, 1024, 16, 295},
     {"Radeon RX 6800", "gfx1030", 16.17, 0, 32.33, 0, 512, 16, 250},
     {"Instinct MI100", "gfx908", 46.1, 0, 184.6, 92.3, 1228, 32, 300},
     {"Ryzen Z2 Extreme", "", 11.06, 0, 22.12, 22.12, 128, 0, 28},
     {"GTX 1080 Ti", "sm_61", 11.34, 0, 11.34, 0, 484.4, 11, 250},
     {"RTX 2080 Ti", "sm_75", 13.45, 0, 53.8, 0, 616, 11, 250},
     {"RTX 3080 Ti", "sm_86", 34.1, 34.1, 68.2, 68.2, 912.4, 12, 350},
     {"RTX 3090", "sm_86", 35.58, 35.6, 71.2, 71.2, 936.2, 24, 350},
     {"RTX 4060 Ti 8GB", "sm_89", 22.06, 22.06, 44.1, 44.1, 288, 8, 160},
     {"RTX 4070", "sm_89", 29.15, 29.15, 58.3, 58.3, 504.2, 12, 200},
     {"RTX 4070 SUPER", "sm_89", 35.48, 35.48, 71, 71, 504.2, 12, 220},
     {"RTX 4070 Ti", "sm_89", 40.09, 40.09, 80.2, 80.2, 504.2, 12, 285},
     {"RTX 4080", "sm_89", 48.74, 48.7, 97.5, 97.5, 716.8, 16, 320},
     {"RTX 4090", "sm_89", 82.58, 82.6, 165.2, 165.2, 1008, 24, 450},
     {"RTX 5090", "sm_120", 104.8, 104.8, 209.5, 209.5, 1792, 32, 575},
     {"A100 40GB", "sm_80", 19.5, 156, 312, 312, 1555, 40, 400},
     {"H100 SXM", "sm_90", 66.9, 494.7, 989.4, 989.4, 3352, 80, 700},
     {"B200", "sm_100", 75, 1100, 2250, 2250, 7700, 180, 1000},
     {"Apple M1", "", 2.617, 0, 2.617, 0, 68, 0, 0},
     {"Apple M1 Max", "", 10.617, 0, 10.617, 0, 400, 0, 0}}};

/// What all chips of an architecture have in common.
struct Architecture {
  std::string_view name;
  std::int64_t cache_mib;  ///< The levels that keep data from one kernel to the next, on its largest chip.
  double bf16_share;       ///< Its bf16 rate over its f16 rate. 0 if it has no bf16.
};

inline constexpr std::array<Architecture, 17> architectures{{{"sm_61", 3, 0},
                                                             {"sm_70", 6, 0},
                                                             {"sm_75", 6, 0},
                                                             {"sm_80", 48, 1},
                                                             {"sm_86", 6, 1},
                                                             {"sm_89", 96, 1},
                                                             {"sm_90", 60, 1},
                                                             {"sm_100", 126, 1},
                                                             {"sm_120", 128, 1},
                                                             {"gfx803", 2, 0},
                                                             {"gfx900", 4, 0},
                                                             {"gfx906", 4, 0},
                                                             {"gfx908", 8, 0.5},
                                                             {"gfx90a", 16, 1},
                                                             {"gfx942", 288, 1},
                                                             {"gfx1030", 132, 0},
                                                             {"gfx1100", 102, 1}}};

/// The runs of letters and digits in `text`, in lower case. Bytes beyond ASCII count as letters, but for
/// those of a no-break space, a dash and the trademark signs.
inline std::vector<std::string> name_words(std::string_view text) {
  constexpr std::array<std::string_view, 11> gaps{
      "\xc2\xa0",     "\xc2\xae", "\xe2\x84\xa2", "\xe2\x80\xaf", "\xe2\x80\x91", "\xe2\x80\x93",
      "\xe2\x80\x94", "(TM)",     "(tm)",         "(R)",          "(r)"};
  std::vector<std::string> words(1);
  while (!text.empty()) {
    const auto* const gap =
        std::ranges::find_if(gaps, [&](std::string_view one) { return text.starts_with(one); });
    const char first = text.front() >= 'A' && text.front() <= 'Z'
                           ? static_cast<char>(text.front() + ('a' - 'A'))
                           : text.front();
    const bool counts = (first >= 'a' && first <= 'z') || (first >= '0' && first <= '9') ||
                        static_cast<unsigned char>(first) >= 0x80;
    if (gap == gaps.end() && counts) {
      words.back() += first;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
    text.remove_prefix(gap == gaps.end() ? 1 : gap->size());
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

/// What two spellings of a name have in common: "RTX-4070 Ti" gives "rtx4070ti".
inline std::string name_key(std::string_view text) {
  std::string key;
  for (const std::string& word : name_words(text)) key += word;
  return key;
}

/// As name_key, without the maker and the brand, and with a driver's name replaced by the data sheet's.
inline std::string device_key(std::string_view name) {
  constexpr std::array<std::string_view, 7> brands{"nvidia", "geforce",  "tesla", "amd",
                                                   "radeon", "instinct", "apple"};
  constexpr std::array<std::array<std::string_view, 2>, 6> aliases{{{"vegafrontieredition", "vegafe"},
                                                                    {"a100sxm440gb", "a10040gb"},
                                                                    {"a100pcie40gb", "a10040gb"},
                                                                    {"h10080gbhbm3", "h100sxm"},
                                                                    {"h100sxm5", "h100sxm"},
                                                                    {"h100sxm580gb", "h100sxm"}}};
  std::string key = name_key(name);
  for (const std::string_view brand : brands) {
    if (key.size() > brand.size() && key.starts_with(brand)) key.erase(0, brand.size());
  }
  for (const auto& [other, usual] : aliases) {
    if (key == other) return std::string(usual);
  }
  return key;
}

/// Null if it is not known.
inline const Architecture* architecture_of(const DeviceSpec& device) {
  const auto* const found = std::ranges::find_if(architectures, [&](const Architecture& one) {
    return name_key(one.name) == name_key(device.architecture);
  });
  return found == architectures.end() ? nullptr : found;
}

inline bool is_cpu(const DeviceSpec& device) { return name_key(device.architecture) == "cpu"; }

/// Stands in for a size that is not known. Too large a cache only loosens a bound.
inline constexpr std::int64_t assumed_cache_bytes = std::int64_t{128} << 20;

inline std::int64_t most_cache_bytes(const DeviceSpec& device) {
  const Architecture* const architecture = architecture_of(device);
  return device.cache_bytes.value_or(architecture != nullptr ? architecture->cache_mib << 20
                                                             : assumed_cache_bytes);
}

/// The highest rate for products of "f32", "tf32", "f16" or "bf16". Any of them can also be computed in f32,
/// which may be faster.
inline std::optional<double> peak_for(const DeviceSpec& device, std::string_view precision) {
  std::optional<double> rate;
  if (precision == "f32") rate = device.f32_flops_per_second;
  if (precision == "tf32") rate = device.tf32_flops_per_second;
  if (precision == "f16") rate = device.f16_flops_per_second;
  if (precision == "bf16") {
    const Architecture* const architecture = architecture_of(device);
    rate = device.bf16_flops_per_second;
    if (!rate && device.f16_flops_per_second && architecture != nullptr && architecture->bf16_share > 0)
      rate = architecture->bf16_share * *device.f16_flops_per_second;
  }
  return rate ? std::max(rate, device.f32_flops_per_second) : rate;
}

}  // namespace detail

/// Most figures are second-hand copies of the makers' own.
[[nodiscard]] FLOPWATCH_API std::vector<DeviceSpec> known_devices();

/// The first of `devices` with this name, whatever its case, spacing and hyphens, and with or without its
/// maker and brand: "NVIDIA GeForce RTX 4070" finds "RTX 4070", and never "RTX 4070 Ti".
[[nodiscard]] FLOPWATCH_API std::optional<DeviceSpec> find_device(
    std::string_view name, const std::vector<DeviceSpec>& devices = known_devices());

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/probes/known_devices_impl.hpp"
#endif
