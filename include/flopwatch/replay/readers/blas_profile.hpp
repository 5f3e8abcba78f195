#pragma once

// The profiles of ROCBLAS_LAYER=4 and HIPBLASLT_LOG_MASK=64, which the bench programs read with --yaml too.
// Each line is a flat YAML mapping: `- { rocblas_function: "rocblas_sgemm", M: 8, ..., call_count: 7 }`.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/replay/readers/blas_bench.hpp"

namespace flopwatch::detail::workload {

/// What follows the line's opening brace, or nothing if that does not have `marker` in it.
inline std::optional<std::string_view> profile_entry(std::string_view line, std::string_view marker) {
  const std::size_t brace = line.find('{');
  if (brace == std::string_view::npos || !contains(line.substr(brace), marker)) return std::nullopt;
  return line.substr(brace + 1);
}

inline CommandFlags profile_flags(std::string_view entry) {
  if (!contains(entry, "}")) bad_input("this entry of a profile has no closing brace; keep each on one line");
  entry = take_until(entry, "}");
  if (contains(entry, "["))
    bad_input("this entry of a profile has a list of values; write an entry for each of them");
  CommandFlags flags(blas_flag_names);
  while (!without_blanks(entry).empty()) {
    std::string_view value = without_blanks(take_until(entry, ","));
    if (!contains(value, ":")) bad_input(in_quotes(value), " in a profile is not `key: value`");
    const std::string_view key = without_blanks(take_until(value, ":"));
    if (is_one_of(key, "m n k")) bad_input(in_quotes(key), " is not a key of a profile; write M, N and K");
    value = without_blanks(value);
    while (take(value, "\"") || take(value, "'")) continue;
    flags.add(is_one_of(key, "M N K") ? "size" + lower_case(key) : std::string(key),
              take_until(value, "\"'"));
  }
  return flags;
}

/// An entry that a person wrote has no count, and stands for one call.
inline Call with_call_count(Call call, const CommandFlags& flags) {
  call.count = flags.number("call_count", 1);
  require_positive("call_count", call.count);
  return call;
}

inline void require_profile_types(const CommandFlags& flags) {
  if (!flags.has("a_type") || !flags.has("b_type"))
    bad_input("this entry of a profile needs a_type and b_type, since its function names no type");
}

inline Call rocblas_profile_call(std::string_view entry) {
  const CommandFlags flags = profile_flags(entry);
  const std::string function = flags.keyword("rocblas_function");
  if (contains(function, "gemm") && contains(function, "_ex")) require_profile_types(flags);
  return with_call_count(rocblas_call(function, flags), flags);
}

inline Call hipblaslt_profile_call(std::string_view entry) {
  const CommandFlags flags = profile_flags(entry);
  require_profile_types(flags);
  return with_call_count(hipblaslt_call(flags), flags);
}

}  // namespace flopwatch::detail::workload
