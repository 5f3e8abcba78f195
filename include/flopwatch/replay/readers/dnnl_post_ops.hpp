#pragma once

// oneDNN's post-ops, as far as an epilogue can stand for them.

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/replay/readers/call.hpp"

namespace flopwatch::detail::workload {

inline bool is_number(std::string_view text, double value) { return number_in(text) == value; }

/// `parameters` are alpha, beta and a scale, with colons between them.
inline std::optional<Activation> activation_named(std::string_view name, std::string_view parameters) {
  const std::string_view alpha = take_until(parameters, ":");
  const std::string_view beta = take_until(parameters, ":");
  if (name == "relu" && (alpha.empty() || is_number(alpha, 0))) return Activation::relu;
  if (name == "bounded_relu" && is_number(alpha, 6)) return Activation::relu6;
  if (is_one_of(name, "clip clip_v2") && is_number(alpha, 0) && is_number(beta, 6)) return Activation::relu6;
  if (name == "swish" && is_number(alpha, 1)) return Activation::silu;
  if (name == "logistic") return Activation::sigmoid;
  if (name == "tanh") return Activation::tanh;
  if (name == "gelu_erf") return Activation::gelu;
  if (is_one_of(name, "gelu_tanh gelu")) return Activation::gelu_tanh;  // The second is its older name.
  return std::nullopt;
}

struct Fused {
  bool sum = false;       ///< The old output is added.
  bool residual = false;  ///< Another tensor of the output's size is.
  Activation activation = Activation::none;
};

/// `parameters` are a type and a mask, which has a bit for each dimension that the operand has in full.
inline bool fills_output(std::string_view parameters, unsigned needed_bits) {
  take_until(parameters, ":");
  const std::string_view text = take_until(parameters, ":");
  unsigned mask = 0;
  std::from_chars(text.data(), text.data() + text.size(), mask);
  return text == "per_tensor" || (mask & needed_bits) == needed_bits;
}

/// Writes 1.0e+00 as 1.0e000, so that every plus that is left parts two post-ops.
inline std::string without_exponent_signs(std::string text) {
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == '+' && text[at - 1] == 'e' && is_digit(text[at + 1])) text[at] = '0';
  }
  return text;
}

/// Reads `sum+eltwise_relu`, benchdnn's `sum+relu` or the older `'sum;eltwise_relu;'`.
inline Fused fuse_post_ops(std::string_view text, unsigned output_bits, Changes& changes) {
  Fused fused;
  const std::string lower = without_exponent_signs(lower_case(text));
  for (std::string_view parameters : split(lower, "+;'")) {
    std::string_view name = take_until(parameters, ":");
    if (name.empty() || !is_lower(name.front())) continue;
    if (!take(name, "eltwise_")) take(name, "binary_");
    const bool open = fused.activation == Activation::none;
    const bool can_add = open && !fused.sum && !fused.residual;
    if (const std::optional<Activation> activation = activation_named(name, parameters); activation && open) {
      fused.activation = *activation;
    } else if (name == "sum" && can_add) {
      fused.sum = true;
      if (!parameters.empty() && !is_number(take_until(parameters, ":"), 1)) leave_out(changes, "scales");
    } else if (name == "add" && can_add && fills_output(parameters, output_bits)) {
      fused.residual = true;
    } else {
      leave_out(changes, "the fused " + excerpt(name));
    }
  }
  return fused;
}

}  // namespace flopwatch::detail::workload
