#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/result_fields.hpp"
#include "flopwatch/io/result_file.hpp"
#include "flopwatch/io/result_json.hpp"
#include "flopwatch/io/result_reader.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/text_file.hpp"
#include "flopwatch/io/upgrade_0_1.hpp"

namespace flopwatch {

namespace detail {

/// Fills the fields of one record. A message names the place, such as results[3].seconds.median.
class JsonReader {
 public:
  JsonReader(const Json& json, std::string place) : json_(&json), place_(std::move(place)) {}

  template <class T>
  void read(T& value) const {
    if constexpr (std::is_enum_v<T>) {
      std::string name;
      read(name);
      value = in_context([&] { return place_; }, [&] { return parse_enum<T>(name); });
    } else if constexpr (std::is_integral_v<T>) {
      // Some tools write 2 as 2.0.
      const double real = json_->is_number_float() ? json_->get<double>() : 0.5;
      const bool whole = json_->is_number_integer() || (std::trunc(real) == real && std::fabs(real) < 0x1p63);
      const bool huge = json_->is_number_unsigned() && !std::in_range<T>(json_->get<std::uint64_t>());
      require(whole && !huge && std::in_range<T>(json_->get<std::int64_t>()), "a whole number in range");
      value = static_cast<T>(json_->get<std::int64_t>());
    } else {
      require(json_->is_object(), "an object");
      visit_fields(value, *this);
    }
  }

  void read(bool& value) const {
    require(json_->is_boolean(), "true or false");
    value = json_->get<bool>();
  }

  void read(double& value) const {
    require(json_->is_number() || json_->is_null(), "a number");
    value = json_->is_null() ? not_a_number() : json_->get<double>();
  }

  void read(std::string& value) const {
    require(json_->is_string(), "a string");
    value = json_->get_ref<const std::string&>();
  }

  void read(Settings& values) const {
    require(json_->is_object(), "an object");
    for (auto entry = json_->begin(); entry != json_->end(); ++entry)
      JsonReader(entry.value(), concat(place_, '.', printable(entry.key()))).read(values[entry.key()]);
  }

  template <class T>
  void read(std::optional<T>& value) const {
    read(value.emplace());
  }

  template <class T>
  void read(std::vector<T>& values) const {
    require(json_->is_array(), "a list");
    for (const Json& element : *json_) {
      const JsonReader reader(element, concat(place_, '[', values.size(), ']'));
      reader.read(values.emplace_back());
    }
  }

  template <class T>
  void operator()(const char* name, T& value, Presence presence = Presence::usual) const {
    if (const std::optional<JsonReader> reader = member(name, presence)) reader->read(value);
  }

 private:
  [[nodiscard, gnu::noinline]] std::optional<JsonReader> member(const char* name, Presence presence) const {
    const auto found = json_->find(name);
    const std::string place = place_.empty() ? name : concat(place_, '.', name);
    if (found != json_->end() && !found->is_null()) return JsonReader(*found, place);
    if (presence == Presence::required) bad_input(place, " is missing");
    return std::nullopt;
  }

  void require(bool holds, std::string_view what) const {
    if (!holds) bad_input(place_, " must be ", what);
  }

  const Json* json_;
  std::string place_;
};

/// Refuses what would overflow the stack, or take hours to read: an ordered object finds a key by walking its
/// list. The parser's own callback could count these, but with one it takes quadratic time over a list.
inline void require_modest_json(std::string_view text) {
  std::vector<int> fields;  // Of each list or object that is open.
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (character == '\\') ++at;
    } else if (character == '[' || character == '{') {
      if (fields.size() == 32) bad_input("it is nested more than 32 deep");
      fields.push_back(0);
    } else if (fields.empty()) {
      continue;
    } else if (character == ']' || character == '}') {
      fields.pop_back();
    } else if (character == ':' && ++fields.back() > 1000) {
      bad_input("an object has more than 1000 fields");
    }
  }
}

inline Json parse_json(std::string_view text) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) bad_input("it is empty");
  require_modest_json(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    const std::string_view brief = cause.substr(0, cause.find("; last read"));
    bad_input("it is not valid JSON, or is cut short: ", printable(brief.substr(brief.find("] ") + 2, 200)),
              "; a result file is what --json writes");
  }
}

}  // namespace detail

FLOPWATCH_API ResultFile parse_results(std::string_view text) {
  const detail::Json json = detail::parse_json(text);
  if (!json.is_object() || !json.contains("schema")) {
    detail::bad_input(json.is_object() && json.contains("benchmarks") ? "it is in Google Benchmark's format"
                                                                      : "it is no result file of flopwatch's",
                      "; write one with --json");
  }
  const detail::JsonReader field(json, "");
  int schema = 0;
  field("schema", schema, detail::Presence::required);
  if (schema != detail::result_schema)
    detail::bad_input("its schema is ", schema, ", and this flopwatch reads schema ", detail::result_schema,
                      "; use a newer one");
  ResultFile file;
  field("machine", file.machine);
  field("results", file.results, detail::Presence::required);
  for (Result& result : file.results) detail::upgrade_from_0_1(result);
  return file;
}

FLOPWATCH_API ResultFile read_results(const std::filesystem::path& path) {
  const std::string text = detail::read_text_file(path, 1'000'000'000);
  return detail::in_context([&] { return "cannot read " + detail::quoted_path(path); },
                            [&] { return parse_results(text); });
}

}  // namespace flopwatch
