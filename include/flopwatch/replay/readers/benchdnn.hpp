#pragma once

// benchdnn's batch files: options, which hold until they are changed, and problems.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/benchdnn_problem.hpp"
#include "flopwatch/replay/readers/call_counter.hpp"
#include "flopwatch/replay/readers/command_flags.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"

namespace flopwatch::detail::workload {

inline constexpr Index most_combinations = 10'000;
inline constexpr Index most_expanded = 1'000'000;

inline constexpr std::string_view benchdnn_drivers =
    "conv deconv ip matmul shuffle reorder bnorm gnorm lnorm rnn softmax pool prelu sum eltwise concat lrn "
    "binary resampling reduction sdpa zeropad brgemm graph";
/// A list on any of these multiplies each problem.
inline constexpr std::string_view benchdnn_work_options =
    "dir dt cfg bia-dt bia_dt bia_mask stag wtag dtag strides alg mb runtime_dims_masks encoding grouped";
inline constexpr std::string_view benchdnn_other_options =
    "allow-enum-tags-only allow-unimpl attr-same-pd-check buffer-prefix canonical check-ref-impl cold-cache "
    "cpu-isa-hints ctx-exe ctx-init engine execution-mode fast-ref fast-ref-gpu fix-times-per-prb "
    "global-impl global-skip-impl impl max-ms-per-prb mem-check memory-kind mode mode-modifier num-streams "
    "perf-template repeats-per-prb skip-impl start stream-kind summary verbose";

inline bool is_matmul_problem(std::string_view word) {
  const std::size_t at = word.find_first_not_of(digits);
  return at != 0 && at != std::string_view::npos && word[at] == 'x';
}

/// Starts with a key and its number, and goes on with more.
inline bool is_keyed_problem(std::string_view word) {
  const std::size_t number = word.find_first_of("-0123456789");
  return number != std::string_view::npos &&
         is_one_of(word.substr(0, number),
                   "g mb ic oc id ih iw od oh ow kd kh kw sd sh sw pd ph pw dd dh dw") &&
         word.find_first_not_of("-0123456789", number) != std::string_view::npos;
}

/// Tells a problem from prose, even where it is in capitals or has a shell's variables for its numbers.
inline bool has_problem_form(std::string_view word) {
  const std::string text = lower_case(word);
  const auto has_key = [&](std::string_view key) {
    const std::size_t at = std::min(text.find(key), text.size()) + key.size();
    return at < text.size() && (is_digit(text[at]) || is_in(text[at], "$%"));
  };
  if (contains(text.substr(0, text.find('n')), "/") || contains(text, "=")) return false;
  if (has_key("ic") && has_key("oc")) return true;
  return has_key("x") && contains(text, ":") && (is_matmul_problem(text) || is_in(text.front(), "$%"));
}

inline bool is_benchdnn_option(std::string_view name) {
  return is_one_of(name, "batch reset match") || name.starts_with("attr-") ||
         is_one_of(name, benchdnn_drivers) || is_one_of(name, benchdnn_work_options) ||
         is_one_of(name, benchdnn_other_options);
}

/// Whether a word is an option or a problem.
inline bool is_benchdnn_word(std::string_view word) {
  if (word.size() > 2 && take(word, "--"))
    return is_lower(word.front()) || is_benchdnn_option(lower_case(take_until(word, "=")));
  return is_matmul_problem(word) || is_keyed_problem(word) || has_problem_form(word);
}

/// The arguments, or nothing if the line is no command of benchdnn. Anything may stand before the program.
inline std::optional<std::string_view> benchdnn_command(std::string_view line) {
  if (!contains(line, "benchdnn")) return std::nullopt;
  return after_program(line.substr(0, line.find(" #")), "benchdnn", [](std::string_view arguments) {
    const std::string_view first = first_argument(arguments);
    return first != "--help" &&
           (is_benchdnn_word(first) || first.starts_with("-v") || !expansion_in(first).empty());
  });
}

/// The state of one batch file and those that it includes.
class Benchdnn {
 public:
  using Include = std::function<void(std::string_view path, Index repeats)>;

