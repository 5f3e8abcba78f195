#pragma once

// How the file that includes this is compiled. Results record that of the user's program, which may differ
// from that of flopwatch::compiled.

namespace flopwatch::detail {

struct Build {
  const char* compiler = "";
  const char* flags = "";
  const char* features = "";
};

#define FLOPWATCH_QUOTE(text) #text
#define FLOPWATCH_VERSION_TEXT(major, minor, patch) \
  FLOPWATCH_QUOTE(major) "." FLOPWATCH_QUOTE(minor) "." FLOPWATCH_QUOTE(patch)

/// It is not inline, so each file has its own.
constexpr Build this_build{
#if defined(__clang__)
    "clang " FLOPWATCH_VERSION_TEXT(__clang_major__, __clang_minor__, __clang_patchlevel__),
#elif defined(__GNUC__)
    "gcc " FLOPWATCH_VERSION_TEXT(__GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__),
#elif defined(_MSC_FULL_VER)
    "msvc " FLOPWATCH_VERSION_TEXT(_MSC_VER, _MSC_FULL_VER, _MSC_BUILD),
#else
    "",
#endif
#ifdef FLOPWATCH_COMPILE_FLAGS
    FLOPWATCH_COMPILE_FLAGS,
#else
    "",
#endif
#ifdef __OPTIMIZE__
    "optimized"
#else
    "unoptimized"
#endif
#ifdef NDEBUG
    " NDEBUG"
#endif
#ifdef __FAST_MATH__
    " fast-math"
#endif
#ifdef __AVX2__
    " avx2"
#endif
#ifdef __FMA__
    " fma"
#endif
#ifdef __AVX512F__
    " avx512f"
#endif
#ifdef __ARM_FEATURE_SVE
    " sve"
#endif
#ifdef _OPENMP
    " openmp"
#endif
#ifdef __SANITIZE_ADDRESS__
    " address-sanitizer"
#endif
};

}  // namespace flopwatch::detail
