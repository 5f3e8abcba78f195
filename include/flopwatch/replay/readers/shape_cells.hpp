#pragma once

// The values in the cells of a table of shapes, as people and spreadsheets write them.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/io/csv.hpp"
#include "flopwatch/io/csv_numbers.hpp"
#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/replay/readers/shape_columns.hpp"

namespace flopwatch::detail::workload {

using Cells = std::vector<std::string>;

/// Joins the parts of a tuple such as (3, 3) that was typed without quotes between commas.
inline Cells with_whole_tuples(Cells cells) {
  const auto opens = [](std::string_view cell) {
    return (take(cell, "(") || take(cell, "[")) && holds_only(cell, digits);
  };
  const auto closes = [](std::string_view cell) {
    return (cell.ends_with(')') || cell.ends_with(']')) &&
           holds_only(cell.substr(0, cell.size() - 1), digits);
  };
  Cells joined;
  for (std::string& cell : cells) {
    if (!joined.empty() && opens(joined.back()) && closes(cell)) {
      joined.back() += ", " + cell;
    } else {
      joined.push_back(std::move(cell));
    }
  }
  return joined;
}

inline Cells cells_of(std::string_view line, char separator) {
  try {
    std::optional<CsvRecord> record = CsvScanner(line, separator).next();
    if (!record) return {};
    return separator == ',' ? with_whole_tuples(std::move(record->cells)) : std::move(record->cells);
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (take(cause, "line 1 ")) bad_input("the row ", cause);  // The scanner knows of no other line.
    throw;
  }
}

/// Whether the cell says that there is no value: n/a, none or a dash.
inline bool says_none(std::string_view cell) {
  if (cell.empty() || is_digit(cell.front())) return false;
  return is_one_of(lower_case(cell), "n/a na n.a. none - -- \xe2\x80\x93 \xe2\x80\x94");
}

/// Whether the cell starts as a number or a tuple does.
inline bool looks_numeric(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of("-+([");
  return first != std::string_view::npos && is_digit(cell[first]);
}

/// Takes 1024 as a spreadsheet may show it: 1024.0, 1,024, 1.024 or 1 024.
inline Index whole_number(std::string_view text) {
  if (text.size() > 32 || text.find_first_not_of("-0123456789") == std::string_view::npos)
    return parse_number<Index>(text);
  std::optional<double> whole;
  for (const char mark : {'.', ','}) {
    const std::optional<double> value = number_with_mark(text, mark);
    if (!value || *value != std::floor(*value) || std::fabs(*value) > 1e15) continue;
    if (whole && whole != value)
      bad_input(in_quotes(text), " could be ", std::min(*whole, *value), " or ", std::max(*whole, *value),
                "; write it without a mark");
    whole = value;
  }
  if (!whole) bad_input(in_quotes(text), " is not a whole number");
  // A spreadsheet writes 1.05E+06 for any number near it.
  if (contains(text, "E") || contains(text, "e"))
    bad_input(in_quotes(text), " may have been rounded; write all of its digits");
  return static_cast<Index>(*whole);
}

/// Takes one number for both sides, or the height and the width as 3x5, 3 x 5, (3, 5) or [3, 5].
inline Size2 height_and_width(std::string_view cell) {
  const bool is_tuple =
      (cell.starts_with('(') && cell.ends_with(')')) || (cell.starts_with('[') && cell.ends_with(']'));
  std::string text = lower_case(is_tuple ? cell.substr(1, cell.size() - 2) : cell);
  if (const std::size_t times = text.find("\xc3\x97"); times != std::string::npos)
    text.replace(times, 2, "x");
  const bool has_sign = text.find_first_of("x*") != std::string::npos;
  const std::vector<std::string_view> parts = split(text, has_sign ? "x*" : ",");
  if (!is_tuple && !has_sign) {
    // No size starts with a 0, so 1,024 and 3,0 are one number.
    if (parts.size() != 2 || parts[1].starts_with('0')) return {whole_number(text)};
    if (parts[1].size() == 3 && holds_only(parts[1], digits))
      bad_input(in_quotes(cell), " could be one number or two; write it without the comma, or with an x");
  }
  if (parts.size() > 2 || trimmed(parts.back()).empty())
    bad_input(in_quotes(cell), " is not a height and a width; give both, as in 3x5 or (1, 3)");
  return {whole_number(trimmed(parts.front())), whole_number(trimmed(parts.back()))};
}

struct TimeCell {
  std::string_view number;
  std::optional<double> unit_seconds{};  ///< Absent unless the cell names a unit of time.
};

/// Splits "1.5 ms" into its number and its unit.
inline TimeCell time_cell(std::string_view cell) {
  constexpr std::array<std::pair<std::string_view, double>, 4> units{
      {{"s sec secs second seconds", 1},
       {"ms msec milliseconds", 1e-3},
       {"us usec microseconds \xc2\xb5s \xce\xbcs", 1e-6},
       {"ns nsec nanoseconds", 1e-9}}};
  const std::size_t end = cell.find_last_of(digits) + 1;
  const std::string unit = lower_case(trimmed(cell.substr(end)));
  for (const auto& [names, seconds] : units) {
    if (end > 0 && is_one_of(unit, names)) return {cell.substr(0, end), seconds};
  }
  return {cell};
}

}  // namespace flopwatch::detail::workload
