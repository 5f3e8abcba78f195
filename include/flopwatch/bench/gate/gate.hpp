#pragma once

// Decides whether a new benchmark program is slower than an old one. Two runs differ by more than their
// intervals, so each timing is a process of its own, and the two programs take turns on one benchmark at a
// time.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/paired.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/report/diff.hpp"

namespace flopwatch {

struct GateOptions {
  double threshold =
      0.02;  ///< A benchmark that is shown to take longer by more than this share is a regression.
  /// For all pairs. The fewest that a verdict needs are taken even so: 8 for one benchmark, 13 each for 20.
  double max_seconds = 60;
  std::vector<std::string> arguments{};  ///< For both programs.
  std::uint64_t seed = 1;
  const std::atomic<bool>* stop{};
  /// Called before each round, with the number of benchmarks that are still undecided.
  std::function<void(Index undecided, double seconds_left)> on_round{};
  /// Called with the verdicts so far after each round, and when the stop flag or an error ends the run early.
  /// A benchmark that has none yet is unsure.
  std::function<void(const Diff&)> on_unfinished{};
};

namespace detail {

/// What one fresh process is to do.
struct Errand {
  std::optional<std::string> only{};  ///< The id of one benchmark; without it, all.
  double seconds = 0.05;              ///< For each.
  Index cpu = 0;  ///< Where it begins. Two cores of a shared machine are seldom equally fast.
};

/// If the process gives no results, it throws Error of the kind failed_check.
using Launch = std::function<ResultFile(const Errand&)>;

class Gate {
 public:
  Gate(Launch old_side, Launch new_side, const GateOptions& options, Stopwatch& watch)
      : old_(std::move(old_side)),
        new_(std::move(new_side)),
        options_(&options),
        watch_(&watch),
        random_(options.seed) {}

  Diff run() && {
    require_amount("the threshold", options_->threshold);
    require_above_zero("the time limit", options_->max_seconds);
    survey();
    require_comparison(diff_);
    try {
      take_rounds();
    } catch (const Error&) {
      report_unfinished();
      throw;
    }
    const Index unsure = diff_.unsure();
    if (unsure > 0)
      diff_.warnings.add(
          WarningCode::undecided,
          concat("time ran out on ", unsure,
                 " of the results; raise --max-time or --threshold, or use a quieter machine"));
    return std::move(diff_);
  }

 private:
  struct Contest {
    std::size_t change = 0;
    double seconds = 0;  ///< For one process.
    std::vector<double> before{};
    std::vector<double> after{};
    bool decided = false;
  };

  void take_rounds() {
    risk_ = usual_risk / static_cast<double>(std::max<std::size_t>(contests_.size(), 1));
    const std::size_t least = pairs_for_interval(risk_);
    const double deadline = watch_->now() + options_->max_seconds;
    for (std::size_t round = 0; round < least || watch_->now() < deadline; ++round) {
      const Index undecided = std::ranges::count(contests_, false, &Contest::decided);
      if (undecided == 0) break;
      if (round > 0) report_unfinished();
      if (options_->on_round) options_->on_round(undecided, std::max(deadline - watch_->now(), 0.0));
      for (Contest& contest : contests_) {
        // Where time is short, it is best spent on those that look slower.
        const bool suspect =
            round >= least && diff_.changes[contest.change].ratio.median > 1 + options_->threshold;
        for (int pairs = suspect ? 8 : 1; pairs > 0; --pairs) {
          if (!contest.decided && (round < least || watch_->now() < deadline)) take_pair(contest);
        }
      }
    }
  }

  void report_unfinished() const {
    if (!options_->on_unfinished) return;
    Diff so_far = diff_;
    for (const Contest& contest : contests_) {
      if (!contest.decided) so_far.changes[contest.change].outcome = Outcome::unsure;
    }
    so_far.warnings.add(WarningCode::undecided,
                        "the comparison did not finish, so a result that is unsure has no verdict yet");
    options_->on_unfinished(so_far);
  }

