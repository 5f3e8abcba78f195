#pragma once

// One row of a table of shapes as calls.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/dtype_names.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/call.hpp"
#include "flopwatch/replay/readers/shape_cells.hpp"

namespace flopwatch::detail::workload {

struct ShapeRow {
  const Cells* cells;
  const ShapeColumns* columns;

  [[nodiscard]] std::string_view cell(std::string_view name) const {
    const std::optional<std::size_t> place = columns->place(name);
    return place && *place < cells->size() ? std::string_view((*cells)[*place]) : std::string_view();
  }

  /// Empty too if the cell says that there is no value.
  [[nodiscard]] std::string_view text(std::string_view name) const {
    return says_none(cell(name)) ? std::string_view() : cell(name);
  }

  [[nodiscard]] Index number(std::string_view name, std::optional<Index> otherwise = {}) const {
    if (text(name).empty() && !otherwise) bad_input("the row gives no ", name);
    return text(name).empty() ? otherwise.value_or(0)
                              : in_context([&] { return name; }, [&] { return whole_number(text(name)); });
  }

  [[nodiscard]] bool flag(std::string_view name) const {
    const std::string value = lower_case(text(name));
    if (is_one_of(value, "1 t y yes true")) return true;
    if (!value.empty() && !is_one_of(value, "0 n f no false"))
      bad_input(name, " is ", in_quotes(text(name)), "; write T or N, or 1 or 0");
    return false;
  }

  /// From the column for both sides, where a cell may be 3x5, or from those for each.
  [[nodiscard]] Size2 sides(std::string_view name, std::optional<Index> otherwise = {}) const {
    const std::string height = concat(name, 'h');
    const std::string width = concat(name, 'w');
    if (text(name).empty()) {
      const Index first = number(height, otherwise);
      return {first, number(width, columns->has(width) ? otherwise : first)};
    }
    if (!text(height).empty() || !text(width).empty()) bad_input("the row gives the ", name, " twice");
    return in_context([&] { return name; }, [&] { return height_and_width(text(name)); });
  }

  [[nodiscard]] std::string type() const {
    std::string key = type_name();
    if (key.empty() || key == "tf32") return "f32";
    if (float_named(key)) return key;
    if (!contains(key, "8") && !is_one_of(key, "int4 int16 i64 i32 s32 s4 u4 fp4"))
      bad_input(in_quotes(text("dtype")), " is not a type such as f32, f16, bf16, tf32 or int8");
    return key;
  }

  [[nodiscard]] Math math() const { return type_name() == "tf32" ? Math::tf32 : Math::ieee; }

 private:
  /// A cell may also be "FP 16", or rocBLAS's "f16_r".
  [[nodiscard]] std::string type_name() const {
    std::string name = canonical_dtype_name(text("dtype"));
    if (name.ends_with("_r")) name.resize(name.size() - 2);
    return canonical_dtype_name(heading_key(name));
  }
};

inline Calls matmul_row(const ShapeRow& row) {
  const Matmul op{.m = row.number("m"),
                  .n = row.number("n"),
                  .k = row.number("k"),
                  .batch = row.number("batch", 1),
                  .transpose_a = row.flag("transa"),
                  .transpose_b = row.flag("transb"),
                  .lda = row.number("lda", 0),
                  .ldb = row.number("ldb", 0),
                  .ldc = row.number("ldc", 0),
                  .epilogue = {.bias = row.flag("bias")},
                  .math = row.math()};
  if (row.text("sparsity").find_first_not_of("0.,% ") != std::string_view::npos)
    return {cannot_replay("sparse " + op.text(), "sparse operands do not run")};
  return {product_call(op, {row.type()}, {})};
}

inline std::vector<ConvPass> passes_named(std::string_view text) {
  const std::string key = heading_key(text);
  if (key.empty() || is_one_of(key, "forward fwd fprop")) return {ConvPass::forward};
  if (is_one_of(key, "backwarddata bwdd bwddata dgrad")) return {ConvPass::backward_data};
  if (is_one_of(key, "backwardweights bwdw bwdweights wgrad wrw")) return {ConvPass::backward_weights};
  if (key != "all") bad_input(in_quotes(text), " is not forward, backward-data, backward-weights or all");
  return {ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights};
}

/// The column `op` may hold a mere label, but not one that says the row is other work than its cells give.
inline void require_agreeing_kind(const Conv& op, std::string_view text) {
  const std::string kind = heading_key(text);
  const auto says = [&](std::string_view word) { return contains(kind, word); };
  if ((says("grad") || says("bwd") || says("backward") || says("wrw")) && op.pass == ConvPass::forward)
    bad_input(in_quotes(text), " is a backward pass; name it in a column `pass`");
  if (says("depthwise") && op.groups != op.in_channels)
    bad_input(in_quotes(text), " needs as many groups as input channels, in a column `groups`");
  if (says("conv1d") && std::min(op.input.height, op.input.width) != 1)
    bad_input(in_quotes(text), " needs a height of 1; give both sides of each size, as in 1x3");
}

inline Call conv_pass_row(const Conv& op, const ShapeRow& row) {
  const std::string name = concat(print_conv_problem(op), " pass=", enum_name(op.pass));
  const std::string kind = heading_key(row.text("op"));
  if (contains(kind, "pool") && !contains(kind, "conv")) return other_primitive(row.text("op"));
  if (row.flag("transposed") || contains(kind, "deconv") || contains(kind, "transpose"))
    return cannot_replay("deconv " + name, no_transposed);
  if (contains(kind, "conv3d") && !row.columns->has("depth"))
    return cannot_replay("conv3d " + name, no_depth);
  if (row.number("depth", 1) != 1 || row.number("kerneld", 1) != 1)
    return cannot_replay(concat("conv id", row.number("depth", 1), "kd", row.number("kerneld", 1), name),
                         no_depth);
  require_agreeing_kind(op, row.text("op"));
  Call call = product_call(op, {row.type()}, {});
  const Size2 output = op.output();
  if (row.number("outputh", output.height) != output.height ||
      row.number("outputw", output.width) != output.width)
    bad_input("the sizes give an output of ", format_size(output),
              ", and the row another; check the padding and the stride");
  return call;
}

inline Calls conv_row(const ShapeRow& row) {
  const Size2 padding = row.sides("padding", 0);
  Conv op{.batch = row.number("batch", 1),
          .in_channels = row.number("inchannels"),
          .out_channels = row.number("outchannels"),
          .input = row.sides("input"),
          .kernel = row.sides("kernel"),
          .stride = row.sides("stride", 1),
          .padding = {padding.height, padding.width},
          .dilation = row.sides("dilation", 1),
          .groups = row.number("groups", 1),
          .epilogue = {.bias = row.flag("bias")},
          .math = row.math()};
  Calls calls;
  for (const ConvPass pass : passes_named(row.text("pass"))) {
    op.pass = pass;
    calls.push_back(conv_pass_row(op, row));
  }
  return calls;
}

}  // namespace flopwatch::detail::workload
