#pragma once

// Reading the kernel's small text files. What is missing or malformed is empty or absent, never an error.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace flopwatch::detail {

#if defined(__linux__)
inline constexpr bool on_linux = true;
#else
inline constexpr bool on_linux = false;
#endif

#if defined(_WIN32)
inline constexpr bool on_windows = true;
#else
inline constexpr bool on_windows = false;
#endif

/// Whether `path` is one of Linux's own, on another system. It would lead to whatever was put there.
inline bool is_unavailable(std::string_view path) {
  if (on_linux) return false;
  const std::string_view top = path.substr(0, path.find('/', 1));
  return top == "/proc" || top == "/sys" || top == "/etc";
}

/// Empty if the file cannot be read. Files under /proc report no size, so this reads until the end.
inline std::string read_system_file(const std::string& path) {
  if (is_unavailable(path)) return {};
  const auto close = [](std::FILE* stream) { static_cast<void>(std::fclose(stream)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string text;
  std::array<char, 4096> block{};
  for (bool more = file != nullptr; more;) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    text.append(block.data(), count);
    more = std::feof(file.get()) == 0 && std::ferror(file.get()) == 0;
  }
  return text;
}

/// The pieces between any of the `separators`, without the empty ones.
inline std::vector<std::string> split_fields(std::string_view text, std::string_view separators = " \t\n") {
  std::vector<std::string> fields;
  for (std::size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, begin);
    fields.emplace_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return fields;
}

inline bool has_field(const std::vector<std::string>& fields, std::string_view field) {
  return std::find(fields.begin(), fields.end(), field) != fields.end();
}

/// The number that `text` starts with. Absent for "max" and -1, which is how the kernel writes "no limit".
inline std::optional<std::int64_t> leading_count(std::string_view text) {
  std::int64_t value = 0;
  const std::errc failure = std::from_chars(text.data(), text.data() + text.size(), value).ec;
  if (failure != std::errc{} || value < 0) return std::nullopt;
  return value;
}

/// The value on the first line of the form "key value", "key: value" or "key=value"; else empty.
inline std::string keyed_text(std::string_view text, std::string_view key) {
  for (const std::string& line : split_fields(text, "\n")) {
    if (line.compare(0, key.size(), key) != 0) continue;
    const std::size_t value = line.find_first_not_of(" \t:=", key.size());
    if (value != std::string::npos && value > key.size()) return line.substr(value);
  }
  return {};
}

inline std::optional<std::int64_t> keyed_count(std::string_view text, std::string_view key) {
  return leading_count(keyed_text(text, key));
}

/// The smaller of two limits, of which either may be absent.
template <class Number>
std::optional<Number> tighter(std::optional<Number> first, std::optional<Number> second) {
  if (first && second) return std::min(*first, *second);
  return first ? first : second;
}

}  // namespace flopwatch::detail
