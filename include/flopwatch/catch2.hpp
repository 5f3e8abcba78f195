#pragma once

// flopwatch::verify and flopwatch::measure, with matchers for Catch2 3 or 2.13.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/catch_tostring.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <optional>
#include <string>

#include "flopwatch/measure.hpp"
#include "flopwatch/verify.hpp"

namespace flopwatch {

namespace detail {
#if __has_include(<catch2/catch_test_macros.hpp>)
template <class T>
using Matcher = Catch::Matchers::MatcherBase<T>;
#else
template <class T>
using Matcher = Catch::MatcherBase<T>;
#endif

/// The speedup of a comparison, or of a result against its baseline.
struct Speedup {
  // NOLINTBEGIN(google-explicit-constructor): so that one matcher takes both
  Speedup(const Comparison& comparison) : ratio(comparison.speedup) {}
  Speedup(const Result& result) : ratio(result.versus ? result.versus->speedup : Ratio{}) {}
  // NOLINTEND(google-explicit-constructor)

  Ratio ratio;
};

}  // namespace detail

/// `CHECK_THAT(check, fw::Passes())` prints the check's message if it fails.
class Passes : public detail::Matcher<Check> {
 public:
  [[nodiscard]] bool match(const Check& check) const override { return check.passed; }
  [[nodiscard]] std::string describe() const override { return "should pass its check against float64"; }
};

/// For a Comparison, or a Result with a baseline. It fails if the candidate is shown to take longer by more
/// than `margin`, and if there is no interval to tell by. So noise alone seldom fails it.
class NotSlower : public detail::Matcher<detail::Speedup> {
 public:
  explicit NotSlower(double margin = 0.005) : margin_(margin) {
    detail::require_amount("the margin", margin);
  }

  [[nodiscard]] bool match(const detail::Speedup& speedup) const override {
    return speedup.ratio.high && *speedup.ratio.high * (1 + margin_) >= 1;
  }
  [[nodiscard]] std::string describe() const override {
    return "should be at most " + detail::format_percent(margin_, 1) + " slower than its baseline";
  }

 private:
  double margin_;
};

/// `CHECK_THAT(result, fw::ReachesRoof(0.5))`. A result without a roofline fails.
class ReachesRoof : public detail::Matcher<Result> {
 public:
  explicit ReachesRoof(double share) : share_(share) {
    detail::require_between("the share of the roof", share, 0, 1);
  }

  [[nodiscard]] bool match(const Result& result) const override {
    return result.roofline && result.roofline->fraction >= share_;
  }
  [[nodiscard]] std::string describe() const override {
    return "should reach " + detail::format_percent(share_) + " of its roof";
  }

 private:
  double share_;
};

}  // namespace flopwatch

template <>
struct Catch::StringMaker<flopwatch::Check> {
  static std::string convert(const flopwatch::Check& check) {
    return check.passed ? "a kernel that passed" : "a kernel that failed: " + check.message + '\n';
  }
};
