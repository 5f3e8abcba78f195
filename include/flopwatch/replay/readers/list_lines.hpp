#pragma once

// The lines of a list that a person keeps: benchdnn's, which may name further files, and our own op text.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/ops/parse.hpp"
#include "flopwatch/replay/readers/continuation.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/log_line.hpp"

namespace flopwatch::detail::workload {

inline constexpr std::size_t deepest_nesting = 16;
inline constexpr Index most_nested_files = 10'000;

/// Such a line is read strictly, so prose that starts with "add" or "pool" must not pass.
inline bool looks_like_op(std::string_view line) {
  static const std::string kinds = kinds_of(parsers_of<BuiltInOps>(), " ");
  const std::string_view kind = take_until(line, blanks);
  if (!is_one_of(kind, kinds)) return false;
  return is_one_of(kind, "matmul conv int4-matmul") || contains(first_word(line), "=") || line.empty();
}

/// Stricter, so that it can take any letter case: a title such as "Conv layers" must not pass.
inline bool is_surely_op(std::string_view line) {
  const std::string kind = lower_case(take_until(line, blanks));
  const std::string first = lower_case(first_word(line));
  const bool has_sizes = (is_matmul_problem(first) && is_digit(first.back())) || has_problem_form(first) ||
                         (contains(first, "=") && !first.starts_with('-'));
  return has_sizes && looks_like_op(concat(kind, ' ', first));
}

/// Takes off a prompt, and the quotes and commas around a cell of a spreadsheet or a string of a program.
inline std::string_view list_text(std::string_view line) {
  line = after_prompt(line);
  const std::string_view text = without_empty_cells(line);
  if (text.size() > 1 && is_in(text.front(), quotes) && text.back() == text.front())
    return without_blanks(text.substr(1, text.size() - 2));
  if (text.size() == line.size()) return text;
  // After an option's value, a comma adds the default to its list.
  return text.substr(text.find_last_of(blanks) + 1).starts_with("--") && contains(text, "=") ? line : text;
}

class ListLines {
 public:
  /// `file` is empty for a stream.
  ListLines(const std::filesystem::path& file, CallCounter& counter, const std::atomic<bool>* stop)
      : counter_(&counter),
        stop_(stop),
        benchdnn_([this](std::string_view path, Index repeats) { include(path, repeats); }) {
    std::error_code ignored;
    open_.push_back(file.empty() ? file : std::filesystem::weakly_canonical(file, ignored));
    folders_.push_back(file.parent_path());
  }
  ListLines(const ListLines&) = delete;
  ListLines& operator=(const ListLines&) = delete;
  ~ListLines() = default;

  /// Whether the line starts as an op or as a line of a batch file does.
  static bool starts_entry(std::string_view line) {
    line = list_text(line);
    return is_benchdnn_word(first_word(line)) || looks_like_op(line) || is_surely_op(line);
  }

  static bool takes(std::string_view line) { return starts_entry(line) || benchdnn_command(line); }

  void read(std::string_view line, Index repeats) {
    const std::string_view text = list_text(line);
    if (benchdnn_command(line) || is_benchdnn_word(first_word(text))) {
      read_benchdnn(benchdnn_command(line) ? line : text, repeats);
      return;
    }
    const auto parse = [&] {
      const Words words = words_of(text);
      for (const std::string_view word : words) require_literal(word);
      const Op op = parse_op(lower_case(join(words, " ")));
      return Calls{
          {.op = op, .batch_axis = op.as<Conv>() != nullptr ? BatchAxis::images : BatchAxis::unknown}};
    };
    counter_->add(text, parse, repeats);
  }

 private:
  void read_benchdnn(std::string_view line, Index repeats) {
    const std::optional<std::string_view> arguments = benchdnn_command(line);
    if (!arguments) {
      benchdnn_.read_line(line, *counter_, repeats);
      return;
    }
    if (benchdnn_command(*arguments)) refuse_two_calls();
    const std::string_view before = line.substr(0, to_size(arguments->data() - line.data()));
    const std::string_view text = line.substr(before.size());
    benchdnn_.read_command(ShellCommand(without_empty_cells(within_quote(before, text))), *counter_, repeats);
  }

  /// Beside the file that names it, then beside those that led there, then in the working folder.
  [[nodiscard]] std::filesystem::path locate(const std::filesystem::path& name) const {
    std::error_code ignored;
    for (std::size_t i = folders_.size(); i-- > 0;) {
      if (std::filesystem::exists(folders_[i] / name, ignored)) return folders_[i] / name;
    }
    return name;
  }

  void include(std::string_view name, Index repeats) {
    if (name.empty() || contains(name, {"\0", 1})) throw MissingBatchFile();
    if (open_.size() > deepest_nesting)
      definitely_bad("--batch nests deeper than the limit of ", deepest_nesting);
    if (++files_ > most_nested_files)
      definitely_bad("--batch reads more files than the limit of ", most_nested_files);
    const std::filesystem::path path = locate(name);
    std::ifstream file = open_regular_file(path);
    std::error_code ignored;
    const std::filesystem::path identity = std::filesystem::weakly_canonical(path, ignored);
    if (std::ranges::find(open_, identity) != open_.end())
      definitely_bad("--batch makes a cycle: ", quoted_path(path), " includes itself");
    open_.push_back(identity);
    folders_.push_back(path.parent_path());
    LineReader lines(file, stop_);
    in_context([&] { return concat(printable(path.string()), ':', lines.number()); },
               [&] { read_nested(lines, repeats); });
    open_.pop_back();
    folders_.pop_back();
  }

  void read_nested(LineReader& lines, Index repeats) {
    Continuation continuation;
    while (const std::optional<Line> line = lines.next()) {
      benchdnn_.expand(1 + (std::ssize(line->text) / 256));
      const std::string_view text = without_blanks(line->text);
      if (text.empty() || text.starts_with('#')) continue;
      if (text.ends_with('\\')) {
        continuation.hold_without_backslash(text);
      } else {
        read_benchdnn(continuation.finish(text), repeats);
      }
    }
    read_benchdnn(continuation.finish(""), repeats);
  }

  CallCounter* counter_;
  const std::atomic<bool>* stop_;
  Benchdnn benchdnn_;
  std::vector<std::filesystem::path> open_;
  std::vector<std::filesystem::path> folders_;
  Index files_ = 0;
};

}  // namespace flopwatch::detail::workload
