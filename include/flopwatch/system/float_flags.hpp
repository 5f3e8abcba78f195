#pragma once

// The calling thread's record of what its floating-point arithmetic has met.

#if !defined(__x86_64__) || !defined(__GNUC__)
#include <cfenv>
#endif

namespace flopwatch::detail {

struct FloatTrouble {
  bool subnormals = false;
  bool overflow = false;
};

/// Clears the flags for subnormals and overflow while it lives, and then raises again those that it cleared.
class FloatFlags {
 public:
  FloatFlags() {
    if (before_ != 0) clear(before_);
  }
  FloatFlags(const FloatFlags&) = delete;
  FloatFlags& operator=(const FloatFlags&) = delete;
  ~FloatFlags() {
    if (before_ != 0) raise(before_);
  }

  /// What the flags show now, and what was met `earlier`.
  [[nodiscard]] static FloatTrouble trouble(FloatTrouble earlier = {}) {
    const unsigned flags = raised();
    return {earlier.subnormals || ((flags & subnormal) != 0 && !flushes_to_zero()),
            earlier.overflow || (flags & overflow) != 0};
  }

#if defined(__x86_64__) && defined(__GNUC__)
  [[nodiscard]] static bool flushes_to_zero() { return (__builtin_ia32_stmxcsr() & 0x8000U) != 0; }

 private:
  static constexpr unsigned subnormal = 0x02U | 0x10U;  // As an operand, or as a result.
  static constexpr unsigned overflow = 0x08U;

  static unsigned raised() { return __builtin_ia32_stmxcsr() & (subnormal | overflow); }
  static void clear(unsigned flags) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~flags); }
  static void raise(unsigned flags) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flags); }
#else
  [[nodiscard]] static bool flushes_to_zero() {
    const volatile float tiny = 0x1p-126F;
    const volatile float half = tiny / 2;  // Exact, so it raises no flag.
    return half == 0;
  }

 private:
  static constexpr unsigned subnormal = FE_UNDERFLOW;
  static constexpr unsigned overflow = FE_OVERFLOW;

  static unsigned raised() { return static_cast<unsigned>(std::fetestexcept(FE_UNDERFLOW | FE_OVERFLOW)); }
  static void clear(unsigned flags) { std::feclearexcept(static_cast<int>(flags)); }
  static void raise(unsigned flags) { std::feraiseexcept(static_cast<int>(flags)); }
#endif

  unsigned before_ = raised();
};

}  // namespace flopwatch::detail