  [[nodiscard]] ResultFile launch(const Launch& side, const Errand& errand) const {
    const auto throw_if_stopped = [&] {
      if (is_raised(options_->stop)) throw Error(ErrorKind::stopped, "stopped before the verdict");
    };
    throw_if_stopped();
    try {
      ResultFile file = side(errand);
      throw_if_stopped();
      return file;
    } catch (const Error&) {
      throw_if_stopped();  // Ctrl-C reaches the program too.
      throw;
    }
  }

  [[nodiscard]] ResultFile launch_old(const Errand& errand) const {
    try {
      return launch(old_, errand);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::failed_check) throw;
      bad_input(error.what());
    }
  }

  /// A crash of the new program is its own fault, so it leaves no results, and `why`.
  ResultFile launch_new(const Errand& errand, std::string& why) const {
    try {
      return launch(new_, errand);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::failed_check) throw;
      why = error.what();
      return {};
    }
  }

  /// One whole run of each finds the benchmarks, and those that vanish or fail.
  void survey() {
    std::string why;
    const ResultFile before = launch_old({});
    const ResultFile after = launch_new({}, why);
    diff_ = changes_between(before.machine, before.results, why.empty() ? after.machine : before.machine,
                            after.results, {.threshold = options_->threshold, .across_threads = false});
    if (!why.empty()) diff_.warnings.add(WarningCode::program_failed, why);
    for (std::size_t i = 0; i < diff_.changes.size(); ++i) {
      Change& change = diff_.changes[i];
      if (!change.old_seconds || !change.new_seconds || change.outcome == Outcome::failed) continue;
      // Short processes give many pairs, and keep the two sides of each close in time.
      contests_.push_back({i, std::max(0.005, 4 * *change.old_seconds)});
      // The pairs alone decide.
      change = {change.id, Outcome::unsure, change.old_seconds, change.new_seconds, change.ratio};
    }
  }

  void take_pair(Contest& contest) {
    Change& change = diff_.changes[contest.change];
    std::string why;
    const Errand errand{change.id, contest.seconds, random_.between(0, 9999)};
    const bool old_first = random_.between(0, 1) == 0;
    ResultFile before = old_first ? launch_old(errand) : ResultFile{};
    const ResultFile after = launch_new(errand, why);
    if (!old_first) before = launch_old(errand);
    const auto find = [&](const ResultFile& file) {
      const auto found = std::ranges::find(file.results, change.id, &Result::id);
      return found == file.results.end() ? nullptr : &*found;
    };
    if (find(before) == nullptr || !seconds_of(*find(before)))
      bad_input("the old program timed ", in_quotes(change.id), " at first, and then did not");
    const Change now = change_between(find(before), find(after), options_->threshold);
    if (!now.new_seconds || now.outcome == Outcome::failed) {
      change = now;
      if (!why.empty()) change = {now.id, Outcome::failed, now.old_seconds, {}, {}, 0, why};
      contest.decided = true;
      return;
    }
    contest.before.push_back(now.old_seconds.value_or(0));
    contest.after.push_back(*now.new_seconds);
    judge(contest, change);
  }

  /// The outcome is that which stands if time runs out now.
  void judge(Contest& contest, Change& change) const {
    change.old_seconds = median(contest.before);
    change.new_seconds = median(contest.after);
    change.pairs = std::ssize(contest.before);
    const Ratio ratio = change.ratio = paired_speedup(contest.after, contest.before, risk_);
    const double limit = 1 + options_->threshold;
    change.outcome = Outcome::unsure;
    if (!ratio.low || !ratio.high) return;
    if (*ratio.low > 1 && ratio.median > limit) change.outcome = Outcome::slower;
    // A change of just the threshold could never be told from it, so a pass needs only to rule out twice
    // that.
    const bool passes = ratio.median <= limit && *ratio.high <= limit + options_->threshold;
    if (passes)
      change.outcome = *ratio.high < 1 && ratio.median * limit < 1 ? Outcome::faster : Outcome::within;
    contest.decided = passes || *ratio.low > limit;
  }

  Launch old_;
  Launch new_;
  const GateOptions* options_;
  Stopwatch* watch_;
  Random random_;
  Diff diff_;
  std::vector<Contest> contests_;
  double risk_ = usual_risk;
};

}  // namespace detail
}  // namespace flopwatch
