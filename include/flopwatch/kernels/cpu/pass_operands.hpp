#pragma once

// The two inputs and the output of a pass over memory. A loop is a template over the elements of its inputs.
// With AVX-512 it gets bf16 where it lies, and widens it in registers. Otherwise it gets floats.

#include <concepts>
#include <cstdint>
#include <cstring>

#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/system/caches.hpp"

namespace flopwatch::detail::cpu {

/// As for_rows, with a value of the element type before the span: Bf16Bits if `in_bf16`, and else float.
template <class Body>
void for_typed_rows(int threads, Index rows, Index width, [[maybe_unused]] bool in_bf16, const Body& body) {
#if FLOPWATCH_X86
  if (in_bf16 && has_avx512_core()) {
    for_spans(threads, rows, width,
              [&](Span span, Index part) { run_with_avx512([&] { body(Bf16Bits{}, span, part); }); });
    return;
  }
#endif
  for_rows(threads, rows, width, [&](Span span, Index part) { body(float{}, span, part); });
}

#if FLOPWATCH_X86
[[gnu::target("avx")]] inline void stream_vectors(const void* source, void* target, Index bytes) {
  for (Index i = 0; i < bytes / 32; ++i)
    _mm256_stream_si256(static_cast<__m256i*>(target) + i,
                        _mm256_loadu_si256(static_cast<const __m256i*>(source) + i));
}
#endif

/// Copies whole cache lines past the caches, which saves reading them first.
[[gnu::noinline]] inline void stream_copy(const void* source, void* target, Index bytes) {
#if FLOPWATCH_X86
  if (has_avx() && (reinterpret_cast<std::uintptr_t>(target) | to_size(bytes)) % 64 == 0) {
    stream_vectors(source, target, bytes);
    return;
  }
#endif
  std::memcpy(target, source, to_size(bytes));
}

/// The next op would not find an output of this size in a cache anyway.
[[gnu::noinline]] inline Index least_streamed_bytes() {
  static const Index bytes = last_cache_bytes().value_or(largest_index);
  return bytes;
}

class PassOperands {
 public:
  /// Each has that many `elements`. `b` may be missing, and for a loop that is a template it has the type of
  /// `a`. An output of `streamed_bytes` or more bypasses the caches, unless it replaces an input.
  PassOperands(Stored a, Stored b, Stored y, Index elements, Index streamed_bytes = least_streamed_bytes())
      : a_(a),
        b_(b),
        y_(y),
        streams_(FLOPWATCH_X86 != 0 && y.data() != a.data() && y.data() != b.data() &&
                 elements * y.element_bytes() >= streamed_bytes) {}

  [[nodiscard]] bool is_bf16() const { return a_.dtype() == DType::bf16; }

  /// Calls `body(a, b, y)` on `count` elements, for which each buffer has room. `y` is floats, and may be `a`
  /// or `b`.
  template <LoopElement T, class Body>
  void map(Index first, Index count, float* buffer, float* second_buffer, const Body& body) const {
    // Nothing is read during a streaming copy, and the processor does not fetch a single stream far enough
    // ahead.
    if (streams_ && count <= 4 * chunk_elements && b_.data() == nullptr)
      a_.prefetch(first + chunk_elements, count);
    float* const values = streams_ ? buffer : y_.place(first, buffer);
    body(a_.read<T>(first, count, buffer), b_.read<T>(first, count, second_buffer), values);
    if (!streams_) {
      y_.write(first, count, values);
      return;
    }
    if (!y_.is_wide()) narrow(values, second_buffer, y_.dtype(), count);
    stream_copy(y_.is_wide() ? values : second_buffer, y_.address(first), count * y_.element_bytes());
  }

  /// Each thread ends its part with this.
  void finish() const {
#if FLOPWATCH_X86
    if (streams_) _mm_sfence();
#endif
  }

 private:
  Stored a_;
  Stored b_;
  Stored y_;
  bool streams_;
};

}  // namespace flopwatch::detail::cpu
