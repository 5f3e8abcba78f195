#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/report/scaling.hpp"
#include "request.hpp"
#include "tensor_files.hpp"

namespace flopwatch::command {

/// The results of one rank behind --baseline. Only the first rank reads them, since it alone reports.
class BaselineFile {
 public:
  explicit BaselineFile(const Request& request)
      : path_(request.baseline == "none" || request.ranks.rank() != 0 ? "" : request.baseline) {
    if (path_.empty()) return;
    if (request.ranks.size() == 1)
      detail::bad_input("--baseline is for a run on several ranks; start it with mpirun");
    for (const auto& [flag, written] : request.flags.outputs.named())
      detail::require_apart(written, flag, path_, "--baseline");
    for (const auto& [flag, written] : tensor_outputs(request))
      detail::require_apart(written, flag, path_, "--baseline");
    ResultFile file = read_results(path_);
    for (Result& result : file.results) results_[{result.name, result.batch}].push_back(std::move(result));
  }

  /// Before a long run, and not after it.
  void require_twins(const std::vector<detail::Case>& cases) const {
    for (const detail::Case& one : cases) {
      if (path_.empty() || !one.can_run ||
          detail::one_rank_twin(one.header, candidates_for(one.header)) != nullptr)
        continue;
      detail::bad_input(
          "--baseline: ", detail::quoted_path(path_), " has no result of one rank for ",
          detail::in_quotes(one.header.id),
          "; run the same without mpirun, on the same device and with as many --threads as a rank has");
    }
  }

  void add_scaling_to(Result& result) const { add_scaling(result, candidates_for(result)); }

 private:
  [[nodiscard]] std::span<const Result> candidates_for(const Result& result) const {
    const auto found = results_.find({result.name, result.batch});
    return found == results_.end() ? std::span<const Result>() : found->second;
  }

  std::string path_;
  std::map<std::pair<std::string, std::optional<Index>>, std::vector<Result>>
      results_;  ///< By name and batch.
};

}  // namespace flopwatch::command
