#pragma once

// The command lines of MIOpenDriver, as MIOPEN_ENABLE_LOGGING_CMD=1 logs them.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/replay/readers/call.hpp"
#include "flopwatch/replay/readers/command_flags.hpp"

namespace flopwatch::detail::workload {

inline constexpr FlagNames miopen_flag_names{
    .short_names =
        "n:batchsize c:in_channels k:out_channels H:in_h W:in_w y:fil_h x:fil_w p:pad_h q:pad_w "
        "u:conv_stride_h v:conv_stride_w l:dilation_h j:dilation_w g:group_count m:mode z:pad_mode b:bias "
        "F:forw I:in_layout O:out_layout f:fil_layout _:spatial_dim !:in_d @:fil_d #:conv_stride_d $:pad_d "
        "^:dilation_d U:in_cast_type T:out_cast_type R:wei_cast_type M:math_type i:iter S:solution",
    .work =
        "batchsize in_channels out_channels in_h in_w fil_h fil_w pad_h pad_w conv_stride_h conv_stride_w "
        "dilation_h dilation_w group_count mode pad_mode bias forw in_layout out_layout fil_layout "
        "spatial_dim in_d fil_d conv_stride_d pad_d dilation_d in_cast_type out_cast_type wei_cast_type "
        "math_type",
    .other =
        "t time iter V verify w wall s search solution P printconv r pad_val % trans_output_pad_d Y "
        "trans_output_pad_h X trans_output_pad_w C verification_cache o dump_output d in_data e weights a "
        "in_bias D dout_data Z tensor_vect L vector_length G gpualloc ~ gpubuffer_check N init_output_nan & "
        "tuning_policy J use_hip_graph"};

/// The verb and its flags, or nothing if the line is no such command.
inline std::optional<std::string_view> miopen_command(std::string_view line) {
  return after_program(line, "MIOpenDriver", [](std::string_view arguments) {
    const std::string_view verb = first_argument(take_until(arguments, blanks));
    const std::string_view next = first_word(arguments);
    if (is_one_of(next, "-h --help -?")) return false;
    return verb.starts_with("conv") || !expansion_in(verb).empty() || (!is_flag(verb) && is_flag(next));
  });
}

inline CommandFlags miopen_flags(std::string_view command) {
  take_until(command, blanks);
  CommandFlags flags(command, miopen_flag_names);
  if (const Words unknown = flags.unknown(); !unknown.empty())
    bad_input("MIOpenDriver's conv has no flag ", in_quotes(unknown.front()),
              "; mind its spelling and letter case");
  // These are flags too, but stand for -n and -c where a line was put in capitals.
  if (flags.number("N", 0) > 1 || number_in(flags.text("C")))
    bad_input("MIOpenDriver's -N and -C are not sizes; write -n and -c in lower case");
  return flags;
}

/// The driver pads both sides alike for `same`, and applies neither mode to a dilated filter.
inline void apply_pad_mode(Conv& op, std::string_view mode) {
  if (!is_one_of(mode, "default same valid"))
    bad_input("--pad_mode is ", in_quotes(mode), ", not default, same or valid");
  if (mode == "default" || (op.dilation != Size2{1} && op.kernel != Size2{1})) return;
  for (const Size2 size : {op.input, op.kernel, op.stride}) require_size("input, filter or stride", size);
  const auto same = [](Index input, Index kernel, Index stride) {
    return std::max<Index>(kernel - (input % stride == 0 ? stride : input % stride), 0) / 2;
  };
  op.padding = mode == "valid" ? Padding{}
                               : Padding{same(op.input.height, op.kernel.height, op.stride.height),
                                         same(op.input.width, op.kernel.width, op.stride.width)};
}

inline Conv miopen_sizes(const CommandFlags& flags) {
  const auto both = [&](std::string_view name, Index otherwise) {
    return Size2{flags.number(concat(name, "_h"), otherwise), flags.number(concat(name, "_w"), otherwise)};
  };
  const Size2 padding = both("pad", 0);
  Conv op{.batch = flags.number("batchsize", 100),
          .in_channels = flags.number("in_channels", 3),
          .out_channels = flags.number("out_channels", 32),
          .input = both("in", 32),
          .kernel = both("fil", 3),
          .stride = both("conv_stride", 1),
          .padding = {padding.height, padding.width},
          .dilation = both("dilation", 1),
          .groups = std::max<Index>(flags.number("group_count", 1), 1)};
  apply_pad_mode(op, flags.keyword("pad_mode", "default"));
  return op;
}

inline Call miopen_pass(Conv op, const CommandFlags& flags, std::string_view type) {
  const std::string mode = flags.keyword("mode", "conv");
  const Index dimensions = flags.number("spatial_dim", 2);
  if (!is_one_of(mode, "conv trans")) bad_input("--mode is ", in_quotes(mode), ", not conv or trans");
  if (dimensions != 2 && dimensions != 3) bad_input("--spatial_dim is ", dimensions, ", not 2 or 3");
  if (mode == "trans" || dimensions == 3) {
    const std::string depth =
        dimensions == 3 ? concat("_id", flags.number("in_d", 32), "kd", flags.number("fil_d", 3)) : "";
    return cannot_replay(concat(mode == "trans" ? "deconv " : "conv ", print_conv_problem(op), depth,
                                " pass=", enum_name(op.pass), " dtype=", type),
                         mode == "trans" ? no_transposed : no_depth);
  }
  Changes changes;
  if (flags.keyword("in_layout") != "nhwc") set_layout_change(changes, flags.text("in_layout", "NCHW"));
  for (const char* const cast : {"in_cast_type", "wei_cast_type", "out_cast_type"}) {
    if (flags.text(cast, "-1") != "-1") leave_out(changes, "casts to 8 bits");
  }
  op.epilogue.bias = flags.number("bias", 0) != 0;
  if (op.epilogue.bias && op.pass == ConvPass::backward_weights)
    leave_out(changes, "the gradient of the bias");
  return product_call(op, {std::string(type)}, changes);
}

inline Calls miopen_calls(std::string_view command) {
  require_literal(first_argument(command));
  const std::string first = lower_case(first_argument(command));
  std::string_view verb = first;
  if (!take(verb, "conv")) return {other_primitive(first_argument(command))};
  if (!verb.empty() && !is_one_of(verb, "fp16 bfp16 int8 fp8 bfp8"))
    bad_input(in_quotes(first_word(command)),
              " is not conv, convfp16, convbfp16, convint8, convfp8 or convbfp8");
  const std::string_view half = verb == "fp16" ? "f16" : "bf16";
  const std::string_view named = verb.ends_with("16") ? half : verb;
  const CommandFlags flags = miopen_flags(command);
  const Index passes = flags.number("forw", 0);
  if (passes < 0 || passes > 7) bad_input("--forw is ", passes, "; it must be from 0 to 7");
  const Index math = flags.number("math_type", -1);
  if (math < -1 || math > 1) bad_input("--math_type is ", math, "; it must be 0 to allow TF32, 1 or -1");
  Conv op = miopen_sizes(flags);
  if (math == 0) op.math = Math::tf32;
  Calls calls;
  for (const ConvPass pass : {ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights}) {
    op.pass = pass;
    if (passes == 0 || ((to_size(passes) >> static_cast<unsigned>(pass)) & 1U) != 0)
      calls.push_back(miopen_pass(op, flags, verb.empty() ? "f32" : named));
  }
  return calls;
}

}  // namespace flopwatch::detail::workload
