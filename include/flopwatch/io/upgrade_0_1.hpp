#pragma once

// Release 0.1 stated some facts only in the wording of a result. This reads them into the fields that hold
// them now.

#include <string>
#include <utility>

#include "flopwatch/core/result.hpp"

namespace flopwatch::detail {

/// Returns the type that a kernel of 0.1 multiplied in, or nothing if its name does not tell.
inline std::string arithmetic_by_name(const Result& result) {
  const std::string& kernel = result.implementation;
  if (kernel.starts_with("flopwatch int4:")) return "int8";
  const bool ours = kernel.starts_with("flopwatch ") || kernel.starts_with("reference");
  const bool narrow = kernel.starts_with("flopwatch matrix") || kernel.starts_with("flopwatch dot");
  return result.dtype != "f64" && ((ours && !narrow) || kernel.ends_with(", in f32")) ? "f32" : "";
}

/// Changes nothing in a result that has those fields.
inline void upgrade_from_0_1(Result& result) {
  if (result.arithmetic.empty() && !result.cache.empty()) result.arithmetic = arithmetic_by_name(result);
  if (result.versus && result.versus->baseline.ends_with(", timed apart")) result.versus->paired = false;
  Warnings coded;
  for (const std::string& sentence : result.warnings) {
    const WarningCode code = result.warnings.code_of(sentence);
    coded.add(code == WarningCode::other && sentence.starts_with("threads waited ")
                  ? WarningCode::busy_machine
                  : code,
              sentence);
  }
  result.warnings = std::move(coded);
}

}  // namespace flopwatch::detail
