#pragma once

// The grammar of a result's id, which is parts with a slash between two:
//
//     NAME[/batch=N]/DTYPE[/BACKEND][/threads=N][/KEY=VALUE]...[/MORE]...
//
// A name may hold slashes itself, so an id is never split. Other code asks the functions here.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch::detail {

inline void extend_id(std::string& id, std::string_view part) { append_all(id, {'/', part}); }

inline void extend_id(std::string& id, std::string_view key, const Part& value) {
  append_all(id, {'/', key, '=', value});
}

/// Returns the id that starts with `name` and states the result's fields.
inline std::string make_id(std::string_view name, const Result& result) {
  std::string id(name);
  if (result.batch) extend_id(id, "batch", *result.batch);
  extend_id(id, result.dtype);
  if (!result.backend.empty()) extend_id(id, result.backend);
  if (result.threads) extend_id(id, "threads", *result.threads);
  for (const auto& [key, value] : result.settings) extend_id(id, key, value);
  return id;
}

/// Returns whether `id` is `start`, or that with more parts.
inline bool id_extends(std::string_view id, std::string_view start) {
  return id.starts_with(start) && (id.size() == start.size() || id[start.size()] == '/');
}

/// Returns the parts of the id that follow those of its fields, such as the name of a user's kernel. Returns
/// nothing if the id was not made from the fields.
inline std::optional<std::string> id_beyond_fields(const Result& result) {
  const std::string made = make_id(result.name, result);
  return id_extends(result.id, made) ? std::optional(result.id.substr(made.size())) : std::nullopt;
}

/// For an id that was not made from the fields: a sweep's, or one that a program wrote itself.
inline std::string id_without_threads(const Result& result) {
  std::string part;
  extend_id(part, "threads", result.threads.value_or(0));
  std::string id = result.id;
  if (const std::size_t at = id.rfind(part); at != std::string::npos) id.erase(at, part.size());
  return id;
}

}  // namespace flopwatch::detail
