#pragma once

// The flags of training, which `train` and `estimate` share, as options.

#include <optional>
#include <string>

#include "flopwatch/bench/train/options.hpp"
#include "request.hpp"

namespace flopwatch::command {

inline Optimizer optimizer_of(const Request& request) {
  const auto kind = detail::in_context([] { return "--optimizer"; },
                                       [&] { return detail::parse_enum<OptimizerKind>(request.optimizer); });
  return {kind, request.learning_rate, request.momentum.value_or(0), request.weight_decay};
}

inline LossScaling parse_loss_scale(const std::string& text) {
  if (text.empty()) return {};
  if (text == "dynamic" || text == "none") return {.enabled = text == "dynamic"};
  try {
    return {.enabled = true, .fixed = detail::parse_number<double>(text)};
  } catch (const Error&) {
    detail::bad_input("--loss-scale: ", detail::in_quotes(text), " is not dynamic, none or a number");
  }
}

inline std::optional<Table> table_of(const Request& request) {
  if (!request.epochs && !request.rows && !request.full_batch) return std::nullopt;
  return Table{.rows = request.rows.value_or(Table{}.rows), .full_batch = request.full_batch};
}

}  // namespace flopwatch::command
