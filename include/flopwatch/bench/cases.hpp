#pragma once

// Runs a list of benchmarks, going on past those that this machine cannot run.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwatch/core/agreement.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/report/unpaired.hpp"

namespace flopwatch::detail {

struct Case {
  Result header;  ///< Stands for the result if the case is skipped.
  /// If it gives several results, their ids extend the header's.
  std::function<std::vector<Result>()> run;
  bool can_run = true;  ///< False if it is known beforehand that it will be skipped.
};

inline std::vector<Result> headers_of(const std::vector<Case>& cases) {
  std::vector<Result> headers(cases.size());
  std::ranges::transform(cases, headers.begin(), &Case::header);
  return headers;
}

inline void require_distinct(const std::vector<Case>& cases) {
  std::set<std::string> ids;
  for (const Case& one : cases) {
    if (!ids.insert(one.header.id).second) bad_input(in_quotes(one.header.id), " is listed twice");
  }
}

/// Keeps the one case that gives the result called `id`.
inline void keep_only(std::vector<Case>& cases, const std::string& id) {
  const Case* found = nullptr;
  for (const Case& one : cases) {
    const std::string& own = one.header.id;
    if (id_extends(id, own) && (found == nullptr || own.size() > found->header.id.size())) found = &one;
  }
  if (found == nullptr) bad_input("no benchmark has the id ", in_quotes(id));
  cases = {*found};
}

/// One rank alone has thrown it. It ends the run, since the others would wait for that rank for ever.
class RankError : public Error {
 public:
  using Error::Error;
};

inline constexpr const char* out_of_memory = "out of memory; use a smaller batch or smaller sizes";

/// For a case on several ranks, which is skipped or fails only if all of them agree on that.
inline void skip_only_jointly(Case& one) {
  one.run = [run = one.run] {
    try {
      return run();
    } catch (const JointError&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::stopped) throw;
      throw RankError(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      throw RankError(ErrorKind::cannot_run, out_of_memory);
    }
  };
}

/// Runs cases, and remembers the devices that a fault has left unusable.
class CaseRunner {
 public:
  /// Whether the device of this case has had no fault.
  [[nodiscard]] bool may_run(const Result& header) const {
    return !faulted_.contains({header.backend, header.device});
  }

  [[nodiscard]] bool has_faulted() const { return !faulted_.empty(); }

  /// A case that cannot run is skipped, and a failed check or a device fault fails it. Gives nothing if it
  /// was stopped before it had a result.
  std::vector<Result> run(const Case& one) {
    try {
      return one.run();
    } catch (const RankError&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::stopped) return {};
      if (error.kind() == ErrorKind::bad_input) throw;
      return {ended_by(error, one.header)};
    } catch (const std::bad_alloc&) {
      return {ended_by(Error(ErrorKind::cannot_run, out_of_memory), one.header)};
    }
  }

 private:
  Result ended_by(const Error& error, Result result) {
    result.status = is_failure(error.kind()) ? Status::failed : Status::skipped;
    result.reason = error.what();
    if (error.kind() == ErrorKind::device_fault) {
      faulted_.emplace(result.backend, result.device);
      result.warnings.add(WarningCode::device_fault,
                          "the device may be unusable after this fault, so no further case ran on it");
    }
    return result;
  }

  std::set<std::pair<std::string, std::string>> faulted_;
};

inline std::vector<Result> run_case(const Case& one) { return CaseRunner().run(one); }

/// Runs the cases until `stop` is raised, which may be null, and leaves out those whose device has had a
/// fault. `before` gets each case's number, and `after` each result.
inline void run_cases(const std::vector<Case>& cases, const std::atomic<bool>* stop,
                      const std::function<void(std::size_t)>& before,
                      const std::function<void(Result)>& after) {
  CaseRunner runner;
  for (std::size_t i = 0; i < cases.size() && !is_raised(stop); ++i) {
    if (!runner.may_run(cases[i].header)) continue;
    before(i);
    std::vector<Result> given = runner.run(cases[i]);
    if (given.empty()) break;
    for (Result& result : given) after(std::move(result));
  }
}

/// The same, giving the results.
inline std::vector<Result> run_cases(const std::vector<Case>& cases, const std::atomic<bool>* stop,
                                     const std::function<void(std::size_t)>& before) {
  std::vector<Result> results;
  run_cases(cases, stop, before, [&](Result result) { results.push_back(std::move(result)); });
  return results;
}

inline void set_label(std::vector<Result>& results, const std::string& label) {
  if (label.empty()) return;
  for (Result& result : results) result.label = label;
}

/// Sets each result against an earlier one of the same work in the first type.
class TypeSpeedups {
 public:
  explicit TypeSpeedups(std::string first_type) : first_type_(std::move(first_type)) {}

  void add(Result& result) {
    Settings settings = result.settings;
    settings.erase("loss_scale");  // It goes with the type.
    Key work(result.name, result.batch, result.backend, result.threads, std::move(settings));
    if (result.dtype == first_type_) {
      baselines_[std::move(work)] = {
          .status = result.status, .dtype = result.dtype, .seconds = {result.seconds.median}};
    } else if (const auto baseline = baselines_.find(work); baseline != baselines_.end()) {
      result.versus = unpaired_speedup(baseline->second, result);
    }
  }

 private:
  using Key = std::tuple<std::string, std::optional<Index>, std::string, std::optional<int>, Settings>;

  std::string first_type_;
  std::map<Key, Result> baselines_;  ///< Only what a speedup needs of each.
};

}  // namespace flopwatch::detail
