#pragma once

// A CSV table of matmul or convolution shapes, read a row at a time.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/io/csv.hpp"
#include "flopwatch/io/csv_numbers.hpp"
#include "flopwatch/replay/readers/call_counter.hpp"
#include "flopwatch/replay/readers/shape_blas.hpp"
#include "flopwatch/replay/readers/shape_row.hpp"

namespace flopwatch::detail::workload {

class ShapeTable {
 public:
  /// Nothing if the line is not a row of headings.
  static std::optional<ShapeTable> from_headings(std::string_view line) {
    constexpr std::size_t longest = 4000;
    if (line.size() > longest) return std::nullopt;
    for (const char separator : {',', ';', '\t', '|'}) {
      if (std::ranges::count(line, separator) < 2) continue;
      Cells headings;
      try {
        headings = cells_of(line, separator);
      } catch (const Error&) {
        continue;  // A title may hold anything.
      }
      ShapeTable table(std::move(headings), separator);
      if (table.matmul_ || table.conv_ || !table.other_work_.empty()) return table;
    }
    return std::nullopt;
  }

  /// With commas between them; empty if all are used.
  [[nodiscard]] std::string unused_columns() const {
    if (blas_ || !other_work_.empty()) return "";
    std::vector<std::string> unused;
    for (std::size_t column = 0; column < headings_.size(); ++column) {
      if (is_column(column, "time")) {
        unused.push_back(in_quotes(headings_[column]) + " (where a cell has no unit)");
      } else if (!uses(column) && !headings_[column].empty()) {
        unused.push_back(in_quotes(headings_[column]));
      }
    }
    return join(unused, ", ");
  }

  /// Whether a quoted cell goes on in the next line.
  [[nodiscard]] bool is_open(std::string_view line) const {
    if (std::ranges::count(line, '"') % 2 == 0) return false;
    return line.starts_with('"') || contains(line, concat(separator_, '"'));
  }

  /// False for a comment, a total, and a row that holds no size, such as a title or other headings.
  bool read_row(std::string_view line, bool ended, CallCounter& counter) {
    // Headings may start with "#" alone, for a column of row numbers.
    const bool may_be_headings = line.starts_with('#') && line.find(separator_) == 1;
    if (is_comment(line) && !may_be_headings) return false;
    const Cells cells = cells_of(line, separator_);
    if (!other_work_.empty()) return count_other_work(cells, counter);
    const bool is_matmul = matmul_ && has_number({&cells, &*matmul_}, conv_ ? "m" : "m n k");
    const bool is_conv = conv_ && has_number({&cells, &*conv_}, conv_sizes);
    if (may_be_headings || (!is_matmul && !is_conv)) {
      if (are_headings(cells)) unknown_headings_ = in_quotes(line);
      return false;
    }
    const ShapeRow row{&cells, is_matmul ? &*matmul_ : &*conv_};
    if (is_total(*std::ranges::find_if_not(cells, &std::string::empty)) || is_total(row.text("name")))
      return false;
    if (!unknown_headings_.empty()) {
      bad_input("the row is below the headings ", unknown_headings_,
                ", which name no known shape; write m, n, k or in_channels, out_channels, height, kernel, "
                "or remove them");
    }
    if (is_matmul && conv_ && has_number({&cells, &*conv_}, "inchannels"))
      bad_input("the row has the sizes of both a matmul and a convolution");
    require_width(cells, ended);
    require_uncut_numbers(cells);
    require_filled(row, is_matmul);
    count_row(row, is_matmul, counter);
    return true;
  }

 private:
  static constexpr std::string_view conv_sizes = "inchannels outchannels input inputh kernel kernelh";

  ShapeTable(Cells headings, char separator)
      : headings_(std::move(headings)), separator_(separator), numbers_(separator) {
    Cells keys = column_keys(headings_);
    blas_ = BlasColumns::from_keys(keys);
    other_work_ = blas_ && !blas_->is_gemm() ? "a BLAS function other than gemm" : other_work_of(headings_);
    const auto is_needed = [](const std::string& key) {
      return is_one_of(key, matmul_columns[0]) || is_one_of(key, conv_columns[1]);
    };
    // Each line of other output comes here.
    if (!other_work_.empty() || std::ranges::none_of(keys, is_needed)) return;
    identity_ = join(keys, ",");
    if (blas_) {
      // A second column `us` is the time of the check on the CPU.
      const auto time = std::ranges::find(keys, "us");
      if (time != keys.end()) std::replace(time + 1, keys.end(), *time, std::string());
      matmul_ = ShapeColumns(keys, matmul_columns);
    } else {
      find_columns(keys);
    }
  }

