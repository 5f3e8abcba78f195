#pragma once

// The lines of a shell script that name a command without running it, or run one without naming it.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/replay/readers/benchdnn.hpp"
#include "flopwatch/replay/readers/log_line.hpp"

namespace flopwatch::detail::workload {

class ScriptLines {
 public:
  /// Returns whether the line only prints a text or puts it in a variable. A variable that is given one of
  /// the programs is remembered.
  bool is_inert(std::string_view line) {
    if (!contains(line, "=") && !contains(line, "echo") && !contains(line, "printf")) return false;
    for (const std::string_view keyword : {"+ ", "export ", "local ", "readonly ", "set "})
      take(line, keyword);
    const std::string_view name = name_at(line.starts_with('$') ? line.substr(1) : line);
    const bool prints = is_one_of(first_word(line), "echo printf");
    std::string_view value = without_blanks(line.substr(name.size() + (line.starts_with('$') ? 1 : 0)));
    if (!prints && (name.empty() || !take(value, "="))) return false;
    if (value.starts_with("$(") || value.starts_with('`') || contains(line, "[LogCmd")) return false;
    const ShellCommand command(value);
    if ((!prints && command.words().size() > 1) || runs_program(command.rest())) return false;
    constexpr std::size_t most = 64;
    if (!prints && names_program(value) && programs_.size() < most) programs_.emplace_back(name);
    return true;
  }

  /// For a line in no known format. Refuses one that runs a program of ours through a variable.
  void require_no_hidden_command(std::string_view line) const {
    if (!contains(line, "$") && !contains(line, "%") && !contains(line, "`")) return;
    const Words words = words_of(line);
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::string_view word = first_argument(words[i]);
      std::string_view expansion = expansion_in(word);
      if (expansion.empty()) continue;
      expansion.remove_prefix(expansion.starts_with("${") ? 2 : 1);
      if (std::ranges::find(programs_, name_at(expansion)) != programs_.end() ||
          has_bench_arguments(words, i + 1))
        require_literal(word);
    }
  }

 private:
  static std::string_view name_at(std::string_view text) {
    return {text.begin(), std::ranges::find_if_not(text, is_name_character)};
  }

  static bool names_program(std::string_view text) {
    return contains(text, "MIOpenDriver") || contains(text, "rocblas-bench") ||
           contains(text, "hipblaslt-bench") || contains(text, "benchdnn");
  }

  static bool runs_program(std::string_view text) {
    return !text.starts_with('#') && (log_line(text) || benchdnn_command(text));
  }

  /// Whether the words from `first` on start as the arguments of MIOpenDriver, benchdnn or a BLAS's bench do.
  static bool has_bench_arguments(const Words& words, std::size_t first) {
    if (first + 1 >= words.size()) return false;
    std::string_view word = words[first];
    if (word.starts_with("conv")) return miopen_flag_names.is_work(words[first + 1]);
    if (!is_flag(word)) return false;
    constexpr std::size_t enough = 32;
    int sizes = 0;
    for (std::size_t i = first; i < std::min(words.size(), first + enough); ++i) {
      word = words[i];
      if (is_one_of(word, "--conv --ip --matmul") || (word.starts_with("gemm") && words[i - 1] == "-f"))
        return true;
      if (is_flag(word) && is_one_of(blas_flag_names.long_name(word), "sizem sizen sizek")) ++sizes;
    }
    return sizes >= 3;
  }

  std::vector<std::string> programs_;  ///< The names of the variables that hold one.
};

}  // namespace flopwatch::detail::workload
