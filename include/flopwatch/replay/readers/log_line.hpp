#pragma once

// Tells a line that a library logged by a word of its own, wherever in the line that stands.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/replay/readers/blas_profile.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/dnnl_verbose.hpp"
#include "flopwatch/replay/readers/miopen_driver.hpp"

namespace flopwatch::detail::workload {

enum class Logger : std::uint8_t { onednn, miopen, rocblas, hipblaslt };

struct LogLine {
  Logger logger = Logger::onednn;
  std::string_view whole;
  std::string_view text;  ///< What follows the logger's word, or the brace of a profile's entry.
  bool is_profile = false;

  [[nodiscard]] std::string_view before() const {
    return whole.substr(0, to_size(text.data() - whole.data()));
  }
  [[nodiscard]] bool is_command() const { return logger != Logger::onednn && !is_profile; }
  [[nodiscard]] const FlagNames& flag_names() const {
    return logger == Logger::miopen ? miopen_flag_names : blas_flag_names;
  }
};

inline std::optional<LogLine> log_line(std::string_view line) {
  if (const auto text = after_verbose_marker(line)) return LogLine{Logger::onednn, line, *text};
  if (const auto text = miopen_command(line)) return LogLine{Logger::miopen, line, *text};
  if (const auto text = blas_command(line, "rocblas-bench")) return LogLine{Logger::rocblas, line, *text};
  if (const auto text = blas_command(line, "hipblaslt-bench")) return LogLine{Logger::hipblaslt, line, *text};
  if (const auto text = profile_entry(line, "rocblas_function:"))
    return LogLine{Logger::rocblas, line, *text, true};
  if (const auto text = profile_entry(line, "function: matmul"); text && contains(*text, "M:"))
    return LogLine{Logger::hipblaslt, line, *text, true};
  return std::nullopt;
}

[[noreturn]] inline void refuse_two_calls() {
  bad_input("two calls share this line; put a line break between them");
}

/// For what stands before or after a call. Else one of the two would be lost, or lend its sizes to the other.
inline void require_no_call(std::string_view text) {
  if (log_line(text)) refuse_two_calls();
}

/// For a line in no known format. Refuses one that was a library's before an editor or a spreadsheet
/// changed it, since its work would be lost.
inline void require_no_altered_call(std::string_view line) {
  const std::string lower = lower_case(line);
  if (!contains(lower, "miopendriver") && !contains(lower, "-bench") && !contains(lower, "_")) return;
  for (const std::string_view name : {"MIOpenDriver", "rocblas-bench", "hipblaslt-bench", "onednn_verbose",
                                      "dnnl_verbose", "mkldnn_verbose", "rocblas_function"}) {
    const std::size_t at = lower.find(lower_case(name));
    if (at == std::string::npos) continue;
    const std::string_view written = line.substr(at, name.size());
    const std::string_view after = std::string_view(lower).substr(at + name.size());
    const bool is_verbose = name.ends_with("_verbose");
    if (is_verbose && !contains(after, "exec")) continue;
    if (log_line(concat(line.substr(0, at), name, after)) && written != name)
      definitely_bad(in_quotes(written), " must be written ", name,
                     "; keep the letter case of the whole line");
    if (is_verbose && written == name && contains(after, "src"))
      bad_input(
          "oneDNN writes bare commas between its fields, and this line has other separators or quotes; "
          "use the log as it was written");
    if (name == "rocblas_function" && after.starts_with(':'))
      bad_input("each entry of a profile must be on one line, in braces, as ROCBLAS_LAYER=4 writes it");
  }
}

}  // namespace flopwatch::detail::workload