  explicit Benchdnn(Include include) : include_(std::move(include)) {}

  /// Reads a line of a batch file. Its problems, and those of the files that it names, count `repeats` times.
  void read_line(std::string_view line, CallCounter& counter, Index repeats) {
    for (const std::string_view word : words_of(line)) read_word(word, counter, repeats);
  }

  /// Reads the arguments of a command, to which no earlier option applies.
  void read_command(const ShellCommand& command, CallCounter& counter, Index repeats) {
    start("");
    for (const std::string& word : command.words()) read_word(word, counter, repeats);
  }

  /// Counts work that costs the reader time but takes no room in the file.
  void expand(Index amount) {
    expanded_ += amount;
    if (expanded_ > most_expanded)
      definitely_bad("lists and nested files expand to more than the limit of ", most_expanded,
                     " problems and lines");
  }

 private:
  [[nodiscard]] bool is_other_driver() const {
    return !driver_.empty() && !is_one_of(driver_, "conv deconv ip matmul");
  }

  void start(std::string driver) {
    driver_ = std::move(driver);
    options_.clear();
    match_.clear();
    key_.clear();
  }

  void read_word(std::string_view word, CallCounter& counter, Index repeats) {
    if (take(word, "--")) {
      read_option(word, repeats);
    } else if (!word.starts_with("-v")) {
      read_problem(word, counter, repeats);
    }
  }

  void read_option(std::string_view value, Index repeats) {
    const std::string_view written = take_until(value, "=");
    require_literal(written);
    std::string name = lower_case(written);
    if (name == "batch") {
      require_literal(value);
      include_(value, repeats);
    } else if (name == "reset") {
      start(driver_);
    } else if (value.empty() && is_one_of(name, benchdnn_drivers)) {
      start(name);
    } else if (is_other_driver() || is_one_of(name, benchdnn_other_options)) {
      return;
    } else if (name == "match") {
      set_match(value);
    } else if (is_one_of(name, benchdnn_work_options) || name.starts_with("attr-")) {
      if (name == "cfg") name = "dt";
      if (name == "bia_dt") name = "bia-dt";
      in_context([&] { return concat("--", excerpt(name)); }, [&] { set_option(name, value); });
    } else {
      bad_input(
          "benchdnn has no option ", in_quotes(concat("--", written)),
          value.empty() ? "; if it is another program's, join this line to that program's command" : "");
    }
  }

  void set_match(std::string_view pattern) {
    take(pattern, ".*");
    if (pattern.ends_with(".*")) pattern.remove_suffix(2);
    if (pattern.find_first_of("\\.*+?[](){}|^$") != std::string_view::npos)
      bad_input("--match may only be plain text here, with .* around it, and not ", in_quotes(pattern));
    match_ = pattern;
  }

  void set_option(const std::string& name, std::string_view list) {
    key_.clear();
    options_.erase(name);
    if (list.empty()) return;
    constexpr std::size_t most_options = 64;
    if (options_.size() == most_options) bad_input("more than ", most_options, " options are set");
    require_literal(list);
    // Capitals mean something only in the tag of a blocked layout, which has the size of its blocks too.
    const bool keeps_case = name == "dir" || (name.ends_with("tag") && std::ranges::any_of(list, is_digit));
    const std::string text = keeps_case ? std::string(list) : lower_case(list);
    const Words values = split(text, ",");
    if (is_one_of(name, "dir dt mb")) {
      for (const std::string_view value : values) benchdnn_primitive({{name, value}}, true);
    }
    options_[name].assign(values.begin(), values.end());
  }

