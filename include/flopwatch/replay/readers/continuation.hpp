#pragma once

// Joins the lines over which a command or a list of options is spread.

#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/replay/readers/benchdnn.hpp"
#include "flopwatch/replay/readers/line_reader.hpp"
#include "flopwatch/replay/readers/prefixes.hpp"

namespace flopwatch::detail::workload {

/// Joins a line that ends in a backslash to the next.
class Continuation {
 public:
  [[nodiscard]] bool is_open() const { return !held_.empty(); }

  void hold(std::string_view line) {
    held_ += line;
    require_short_line(held_.size());
  }

  void hold_without_backslash(std::string_view line) {
    line.remove_suffix(1);
    // A blank before the backslash parts a shell's words, but not the members of a list.
    const std::string_view text = without_blanks(line);
    hold(text.ends_with(',') || text.ends_with('+') ? text : line);
  }

  std::string finish(std::string_view line) {
    hold(line);
    return std::exchange(held_, {});
  }

 private:
  std::string held_;
};

/// Whether a line ends in a blank and the sign by which sh, PowerShell or cmd goes on with the next.
constexpr bool ends_with_continuation_sign(std::string_view text) {
  return text.size() > 1 && is_in(text.back(), "\\`^") && is_in(text[text.size() - 2], blanks);
}

/// Takes off the `> ` or `>> ` with which a shell asks for the rest of a command. Before the name of a file,
/// that is a redirection.
inline std::string_view after_second_prompt(std::string_view text) {
  std::string_view rest = text;
  const std::string_view prompt = take_until(rest, blanks);
  if (!is_one_of(prompt, "> >> More?")) return text;
  rest = without_blanks(rest);
  const Words words = words_of(rest);
  if (prompt == "More?" || words.empty()) return rest;
  const bool goes_on = is_flag(words[0]) || number_in(words[0]) || has_problem_form(words[0]) ||
                       (words.size() > 1 && (is_flag(words[1]) || is_one_of(words[1], "\\ `"))) ||
                       contains(rest, "MIOpenDriver ");
  return goes_on ? rest : text;
}

/// A command as it was pasted: each of its lines may have a logger's prefix or a shell's prompt.
class ContinuedCommand {
 public:
  [[nodiscard]] bool is_open() const { return parts_.is_open(); }

  /// `text` is the line after its prefixes. Returns whether the command goes on after this line.
  bool add(std::string_view line, std::string_view text) {
    std::string_view part = text;
    if (!is_open()) {
      prefixed_ = text != without_blanks(line);
    } else {
      if (text.empty() || text.starts_with('#')) return true;
      // Unless the first part had a prefix, a number at the start of the next is a value.
      part = after_second_prompt(prefixed_ ? text : without_blanks(line));
      if (part.data() != line.data() && is_flag(first_word(part))) parts_.hold(" ");
    }
    const bool goes_on = part.ends_with('\\') || ends_with_continuation_sign(part);
    if (goes_on) {
      parts_.hold_without_backslash(part);
    } else {
      parts_.hold(part);
    }
    return goes_on;
  }

  std::string finish() { return parts_.finish(""); }

 private:
  Continuation parts_;
  bool prefixed_ = false;
};

}  // namespace flopwatch::detail::workload
