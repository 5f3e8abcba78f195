#pragma once

// Undoes what a word processor, a chat or a web page does to a command.

#include <string>
#include <string_view>

#include "flopwatch/replay/readers/shell_words.hpp"

namespace flopwatch::detail::workload {

/// A quick test that spares most lines a copy.
constexpr bool may_have_typography(std::string_view line) {
  return contains(line, "\xc2\xa0") || contains(line, "\xe2");
}

/// Returns the line with ASCII in place of no-break spaces, curly quotes, and dashes that start a word.
inline std::string plain_typography(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const bool starts_word = plain.empty() || is_in(plain.back(), blanks);
    if (take(line, "\xc2\xa0")) {
      plain += ' ';
    } else if (take(line, "\xe2\x80\x9c") || take(line, "\xe2\x80\x9d")) {
      plain += '"';
    } else if (take(line, "\xe2\x80\x98") || take(line, "\xe2\x80\x99")) {
      plain += '\'';
    } else if (starts_word &&
               (take(line, "\xe2\x80\x93") || take(line, "\xe2\x80\x94") || take(line, "\xe2\x88\x92"))) {
      // Such a dash replaces one hyphen or two, and a long flag has two.
      plain += line.size() > 1 && is_lower(line[0]) && is_name_character(line[1]) ? "--" : "-";
    } else {
      plain += line.front();
      line.remove_prefix(1);
    }
  }
  return plain;
}

}  // namespace flopwatch::detail::workload
