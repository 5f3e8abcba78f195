#pragma once

// Counts the calls in the lines that libraries log.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/log_line.hpp"
#include "flopwatch/replay/readers/nested_calls.hpp"

namespace flopwatch::detail::workload {

/// Equal for commands that differ only in a scale, as those of an optimizer do from step to step.
inline std::string command_key(const LogLine& line) {
  std::string key = concat(static_cast<int>(line.logger), line.text);
  if (line.logger == Logger::miopen) return key;
  for (const std::string_view flag : {" --alpha ", " --beta "}) {
    const std::size_t at = key.find(flag);
    if (at == std::string::npos) continue;
    const std::size_t start = at + flag.size();
    const std::size_t length = std::min(key.find(' ', start), key.size()) - start;
    const std::optional<double> scale = number_in(std::string_view(key).substr(start, length));
    if (scale && *scale != 0 && *scale != 1) key.replace(start, length, "2");
  }
  return key;
}

/// Whether a line could be the rest of a command. One that `is_whole` needs no more, so the line must then
/// start with a flag that bears on the op.
inline bool could_go_on(std::string_view line, const FlagNames& names, bool is_whole) {
  if (is_whole) return names.is_work(first_word(line));
  const Words words = words_of(line);
  if (words.empty()) return false;
  const std::string_view flag = words.size() > 1 && number_in(words[0]) ? words[1] : words[0];
  if (is_flag(flag) && flag.find_first_of("=:>") == std::string_view::npos && flag.back() != '-') return true;
  return std::ranges::count_if(words, [&](std::string_view word) { return names.is_work(word); }) >
         (is_flag(words[0]) ? 0 : 1);
}

/// Whether a command goes as far as the last flag that its library logs and that changes the op.
inline bool reaches_its_end(const LogLine& line) {
  const std::string_view text = line.text;
  if (line.logger == Logger::miopen && !text.starts_with("conv")) return true;
  if (line.logger == Logger::miopen) return contains(text, " -F ") || contains(text, " --forw ");
  if (line.logger == Logger::hipblaslt) return contains(text, " --compute_type ");
  if (!contains(text, "gemm")) return contains(text, " -r ") || contains(text, "_type ");
  if (contains(text, "_ex")) return contains(text, " --compute_type ");
  return contains(text, contains(text, "batched") ? " --batch_count " : " --ldc ");
}

/// The whole number that a line starts with, or nothing.
inline std::string_view leading_number(std::string_view line) {
  const std::string_view word = first_word(line);
  return std::ranges::all_of(word, is_digit) ? word : std::string_view();
}

/// GNU's `uniq -c` puts a count at the right of seven columns, as no logger does with a rank or a time.
inline std::optional<Index> uniq_count(std::string_view line) {
  const std::string_view number = leading_number(line);
  constexpr std::size_t width = 7;
  if (number.empty() || number.front() == '0' || line.front() != ' ' || line.size() <= width ||
      line.find_first_not_of(' ') + number.size() != width || line[width] != ' ')
    return std::nullopt;
  return parse_number<Index>(number);
}

class LogLines {
 public:
  [[nodiscard]] Index searches() const { return searches_; }

  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> all;
    if (counted_) all.emplace_back("the numbers before its lines were taken as the counts of `uniq -c`");
    if (numbered_)
      all.emplace_back("numbers before its lines were taken as ranks or times, and not as counts");
    if (unended_) all.emplace_back("the last line has no line break, so its last number may have been cut");
    if (searches_ > 0)
      all.push_back(concat("MIOpen's searches for a kernel are not work; it logged ", searches_));
    if (nested_ > 0)
      all.push_back(
          concat("GEMMs that a library logged as its part of another's call, and that are not "
                 "counted again: ",
                 nested_));
    if (profiled_ > 0)
      all.push_back(
          concat("entries of a profile that repeat logged commands, and are not counted again: ", profiled_));
    return all;
  }

  /// How many times a line stands, by the number before it.
  Index repeats_of(std::string_view line) {
    const std::optional<Index> count = uniq_count(line);
    counted_ = counted_ || count;
    numbered_ = numbered_ || (!count && !leading_number(line).empty());
    return count.value_or(1);
  }

  void read(LogLine line, bool ended, CallCounter& counter) {
    const std::string_view before = line.before();
    const std::string_view all_after = line.text;
    require_no_call(before.substr(0, before.size() - 1));
    if (!line.is_command()) require_no_call(all_after);
    const Index repeats = repeats_of(line.whole);
    if (!line.is_profile) line.text = without_empty_cells(within_quote(before, all_after));
    if (line.is_command() && line.text.size() < all_after.size()) require_no_call(before_comment(all_after));
    last_command_.reset();
    if (is_echo(line)) return;
    if (line.is_command()) {
      read_command(line, ended, repeats, counter);
    } else if (line.is_profile) {
      read_profile(line, repeats, counter);
    } else {
      read_verbose_line(line.whole, line.text, repeats, counter);
      unended_ = !ended;
    }
  }

