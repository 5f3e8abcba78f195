#pragma once

// Reads one file or stream, and tells its format from its lines.
//
// A line of a library's log makes it a log, and all else in it is then the program's own output. Failing
// that, a row of headings makes it a table, and else it is a list. So an error in a table or a list waits
// until the end shows that it is one.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/list_lines.hpp"
#include "flopwatch/replay/readers/log_lines.hpp"
#include "flopwatch/replay/readers/script_lines.hpp"
#include "flopwatch/replay/readers/shape_table.hpp"
#include "flopwatch/replay/readers/typography.hpp"

namespace flopwatch::detail::workload {

/// How many lines of some kind there were, and the first.
struct Passed {
  Index lines = 0;
  std::string first{};

  void add(Index number, std::string_view text) {
    if (lines++ == 0) first = concat("line ", number, ", ", in_quotes(text.substr(0, 201)));
  }

  [[nodiscard]] std::string text(std::string_view what) const {
    return concat("ignored ", lines, lines == 1 ? " line " : " lines ", what, lines == 1 ? ": " : ", from ",
                  first);
  }
};

class SourceReader {
 public:
  /// `file` is empty for a stream.
  SourceReader(std::istream& stream, std::string_view name, const std::filesystem::path& file,
               const std::atomic<bool>* stop)
      : name_(printable(name)), lines_(stream, stop), list_(file, counter_, stop) {}

  /// Throws if it is malformed, or holds no work.
  const CallCounter& read() {
    constexpr int most_put_off = 10'000;
    while (put_off_ <= most_put_off) {
      const std::optional<Line> line = in_context([&] { return where(); }, [&] { return lines_.next(); });
      if (!line) break;
      guarded(line->ended, [&] { read_line(*line); });
    }
    if (put_off_ <= most_put_off) {
      guarded(true, [&] {
        if (row_.is_open()) read_whole(row_.finish(""), true);
        if (command_.is_open()) read_unfinished_command();
      });
    }
    if (!error_.empty()) bad_input(error_);
    if (!counter_.has_work()) refuse_empty();
    return counter_;
  }

  /// What was not taken as work.
  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::string> all = notes_;
    if (!cut_.empty()) all.push_back(concat(cut_, ". This last line seems cut short, and was left out."));
    if (other_.lines > 0) all.push_back(concat(name_, ": ", other_.text("of other text")));
    if (is_log_ && commented_.lines > 0)
      all.push_back(concat(name_, ": ", commented_.text("with a call in a comment")));
    if (is_log_ && listed_.lines > 0)
      all.push_back(
          concat(name_, ": since it is a log, ", listed_.text("in the form of a table or a list of ops")));
    for (const std::string& note : log_.notes()) all.push_back(concat(name_, ": ", note));
    return all;
  }

 private:
  [[nodiscard]] Index number() const { return first_line_ != 0 ? first_line_ : lines_.number(); }
  [[nodiscard]] std::string where() const { return concat(name_, ':', number()); }

