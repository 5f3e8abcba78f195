#pragma once

// Records as JSON.

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/io/result_fields.hpp"

namespace flopwatch::detail {

using Json = nlohmann::ordered_json;

/// Collects the fields of one record.
class JsonWriter {
 public:
  template <class T>
  static Json of(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return std::string(enum_name(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      return is_finite(value) ? Json(value) : Json();
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                         std::is_same_v<T, Settings>) {
      return value;
    } else {
      JsonWriter writer;
      visit_fields(value, writer);
      return std::move(writer.object_);
    }
  }

  template <class T>
  static Json of(const std::optional<T>& value) {
    return value ? of(*value) : Json();
  }

  template <class T>
  static Json of(const std::vector<T>& values) {
    Json list = Json::array();
    for (const T& value : values) list.push_back(of(value));
    return list;
  }

  template <class T>
  void operator()(const char* name, const T& value, Presence presence = Presence::usual) {
    add(name, of(value), presence);
  }

 private:
  [[gnu::noinline]] void add(const char* name, Json value, Presence presence) {
    if (presence != Presence::required && value.is_string() && value.get_ref<const std::string&>().empty())
      value = nullptr;
    if (presence == Presence::if_any && value.empty()) return;
    object_[name] = std::move(value);
  }

  Json object_ = Json::object();
};

/// Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace flopwatch::detail
