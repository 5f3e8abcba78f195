#pragma once

// Splits a pasted command into words as its shell would, whether that is sh, PowerShell or cmd. Nothing is
// expanded: a word that a shell would fill in is found, so that it can be refused.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/words.hpp"

namespace flopwatch::detail::workload {

inline constexpr std::string_view quotes = "\"'`";

constexpr bool is_in(char character, std::string_view set) {
  return set.find(character) != std::string_view::npos;
}

constexpr bool is_name_character(char character) {
  return is_lower(character) || is_upper(character) || is_digit(character) || character == '_';
}

/// Returns the word from its first `$x`, `${x}`, `$(x)`, `%x%`, `{x}` or backtick on, or nothing.
constexpr std::string_view expansion_in(std::string_view word) {
  const bool ends_braces = word.ends_with('}');
  for (; word.size() > 1; word.remove_prefix(1)) {
    const bool names = is_name_character(word[1]);
    if ((word[0] == '$' && (names || is_in(word[1], "{(@*"))) || word[0] == '`' ||
        (word[0] == '%' && names) || (word[0] == '{' && ends_braces))
      return word;
  }
  return {};
}

inline void require_literal(std::string_view word) {
  if (const std::string_view expansion = expansion_in(word); !expansion.empty())
    definitely_bad(
        in_quotes(expansion),
        " is a shell variable or substitution, which replay does not expand; write its value in its "
        "place, or replay what `bash -x` prints for the script");
}

/// The first command of a text. It ends at a comment, or at an unquoted `;`, `|`, `&` or `)`.
class ShellCommand {
 public:
  explicit ShellCommand(std::string_view text) : rest_(without_blanks(text)) {
    while (!rest_.empty() && !is_at_end()) {
      const bool redirects = take_redirection();
      std::string word = take_word();
      if (!redirects && !word.empty()) words_.push_back(std::move(word));
      skip_blanks();
    }
  }

  /// Without their quotes, and without redirections.
  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }

  /// What follows the command on its line.
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  [[nodiscard]] bool is_at_end() const { return is_in(rest_.front(), "#;|&)") && !rest_.starts_with("&>"); }

  /// A lone backslash is left where the lines of a command were run together.
  void skip_blanks() {
    while (take(rest_, " ") || take(rest_, "\t") || take(rest_, "\\ ")) continue;
  }

  /// Takes `>`, `2>>`, `2>&`, `&>`, PowerShell's `*>` or `<`. Its target comes next.
  bool take_redirection() {
    const std::size_t at = is_in(rest_.front(), "012&*") ? 1 : 0;
    if (at == rest_.size() || !is_in(rest_[at], "<>")) return false;
    rest_.remove_prefix(std::min(rest_.find_first_not_of("<>&", at), rest_.size()));
    skip_blanks();
    return true;
  }

  std::string take_word() {
    std::string word;
    while (!rest_.empty()) {
      const char next = rest_.front();
      // MIOpenDriver has the flag -&.
      if (is_in(next, " \t;|&<>)") && (next != '&' || word != "-")) break;
      rest_.remove_prefix(1);
      if (next == '"' || next == '\'') {
        word += take_until(rest_, {&next, 1});
      } else if (next == '\\' && !rest_.empty() && is_in(rest_.front(), "\"'#&!*$;")) {
        if (rest_.front() != '"') word += rest_.front();  // An escaped quote is that of an inner shell.
        rest_.remove_prefix(1);
      } else {
        word += next;
        if (next == '(' || next == '`') word += take_substitution(next);
      }
    }
    return word;
  }

  /// Takes the text up to and with what closes `opening`.
  std::string_view take_substitution(char opening) {
    const char closing = opening == '(' ? ')' : opening;
    std::size_t length = 0;
    for (int depth = 1; depth > 0 && length < rest_.size(); ++length) {
      if (rest_[length] == closing) {
        --depth;
      } else if (rest_[length] == opening) {
        ++depth;
      }
    }
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return text;
  }

  std::string_view rest_;
  std::vector<std::string> words_;
};

/// Returns `text` up to the end of a quote that `before` opened: that of `sh -c "..."`, of a CSV cell, of a
/// JSON string or of Markdown's code.
inline std::string_view within_quote(std::string_view before, std::string_view text) {
  for (const char quote : quotes) {
    if (!contains(before, {&quote, 1}) || std::ranges::count(before, quote) % 2 == 0 ||
        std::ranges::count(text, quote) % 2 == 0)
      continue;
    std::size_t at = text.find(quote);
    while (at != std::string_view::npos && at + 1 < text.size()) {
      const bool is_doubled = text[at + 1] == quote;
      if (!is_doubled && (at == 0 || text[at - 1] != '\\')) break;
      at = text.find(quote, at + (is_doubled ? 2 : 1));
    }
    if (at == std::string_view::npos) continue;
    if (const std::string_view glued = text.substr(at + 1); glued.starts_with('$'))
      require_literal(first_word(glued));
    text = text.substr(0, at);
    while (text.ends_with("\\n") || text.ends_with("\\r")) text.remove_suffix(2);
  }
  return text;
}

/// A spreadsheet fills a short row with empty cells.
constexpr std::string_view without_empty_cells(std::string_view text) {
  while (!text.empty() && is_in(text.back(), ",; \t")) text.remove_suffix(1);
  return text;
}

}  // namespace flopwatch::detail::workload