  template <class Step>
  void guarded(bool ended, const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      const std::string message = concat(where(), ": ", error.what());
      if (ended || counter_.all().empty() || !could_be_cut(error)) bad_input(message);
      cut_ = message;
    }
  }

  [[nodiscard]] bool could_be_cut(const Error& error) const {
    return dynamic_cast<const DefiniteError*>(&error) == nullptr &&
           (is_log_ || dynamic_cast<const MissingBatchFile*>(&error) == nullptr);
  }

  void read_line(const Line& line) {
    if (!row_.is_open() && !command_.is_open()) first_line_ = 0;
    if (row_.is_open() || (table_ && !command_.is_open() && table_->is_open(line.text))) {
      read_quoted(line);
    } else if (!table_ && may_have_typography(line.text)) {
      read_part(plain_typography(line.text), line.ended);
    } else {
      read_part(line.text, line.ended);
    }
  }

  /// A table's row goes on while one of its quotes is open.
  void read_quoted(const Line& line) {
    const bool closes = row_.is_open() && std::ranges::count(line.text, '"') % 2 == 1;
    first_line_ = number();
    if (closes || !line.ended) {
      read_whole(row_.finish(line.text), line.ended);
    } else {
      in_context([] { return "a quote is not closed"; }, [&] { row_.hold(concat(line.text, ' ')); });
    }
  }

  void read_part(std::string_view line, bool ended) {
    const std::string_view text = after_prefixes(line);
    // A program's own output may end in a backslash too, but these lines go on with nothing.
    if (command_.is_open() &&
        (after_verbose_marker(text) || contains(text, "[LogCmd") || is_surely_op(text))) {
      read_unfinished_command();
      first_line_ = 0;
    }
    if (!command_.is_open() && !goes_on(text)) {
      read_whole(line, ended);
      return;
    }
    first_line_ = number();
    if (!command_.add(line, text)) read_whole(command_.finish(), ended);
  }

  [[nodiscard]] bool goes_on(std::string_view text) const {
    if (text.starts_with('#')) return false;
    if (ends_with_continuation_sign(text) && !table_) return true;
    return text.ends_with('\\') && (log_line(text) || ListLines::takes(text));
  }

  void read_unfinished_command() {
    const std::string line = command_.finish();
    if (const std::optional<LogLine> logged = log_line(line);
        logged && logged->is_command() && !reaches_its_end(*logged))
      bad_input("this command ends in a backslash, but its next line is missing");
    read_whole(line, true);
  }

  void read_whole(std::string_view line, bool ended) {
    const std::string_view text = after_prefixes(line);
    const bool is_comment = text.starts_with('#') && !is_build_step(text) && !is_progress_bar(text);
    const bool is_inert = !is_comment && !table_ && script_.is_inert(after_prompt(text));
    if (const std::optional<LogLine> logged = log_line(line); logged && !is_inert) {
      if (!is_comment && !is_remark_on_list(*logged)) {
        if (!std::exchange(is_log_, true)) start_afresh();
        log_.read(*logged, ended, counter_);
        return;
      }
      has_commented_call_ = true;
      if (is_comment) commented_.add(number(), line);
    }
    const bool is_blank = line.find_first_not_of(" \t,;|\"") == std::string_view::npos;
    if (!is_blank && (is_log_ || !takes_as_table(line, ended))) {
      if (text.starts_with('#')) {
        has_commented_call_ = has_commented_call_ || benchdnn_command(text);
      } else if (table_ || is_inert) {
        other_.add(number(), line);
      } else {
        read_list_or_other(line, text, ended);
      }
    }
    log_.pass(is_comment || is_inert ? "" : text);
  }

  void read_list_or_other(std::string_view line, std::string_view text, bool ended) {
    if (ListLines::takes(text)) {
      listed_.add(number(), text);
      if (is_log_) return;
      if (!error_.empty() || !attempt(ended, [&] { list_.read(text, log_.repeats_of(line)); })) ++put_off_;
      return;
    }
    script_.require_no_hidden_command(text);
    require_no_altered_call(text);
    other_.add(number(), line);
  }

  /// As in `matmul 8x8x8  # from rocblas-bench -f gemm ...`.
  static bool is_remark_on_list(const LogLine& logged) {
    const std::string_view before = logged.before();
    const std::size_t at = before.find(" #");
    return at != std::string_view::npos && ListLines::starts_entry(after_prefixes(before.substr(0, at)));
  }

  /// Docker puts `#12 ` before what a step prints.
  static bool is_build_step(std::string_view text) {
    const std::size_t end = text.find_first_not_of(digits, 1);
    return end > 1 && end != std::string_view::npos && text[end] == ' ';
  }

  /// As in `####    40%`, which ends in no line break, so that a library's line lands behind it.
  static bool is_progress_bar(std::string_view text) {
    if (!take(text, "##")) return false;
    const std::string_view share = text.substr(std::min(text.find_first_not_of("#-.| "), text.size()));
    const std::size_t end = share.find_first_not_of("0123456789.");
    return end > 0 && end != std::string_view::npos && share[end] == '%';
  }

  bool takes_as_table(std::string_view line, bool ended) {
    bool taken = true;
    if (table_failed_) {
      ++put_off_;
    } else if (!attempt(ended, [&] { taken = read_table(line, ended); })) {
      table_failed_ = true;
      table_.reset();
    }
    if (taken) listed_.add(number(), line);
    return taken;
  }

  bool read_table(std::string_view line, bool ended) {
    const bool is_comment = without_blanks(line).starts_with('#');
    if (table_ && table_->read_row(line, ended, counter_)) return true;
    // A comment in a list may name sizes too, but only a table has "#" alone as a heading.
    if (!table_ && (!counter_.all().empty() || (is_comment && contains(line, ", ")))) return false;
    std::optional<ShapeTable> table = ShapeTable::from_headings(line);
    if (!table) return false;
    if (!table_) error_.clear();  // It was a title.
    table_ = std::move(table);
    if (const std::string unused = table_->unused_columns(); !unused.empty() && notes_.size() < 10)
      notes_.push_back(concat(where(), ": these columns were not used: ", unused));
    return true;
  }

  /// False if it fails. The error then stands, unless a line of a log follows.
  template <class Step>
  bool attempt(bool ended, const Step& step) {
    try {
      guarded(ended, step);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      error_ = error.what();
      return false;
    }
  }

  void start_afresh() {
    counter_ = {};
    error_.clear();
    table_.reset();
    notes_.clear();
  }

  [[noreturn]] void refuse_empty() const {
    if (log_.searches() > 0)
      bad_input(name_,
                ": the log has no work in it, only MIOpen's searches; keep its LogCmdConvolution lines");
    if (is_log_)
      bad_input(name_,
                ": the log has no work in it; oneDNN's needs `exec` lines, which ONEDNN_VERBOSE=1 gives");
    if (table_) bad_input(name_, ": the table has headings, but no work in it");
    if (has_commented_call_)
      bad_input(name_,
                ": there is no work in it, since # starts a comment; if that is a prompt, take it off");
    bad_input(name_, ": there is no work in it",
              other_.lines > 0 ? concat(" (", other_.first, " is in no known format)") : "",
              ". It should be a log of oneDNN, MIOpen, rocBLAS or hipBLASLt, a batch file of benchdnn, a "
              "list of ops, or a "
              "CSV table with the columns m, n, k or in_channels, out_channels, height, kernel.");
  }

  std::string name_;
  LineReader lines_;
  CallCounter counter_;
  LogLines log_;
  ListLines list_;
  std::optional<ShapeTable> table_;
  ScriptLines script_;
  Continuation row_;  ///< Of a table, while one of its quotes is open.
  ContinuedCommand command_;
  Index first_line_ = 0;  ///< Where the row or command began that is spread over lines.
  bool has_commented_call_ = false;
  bool is_log_ = false;
  std::string error_;
  bool table_failed_ = false;
  int put_off_ = 0;  ///< Lines of a table or list since its error. Enough of them settle that it is one.
  std::string cut_;
  Passed other_;
  Passed commented_;
  Passed listed_;
  std::vector<std::string> notes_;
};

}  // namespace flopwatch::detail::workload