  void find_columns(const Cells& keys) {
    const ShapeColumns matmul(keys, matmul_columns);
    if (matmul.has("m") && matmul.has("n") && matmul.has("k")) {
      matmul.require_clear();
      require_harmless_remarks(headings_, matmul);
      matmul_ = matmul;
    }
    const ShapeColumns conv(keys, conv_columns, matmul_ ? "n k" : "");
    if (conv.has("inchannels") && conv.has("outchannels") && (conv.has("input") || conv.has("inputh")) &&
        (conv.has("kernel") || conv.has("kernelh"))) {
      conv.require_clear();
      require_harmless_remarks(headings_, conv);
      require_clear_conv_keys(keys, conv);
      conv_ = conv;
    }
    const auto is_times = [](const std::string& heading) { return lower_case(heading) == "times"; };
    if ((matmul_ || conv_) && std::ranges::any_of(headings_, is_times))
      bad_input("times could be a count or a duration; write count or time (s)");
  }

  /// DeepBench's sheets also have tables of work that is not replayed, named in their first heading.
  static std::string other_work_of(const Cells& headings) {
    if (std::ssize(headings) - std::ranges::count(headings, "") < 3) return "";
    const std::string key = heading_key(headings.front());
    const bool is_other = key.starts_with("recurrentlayers") || key == "allreduce";
    return is_other && std::ranges::none_of(headings, looks_numeric) ? headings.front() : "";
  }

  bool count_other_work(const Cells& cells, CallCounter& counter) const {
    if (std::ranges::count_if(cells, looks_numeric) < 2) return false;
    counter.add(concat('\0', other_work_), [&] { return Calls{other_primitive(other_work_)}; });
    return true;
  }

  [[nodiscard]] bool uses(std::size_t column) const {
    return (matmul_ && matmul_->uses(column)) || (conv_ && conv_->uses(column));
  }

  [[nodiscard]] bool is_column(std::size_t column, std::string_view name) const {
    return (matmul_ && matmul_->place(name) == column) || (conv_ && conv_->place(name) == column);
  }

  /// `#1` is a row's name, unless the first column is one of values.
  [[nodiscard]] bool is_comment(std::string_view line) const {
    line = without_blanks(line);
    if (!take(line, "#")) return false;
    const std::string_view name = first_word(take_until(line, {&separator_, 1}));
    const bool has_names = !uses(0) || is_column(0, "name") || is_column(0, "op");
    return !has_names || !holds_only(name, "0123456789.:") || !contains(line, {&separator_, 1});
  }

  static bool is_total(std::string_view cell) {
    return is_one_of(heading_key(cell.substr(0, cell.find('('))),
                     "total totals subtotal grandtotal sum average avg mean");
  }

  static bool has_number(const ShapeRow& row, std::string_view names) {
    while (!names.empty()) {
      if (looks_numeric(row.text(take_until(names, " ")))) return true;
    }
    return false;
  }

  /// Whether words stand where sizes belong, as in the headings of another table. Units in brackets are none.
  [[nodiscard]] bool are_headings(const Cells& cells) const {
    int words = 0;
    int without_digits = 0;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      const std::string& cell = cells[column];
      const auto holds = [&](std::string_view name) { return is_column(column, name); };
      if (!holds("m") && !holds("n") && !holds("k") && std::ranges::none_of(split(conv_sizes, " "), holds))
        continue;
      if (looks_numeric(cell) || holds_only(cell, "-:= ") || says_none(cell) ||
          cell.find_first_of("([") == 0 || cell.empty())
        continue;
      ++words;
      if (cell.find_first_of(digits) == std::string::npos) ++without_digits;
    }
    return words > 2 || without_digits > 1;
  }

