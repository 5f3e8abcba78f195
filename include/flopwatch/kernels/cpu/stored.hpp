#pragma once

// Kernels compute in f32. A piece of a 16-bit tensor goes through a buffer that stays in the first-level
// cache, and an f32 tensor is used where it lies. So one loop over floats serves every type.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/system/narrow_arithmetic.hpp"

#if FLOPWATCH_X86
#include <immintrin.h>
#endif

namespace flopwatch::detail::cpu {

#if FLOPWATCH_X86
// Every processor with AVX2 has F16C. Both give how many elements they have done.
[[gnu::target("avx2,f16c")]] inline Index widen_f16c(const Half* from, float* to, Index count) {
  for (Index i = 0; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  return count / 8 * 8;
}

[[gnu::target("avx2,f16c")]] inline Index narrow_f16c(const float* from, Half* to, Index count) {
  const unsigned flags = _mm_getcsr();  // A subnormal f16 is not slow, so it must not raise the warning.
  for (Index i = 0; i + 8 <= count; i += 8)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  _mm_setcsr(flags);
  return count / 8 * 8;
}
#endif

/// A bf16 as loops see it, since compilers do not vectorize the copy of a class.
using Bf16Bits = std::uint16_t;

template <class T>
concept LoopElement = std::same_as<T, float> || std::same_as<T, Bf16Bits>;

inline float value_of(float element) { return element; }
inline float value_of(Bf16Bits element) { return std::bit_cast<float>(std::uint32_t{element} << 16U); }

#if FLOPWATCH_X86
/// Returns how many elements it has done. It stops at a subnormal, which the instruction would make 0.
[[gnu::target("avx512f,avx512dq,avx512bf16")]] inline Index narrow_avx512(const float* from, Bf16Bits* to,
                                                                          Index count) {
  constexpr int subnormal = 0x20;
  Index i = 0;
  for (; i + 32 <= count; i += 32) {
    const __m512 low = _mm512_loadu_ps(from + i);
    const __m512 high = _mm512_loadu_ps(from + i + 16);
    if (_kortestz_mask16_u8(_mm512_fpclass_ps_mask(low, subnormal),
                            _mm512_fpclass_ps_mask(high, subnormal)) == 0)
      break;
    const __m512bh both = _mm512_cvtne2ps_pbh(high, low);
    __builtin_memcpy(to + i, &both, sizeof both);
  }
  return i;
}
#endif

/// Tells the two 16-bit types apart, and throws for one that has no tuned kernels.
inline bool is_bf16(DType dtype) { return by_kernel_type(dtype, false, false, true); }

[[gnu::noinline]] inline void widen(const void* source, DType dtype, float* to, Index count) {
  if (is_bf16(dtype)) {
    vectorized([=, from = static_cast<const Bf16Bits*>(source)] {
      FLOPWATCH_SIMD
      for (Index i = 0; i < count; ++i) to[i] = value_of(from[i]);
    });
    return;
  }
  const auto* const from = static_cast<const Half*>(source);
  Index i = 0;
#if FLOPWATCH_X86
  if (has_avx2_fma()) i = widen_f16c(from, to, count);
#endif
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

[[gnu::noinline]] inline void narrow(const float* from, void* target, DType dtype, Index count) {
  if (is_bf16(dtype)) {
    auto* const to = static_cast<Bf16Bits*>(target);
    Index first = 0;
#if FLOPWATCH_X86 && FLOPWATCH_ASKS_X86
    if (narrow_arithmetic().avx512_bf16) first = narrow_avx512(from, to, count);
#endif
    if (first == count) return;
    vectorized([=] {
      FLOPWATCH_SIMD
      for (Index i = first; i < count; ++i)
        to[i] = static_cast<Bf16Bits>(
            has_nan_bits(from[i]) ? 0x7fc0U : shift_rounded(std::bit_cast<std::uint32_t>(from[i]), 16));
    });
    return;
  }
  auto* const to = static_cast<Half*>(target);
  Index i = 0;
#if FLOPWATCH_X86
  if (has_avx2_fma()) i = narrow_f16c(from, to, count);
#endif
  for (; i < count; ++i) to[i] = Half(from[i]);
}

/// A tensor of f32, f16 or bf16. One that the op does not have reads as null.
class Stored {
 public:
  Stored() = default;
  Stored(void* data, DType dtype) : data_(data), dtype_(data == nullptr ? DType::f32 : dtype) {}
  Stored(const Arguments& arguments, std::string_view name) {
    const auto found = std::ranges::find(*arguments.operands, name, &Operand::name);
    if (found != arguments.operands->end()) *this = Stored(arguments.get<void>(name), found->dtype);
  }

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] bool is_wide() const { return dtype_ == DType::f32; }
  [[nodiscard]] Index element_bytes() const { return is_wide() ? 4 : 2; }
  [[nodiscard]] void* address(Index element) const { return offset_by(data_, element * element_bytes()); }

  /// Bf16Bits are for a tensor of bf16, and need no buffer.
  template <LoopElement T = float>
  [[nodiscard]] const T* read(Index first, [[maybe_unused]] Index count,
                              [[maybe_unused]] float* buffer) const {
    if constexpr (std::same_as<T, float>) {
      if (!is_wide()) {
        widen(address(first), dtype_, buffer, count);
        return buffer;
      }
    }
    return data_ == nullptr ? nullptr : static_cast<const T*>(data_) + first;
  }

  void copy(Index first, Index count, float* target) const {
    if (const float* const values = read(first, count, target); values != target)
      std::copy_n(values, count, target);
  }

  /// The elements may lie past the end.
  void prefetch(Index first, Index count) const {
    const Index size = element_bytes();
    for (Index at = first * size; at < (first + count) * size; at += 64) prefetch_ahead(data_, to_size(at));
  }

  /// Where to put values, before `write` is called with them.
  [[nodiscard]] float* place(Index first, float* buffer) const {
    return is_wide() ? static_cast<float*>(data_) + first : buffer;
  }

  void write(Index first, Index count, const float* values) const {
    if (!is_wide()) {
      narrow(values, address(first), dtype_, count);
    } else if (float* const target = place(first, nullptr); target != values) {
      std::copy_n(values, count, target);
    }
  }

 private:
  void* data_ = nullptr;
  DType dtype_ = DType::f32;
};

/// Room for a piece of each of two tensors.
template <Index Elements = chunk_elements>
class alignas(64) Buffers {
 public:
  Buffers() {}  // NOLINT(*-member-init,*-use-equals-default): written before they are read

  [[nodiscard]] float* first() { return floats_.data(); }
  [[nodiscard]] float* second() { return floats_.data() + Elements; }

 private:
  std::array<float, 2 * to_size(Elements)> floats_;
};

}  // namespace flopwatch::detail::cpu