  /// A batch file does not name its driver, so the problem's form must.
  std::string_view driver_for(std::string_view problem) {
    if (!driver_.empty()) return driver_;
    if (is_matmul_problem(problem)) return "matmul";
    if (!is_keyed_problem(problem))
      bad_input(in_quotes(problem), " is neither an option nor a problem of benchdnn");
    if (problem.find_first_of("gksp") != std::string_view::npos || contains(problem, "oh") ||
        contains(problem, "ow")) {
      has_convolutions_ = true;
      return "conv";
    }
    if (has_convolutions_ && (contains(problem, "ih") || contains(problem, "iw"))) {
      bad_input(in_quotes(problem),
                " could be an inner product, or a convolution that lacks kh; put --ip before it, or add the "
                "kernel");
    }
    return "ip";
  }

  /// A name that ends in *N stands for N layers.
  static Index repeats_in(std::string_view name) {
    if (name.starts_with('"') && std::ranges::count(name, '"') == 1)
      bad_input("the name ", in_quotes(name), " has no closing quote");
    while (name.ends_with('"')) name.remove_suffix(1);  // A CSV cell has each quote twice.
    const std::size_t star = name.find_last_not_of(digits);
    if (star == std::string_view::npos || name[star] != '*' || star + 1 == name.size()) return 1;
    const auto repeats = parse_number<Index>(name.substr(star + 1));
    require_positive("the count after *", repeats);
    return repeats;
  }

  void read_problem(std::string_view word, CallCounter& counter, Index line_repeats) {
    if (word.size() - expansion_in(word).size() <= word.find('n')) require_literal(word);
    if (!contains(word, match_)) return;
    const std::string text = lower_case(take_until(word, "nN"));
    std::string_view problem = text;
    if (problem.ends_with('_')) problem.remove_suffix(1);
    const std::string_view driver = driver_for(problem);
    const Index repeats = product({line_repeats, repeats_in(word)});
    if (is_other_driver()) {
      counter.add(driver, [&] { return Calls{other_primitive(driver)}; }, repeats);
      return;
    }
    if (key_.empty()) settle_options();
    expand(combinations_ - 1);
    counter.add(concat(key_, driver, ' ', problem), [&] { return calls_of(driver, problem); }, repeats);
  }

  void settle_options() {
    std::string key = concat("benchdnn ", driver_, ' ');
    combinations_ = 1;
    for (const auto& [name, values] : options_) {
      key += concat(name, '=', join(values, ","), ' ');
      combinations_ *= std::ssize(values);
      if (combinations_ > most_combinations)
        definitely_bad("the options' lists multiply to more than the limit of ", most_combinations,
                       " for a problem");
    }
    constexpr std::size_t longest = 65'536;
    if (key.size() > longest)
      definitely_bad("the options in force are longer than the limit of ", longest, " bytes");
    key_ = std::move(key);
  }

  [[nodiscard]] Calls calls_of(std::string_view driver, std::string_view problem) const {
    Calls calls;
    Combination chosen;
    for (Index number = 0; number < combinations_; ++number) {
      std::size_t rest = to_size(number);
      bool applies = true;  // A matmul has no direction and no --mb for a list to multiply.
      for (const auto& [name, values] : options_) {
        const std::size_t place = rest % values.size();
        chosen[name] = values[place];
        applies = applies && (place == 0 || driver != "matmul" || !is_one_of(name, "dir mb"));
        rest /= values.size();
      }
      if (!applies) continue;
      calls.push_back(in_context([&] { return in_quotes(problem); },
                                 [&] { return benchdnn_call(driver, problem, chosen); }));
      if (driver_.empty() && grows_by_stride(calls.back()))
        bad_input(in_quotes(problem),
                  " has a larger output than input, as a transposed convolution does; put --deconv or --conv "
                  "before it");
    }
    return calls;
  }

  Include include_;
  std::string driver_;
  std::string match_;
  std::map<std::string, std::vector<std::string>> options_;
  /// The options as text. Empty after a change, until a problem needs it and `combinations_`.
  std::string key_;
  Index combinations_ = 1;
  Index expanded_ = 0;
  bool has_convolutions_ = false;
};

}  // namespace flopwatch::detail::workload
