#pragma once

// A primitive of oneDNN as an op. Its verbose log and benchdnn describe one in nearly the same words.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/notation.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/dnnl_post_ops.hpp"

namespace flopwatch::detail::workload {

struct DnnlTensor {
  std::string_view type = "f32";
  std::string_view tag = "any";  ///< The order of its dimensions in memory, with capitals for blocked ones.
  std::string_view strides{};    ///< Empty where they are dense.
  Index pitch = 0;               ///< Of the gemm functions, which log no strides.
  bool chosen = false;           ///< The library chose the layout.

  /// Then the weights were packed before the call that was timed.
  [[nodiscard]] bool is_packed() const {
    return chosen || tag == "any" || std::ranges::any_of(tag, is_digit);
  }
};

/// Its text belongs to the line or the options that it came from.
struct DnnlPrimitive {
  std::string_view problem{};
  ConvPass pass = ConvPass::forward;
  DnnlTensor source{};
  DnnlTensor weights{};
  DnnlTensor destination{};
  bool bias = false;
  std::string_view bias_mask{};
  std::string_view post_ops{};
  std::string_view math_mode{};
  Changes changes{};
};

/// Takes in `fpmath`, `post-ops` and the like. Those that leave the work as it is are ignored.
inline void set_attribute(DnnlPrimitive& primitive, std::string_view name, std::string_view value) {
  if (value.empty() || is_one_of(value, "'' \"\"")) return;
  if (is_one_of(name, "post-ops post_ops")) {
    primitive.post_ops = value;
  } else if (name == "fpmath") {
    primitive.math_mode = take_until(value, ":");
  } else if (is_one_of(name, "scales oscale")) {
    if (!value.starts_with("none")) leave_out(primitive.changes, "scales");
  } else if (is_one_of(name, "zero-points zero_points")) {
    leave_out(primitive.changes, "zero points");
  } else if (name == "dropout" && !is_number(take_until(value, ":"), 0)) {
    leave_out(primitive.changes, "the fused dropout");
  }
}

inline Math dnnl_math(DnnlPrimitive& primitive) {
  const std::string mode = lower_case(primitive.math_mode);
  if (mode == "tf32") return Math::tf32;
  if (is_one_of(mode, "bf16 f16 any") && primitive.source.type == "f32")
    add_change(primitive.changes, "products in 16 bits were allowed, and are now in f32");
  return Math::ieee;
}

/// Gives the epilogue's residual for a `sum` too, unless `accumulate` is there to take it.
inline Epilogue dnnl_epilogue(DnnlPrimitive& primitive, unsigned output_bits, bool* accumulate = nullptr) {
  if (primitive.pass != ConvPass::forward) {
    if (primitive.bias && primitive.pass == ConvPass::backward_weights)
      leave_out(primitive.changes, "the gradient of the bias");
    if (!primitive.post_ops.empty()) leave_out(primitive.changes, "the post-ops of a backward pass");
    return {};
  }
  const Fused fused = fuse_post_ops(primitive.post_ops, output_bits, primitive.changes);
  if (accumulate != nullptr) *accumulate = fused.sum;
  return {primitive.bias, fused.residual || (fused.sum && accumulate == nullptr), fused.activation};
}

inline ProductTypes types_of(const DnnlTensor& a, const DnnlTensor& b, const DnnlTensor& c) {
  return {std::string(a.type), std::string(b.type), std::string(c.type)};
}

/// Whether a problem has a key such as `id` or `kd`.
inline bool has_depth(std::string_view problem) {
  for (std::size_t at = problem.find('d', 1); at != std::string_view::npos; at = problem.find('d', at + 1)) {
    if (is_lower(problem[at - 1]) && at + 1 < problem.size() && is_digit(problem[at + 1])) return true;
  }
  return false;
}

inline Call dnnl_conv(DnnlPrimitive primitive) {
  const std::string name = concat("conv ", primitive.problem, " pass=", enum_name(primitive.pass));
  if (has_depth(primitive.problem)) return cannot_replay(name, no_depth);
  if (ConvKeys(primitive.problem).find("mb") == 0) return cannot_replay(name, no_elements);
  Conv op{.pass = primitive.pass, .epilogue = dnnl_epilogue(primitive, 6), .math = dnnl_math(primitive)};
  parse_conv_problem(primitive.problem, op);
  op.constant_weights = op.pass != ConvPass::backward_weights && primitive.weights.is_packed();
  const bool backward = op.pass == ConvPass::backward_data;
  const DnnlTensor& input = backward ? primitive.destination : primitive.source;
  const DnnlTensor& other = backward ? primitive.source : primitive.destination;
  for (const std::string_view tag : {input.tag, other.tag}) {
    if (!is_one_of(tag, "any undef axb acb acdb nwc nhwc"))
      set_layout_change(primitive.changes, is_one_of(tag, "abx abc abcd ncw nchw") ? "NCHW" : tag);
  }
  return product_call(op, types_of(input, primitive.weights, other), std::move(primitive.changes));
}

inline Call dnnl_deconv(const DnnlPrimitive& primitive) {
  return cannot_replay(concat("deconv ", primitive.problem, " pass=", enum_name(primitive.pass)),
                       no_transposed);
}

/// The numbers after `keys`, in a problem such as mb32ic2048oc1000. Each starts as its default.
template <std::size_t Count>
void read_keys(std::string_view problem, const std::array<std::string_view, Count>& keys,
               std::array<Index, Count>& values) {
  std::array<bool, Count> seen{};
  while (!problem.empty()) {
    if (take(problem, "_")) continue;
    const std::string_view key = problem.substr(0, problem.find_first_of(digits));
    const std::size_t place = to_size(std::ranges::find(keys, key) - keys.begin());
    if (place == Count)
      bad_input(in_quotes(key.empty() ? problem : key), " is not one of ", join(keys, ", "));
    if (std::exchange(seen[place], true)) bad_input(key, " is given twice");
    problem.remove_prefix(key.size());
    const std::string_view number = problem.substr(0, problem.find_first_not_of(digits));
    if (number.empty()) bad_input(key, " needs a number after it");
    values[place] = parse_number<Index>(number);
    problem.remove_prefix(number.size());
  }
  for (std::size_t i = 0; i < Count; ++i) {
    if (values[i] < 0) bad_input(keys[i], " is missing");
  }
}

inline Call dnnl_inner_product(DnnlPrimitive primitive) {
  std::array<Index, 6> sizes{2, -1, -1, 0, 0, 0};
  read_keys<6>(primitive.problem, {"mb", "ic", "oc", "id", "ih", "iw"}, sizes);
  const auto [rows, channels, outputs, depth, given_height, given_width] = sizes;
  if (rows == 0) return cannot_replay(concat("inner product ", primitive.problem), no_elements);
  // A side that is left out copies the one before it.
  const Index height = given_height == 0 ? depth : given_height;
  const Index width = given_width == 0 ? height : given_width;
  const Index inputs =
      product({channels, std::max<Index>(depth, 1), std::max<Index>(height, 1), std::max<Index>(width, 1)});
  const std::string_view tag = primitive.weights.tag;
  const bool outputs_last = !primitive.weights.is_packed() && (tag.ends_with('a') || tag.ends_with('o'));
  const DnnlTensor& x = primitive.source;
  const DnnlTensor& w = primitive.weights;
  const DnnlTensor& y = primitive.destination;
  Matmul op{.m = rows, .n = outputs, .k = inputs, .transpose_b = !outputs_last};
  ProductTypes types = types_of(x, w, y);
  if (primitive.pass == ConvPass::backward_data) {
    op = {.m = rows, .n = inputs, .k = outputs, .transpose_b = outputs_last};
    types = types_of(y, w, x);
  } else if (primitive.pass == ConvPass::backward_weights) {
    op = {.m = outputs, .n = inputs, .k = rows, .transpose_a = true};
    if (outputs_last) std::swap(op.m, op.n);
    types = outputs_last ? types_of(x, y, w) : types_of(y, x, w);
  }
  op.constant_b = primitive.pass != ConvPass::backward_weights && w.is_packed();
  op.epilogue = dnnl_epilogue(primitive, 3, &op.accumulate);
  op.math = dnnl_math(primitive);
  Call call = product_call(op, types, std::move(primitive.changes));
  call.batch_axis = primitive.pass == ConvPass::backward_weights ? BatchAxis::k : BatchAxis::m;
  return call;
}

}  // namespace flopwatch::detail::workload
