#include "flopwatch/report/diff.hpp"

#include <string>
#include <string_view>
#include <vector>

#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::diff_test {

Result timed(double seconds, const char* id = "a") { return {.id = id, .seconds = {seconds}}; }
Result untimed(Status status) { return {.id = "a", .status = status, .reason = "why"}; }

Diff between(const std::vector<Result>& before, const std::vector<Result>& after,
             const DiffOptions& options = {}) {
  return diff_results({}, before, {}, after, options);
}

Outcome outcome(const Result& before, const Result& after) {
  return between({before}, {after}).changes.at(0).outcome;
}

TEST_CASE("a median beyond the threshold, and beyond what runs differ by, is a regression") {
  CHECK(outcome(timed(1), timed(1.049)) == Outcome::within);
  CHECK(outcome(timed(1), timed(1.2)) == Outcome::unsure);
  CHECK(outcome(timed(1), timed(1.25)) == Outcome::slower);
  CHECK(outcome(timed(1), timed(0.9)) == Outcome::within);
  CHECK(outcome(timed(1), timed(0.8)) == Outcome::faster);
  CHECK(outcome(timed(0), timed(1)) == Outcome::slower);
  CHECK(outcome(timed(1), timed(0)) == Outcome::faster);
  CHECK(between({timed(1)}, {timed(1.3)}, {.threshold = 0.5}).regressions() == 0);
  CHECK(diff_table(between({timed(1, "a|b")}, {timed(1.25, "a|b")})) ==
        "id      old     new  time change  runs differ by  outcome\n"
        "a|b  1.00 s  1.25 s       +25.0%           23.1%  SLOWER\n"
        "1 regression in 1 result, at a threshold of 5.0%\n");
  CHECK_THAT(diff_markdown(between({timed(1, "a|b")}, {})),
             ContainsSubstring("| a\\|b | 1.00 s | VANISHED |"));
}

TEST_CASE("a diff shows both intervals, the files' warnings, a change of kernel, and what would decide") {
  Result before = timed(1);
  before.seconds.low = 0.99;
  before.seconds.high = 1.02;
  before.implementation = "one";
  before.warnings.add(WarningCode::fallback, "it fell back");
  Result after = timed(1.2);
  after.seconds.low = 1.164;
  after.seconds.high = 1.248;
  after.implementation = "other";
  const std::string table = diff_table(between({before}, {after}));
  CHECK_THAT(table, ContainsSubstring("-1.0% +2.0%") && ContainsSubstring("-3.0% +4.0%"));
  CHECK_THAT(table, ContainsSubstring("warning: old, a: it fell back"));
  CHECK_THAT(table, ContainsSubstring("the kernel was 'one', and is 'other'"));
  CHECK_THAT(table, ContainsSubstring("--repeat 5") && ContainsSubstring("1 unsure"));
}

TEST_CASE("results of two machines are paired across their thread counts, where that is clear") {
  const auto on = [](int threads, double seconds) {
    return Result{
        .id = detail::concat("a/threads=", threads, "/b"), .threads = threads, .seconds = {seconds}};
  };
  constexpr DiffOptions across{.across_threads = true};
  const Diff paired = between({on(2, 4)}, {on(16, 1)}, across);
  REQUIRE(paired.changes.size() == 1);
  CHECK(paired.changes[0].ratio.median == 0.25);
  CHECK_THAT(paired.warnings.at(0), ContainsSubstring("threads differs: '2' before, '16' now"));
  CHECK(paired.changes[0].reason == "now threads=16");
  const Change unpaired = between({on(2, 4)}, {on(16, 1)}).changes.at(0);
  CHECK(unpaired.outcome == Outcome::vanished);
  CHECK_THAT(unpaired.reason, ContainsSubstring("--across-threads"));
  CHECK(between({on(1, 8), on(2, 4)}, {on(1, 8)}, across).changes.at(1).outcome == Outcome::vanished);
  CHECK(between({on(2, 4)}, {on(8, 2), on(16, 1)}, across).changes.at(0).outcome == Outcome::vanished);
}

