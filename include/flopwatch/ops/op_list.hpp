#pragma once

// A list of types of op. Code is compiled for those on the list that it is given, and for no others.

#include <concepts>
#include <type_traits>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

template <class... Descriptions>
struct OpList {
  template <class D>
  static constexpr bool has = (std::is_same_v<D, Descriptions> || ...);

  template <class... More>
  using With = OpList<Descriptions..., More...>;

  /// The list `Others`, and then this one.
  template <class Others>
  using After = typename Others::template With<Descriptions...>;

  /// Calls `visitor` with the op's description, and returns what that does. Returns `otherwise` if its type
  /// is not on the list.
  template <class Result, class Visitor>
  static Result visit([[maybe_unused]] const Op& op, Result otherwise,
                      [[maybe_unused]] const Visitor& visitor) {
    (void)((op.as<Descriptions>() != nullptr && (otherwise = visitor(*op.as<Descriptions>()), true)) || ...);
    return otherwise;
  }

  [[nodiscard]] static bool contains([[maybe_unused]] const Op& op) {
    return ((op.as<Descriptions>() != nullptr) || ...);
  }

  /// Calls `visitor` with a default value of each type.
  template <class Visitor>
  static void for_each([[maybe_unused]] const Visitor& visitor) {
    (visitor(Descriptions{}), ...);
  }
};

/// For a macro that puts a comma before each type.
template <std::same_as<void> Void, class... Descriptions>
using OpListAfter = OpList<Descriptions...>;

template <class T>
inline constexpr bool is_op_list = false;
template <class... Descriptions>
inline constexpr bool is_op_list<OpList<Descriptions...>> = true;

template <class T>
concept AnyOpList = is_op_list<T>;

}  // namespace flopwatch::detail
