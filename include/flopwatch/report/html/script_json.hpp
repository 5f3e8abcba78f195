#pragma once

// Compact JSON that can stand inside a script element. What is unknown, empty or false is left out.

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/result_fields.hpp"
#include "flopwatch/io/result_json.hpp"

namespace flopwatch::detail {

/// It holds no '<', so nothing in it can end the element or start a comment.
inline std::string script_string(std::string_view text) {
  std::string safe;
  for (const char character : Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)) {
    if (character == '<') {
      safe += "\\u003c";
    } else {
      safe += character;
    }
  }
  return safe;
}

/// Of values that are JSON already.
inline std::string script_list(const std::vector<std::string>& values) {
  return concat('[', join(values, ","), ']');
}

/// Collects the fields of one record, under the names that they have in a result file.
class ScriptObject {
 public:
  template <class T>
  void operator()(std::string_view name, const T& value, Presence /*presence*/ = Presence::usual) {
    // These are long, and the page draws none of them as they are.
    if (name != "samples" && name != "tokens" && name != "losses") add(name, of(value));
  }

  /// `json` is taken as it is, and left out if it is empty.
  [[gnu::noinline]] void add(std::string_view name, std::string_view json) {
    if (!json.empty()) append_all(fields_, {fields_.empty() ? "\"" : ",\"", name, "\":", json});
  }

  [[nodiscard]] std::string text() const { return concat('{', fields_, '}'); }

  /// Each gives an empty text for what is to be left out.
  template <class T>
  static std::string of(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return script_string(enum_name(value));
    } else if constexpr (std::is_integral_v<T>) {
      return concat(value);
    } else {
      ScriptObject object;
      visit_fields(value, object);
      return object.text();
    }
  }

  static std::string of(bool value) { return value ? "true" : ""; }
  static std::string of(double value) { return is_finite(value) ? concat(value) : ""; }
  static std::string of(std::string_view value) { return value.empty() ? "" : script_string(value); }
  static std::string of(const std::string& value) { return of(std::string_view(value)); }

  /// A list of pairs, since a key such as "__proto__" is no ordinary one in a script's object.
  static std::string of(const Settings& values) {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : values)
      pairs.push_back(script_list({script_string(key), script_string(value)}));
    return pairs.empty() ? "" : script_list(pairs);
  }

  static std::string of(const std::optional<bool>& value) {
    return value == false ? "false" : of(value.has_value());
  }

  template <class T>
  static std::string of(const std::optional<T>& value) {
    return value ? of(*value) : "";
  }

  template <class T>
  static std::string of(const std::vector<T>& values) {
    std::vector<std::string> known;
    for (const T& value : values) {
      if (std::string json = of(value); !json.empty()) known.push_back(std::move(json));
    }
    return known.empty() ? "" : script_list(known);
  }

 private:
  std::string fields_;
};

}  // namespace flopwatch::detail
