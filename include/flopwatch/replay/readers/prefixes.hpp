#pragma once

// What stands before a line's own text.

#include <string_view>

#include "flopwatch/replay/readers/words.hpp"

namespace flopwatch::detail::workload {

/// Takes off what launchers and loggers put before a line: `[rank0]:`, `[1,0]<stdout>:`, `(Worker pid=7)`,
/// `3:`, `node-1 |`, a date or a time.
inline std::string_view after_prefixes(std::string_view text) {
  for (;;) {
    text = without_blanks(text);
    std::string_view rest = text;
    if (text.starts_with('[') || text.starts_with('(')) {
      take_until(rest, "])");
      if (rest.starts_with("# ")) return text;  // The prompt `[root@node dir]#` starts no comment.
      for (const std::string_view tail : {"<stdout>", "<stderr>", ":"}) take(rest, tail);
    } else {
      const std::string_view word = take_until(rest, blanks);
      const bool is_stamp = word.find_first_not_of("0123456789-+:.,/TZ|") == std::string_view::npos;
      const bool is_rank = word.ends_with(':') && word.find_first_of(digits) != std::string_view::npos &&
                           !word.starts_with('-');
      const bool is_level = is_one_of(word, "INFO DEBUG INFO: DEBUG:");
      if (!is_stamp && !is_rank && !is_level && !without_blanks(rest).starts_with("| ")) return text;
    }
    if (rest.empty() || text.starts_with('#')) return text;
    text = rest;
  }
}

/// Takes off a bare prompt, or the bullet of a list.
inline std::string_view after_prompt(std::string_view text) {
  std::string_view rest = text;
  return is_one_of(take_until(rest, blanks), "$ % > PS> *") ? without_blanks(rest) : text;
}

}  // namespace flopwatch::detail::workload
