#pragma once

// What lets one source serve nvcc, clang's HIP and a host compiler.
//
// A kernel is a struct of parameters with a type `Shared`, for its block's shared memory, and a member
// `template <class Isa> run(Shared&)`. `Isa` has static functions for all that differs between vendors.
// Device code may not call the standard library, so the little that it needs is here.

#include <cmath>
#include <cstdint>

#include "flopwatch/core/shape.hpp"

#if defined(__CUDACC__) || defined(__HIP__)
#define FLOPWATCH_DEVICE __attribute__((device, always_inline)) inline
#define FLOPWATCH_UNROLL _Pragma("unroll")
#define FLOPWATCH_NO_UNROLL _Pragma("unroll 1")
#else
#define FLOPWATCH_DEVICE inline
#define FLOPWATCH_UNROLL
#define FLOPWATCH_NO_UNROLL
#endif

namespace flopwatch::detail::gpu {

/// Every block has this many threads, and every grid has one axis.
inline constexpr int block_threads = 256;

struct NoShared {};

/// How many blocks of a kernel must fit on a processor, which limits its registers. A kernel says so with a
/// member `resident`; 0 leaves it to the compiler.
template <class K>
inline constexpr int resident_blocks = 0;

template <class K>
  requires(K::resident > 0)
inline constexpr int resident_blocks<K> = K::resident;

/// A kernel may have a member that brings its weights into L2. It reads nothing, so it can run before the
/// kernel's inputs are ready.
template <class K, class Isa>
concept Prefetches = requires(const K& kernel) { kernel.template prefetch<Isa>(); };

/// It stays in registers as long as each index is a constant, once loops are unrolled.
template <class T, int N>
struct Array {
  T items[static_cast<unsigned>(N)];  // NOLINT(modernize-avoid-c-arrays)

  FLOPWATCH_DEVICE T& operator[](int i) { return items[i]; }
  FLOPWATCH_DEVICE const T& operator[](int i) const { return items[i]; }
};

template <int N>
using Floats = Array<float, N>;

template <class T>
FLOPWATCH_DEVICE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
FLOPWATCH_DEVICE T greater(T a, T b) {
  return b > a ? b : a;
}

template <class To, class From>
FLOPWATCH_DEVICE To same_bits(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  To result{};
  __builtin_memcpy(&result, &value, sizeof(To));
  return result;
}

FLOPWATCH_DEVICE float quiet_nan() { return same_bits<float>(0x7fc00000U); }

/// Offsets have 64 bits, but what a kernel divides or loops over has 31.
inline int countable(Index count) {
  constexpr Index most = (Index{1} << 31) - (Index{1} << 16);
  if (count > most)
    cannot_run("a GPU kernel counts at most ", most, " rows, columns or blocks, not ", count,
               "; use smaller sizes");
  return static_cast<int>(count);
}

/// Divides numbers that are not negative with a multiply and a shift, since GPUs have no divider.
class Divisor {
 public:
  struct Division {
    int quotient;
    int remainder;
  };

  Divisor() = default;
  explicit Divisor(Index value) : value_(countable(value < 1 ? 1 : value)) {
    while ((Index{1} << shift_) < value_) ++shift_;
    magic_ = static_cast<std::uint32_t>(((Index{1} << 32) * ((Index{1} << shift_) - value_) / value_) + 1);
  }

  [[nodiscard]] FLOPWATCH_DEVICE int value() const { return value_; }

  [[nodiscard]] FLOPWATCH_DEVICE Division divide(int number) const {
    const auto bits = static_cast<std::uint32_t>(number);
    const auto high = static_cast<std::uint32_t>((std::uint64_t{bits} * magic_) >> 32U);
    const auto quotient = static_cast<int>((high + bits) >> shift_);
    return {quotient, number - (quotient * value_)};
  }

 private:
  int value_ = 1;
  std::uint32_t magic_ = 1;
  std::uint32_t shift_ = 0;
};

}  // namespace flopwatch::detail::gpu
