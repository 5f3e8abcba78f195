#pragma once

// The command lines of rocblas-bench and hipblaslt-bench. Both are column-major, so their B is our a.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/call.hpp"
#include "flopwatch/replay/readers/command_flags.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"

namespace flopwatch::detail::workload {

/// Of both programs, and the keys of their profiles.
inline constexpr FlagNames blas_flag_names{
    .short_names = "m:sizem n:sizen k:sizek f:function r:precision i:iters j:cold_iters v:verify t:test",
    .work =
        "function precision sizem sizen sizek transposeA transposeB transA transB alpha beta lda ldb ldc ldd "
        "stride_a stride_b stride_c stride_d a_type b_type c_type d_type compute_type batch_count batch "
        "batch_mode math_mode bias_vector bias_stride activation_type gradient use_e scaleA scaleB scaleC "
        "scaleD scaleAlpha_vector amaxScaleA amaxScaleB amaxD swizzleA swizzleB grouped_gemm",
    .other =
        "lde stride_e algo solution_index flags api api_method scale_type bias_type bias_source "
        "activation_arg1 activation_arg2 aux_type alphai betai iters cold_iters verify test initialization "
        "init device any_stride algo_method requested_solution workspace rotating flush flush_batch_count "
        "flush_memory_size use_gpu_timer splitk wgm atomics_allowed atomics_not_allowed outofplace c_equal_d "
        "print_kernel_info log_function_name log_datatype HMM fortran parallel_devices function_filter "
        "name_filter ulp dump_matrix use_user_args skip_slow_solution_ratio int4_encoding rocblas_function "
        "atomics_mode call_count kernel_name solution_name"};

/// The flags, or nothing if the line is no command of that program.
inline std::optional<std::string_view> blas_command(std::string_view line, std::string_view program) {
  return after_program(line, program, [](std::string_view arguments) {
    const std::string_view first = first_argument(arguments);
    return (is_flag(first) && !is_one_of(first, "-h --help --version")) || !expansion_in(first).empty();
  });
}

inline CommandFlags blas_flags(std::string_view command) {
  CommandFlags flags(command, blas_flag_names);
  if (flags.has("yaml") || flags.has("data"))
    bad_input("this command takes its sizes from another file; replay that file, or give -m, -n and -k");
  return flags;
}

inline std::string blas_type(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "h") return "f16";
  if (name == "s") return "f32";
  if (name == "d") return "f64";
  if (name.size() > 2 && name.ends_with("_r")) return name.substr(0, name.size() - 2);
  if (!name.ends_with("_c") && !is_one_of(name, "c z"))
    bad_input(in_quotes(text), " is not a type such as f32_r");
  return name.size() == 1 ? concat(name == "c" ? "f32" : "f64", "_c") : name;
}

inline ProductTypes blas_types(const CommandFlags& flags, std::string_view usual) {
  const std::string_view all = flags.text("precision", usual);
  return {blas_type(flags.text("b_type", all)), blas_type(flags.text("a_type", all)),
          blas_type(flags.text("d_type", flags.text("c_type", all)))};
}

inline bool is_transposed(const CommandFlags& flags, char matrix) {
  const std::string_view text =
      flags.text(concat("transpose", matrix), flags.text(concat("trans", matrix), "N"));
  if (!is_one_of(text, "N T C n t c"))
    bad_input("the transpose of ", matrix, " is ", in_quotes(text), ", not N, T or C");
  return text != "N" && text != "n";
}

/// How a function finds the matrices of a batch.
enum class BlasBatch : std::uint8_t { none, strided, pointers };

inline void set_blas_storage(Matmul& op, const CommandFlags& flags, BlasBatch batch, Changes& changes) {
  const auto storage = [&](char matrix) {
    const std::string stride = concat("stride_", matrix);
    const bool has_stride = batch == BlasBatch::strided && flags.has(stride);
    return Storage{flags.number(concat("ld", matrix), 0),
                   has_stride ? std::optional(flags.number(stride, 0)) : std::nullopt};
  };
  const Storage a = storage('b');
  const Storage b = storage('a');
  op.broadcast_a = op.batch > 1 && a.batch_stride == 0;
  op.broadcast_b = op.batch > 1 && b.batch_stride == 0;
  set_storage(op, a, b, storage(flags.has("ldd") ? 'd' : 'c'), changes);
  if (batch == BlasBatch::pointers && op.batch > 1)
    add_change(changes, "matrices that were interleaved or apart are now dense");
  if (flags.is_on("swizzleA") || flags.is_on("swizzleB"))
    add_change(changes, "a swizzled layout is now that of plain matrices");
}

inline void set_blas_scales(Matmul& op, const CommandFlags& flags, Changes& changes) {
  const auto beta = flags.number<double>("beta", 0);
  op.accumulate = beta != 0;
  bool is_scaled = flags.number<double>("alpha", 1) != 1 || (op.accumulate && beta != 1);
  for (const char* const name :
       {"scaleA", "scaleB", "scaleC", "scaleD", "scaleAlpha_vector", "amaxScaleA", "amaxScaleB"})
    is_scaled = is_scaled || flags.is_on(name);
  if (is_scaled) leave_out(changes, "scales");
  if (flags.is_on("amaxD")) leave_out(changes, "the output's largest magnitude");
}

