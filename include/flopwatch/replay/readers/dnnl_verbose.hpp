#pragma once

// The lines that ONEDNN_VERBOSE gives, back to those of MKL-DNN.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/replay/readers/call_counter.hpp"
#include "flopwatch/replay/readers/dnnl_matmul.hpp"

namespace flopwatch::detail::workload {

/// Reads `src:f32:a:blocked:acdb::f0`, the older `src_f32::blocked:acdb:f0`, or MKL-DNN's `fsrc:nchw`.
inline void read_descriptor(std::string_view text, DnnlPrimitive& primitive, bool& sparse) {
  const bool tag_alone = take(text, "f");
  take(text, "diff_");
  const std::string_view name = take_until(text, "_:");
  if (text.starts_with("fused")) return;
  if (name == "bia") {
    primitive.bias = !text.starts_with("undef");
    if (const std::size_t at = text.find("_mask"); at != std::string_view::npos)
      primitive.bias_mask = text.substr(at + 5);
  }
  if (!is_one_of(name, "src wei dst")) return;
  DnnlTensor& other = name == "wei" ? primitive.weights : primitive.destination;
  DnnlTensor& tensor = name == "src" ? primitive.source : other;
  if (tag_alone) {
    tensor.tag = text;
    return;
  }
  tensor.type = take_until(text, ":");
  tensor.chosen = contains(take_until(text, ":"), "a");
  const std::string_view format = take_until(text, ":");
  if (tensor.type.empty() || format.empty())
    bad_input("the descriptor of ", name, " has no type or no format");
  sparse = sparse || format == "sparse";
  tensor.tag = format == "blocked" ? take_until(text, ":") : "any";
  if (format == "blocked" && !text.empty() && is_digit(text.front())) tensor.strides = take_until(text, ":");
}

inline void read_attributes(std::string_view text, DnnlPrimitive& primitive) {
  while (!text.empty()) {
    take(text, "attr-");
    const std::string_view name = take_until(text, ":; ");
    // Older versions end an attribute with a semicolon, and have more of them inside quotes.
    const std::string_view value = take(text, "'") ? take_until(text, "'") : take_until(text, "; ");
    text.remove_prefix(std::min(text.find_first_not_of("; "), text.size()));
    if (name == "lda") primitive.source.pitch = parse_number<Index>(value);
    if (name == "ldb") primitive.weights.pitch = parse_number<Index>(value);
    set_attribute(primitive, name, value);
  }
}

inline ConvPass pass_named(std::string_view propagation) {
  if (propagation == "backward_data") return ConvPass::backward_data;
  if (propagation == "backward_weights") return ConvPass::backward_weights;
  if (propagation != "undef" && !propagation.starts_with("forward"))
    bad_input(in_quotes(propagation), " is not a kind of propagation");
  return ConvPass::forward;
}

/// The fields are the primitive, its implementation, the propagation, the descriptors, any attributes, an
/// auxiliary one and the problem.
inline Call verbose_call(const Words& fields) {
  const std::string_view kind = fields[0];
  if (!is_one_of(kind, "convolution deconvolution inner_product matmul gemm_api"))
    return other_primitive(concat(kind, fields[2].starts_with("backward") ? " backward" : ""));
  DnnlPrimitive primitive{.problem = fields.back(), .pass = pass_named(fields[2])};
  if (contains(fields[3], "fsrc:")) {  // Then only the implementation tells the type.
    const bool integers = contains(fields[1], "int8") || contains(fields[1], "s8");
    const std::string_view floats = contains(fields[1], "bf16") ? "bf16" : "f32";
    primitive.source.type = primitive.weights.type = primitive.destination.type = integers ? "s8" : floats;
  }
  if (!contains(fields[3], "src") || !contains(fields[3], "wei") || !contains(fields[3], "dst"))
    bad_input(in_quotes(fields[3]), " does not describe src, wei and dst");
  bool sparse = false;
  for (const std::string_view descriptor : words_of(fields[3]))
    read_descriptor(descriptor, primitive, sparse);
  if (fields.size() > 6 || kind == "gemm_api") read_attributes(fields[4], primitive);
  if (sparse)
    return cannot_replay(concat("sparse ", kind, ' ', primitive.problem), "sparse operands do not run");
  if (kind == "convolution") return dnnl_conv(primitive);
  if (kind == "deconvolution") return dnnl_deconv(primitive);
  return kind == "inner_product" ? dnnl_inner_product(primitive) : dnnl_matmul(primitive);
}

/// What follows the marker and its comma, or nothing if the line has none.
inline std::optional<std::string_view> after_verbose_marker(std::string_view line) {
  constexpr std::string_view end = "_verbose,";
  const std::size_t at = line.find(end);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view before = line.substr(0, at);
  if (!before.ends_with("dnnl") && !before.ends_with("onednn") && !before.ends_with("mkldnn"))
    return std::nullopt;
  return line.substr(at + end.size());
}

/// Only `exec` lines are work.
inline void read_verbose_line(std::string_view line, std::string_view text, Index count,
                              CallCounter& counter) {
  std::string_view field = take_until(text, ",");
  if (field.size() > 1 && field.front() == 'v' && is_digit(field[1])) field = take_until(text, ",");
  if (!field.empty() && is_digit(field.front())) field = take_until(text, ",");  // A timestamp.
  const bool graph = field == "graph";
  if (graph || field == "primitive" || field == "ukernel") field = take_until(text, ",");
  if (field != "exec") {
    if (lower_case(without_blanks(field)) == "exec" || field == " primitive" || field == " v1")
      bad_input("this line of oneDNN's log has gained blanks or capitals; use the log as it was written");
    return;
  }
  if (graph) {
    const auto partition = [] {
      return Calls{
          cannot_replay("graph partition", "its primitives and their times have lines of their own")};
    };
    counter.add("graph", partition, count);
    return;
  }
  const bool has_engine = text.starts_with("cpu") || text.starts_with("gpu");
  if (has_engine) take_until(text, ",");
  const bool is_old = contains(line, "mkldnn_verbose,");
  const auto commas = std::ranges::count(text, ',');
  const bool timed = !is_old || !has_engine || commas != 5;  // MKL-DNN 1.0 did not time a GPU.
  // Neither MKL-DNN nor the gemm functions of oneDNN 2.7 have all the fields.
  if (timed && commas < (is_old || text.starts_with("gemm_api,") ? 6 : 7))
    bad_input("this line of oneDNN's log lacks some of its fields");
  std::optional<double> seconds;
  if (timed) {
    const std::size_t last = text.rfind(',');
    seconds = in_context(
        [] { return "the time"; },
        [&] { return checked_seconds(parse_number<double>(without_blanks(text.substr(last + 1))) / 1000); });
    text = text.substr(0, last);
    const std::string_view before = text.substr(text.rfind(',') + 1);
    if (commas > 7 && !before.empty() && std::ranges::all_of(before, is_digit))
      bad_input("the time seems to have a decimal comma; take the log with LC_NUMERIC=C");
  }
  counter.add(text, [&] { return Calls{verbose_call(split(text, ","))}; }, count, seconds);
}

}  // namespace flopwatch::detail::workload
