#pragma once

// Small steps on the text of a line. They know ASCII alone, whatever the locale.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail::workload {

using Words = std::vector<std::string_view>;

inline constexpr std::string_view digits = "0123456789";
inline constexpr std::string_view blanks = " \t";

constexpr bool is_digit(char character) { return character >= '0' && character <= '9'; }
constexpr bool is_lower(char character) { return character >= 'a' && character <= 'z'; }
constexpr bool is_upper(char character) { return character >= 'A' && character <= 'Z'; }

constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Takes `start` off the front of `text`, if it is there.
constexpr bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

/// Takes off what stands before the first of `separators`, and that separator.
constexpr std::string_view take_until(std::string_view& text, std::string_view separators) {
  // find_first_of makes a call for each character, which is most of the time of a long log.
  const auto is_separator = [&](char one) { return std::ranges::find(separators, one) != separators.end(); };
  const std::string_view part(text.begin(), std::ranges::find_if(text, is_separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

constexpr std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

constexpr std::string_view first_word(std::string_view text) {
  text = without_blanks(text);
  return take_until(text, blanks);
}

/// Up to a word that starts a comment.
inline Words words_of(std::string_view text) {
  Words words;
  while (!text.empty() && text.front() != '#') {
    if (const std::string_view word = take_until(text, blanks); !word.empty()) words.push_back(word);
  }
  return words;
}

/// Whether `word` is in a list that has spaces between its words.
constexpr bool is_one_of(std::string_view word, std::string_view list) {
  if (word.empty() || contains(word, " ")) return false;
  for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

/// Nothing unless all of the text is one.
inline std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto [stop, error] = std::from_chars(begin, end, value);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace flopwatch::detail::workload