inline void set_blas_epilogue(Matmul& op, const CommandFlags& flags, Changes& changes) {
  const bool gradient = flags.is_on("gradient");
  op.epilogue.bias = flags.is_on("bias_vector") && !gradient;
  if (flags.is_on("bias_vector") && gradient) leave_out(changes, "the gradient of the bias");
  if (op.epilogue.bias && op.batch > 1 && flags.is_on("bias_stride"))
    add_change(changes, "a bias of another shape now has one value for each column");
  if (flags.is_on("use_e") && !gradient) leave_out(changes, "the second output, before the activation");
  const std::string name = flags.keyword("activation_type", "none");
  Activation& activation = gradient ? op.epilogue.derivative : op.epilogue.activation;
  if (name == "gelu") {
    activation = Activation::gelu_tanh;
  } else if (is_one_of(name, "none relu sigmoid swish")) {
    activation = parse_enum<Activation>(name == "swish" ? "silu" : name);
  } else {
    leave_out(changes, "the fused " + excerpt(name));
  }
}

/// Both programs gain flags from one version to the next, so an unknown one is an error only where it may be
/// a known one that was misspelt. That one's default would make the op another.
inline void leave_out_unknown_flags(const CommandFlags& flags, Changes& changes) {
  for (const std::string_view name : flags.unknown()) {
    for (const std::string_view known : words_of(blas_flag_names.work)) {
      if (lower_case(known) == lower_case(name))
        definitely_bad(in_quotes(name), " must be written ", known,
                       "; keep the letter case of the whole line");
    }
    if (!flags.has("sizem") || !flags.has("sizen") || !flags.has("sizek"))
      bad_input("the flag ", in_quotes(name),
                " is unknown, and a size is missing; give all of -m, -n and -k, in lower case");
    leave_out(changes, "the unknown flag " + excerpt(name));
  }
}

inline Call blas_gemm(const CommandFlags& flags, const ProductTypes& types, BlasBatch batch) {
  Matmul op{.m = flags.number("sizen", 128),
            .n = flags.number("sizem", 128),
            .k = flags.number("sizek", 128),
            .batch = batch == BlasBatch::none ? 1 : flags.number("batch_count", flags.number("batch", 1)),
            .transpose_a = is_transposed(flags, 'B'),
            .transpose_b = is_transposed(flags, 'A')};
  const Index least = std::min({op.m, op.n, op.k, op.batch});
  if (least < 0) bad_input("a size or the batch count is ", least, "; none may be negative");
  if (least == 0) return cannot_replay(op.text(), no_elements);
  Changes changes;
  set_blas_storage(op, flags, batch, changes);
  set_blas_scales(op, flags, changes);
  set_blas_epilogue(op, flags, changes);
  const std::string compute = flags.keyword("compute_type");
  if (compute == "x" || contains(compute, "xf32") || flags.number("math_mode", 0) == 1) op.math = Math::tf32;
  if (contains(compute, "f16")) add_change(changes, "arithmetic in 16 bits was allowed; sums are now in f32");
  leave_out_unknown_flags(flags, changes);
  return product_call(op, types, std::move(changes));
}

/// `function` is named as by rocblas-bench, `gemm_batched`, or as in the C API, `rocblas_hgemm_batched_64`.
inline Call rocblas_call(std::string_view function, const CommandFlags& flags) {
  take(function, "rocblas_");
  if (function.ends_with("_64")) function.remove_suffix(3);
  std::string_view type = "f32_r";
  if (function.find("gemm") == 1) {
    type = function.substr(0, 1);
    function.remove_prefix(1);
  }
  if (function != "gemm" && !function.starts_with("gemm_")) return other_primitive(function);
  const BlasBatch batched = contains(function, "strided") ? BlasBatch::strided : BlasBatch::pointers;
  return blas_gemm(flags, blas_types(flags, type), contains(function, "batched") ? batched : BlasBatch::none);
}

inline Call rocblas_call(std::string_view command) {
  const CommandFlags flags = blas_flags(command);
  const std::string function = flags.keyword("function");
  if (function.empty()) bad_input("rocblas-bench needs -f, which names the function");
  return rocblas_call(function, flags);
}

inline Call grouped_gemm() { return cannot_replay("grouped gemm", "groups of products do not run"); }

inline Call hipblaslt_call(const CommandFlags& flags) {
  if (flags.is_on("grouped_gemm")) return grouped_gemm();
  if (const std::string function = flags.keyword("function", "matmul"); function != "matmul")
    return other_primitive(function);
  return blas_gemm(flags, blas_types(flags, "f16_r"),
                   flags.is_on("batch_mode") ? BlasBatch::pointers : BlasBatch::strided);
}

inline Call hipblaslt_call(std::string_view command) {
  // A group repeats the flags of each product, and may have more than a line is allowed.
  if (contains(command, "--grouped_gemm -")) return grouped_gemm();
  return hipblaslt_call(blas_flags(command));
}

}  // namespace flopwatch::detail::workload
