#pragma once

// An op lists its fields once, and both printing and parsing go through that list.
// The text is `KIND [PROBLEM] name=value flag ...`, and leaves out whatever has its default.

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/dtype_names.hpp"
#include "flopwatch/core/error.hpp"
#include "flopwatch/core/shape.hpp"

namespace flopwatch {
namespace detail {

/// Specialised for each enumeration: `names`, in the order of its values.
template <class E>
struct EnumNames;

template <>
struct EnumNames<DType> {
  static constexpr auto names = [] {
    std::array<std::string_view, dtype_facts.size()> all{};
    std::ranges::transform(dtype_facts, all.begin(), &DTypeFacts::name);
    return all;
  }();
};

template <class E>
constexpr std::string_view enum_name(E value) {
  return EnumNames<E>::names.at(static_cast<std::size_t>(value));
}

template <class E>
E parse_enum(std::string_view text) {
  const auto& names = EnumNames<E>::names;
  const auto found =
      std::ranges::find(names, std::is_same_v<E, DType> ? canonical_dtype_name(text) : std::string(text));
  if (found == names.end()) bad_input(in_quotes(text), " is not one of ", join(names, ", "));
  return static_cast<E>(found - names.begin());
}

template <class Number>
Number parse_number(std::string_view text) {
  Number value{};
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto [stop, error] = std::from_chars(begin, end, value);
  if (error == std::errc::result_out_of_range) bad_input(in_quotes(text), " overflows; use a smaller number");
  if (error != std::errc{} || stop != end) {
    bad_input(in_quotes(text), std::is_integral_v<Number> ? " is not a whole number" : " is not a number");
  }
  return value;
}

/// Keeps empty parts.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find_first_of(separators);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

/// How one type of field prints and parses.
template <class T>
struct FieldText {
  static std::string print(T value) {
    if constexpr (std::is_enum_v<T>) {
      return std::string(enum_name(value));
    } else {
      return concat(value);
    }
  }
  static T parse(std::string_view text) {
    if constexpr (std::is_enum_v<T>) {
      return parse_enum<T>(text);
    } else {
      return parse_number<T>(text);
    }
  }
};

template <>
struct FieldText<bool> {
  static std::string print(bool value) { return value ? "true" : "false"; }
  static bool parse(std::string_view text) {
    if (text != "true" && text != "false") bad_input(in_quotes(text), " is not true or false");
    return text == "true";
  }
};

template <class T>
struct FieldText<std::optional<T>> {
  static std::string print(const std::optional<T>& value) { return value ? FieldText<T>::print(*value) : ""; }
  static std::optional<T> parse(std::string_view text) { return FieldText<T>::parse(text); }
};

template <>
struct FieldText<std::vector<Index>> {
  static std::string print(const std::vector<Index>& values) { return join(values, ","); }
  static std::vector<Index> parse(std::string_view text) {
    std::vector<Index> values;
    for (const std::string_view part : split(text, ",")) values.push_back(parse_number<Index>(part));
    return values;
  }
};

}  // namespace detail

/// A name for one member of a description, which may be a number, a bool or an optional DType.
struct Field {
  template <class T>
  Field(std::string_view field_name, T& member)
      : name(field_name),
        value(&member),
        print([](const void* from) { return detail::FieldText<T>::print(*static_cast<const T*>(from)); }),
        parse([](std::string_view text, void* to) {
          *static_cast<T*>(to) = detail::FieldText<T>::parse(text);
        }) {}

  std::string_view name;
  void* value;
  std::string (*print)(const void*);
  void (*parse)(std::string_view, void*);
};

using Fields = std::vector<Field>;

/// A description whose `fields()` lists its members, so that it can be printed and parsed.
template <class D>
concept HasFields = std::default_initializable<D> && requires(D& description) {
  { description.fields() } -> std::same_as<Fields>;
};

namespace detail {

/// A description whose sizes are one word in a notation of their own, which comes before the fields.
template <class D>
concept HasProblem = requires(D& description, std::string_view text) {
  { description.problem() } -> std::same_as<std::string>;
  description.set_problem(text);
};

inline std::string print_fields(const Fields& fields, const Fields& defaults) {
  std::string text;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string value = fields[i].print(fields[i].value);
    if (value == defaults[i].print(defaults[i].value)) continue;
    text += value == "true" ? concat(' ', fields[i].name) : concat(' ', fields[i].name, '=', value);
  }
  return text;
}

/// Sets the field that `word` names, from `name=value` or from a bare flag.
inline void parse_field(const Fields& fields, std::string_view word) {
  const std::size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  const auto field = std::ranges::find(fields, name, &Field::name);
  if (field == fields.end()) {
    std::vector<std::string_view> names(fields.size());
    std::ranges::transform(fields, names.begin(), &Field::name);
    bad_input("there is no field ", in_quotes(name), "; the fields are ", join(names, ", "));
  }
  const bool bare = equals == std::string_view::npos;
  const std::string now = field->print(field->value);
  if (bare && now != "true" && now != "false") bad_input(name, " needs a value: write ", name, "=VALUE");
  in_context([&] { return name; },
             [&] { field->parse(bare ? "true" : word.substr(equals + 1), field->value); });
}

/// Sets a description from the words that follow its kind.
template <HasFields D>
void parse_words(std::span<const std::string_view> words, D& description) {
  if constexpr (HasProblem<D>) {
    if (words.empty()) bad_input("the sizes are missing");
    description.set_problem(words.front());
    words = words.subspan(1);
  }
  const Fields fields = description.fields();
  for (const std::string_view word : words) parse_field(fields, word);
}

}  // namespace detail

/// Returns the description's kind and each field that differs from its default, as `parse_op` reads them.
template <HasFields D>
std::string op_text(D description) {
  D defaults{};
  const std::string fields = detail::print_fields(description.fields(), defaults.fields());
  if constexpr (detail::HasProblem<D>) {
    return detail::concat(D::kind, ' ', description.problem(), fields);
  } else {
    return detail::concat(D::kind, fields);
  }
}

}  // namespace flopwatch
