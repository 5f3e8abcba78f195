#pragma once

// Numbers as text. Nothing here reads the locale.

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/core/nan.hpp"

namespace flopwatch::detail {

// What builds text stays out of line: inlined into every message, it costs more to compile than the code
// around it.

/// One string, character or number of a message. It refers to its value, which must outlive it.
class Part {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for any of them, in a list
  template <class T>
  [[gnu::always_inline]] Part(const T& value) : value_(&value), append_(&append_as<T>) {}
  [[gnu::always_inline]] Part(const char* text) : value_(text), append_(&append_literal) {}
  // NOLINTEND(google-explicit-constructor)

  void append_to(std::string& text) const { append_(text, value_); }

 private:
  [[gnu::noinline]] static void append_view(std::string& text, std::string_view part) { text += part; }
  static void append_literal(std::string& text, const void* value) {
    append_view(text, static_cast<const char*>(value));
  }

  /// A number gets the fewest digits that read back unchanged.
  template <class T>
  static void append_as(std::string& text, const void* erased) {
    const T& value = *static_cast<const T*>(erased);
    if constexpr (std::is_same_v<T, char>) {
      append_view(text, {&value, 1});
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::array<char, 32> digits{};
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      append_view(text, {digits.data(), static_cast<std::size_t>(end - digits.data())});
    } else {
      append_view(text, value);
    }
  }

  const void* value_;
  void (*append_)(std::string&, const void*);
};

[[gnu::noinline]] inline void append_all(std::string& text, std::initializer_list<Part> parts) {
  for (const Part& part : parts) part.append_to(text);
}

[[gnu::noinline]] inline std::string concat_all(std::initializer_list<Part> parts) {
  std::string text;
  append_all(text, parts);
  return text;
}

/// Joins strings, characters and numbers.
template <class... Parts>
[[gnu::always_inline]] inline std::string concat(const Parts&... parts) {
  return concat_all({parts...});
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    append_all(text, {before, part});
    before = separator;
  }
  return text;
}

[[gnu::noinline]] inline std::string format_number(double value, std::chars_format format, int precision) {
  std::array<char, 400> digits{};  // The largest double has 309 digits before the point.
  std::to_chars(digits.data(), &digits.back(), value, format, precision);
  return concat(static_cast<const char*>(digits.data()));
}

[[gnu::noinline]] inline std::string format_fixed(double value, int decimals) {
  return format_number(value, std::chars_format::fixed, decimals);
}

/// Three significant digits, or all those before the point: 0.0123, 1.23, 12345, 1.23e-07.
[[gnu::noinline]] inline std::string format_short(double value) {
  const double size = std::fabs(value);
  if (!is_finite(value) || size < 0.001 || size >= 1e15) {
    return format_number(value, std::chars_format::general, 3);
  }
  int decimals = 0;
  double limit = 99.95;
  for (; size < limit; ++decimals) limit /= 10;
  return format_fixed(value, decimals);
}

/// With an SI prefix: "1.23 ms", "205 GFLOP/s". A value that is not finite is "n/a".
[[gnu::noinline]] inline std::string format_si(double value, std::string_view unit) {
  if (!is_finite(value)) return concat("n/a");
  constexpr std::array<std::string_view, 11> prefixes{"p", "n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 4;
  for (; std::fabs(value) >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
  for (; value != 0 && std::fabs(value) < 0.9995 && prefix > 0; --prefix) value *= 1000;
  return concat(format_short(value), ' ', prefixes[prefix], unit);
}

/// 0.052 is "5.2%", with one decimal.
[[gnu::noinline]] inline std::string format_percent(double share, int decimals = 0) {
  return concat(format_fixed(100 * share, decimals), '%');
}

/// As format_si below a second; above it, plain seconds.
[[gnu::noinline]] inline std::string format_seconds(double seconds) {
  return is_finite(seconds) && seconds >= 1 ? concat(format_short(seconds), " s") : format_si(seconds, "s");
}

/// Changes ASCII letters alone, whatever the locale.
[[gnu::noinline]] inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return lower;
}

/// A user's text, made safe for one line of a terminal: control characters, but those in `kept`, are spelled
/// out as \xNN.
[[gnu::noinline]] inline std::string printable(std::string_view text, std::string_view kept = {}) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // U+0080 to U+009F are controls too, and U+009B starts an escape sequence as ESC [ does.
    const bool is_c1 = text[at] == '\xc2' && at + 1 < text.size() &&
                       (static_cast<unsigned char>(text[at + 1]) & 0xe0U) == 0x80U;
    if (is_c1) ++at;
    const char character = text[at];
    const auto code = static_cast<unsigned char>(character);
    if ((code < 0x20 || code == 0x7f || is_c1) && kept.find(character) == std::string_view::npos) {
      append_all(safe, {"\\x", hex[code / 16U], hex[code % 16U]});
    } else {
      append_all(safe, {character});
    }
  }
  return safe;
}

/// A user's text inside a message: in quotes, printable, and cut short if it is very long.
[[gnu::noinline]] inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::size_t length = text.size() < longest ? text.size() : longest;
  // A cut inside a UTF-8 character would make the message invalid as JSON.
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80U)
    --length;
  return concat('\'', printable(text.substr(0, length)), length < text.size() ? "...'" : "'");
}

}  // namespace flopwatch::detail