TEST_CASE("results are paired across thread counts only if their other fields and their kernels agree") {
  const auto on = [](int threads, Result result, std::string_view kernel = {}) {
    result.threads = threads;
    result.seconds = {1};
    result.id = detail::make_id(result.name, result);
    if (!kernel.empty()) detail::extend_id(result.id, kernel);
    return result;
  };
  const auto is_paired = [](const Result& before, const Result& after) {
    return between({before}, {after}, {.across_threads = true}).changes.size() == 1;
  };
  const Result work{.name = "a/threads=2",
                    .backend = "onednn",
                    .dtype = "f32",
                    .batch = 8,
                    .settings = {{"cache", "cold"}}};
  CHECK(on(2, work, "mine").id == "a/threads=2/batch=8/f32/onednn/threads=2/cache=cold/mine");
  CHECK(is_paired(on(2, work), on(16, work)));
  CHECK(is_paired(on(2, work, "mine"), on(16, work, "mine")));
  CHECK(is_paired(on(2, work, "threads=2"), on(16, work, "threads=2")));
  CHECK_FALSE(is_paired(on(2, work, "mine"), on(16, work, "yours")));
  CHECK_FALSE(is_paired(on(2, work, "mine"), on(16, work)));

  std::vector<Result> others(5, work);
  others[0].name = "b";
  others[1].backend = "reference";
  others[2].dtype = "f16";
  others[3].batch = 16;
  others[4].settings.clear();
  for (const Result& other : others) CHECK_FALSE(is_paired(on(2, work), on(16, other)));
}

TEST_CASE("an id extends another only by whole parts") {
  CHECK(detail::id_extends("a/n=1", "a/n=1"));
  CHECK(detail::id_extends("a/n=1/b", "a/n=1"));
  CHECK_FALSE(detail::id_extends("a/n=10", "a/n=1"));
  CHECK_FALSE(detail::id_extends("a", "a/n=1"));
}

TEST_CASE("a result that vanished, failed or is newly skipped is a regression") {
  CHECK(between({timed(1), timed(1, "b")}, {timed(1, "b"), timed(9, "c")}).regressions() == 1);
  CHECK(between({timed(1, "b")}, {timed(1, "b"), untimed(Status::failed)}).regressions() == 1);
  CHECK(outcome(timed(1), untimed(Status::failed)) == Outcome::failed);
  CHECK(outcome(untimed(Status::failed), untimed(Status::failed)) == Outcome::failed);
  CHECK(outcome(timed(1), untimed(Status::skipped)) == Outcome::skipped);
  CHECK(outcome(untimed(Status::failed), untimed(Status::skipped)) == Outcome::skipped);
  CHECK(outcome(timed(1), untimed(Status::ok)) == Outcome::skipped);
  CHECK(outcome(untimed(Status::skipped), untimed(Status::skipped)) == Outcome::untimed);
  CHECK(outcome(untimed(Status::skipped), timed(1)) == Outcome::added);
}

TEST_CASE("other machines and settings warn, and are no regression") {
  Result other = timed(1);
  other.threads = 4;
  const Diff diff = diff_results({.cpu = "x"}, std::vector{timed(1)},
                                 {.cpu = "y", .environment = {{"OMP_PLACES", "cores"}}}, std::vector{other});
  CHECK(diff.warnings ==
        std::vector<std::string>{"the machine's cpu differs: 'x' before, 'y' now",
                                 "the machine's environment differs: '' before, 'OMP_PLACES=cores' now",
                                 "a: the setting threads differs: '' before, '4' now"});
  CHECK(diff.regressions() == 0);
}

TEST_CASE("a diff that could not fail, or is ambiguous, is refused") {
  CHECK_THAT(refusal([] { between({}, {timed(1)}); }), ContainsSubstring("no old results"));
  CHECK_THAT(refusal([] { between({timed(1)}, {timed(1), timed(2)}); }), ContainsSubstring("'a' twice"));
  CHECK_THAT(refusal([] { between({timed(1)}, {timed(-1)}); }), ContainsSubstring("negative"));
  refusal([] { between({timed(1)}, {timed(1)}, {.threshold = NAN}); });
}

TEST_CASE("a run with loss scaling is paired with one without under the same id, and a warning says so") {
  Result scaled = timed(1);
  scaled.loss_scale = 32768;
  const Diff diff = between({scaled}, {timed(0.7)});
  CHECK(diff.changes.at(0).outcome == Outcome::faster);
  CHECK(diff.warnings ==
        std::vector<std::string>{"a: the setting loss scaling differs: 'on' before, 'off' now"});
  Result halved = scaled;
  halved.loss_scale = 16384;
  CHECK(between({scaled}, {halved}).warnings.empty());
  CHECK(between({scaled}, {untimed(Status::failed)}).warnings.empty());
}

}  // namespace flopwatch::test::diff_test
