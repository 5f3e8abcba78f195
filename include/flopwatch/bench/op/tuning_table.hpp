#pragma once

// The winners of tunings, by op.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Maps an op's text, which holds its shape and its type, to the candidate that won its tuning.
///
/// A later tuning of an op replaces the earlier one. If the two differ in backend, device, threads or cache
/// mode, neither stands for the other: Error is thrown, and the table stays as it was.
class TuningTable {
 public:
  TuningTable() = default;

  /// Takes the winners among `results`, such as those of a sweep or of a file, and leaves the rest.
  FLOPWATCH_API explicit TuningTable(std::span<const Result> results);

  /// Returns false, and changes nothing, if the tuning has no winner: it failed, or was run with `once`.
  FLOPWATCH_API bool add(const Tuning& tuning);

  /// Adds all the winners of `later`.
  FLOPWATCH_API void merge(const TuningTable& later);

  /// Returns the name of the candidate that won for exactly this op, if it was tuned.
  [[nodiscard]] FLOPWATCH_API std::optional<std::string> winner(const Op& op) const;

  template <FloatElement T, OpDescription D>
  [[nodiscard]] std::optional<std::string> winner(const D& description) const {
    return winner(Op(description, dtype_of<T>));
  }

  /// Returns each winner's result, in the order of the ops' texts. `tuned_op` is that text, and
  /// `implementation` the winner's name.
  [[nodiscard]] FLOPWATCH_API std::vector<Result> results() const;

 private:
  FLOPWATCH_API bool add_winner(const Result& result);

  std::map<std::string, Result> winners_;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/op/tuning_table_impl.hpp"
#endif
