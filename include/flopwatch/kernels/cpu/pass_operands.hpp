#pragma once

// The two inputs and the output of a pass over memory. A loop is a template over the elements of its inputs.
// With AVX-512 it gets bf16 where it lies, and widens it in registers. Otherwise it gets floats.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/system/caches.hpp"

namespace flopwatch::detail::cpu {

#if FLOPWATCH_X86
[[gnu::target("avx")]] inline void stream_lines(const void* source, void* target, Index lines) {
  for (Index i = 0; i < 2 * lines; ++i)
    _mm256_stream_si256(static_cast<__m256i*>(target) + i,
                        _mm256_loadu_si256(static_cast<const __m256i*>(source) + i));
}
#endif

/// Copies the whole cache lines of the target past the caches, which saves reading them first.
[[gnu::noinline]] inline void stream_copy(const void* source, void* target, Index bytes) {
  const auto* const from = static_cast<const std::byte*>(source);
  Index done = 0;
#if FLOPWATCH_X86
  const auto head = static_cast<Index>((0 - reinterpret_cast<std::uintptr_t>(target)) % 64);
  if (has_avx() && head <= bytes) {
    if (head > 0) std::memcpy(target, source, to_size(head));
    stream_lines(from + head, offset_by(target, head), (bytes - head) / 64);
    done = bytes - ((bytes - head) % 64);
  }
#endif
  if (done < bytes) std::memcpy(offset_by(target, done), from + done, to_size(bytes - done));
}

/// The next op would not find an output of this size in a cache anyway.
[[gnu::noinline]] inline Index least_streamed_bytes() {
  static const Index bytes = last_cache_bytes().value_or(largest_index);
  return bytes;
}

FLOPWATCH_BEGIN_VECTOR_CODE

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
    // The buffer of a very long row would itself lie in main memory.
    const bool streams = streams_ && count <= 16 * chunk_elements;
    // Nothing is read during a streaming copy, and the processor does not fetch a single stream far enough
    // ahead.
    if (streams && count <= 4 * chunk_elements && b_.data() == nullptr)
      a_.prefetch(first + chunk_elements, count);
    float* const values = streams ? buffer : y_.place(first, buffer);
    body(a_.read<T>(first, count, buffer), b_.read<T>(first, count, second_buffer), values);
    if (!streams) {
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

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
