#pragma once

// Numbers as a spreadsheet of any country writes them: 1008.5, 1,008.5, 1.008,5, 1 008,5 or 1'008.5.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

/// The value of `text` if `mark` is its decimal mark, and the other of '.' and ',' stands between thousands.
inline std::optional<double> number_with_mark(std::string_view text, char mark) {
  std::string plain(text.substr(text.starts_with('+') ? 1 : 0));
  const char* const other = mark == '.' ? "," : ".";
  for (const std::string_view gap :
       {other, "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"}) {
    for (std::size_t at = plain.find(gap); at != std::string::npos; at = plain.find(gap, at))
      plain.replace(at, gap.size(), 1, ' ');
  }
  std::ranges::replace(plain, mark, '.');
  const std::size_t end = std::min(plain.find_first_of(".eE"), plain.size());
  const std::vector<std::string_view> groups = split(std::string_view(plain).substr(0, end), " ");
  const std::string_view head = groups[0].substr(groups[0].starts_with('-') ? 1 : 0);
  if (groups.size() > 1 && (head.empty() || head.size() > 3 || head[0] == '0' ||
                            std::any_of(groups.begin() + 1, groups.end(),
                                        [](std::string_view group) { return group.size() != 3; })))
    return std::nullopt;
  plain = join(groups, "") + plain.substr(end);
  double value = 0;
  const auto [stop, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc{} || stop != plain.data() + plain.size() || !is_finite(value)) return std::nullopt;
  return value;
}

/// The numbers of one file. 1,008 could be either of two, so the others must show which is the decimal mark.
class CsvNumbers {
 public:
  explicit CsvNumbers(char separator) : separator_(separator) {}

  /// Call it for every number before the first `read`.
  void learn(std::string_view text) {
    const auto [with_point, with_comma] = readings(text);
    points_ = points_ || (with_point && !with_comma);
    commas_ = commas_ || (with_comma && !with_point);
  }

  [[nodiscard]] double read(std::string_view text) const {
    const auto [with_point, with_comma] = readings(text);
    if (!with_point && !with_comma) bad_input(in_quotes(text), " is not a number");
    if (!with_comma || with_point == with_comma) return with_point.value_or(0);
    if (!with_point || (commas_ && !points_)) return *with_comma;
    // Where commas separate the cells, a point is a decimal point unless something says otherwise.
    if (!commas_ && (points_ || (separator_ == ',' && text.find('.') != std::string_view::npos)))
      return *with_point;
    bad_input(in_quotes(text), " could be ", std::min(*with_point, *with_comma), " or ",
              std::max(*with_point, *with_comma), "; write it with a fourth decimal, or without a mark");
  }

 private:
  static std::pair<std::optional<double>, std::optional<double>> readings(std::string_view text) {
    constexpr std::size_t longest = 64;
    if (text.size() > longest) return {};
    return {number_with_mark(text, '.'), number_with_mark(text, ',')};
  }

  char separator_;
  bool points_ = false;
  bool commas_ = false;
};

}  // namespace flopwatch::detail
