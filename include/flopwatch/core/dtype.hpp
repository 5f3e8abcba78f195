#pragma once

#if __cplusplus < 202002L && (!defined(_MSVC_LANG) || _MSVC_LANG < 202002L)
#error "Only measure.hpp and energy.hpp of flopwatch compile as C++17. Pass -std=c++20."
#endif

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/float16.hpp"

namespace flopwatch {

// The one table of element types. A row has the name, the C++ type, the bits of the significand with the
// implicit one (0 for an integer), and the largest error of rounding to a subnormal, where test data can come
// near that. New rows go last.
// clang-format off
#define FLOPWATCH_FOR_EACH_DTYPE(ROW) \
  ROW(f64,  double,       53, 0)       \
  ROW(f32,  float,        24, 0)       \
  ROW(f16,  Half,         11, 0x1p-25) \
  ROW(bf16, BFloat16,      8, 0)       \
  ROW(i64,  std::int64_t,  0, 0)       \
  ROW(i32,  std::int32_t,  0, 0)       \
  ROW(u8,   std::uint8_t,  0, 0)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the rows hold names and types

#define FLOPWATCH_ROW(name, ...) name,
/// An element type as a run-time value: f64, f32, f16, bf16, i64, i32 or u8.
enum class DType : std::uint8_t { FLOPWATCH_FOR_EACH_DTYPE(FLOPWATCH_ROW) };
#undef FLOPWATCH_ROW

/// Maps a C++ type to its DType. Specialise it for another type with the same bits, such as a vendor's half.
template <class T>
struct DTypeOf;

#define FLOPWATCH_ROW(name, Type, ...) \
  template <>                          \
  struct DTypeOf<Type> : std::integral_constant<DType, DType::name> {};
FLOPWATCH_FOR_EACH_DTYPE(FLOPWATCH_ROW)
#undef FLOPWATCH_ROW

template <class T>
concept Element = requires {
  { DTypeOf<std::remove_cv_t<T>>::value } -> std::convertible_to<DType>;
};

template <Element T>
inline constexpr DType dtype_of = DTypeOf<std::remove_cv_t<T>>::value;

namespace detail {

struct DTypeFacts {
  std::string_view name;
  std::int64_t bytes;
  int significand_bits;  ///< The implicit bit included; 0 for an integer.
  double underflow_error;
};

#define FLOPWATCH_ROW(name, Type, bits, underflow) DTypeFacts{#name, sizeof(Type), bits, underflow},
inline constexpr std::array dtype_facts{FLOPWATCH_FOR_EACH_DTYPE(FLOPWATCH_ROW)};
#undef FLOPWATCH_ROW

constexpr const DTypeFacts& facts(DType dtype) { return dtype_facts[static_cast<std::size_t>(dtype)]; }

/// Calls `visitor` with a value of the C++ type that `dtype` stands for.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, const Visitor& visitor) {
#define FLOPWATCH_ROW(name, Type, ...) \
  case DType::name: return visitor(Type{});
  switch (dtype) { FLOPWATCH_FOR_EACH_DTYPE(FLOPWATCH_ROW) }
#undef FLOPWATCH_ROW
  bad_input("there is no element type number ", static_cast<int>(dtype));
}

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace detail

constexpr std::string_view name_of(DType dtype) { return detail::facts(dtype).name; }
constexpr std::int64_t size_of(DType dtype) { return detail::facts(dtype).bytes; }
constexpr bool is_floating(DType dtype) { return detail::facts(dtype).significand_bits > 0; }

/// The type of sums, biases and statistics beside data of type `dtype`.
constexpr DType accumulator_of(DType dtype) { return dtype == DType::f64 ? DType::f64 : DType::f32; }

template <class T>
concept FloatElement = Element<T> && is_floating(dtype_of<T>);

}  // namespace flopwatch
