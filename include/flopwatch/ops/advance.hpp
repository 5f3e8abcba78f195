#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// position += tokens, wrapping at 32 bits.
///
/// Operands: position (i32).
struct Advance {
  Index tokens = 0;
  std::optional<DType> dtype{};  ///< Not used.

  using BuiltIn = Advance;
  static constexpr std::string_view kind = "advance";

  [[nodiscard]] Operands operands() const {
    detail::require_between("tokens", static_cast<double>(tokens), 1, 1e9);
    return {{.name = "position",
             .shape = {1},
             .dtype = DType::i32,
             .access = Access::update,
             .values = {0, 999}}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"tokens", tokens}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Advance::reference(const Arguments& arguments) const {
  *arguments.get<std::uint32_t>("position") += static_cast<std::uint32_t>(tokens);
}

}  // namespace flopwatch
