#pragma once

// Reads an op from its text.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/catalog.hpp"

namespace flopwatch {

namespace detail {

/// One type of op that can be read.
struct OpParser {
  std::string_view kind;
  Op (*parse)(std::string_view text, std::span<const std::string_view> words, DType dtype);
};

using OpParsers = std::vector<OpParser>;

template <HasFields D>
OpParser parser_of() {
  return {D::kind, [](std::string_view text, std::span<const std::string_view> words, DType dtype) {
            D description{};
            in_context([&] { return in_quotes(text); }, [&] { parse_words(words, description); });
            return Op(description, dtype);
          }};
}

/// A template, so that only a file that parses ops compiles all of them. It states no concept, since g++ and
/// clang would give it different symbols.
template <class Ops>
OpParsers parsers_of() {
  OpParsers parsers;
  Ops::for_each([&]<class D>(const D&) { parsers.push_back(parser_of<D>()); });
  return parsers;
}

#ifdef FLOPWATCH_COMPILED
extern template OpParsers parsers_of<BuiltInOps>();
#endif

inline std::string kinds_of(const OpParsers& parsers, std::string_view separator) {
  std::vector<std::string_view> kinds;
  for (const OpParser& parser : parsers) kinds.push_back(parser.kind);
  return join(kinds, separator);
}

inline Op parse_op_with(const OpParsers& parsers, std::string_view text, DType dtype) {
  std::vector<std::string_view> words = split(text, " \t\r\n");
  std::erase(words, std::string_view{});
  const std::string_view kind = words.empty() ? "" : words.front();
  for (const OpParser& parser : parsers) {
    if (parser.kind == kind) return parser.parse(text, std::span(words).subspan(1), dtype);
  }
  bad_input("there is no op ", in_quotes(kind), "; the ops are ", kinds_of(parsers, ", "));
}

}  // namespace detail

/// Reads what Op::text wrote for a built-in op, or for one of the types `Own`. `dtype` applies if the text
/// names none.
template <HasFields... Own>
Op parse_op(std::string_view text, DType dtype = DType::f32) {
  static const detail::OpParsers parsers = [] {
    detail::OpParsers all = detail::parsers_of<detail::BuiltInOps>();
    (all.push_back(detail::parser_of<Own>()), ...);
    return all;
  }();
  return detail::parse_op_with(parsers, text, dtype);
}

}  // namespace flopwatch
