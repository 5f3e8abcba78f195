#pragma once

// The flags of a logged command line.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/shell_words.hpp"

namespace flopwatch::detail::workload {

/// The line from the end of `program` on, or nothing if it does not name that program before a text for
/// which `are_arguments` holds.
inline std::optional<std::string_view> after_program(std::string_view line, std::string_view program,
                                                     bool (*are_arguments)(std::string_view)) {
  // A folder, or a file that grep names, may be called after it too.
  for (std::size_t at = line.find(program); at != std::string_view::npos; at = line.find(program)) {
    line.remove_prefix(at + program.size());
    if (!take(line, ".exe")) take(line, ".EXE");
    if (!take(line, "\"")) take(line, "'");
    if (!take(line, " ") && !take(line, "\t")) continue;
    line = without_blanks(line);
    while (take(line, "\\ ")) line = without_blanks(line);
    if (are_arguments(line)) return line;
  }
  return std::nullopt;
}

/// A negative number is none.
constexpr bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !is_digit(word[1]) && word[1] != '.' && word != "-inf" &&
         word != "-nan";
}

/// The first word of a program's arguments, without quotes around it.
constexpr std::string_view first_argument(std::string_view text) {
  std::string_view word = first_word(text);
  if (!take(word, "\"")) take(word, "'");
  return take_until(word, "\"'");
}

/// What one program calls its flags. Each is a list with spaces between its members.
struct FlagNames {
  std::string_view short_names;  ///< Such as "n:batchsize c:in_channels".
  std::string_view work;         ///< The long names of those that bear on the op.
  std::string_view other;        ///< Those that only say how to run or check it.

  /// The long name, without dashes, of a word such as `-n`, `--batchsize` or `--batchsize=8`.
  [[nodiscard]] std::string_view long_name(std::string_view word) const {
    const bool is_long = take(word, "--") || !take(word, "-");
    const std::string_view name = take_until(word, "=");
    for (std::string_view pairs = short_names; !is_long && name.size() == 1 && !pairs.empty();) {
      std::string_view pair = take_until(pairs, " ");
      if (take_until(pair, ":") == name) return pair;
    }
    return name;
  }

  [[nodiscard]] bool is_work(std::string_view word) const {
    return is_flag(word) && is_one_of(long_name(word), work);
  }
};

/// Each is kept under its long name, without dashes.
class CommandFlags {
 public:
  explicit CommandFlags(const FlagNames& names) : names_(names) {}

  /// The flags end where a shell's command would.
  CommandFlags(std::string_view text, const FlagNames& names) : names_(names) {
    const ShellCommand command(text);
    bool awaits_value = false;
    for (std::string_view word : command.words()) {
      if (is_flag(word)) {
        awaits_value = !contains(word, "=");
        const std::string_view name = names.long_name(take_until(word, "="));
        add(name, word);
      } else if (std::exchange(awaits_value, false)) {
        set_last_value(word);
      } else {
        require_literal(word);
        bad_input(in_quotes(word), " follows no flag");
      }
    }
  }

  void add(std::string_view name, std::string_view value) {
    constexpr std::size_t most = 1000;
    if (flags_.size() == most) bad_input("the line has more than ", most, " flags");
    require_literal(name);
    flags_.emplace_back(name, "");
    set_last_value(value);
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(flags_, name, &Flag::first) != flags_.end();
  }

  /// For a flag that is a switch in one version or format, and has a value in another.
  [[nodiscard]] bool is_on(std::string_view name) const {
    return std::ranges::any_of(flags_, [&](const Flag& flag) {
      return flag.first == name && !is_one_of(lower_case(flag.second), "0 false");
    });
  }

  [[nodiscard]] std::string_view text(std::string_view name, std::string_view otherwise = {}) const {
    std::optional<std::string_view> found;
    for (const auto& [own, value] : flags_) {
      if (own != name) continue;
      if (value.empty()) bad_input("--", name, " needs a value");
      if (found && found != value)
        bad_input("--", name, " is given as ", in_quotes(*found), " and as ", in_quotes(value));
      found = value;
    }
    return found.value_or(otherwise);
  }

  /// The value in lower case.
  [[nodiscard]] std::string keyword(std::string_view name, std::string_view otherwise = {}) const {
    return lower_case(text(name, otherwise));
  }

  template <class Number = Index>
  [[nodiscard]] Number number(std::string_view name, std::type_identity_t<Number> otherwise) const {
    const std::string_view value = text(name);
    if (value.empty()) return otherwise;
    return in_context([&] { return concat("--", name); }, [&] { return parse_number<Number>(value); });
  }

  /// The names that the program is not known to have.
  [[nodiscard]] Words unknown() const {
    Words names;
    for (const auto& [name, value] : flags_) {
      if (!is_one_of(name, names_.work) && !is_one_of(name, names_.other)) names.emplace_back(name);
    }
    return names;
  }

 private:
  using Flag = std::pair<std::string, std::string>;

  /// After a switch, a variable could stand for further flags. After these it is a value that is not read.
  void set_last_value(std::string_view value) {
    if (!is_one_of(flags_.back().first, "iter iters cold_iters device solution solution_index"))
      require_literal(value);
    flags_.back().second = value;
  }

  FlagNames names_;
  std::vector<Flag> flags_;
};

}  // namespace flopwatch::detail::workload
