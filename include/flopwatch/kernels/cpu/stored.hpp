#pragma once

// Kernels compute in f32. A piece of a 16-bit tensor goes through a buffer that stays in the first-level
// cache, and an f32 tensor is used where it lies. So one compiled loop serves every type.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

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

/// Tells the two 16-bit types apart, and throws for one that has no tuned kernels.
inline bool is_bf16(DType dtype) { return by_kernel_type(dtype, false, false, true); }

[[gnu::noinline]] inline void widen(const void* source, DType dtype, float* to, Index count) {
  if (is_bf16(dtype)) {
    vectorized([=, from = static_cast<const std::uint16_t*>(source)] {
      FLOPWATCH_SIMD
      for (Index i = 0; i < count; ++i) to[i] = std::bit_cast<float>(std::uint32_t{from[i]} << 16U);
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
    vectorized([=, to = static_cast<std::uint16_t*>(target)] {
      FLOPWATCH_SIMD
      for (Index i = 0; i < count; ++i) {
        const auto bits = std::bit_cast<std::uint32_t>(from[i]);
        to[i] = static_cast<std::uint16_t>((bits & 0x7fffffffU) > 0x7f800000U ? 0x7fc0U
                                                                              : shift_rounded(bits, 16));
      }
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
  [[nodiscard]] bool is_wide() const { return dtype_ == DType::f32; }

  [[nodiscard]] const float* read(Index first, Index count, float* buffer) const {
    if (is_wide()) return data_ == nullptr ? nullptr : static_cast<const float*>(data_) + first;
    widen(offset_by(data_, 2 * first), dtype_, buffer, count);
    return buffer;
  }

  void copy(Index first, Index count, float* target) const {
    if (const float* const values = read(first, count, target); values != target)
      std::copy_n(values, count, target);
  }

  /// The elements may lie past the end.
  void prefetch(Index first, Index count) const {
    const Index size = is_wide() ? 4 : 2;
    for (Index at = first * size; at < (first + count) * size; at += 64) prefetch_ahead(data_, to_size(at));
  }

  /// Where to put values, before `write` is called with them.
  [[nodiscard]] float* place(Index first, float* buffer) const {
    return is_wide() ? static_cast<float*>(data_) + first : buffer;
  }

  void write(Index first, Index count, const float* values) const {
    if (!is_wide()) {
      narrow(values, offset_by(data_, 2 * first), dtype_, count);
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