  void require_width(const Cells& cells, bool ended) {
    if (!ended && cells.size() < width_)
      bad_input("it has ", cells.size(), " cells, and the row before it ", width_);
    // A comma inside a number pushes an empty last cell over the edge, as a separator at each row's end does.
    const bool shifted = separator_ == ',' && width_ != 0 && cells.size() != width_;
    for (std::size_t column = headings_.size(); column < cells.size(); ++column) {
      if (shifted || !cells[column].empty()) {
        bad_input("the row has ", cells.size(), " cells, and there are ", headings_.size(),
                  " headings; put quotes around a cell that holds ", in_quotes({&separator_, 1}));
      }
    }
    width_ = cells.size();
  }

  void require_uncut_numbers(const Cells& cells) const {
    const auto has_values = [&](std::size_t column) {
      return uses(column) && !is_column(column, "name") && !is_column(column, "op");
    };
    for (std::size_t column = 1; separator_ == ',' && column < cells.size(); ++column) {
      if (cells[column].starts_with('0') && has_values(column - 1) && has_values(column))
        require_uncut(cells[column - 1], cells[column]);
    }
  }

  /// Below a value, an empty cell could mean the default or that value, since a merged cell is saved so.
  void require_filled(const ShapeRow& row, bool is_matmul) {
    for (const std::string_view name :
         {"batch", "count", "dtype", "pass", "groups", "stride", "strideh", "stridew", "padding", "paddingh",
          "paddingw", "dilation", "dilationh", "dilationw"}) {
      const std::optional<std::size_t> column = row.columns->place(name);
      if (!column) continue;
      const auto refuse = [&](const auto&... why) {
        bad_input("the cell under ", in_quotes(headings_[*column]), why...);
      };
      if (is_one_of(name, "batch count")) {
        if (row.text(name).empty()) refuse(" has no number; write 1 if that is meant");
      } else if (!row.cell(name).empty()) {
        filled_.emplace(is_matmul, *column);
      } else if (filled_.contains({is_matmul, *column})) {
        refuse(" is empty, which could mean the value above it; write the value, or - for the default");
      }
    }
  }

  void count_row(const ShapeRow& row, bool is_matmul, CallCounter& counter) {
    const Index count = row.number("count", 1);
    require_positive("the count", count);
    const auto parse = [&] {
      if (blas_) return Calls{blas_->call(*row.cells)};
      return is_matmul ? matmul_row(row) : conv_row(row);
    };
    counter.add(blas_ ? identity_ + blas_->command(*row.cells) : key_of(row), parse, count, seconds_of(row));
  }

  /// All that the op depends on.
  [[nodiscard]] std::string key_of(const ShapeRow& row) const {
    std::string key = identity_;
    for (std::size_t column = 0; column < row.cells->size(); ++column) {
      const auto is = [&](std::string_view name) { return row.columns->place(name) == column; };
      key += '\0';
      if (row.columns->uses(column) && !is("name") && !is("count") && !is("seconds") && !is("ms") &&
          !is("us") && !is("time"))
        key += (*row.cells)[column];
    }
    return key;
  }

  /// A cell's own unit counts before its column's.
  std::optional<double> seconds_of(const ShapeRow& row) {
    for (const auto& [name, column_unit] :
         {std::pair{"seconds", 1.0}, {"ms", 1e-3}, {"us", 1e-6}, {"time", 0.0}}) {
      const TimeCell cell = time_cell(row.text(name));
      const double unit = cell.unit_seconds.value_or(column_unit);
      if (cell.number.empty() || unit == 0 || is_one_of(lower_case(cell.number), "#n/a nan null")) continue;
      if (passes_named(row.text("pass")).size() > 1) bad_input("one time cannot be split among three passes");
      return in_context([] { return "the time"; },
                        [&] {
                          numbers_.learn(cell.number);
                          return checked_seconds(unit * numbers_.read(cell.number));
                        });
    }
    return std::nullopt;
  }

  Cells headings_;
  char separator_;
  CsvNumbers numbers_;
  std::string identity_;
  std::optional<ShapeColumns> matmul_;
  std::optional<ShapeColumns> conv_;
  std::optional<BlasColumns> blas_;
  std::string other_work_;        ///< What all the rows are, if that is not replayed.
  std::string unknown_headings_;  ///< Of another table that began below this one.
  std::set<std::pair<bool, std::size_t>>
      filled_;  ///< The columns that had a value, for matmuls (true) and others.
  std::size_t width_ = 0;
};

}  // namespace flopwatch::detail::workload