  /// For each line that is not a library's.
  void pass(std::string_view line) {
    if (line.empty() || !last_command_) return;
    const LastCommand last = *std::exchange(last_command_, std::nullopt);
    if (could_go_on(line, last.names, last.is_whole))
      definitely_bad(
          "this seems to go on with the command before it; join them, or end that with a backslash");
  }

 private:
  struct LastCommand {
    FlagNames names;
    bool is_whole = false;
  };

  /// What a command and a profile's entry for the same call have in common.
  using Signature = std::tuple<Logger, std::string, Index, Index, Index, Index>;

  static Signature signature(Logger logger, const Call& call) {
    const Matmul* const op = call.op ? call.op->as<Matmul>() : nullptr;
    if (op != nullptr) return {logger, "", op->m, op->n, op->k, op->batch};
    return {logger, call.name, 0, 0, 0, 0};
  }

  static std::string_view before_comment(std::string_view text) { return text.substr(0, text.find(" #")); }

  /// MIOpenDriver first prints its own arguments, so a copy of a terminal has each command twice.
  bool is_echo(const LogLine& line) {
    if (line.logger != Logger::miopen || contains(line.before(), "[LogCmd")) return false;
    const bool is_bare = line.before() == "MIOpenDriver ";
    if (!is_bare) typed_ = line.text;
    if (!is_bare || typed_.empty()) return false;
    const std::string typed = std::exchange(typed_, {});
    return ShellCommand(typed).words() == ShellCommand(line.text).words();
  }

  void read_command(const LogLine& line, bool ended, Index repeats, CallCounter& counter) {
    // Every flag has a default, so a command that was cut would pass for another.
    bool& is_logged = logged_.at(static_cast<std::size_t>(line.logger));
    const bool is_whole = reaches_its_end(line);
    const bool by_miopen = contains(line.before(), "[LogCmd");
    const bool is_search = by_miopen && contains(line.before(), "[LogCmdFindConvolution]");
    // MIOpen logs -g after all other sizes, so a line that has it and has ended lacks at most the pass.
    const bool lacks_sizes = by_miopen && (!ended || !contains(line.text, " -g "));
    if (!is_whole && ((is_logged && !ended) || lacks_sizes))
      bad_input("it ends sooner than a logged command does");
    bool is_new = false;
    const auto parse = [&]() -> Calls {
      require_no_call(before_comment(line.text));
      constexpr std::size_t logged_words = 24;
      is_logged = is_logged || (is_whole && words_of(line.text).size() >= logged_words);
      is_new = true;
      if (line.logger == Logger::miopen) return miopen_calls(line.text);
      return {line.logger == Logger::rocblas ? rocblas_call(line.text) : hipblaslt_call(line.text)};
    };
    const auto is_work = [&](const Call& call, Index count) {
      if (by_miopen) inner_.expect_from_miopen(call, count, is_search);
      if (line.logger == Logger::miopen) return !is_search;
      if (is_new) commanded_.insert(signature(line.logger, call));
      return !is_nested(line, call, count);
    };
    counter.add_if(command_key(line), parse, is_work, repeats);
    if (is_search) searches_ += repeats;
    last_command_ = {line.flag_names(), is_whole};
    unended_ = !ended && is_logged;
  }

  bool is_nested(const LogLine& line, const Call& call, Index count) {
    // rocBLAS calls hipBLASLt through its C++ API.
    const bool may_serve_rocblas =
        line.logger == Logger::hipblaslt && contains(line.text, "--api_method cpp");
    const bool is_inner = inner_.take(call, count, may_serve_rocblas);
    if (is_inner) nested_ = sum({nested_, count});
    if (line.logger == Logger::rocblas) inner_.expect_from_rocblas(call, count);
    return is_inner;
  }

  /// A library that logs both ways writes its profile last, when the program ends.
  void read_profile(const LogLine& line, Index repeats, CallCounter& counter) {
    const auto parse = [&]() -> Calls {
      return {line.logger == Logger::rocblas ? rocblas_profile_call(line.text)
                                             : hipblaslt_profile_call(line.text)};
    };
    const auto is_work = [&](const Call& call, Index) {
      const bool is_repeated = commanded_.contains(signature(line.logger, call));
      if (is_repeated) ++profiled_;
      return !is_repeated;
    };
    counter.add_if(concat("profile", static_cast<int>(line.logger), line.text), parse, is_work, repeats);
  }

  std::array<bool, 4> logged_{};  ///< Whether that program's commands are as long as a library writes them.
  NestedCalls inner_;
  std::set<Signature> commanded_;
  std::string typed_;  ///< The arguments of the last command of MIOpenDriver that was typed.
  std::optional<LastCommand> last_command_;  ///< If the line before was a command.
  Index searches_ = 0;
  Index nested_ = 0;
  Index profiled_ = 0;
  bool counted_ = false;
  bool numbered_ = false;
  bool unended_ = false;
};

}  // namespace flopwatch::detail::workload
