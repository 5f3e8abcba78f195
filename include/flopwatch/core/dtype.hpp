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

#include "flopwatch/core/float16.hpp"

namespace flopwatch {

/// An element type as a run-time value.
enum class DType : std::uint8_t { f64, f32, f16, bf16, i64, i32, u8 };

/// Maps a C++ type to its DType. Specialise it for another type with the same bits, such as a vendor's half.
template <class T>
struct DTypeOf;

// clang-format off
template <> struct DTypeOf<double> : std::integral_constant<DType, DType::f64> {};
template <> struct DTypeOf<float> : std::integral_constant<DType, DType::f32> {};
template <> struct DTypeOf<Half> : std::integral_constant<DType, DType::f16> {};
template <> struct DTypeOf<BFloat16> : std::integral_constant<DType, DType::bf16> {};
template <> struct DTypeOf<std::int64_t> : std::integral_constant<DType, DType::i64> {};
template <> struct DTypeOf<std::int32_t> : std::integral_constant<DType, DType::i32> {};
template <> struct DTypeOf<std::uint8_t> : std::integral_constant<DType, DType::u8> {};
// clang-format on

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
};

inline constexpr std::array<DTypeFacts, 7> dtype_facts{{{"f64", 8, 53},
                                                        {"f32", 4, 24},
                                                        {"f16", 2, 11},
                                                        {"bf16", 2, 8},
                                                        {"i64", 8, 0},
                                                        {"i32", 4, 0},
                                                        {"u8", 1, 0}}};

constexpr const DTypeFacts& facts(DType dtype) { return dtype_facts[static_cast<std::size_t>(dtype)]; }

/// Calls `visitor` with a value of the C++ type that `dtype` stands for.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::f64: return visitor(double{});
    case DType::f32: return visitor(float{});
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat16{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::u8: break;
  }
  return visitor(std::uint8_t{});
}

}  // namespace detail

constexpr std::string_view name_of(DType dtype) { return detail::facts(dtype).name; }
constexpr std::int64_t size_of(DType dtype) { return detail::facts(dtype).bytes; }
constexpr bool is_floating(DType dtype) { return detail::facts(dtype).significand_bits > 0; }

/// The type of sums, biases and statistics beside data of type `dtype`.
constexpr DType accumulator_of(DType dtype) { return dtype == DType::f64 ? DType::f64 : DType::f32; }

template <class T>
concept FloatElement = Element<T> && is_floating(dtype_of<T>);

}  // namespace flopwatch
