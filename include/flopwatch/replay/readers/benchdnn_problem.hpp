#pragma once

// One problem of benchdnn, with the options in force, as a call.

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/replay/readers/call_counter.hpp"
#include "flopwatch/replay/readers/dnnl_matmul.hpp"

namespace flopwatch::detail::workload {

/// One value for each option that was set.
using Combination = std::map<std::string_view, std::string_view>;

/// From `f32`, `bf16:bf16:f32`, or --cfg's `u8s8f32`.
inline std::array<std::string_view, 3> benchdnn_types(std::string_view text) {
  const std::string_view whole = text;
  constexpr std::array<std::string_view, 14> known{"f32",     "f16",     "bf16", "f64",    "s8",
                                                   "u8",      "s32",     "s4",   "u4",     "f8_e4m3",
                                                   "f8_e5m2", "f4_e2m1", "e8m0", "f4_e3m0"};
  Words types;
  while (!text.empty() && text != "_wino") {
    const auto* const type =
        std::ranges::find_if(known, [&](std::string_view one) { return text.starts_with(one); });
    if (type == known.end()) bad_input(in_quotes(whole), " is not made of the types ", join(known, ", "));
    types.push_back(*type);
    text.remove_prefix(type->size());
    take(text, ":");
  }
  if (types.size() == 1) return {types[0], types[0], types[0]};
  if (types.size() != 3) bad_input(in_quotes(whole), " must name one type, or three");
  return {types[0], types[1], types[2]};
}

inline void set_direction(DnnlPrimitive& primitive, std::string_view text) {
  const std::string direction = lower_case(text);
  if (!is_one_of(direction, "fwd_b fwd_d fwd_i bwd_d bwd_w bwd_wb"))
    bad_input(in_quotes(text), " is not one of FWD_B, FWD_D, FWD_I, BWD_D, BWD_W, BWD_WB");
  if (direction == "bwd_d") primitive.pass = ConvPass::backward_data;
  if (direction.starts_with("bwd_w")) primitive.pass = ConvPass::backward_weights;
  primitive.bias = direction.ends_with('b');
}

/// Throws for a bad value.
inline DnnlPrimitive benchdnn_primitive(const Combination& options, bool has_direction) {
  const auto value = [&](std::string_view name, std::string_view otherwise = {}) {
    const auto found = options.find(name);
    return found == options.end() || found->second.empty() ? otherwise : found->second;
  };
  DnnlPrimitive primitive{.bias_mask = value("bia_mask")};
  if (has_direction) set_direction(primitive, value("dir", "FWD_B"));
  primitive.bias = primitive.bias || value("bia-dt", "undef") != "undef";
  const std::array<std::string_view, 3> types = benchdnn_types(value("dt", "f32"));
  std::string_view strides = value("strides");
  const auto tensor = [&](std::size_t place, std::string_view option) {
    const std::string_view own = take_until(strides, ":");
    return DnnlTensor{types.at(place), value(option, own.empty() ? "any" : "abx"), own};
  };
  primitive.source = tensor(0, "stag");
  primitive.weights = tensor(1, "wtag");
  primitive.destination = tensor(2, "dtag");
  if (parse_number<Index>(value("mb", "0")) < 0) bad_input("--mb may not be negative");
  for (const auto& [name, text] : options) {
    if (name.starts_with("attr-")) set_attribute(primitive, name.substr(5), text);
  }
  return primitive;
}

/// --encoding has a part for each tensor, which is empty where that is dense.
inline bool is_sparse(std::string_view encoding) {
  return encoding.find_first_not_of(':') != std::string_view::npos;
}

inline Call benchdnn_call(std::string_view driver, std::string_view problem, const Combination& options) {
  DnnlPrimitive primitive = benchdnn_primitive(options, driver != "matmul");
  primitive.problem = problem;
  if (driver == "matmul") {
    const auto encoding = options.find("encoding");
    const bool sparse =
        options.contains("grouped") || (encoding != options.end() && is_sparse(encoding->second));
    return sparse ? cannot_replay(concat("sparse matmul ", problem), "sparse operands do not run")
                  : dnnl_matmul(primitive);
  }
  std::string changed(problem);
  if (const auto batch = options.find("mb");
      batch != options.end() && !batch->second.empty() && batch->second != "0") {
    if (const std::size_t at = changed.find("mb"); at != std::string::npos)
      changed.erase(at, changed.find_first_not_of(digits, at + 2) - at);
    primitive.problem = changed = concat("mb", batch->second, changed);
  }
  if (driver == "deconv") return dnnl_deconv(primitive);
  return driver == "conv" ? dnnl_conv(primitive) : dnnl_inner_product(primitive);
}

inline bool grows_by_stride(const Call& call) {
  const Conv* const conv = call.op ? call.op->as<Conv>() : nullptr;
  if (conv == nullptr) return false;
  const auto grows = [](Index input, Index output, Index stride, Index kernel) {
    return stride > 1 && output > input && (output - 1) * stride >= input + (2 * kernel);
  };
  const Size2 output = conv->output();
  return grows(conv->input.height, output.height, conv->stride.height, conv->kernel.height) ||
         grows(conv->input.width, output.width, conv->stride.width, conv->kernel.width);
}

}  // namespace flopwatch::detail::workload
