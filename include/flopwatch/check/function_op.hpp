#pragma once

// An op whose reference is a lambda, for a function that is none of the built-in ops.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/user_kernel.hpp"

namespace flopwatch {

/// The optional parts of a FunctionOp.
struct FunctionTraits {
  std::optional<Index> flops{};  ///< Of one call, for the rate and the roofline.
  HardCases hard_cases{};
};

/// An op that is given by its operands and its reference alone.
///
/// The reference has a parameter for each operand, as a kernel has. It takes each as double, or an integer
/// one in its own type. Operands that are left at f32 get the type that the op is checked or timed in.
class FunctionOp {
 public:
  static constexpr std::string_view kind = "function";

  std::optional<DType> dtype{};

  /// `function` is the reference. `name` must differ whenever that does, since ids are made of it.
  template <KernelFunction F>
  FunctionOp(std::string name, Operands operands, F function, FunctionTraits traits = {})
      : name_(std::move(name)), operands_(std::move(operands)), traits_(std::move(traits)) {
    std::function typed(std::move(function));
    parameters_ = detail::parameters_of(typed);
    reference_ = detail::with_arguments(std::move(typed));
  }

  [[nodiscard]] Operands operands() const {
    if (parameters_.size() != operands_.size())
      detail::bad_input("the reference has ", parameters_.size(), " parameters, and the op ",
                        operands_.size(), " operands");
    Operands all = operands_;
    bool has_output = false;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].dtype == DType::f32) all[i].dtype = dtype.value_or(DType::f32);
      require_fitting_parameter(parameters_[i], all[i]);
      has_output = has_output || all[i].access != Access::read;
    }
    if (!has_output) detail::bad_input("it has no output; set an operand's `access` to Access::write");
    return all;
  }

  [[nodiscard]] std::string text() const {
    std::string text = name_;
    for (const Operand& operand : operands_)
      text += detail::concat(' ', operand.name, '=', detail::format_shape(operand.shape));
    return detail::concat(text, " dtype=", name_of(dtype.value_or(DType::f32)));
  }

  [[nodiscard]] std::optional<Index> flops() const { return traits_.flops; }
  [[nodiscard]] HardCases hard_cases() const { return traits_.hard_cases; }

  void reference(const Arguments& given) const {
    Arguments arguments = given;
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      arguments.pointers[i] = given.typed->address(i, parameters_[i].dtype.value_or(DType::f64));
    reference_(arguments);
  }

 private:
  static void require_fitting_parameter(const detail::ParameterFacts& parameter, const Operand& operand) {
    if (parameter.dtype != DType::f64 && (is_floating(operand.dtype) || parameter.dtype != operand.dtype))
      detail::bad_input("the reference must take ", operand.name, " as double");
    if (parameter.is_const && operand.access != Access::read)
      detail::bad_input(operand.name, " is an output, so the reference must not take it as const");
    if (parameter.column_major)
      detail::bad_input("the reference must take ", operand.name, " as a row-major matrix");
    detail::require_fitting_shape(parameter, operand);
  }

  std::string name_;
  Operands operands_;
  FunctionTraits traits_;
  std::vector<detail::ParameterFacts> parameters_;
  std::function<void(const Arguments&)> reference_;
};

}  // namespace flopwatch
