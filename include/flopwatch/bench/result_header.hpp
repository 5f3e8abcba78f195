#pragma once

// The fields that say what a result is of, and where it was taken.

#include <algorithm>
#include <chrono>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/device/backend.hpp"
#include "flopwatch/harness/measure.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The op's text without its element type, which a result has a field for.
inline std::string op_name(const Op& op) {
  std::string name = op.text();
  for (const std::string& field : {concat(" dtype=", name_of(op.dtype())), std::string(" math=tf32")}) {
    if (const std::size_t at = name.find(field); at != std::string::npos) name.erase(at, field.size());
  }
  return name;
}

/// The maker of each product's kernel, once: "cudnn, flopwatch".
inline std::string product_makers(const std::vector<ProfileRow>& rows) {
  std::set<std::string> makers;
  for (const ProfileRow& row : rows) {
    if (row.flops) makers.insert(row.maker.empty() ? row.implementation : row.maker);
  }
  return join(makers, ", ");
}

/// The id holds the batch and the settings, so those must be set by now. It starts with `id_name`, if there
/// is one.
inline void set_header(Result& result, const std::string& name, std::string_view dtype,
                       const DeviceInfo& info, std::string_view id_name = {}) {
  result.name = name;
  result.dtype = dtype;
  set_device(result, info);
  result.device_memory_bytes = info.memory_bytes;
  result.device_cache_bytes = info.cache_bytes;
  result.emulated = std::ranges::any_of(info.emulated, [&](DType type) { return name_of(type) == dtype; });
  result.settings.insert(info.settings.begin(), info.settings.end());
  result.id = make_id(id_name.empty() ? name : id_name, result);
  result.warnings.append(info.warnings);
}

}  // namespace flopwatch::detail
