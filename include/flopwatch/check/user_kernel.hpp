#pragma once

// A user's function, with what the library must know to check and time it as a kernel.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/check/kernel_parameters.hpp"
#include "flopwatch/check/storage.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch {

struct KernelTraits {
  ImageLayout layout = ImageLayout::nhwc;  ///< Of images and their gradients.
  FilterLayout filter = FilterLayout::ohwi;
  std::optional<DType> accumulator{};  ///< The type of its sums. Unset: f32, or f64 for an f64 op.
  Algorithm algorithm = Algorithm::direct;
  Index workspace_bytes = 0;  ///< If not 0, the function takes a void* to them last.
  /// The function then gets the packed copy in place of that operand. Packing weights is not timed.
  std::optional<Packing> packing{};
  /// It is right with its output in the memory of its residual, and is timed so, as a model would run it.
  bool in_place = false;
  Index images =
      0;  ///< For NCHW in an op on [rows, channels], such as batch norm: how many images those rows are.
};

namespace detail {

template <class Return, KernelParameter... Parameters>
std::vector<ParameterFacts> parameters_of(const std::function<Return(Parameters...)>& /*function*/) {
  return {ParameterOf<std::remove_cvref_t<Parameters>>::facts...};
}

/// A parameter after those of the operands gets the workspace.
template <class P>
auto make_parameter(const Arguments& arguments, std::size_t i) {
  const bool is_operand = i < arguments.operands->size();
  return ParameterOf<std::remove_cvref_t<P>>::make(is_operand ? arguments.pointers[i] : arguments.workspace,
                                                   is_operand ? &(*arguments.operands)[i] : nullptr);
}

template <class Return, class... Parameters>
std::function<void(const Arguments&)> with_arguments(std::function<Return(Parameters...)> function) {
  return [function = std::move(function)](const Arguments& arguments) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      std::tuple<std::remove_cvref_t<Parameters>...> values{make_parameter<Parameters>(arguments, I)...};
      function(std::get<I>(values)...);
    }(std::index_sequence_for<Parameters...>{});
  };
}

/// A user's kernel for one op.
struct FittedKernel {
  Kernel kernel;
  Storages storages;
};

}  // namespace detail

/// A function with a parameter for each operand: a pointer, a std::span, an Eigen::Map or an Eigen::Ref.
template <class F>
concept KernelFunction = requires(F function) { detail::parameters_of(std::function(function)); };

class UserKernel {
 public:
  template <KernelFunction F>
  UserKernel(std::string name, F function, KernelTraits traits = {})
      : name_(std::move(name)), traits_(std::move(traits)) {
    std::function typed(std::move(function));
    parameters_ = detail::parameters_of(typed);
    run_ = detail::with_arguments(std::move(typed));
  }

  template <KernelFunction F>
  explicit UserKernel(F function, KernelTraits traits = {})
      : UserKernel("user", std::move(function), std::move(traits)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const KernelTraits& traits() const { return traits_; }

  /// Throws if the function or its traits do not suit the op.
  [[nodiscard]] detail::FittedKernel fit(const Op& op) const {
    return detail::in_context([&] { return op.text(); },
                              [&] {
                                require_traits(op);
                                require_signature(op);
                                const Kernel kernel{.name = name_,
                                                    .run = run_,
                                                    .workspace_bytes = traits_.workspace_bytes,
                                                    .packing = traits_.packing,
                                                    .algorithm = traits_.algorithm,
                                                    .accumulator = traits_.accumulator};
                                return detail::FittedKernel{kernel, storages(op)};
                              });
  }

 private:
  [[nodiscard]] bool packs(const Operand& operand) const {
    return traits_.packing && traits_.packing->operand == operand.name;
  }

  void require_traits(const Op& op) const {
    if (traits_.accumulator) detail::float_type(traits_.accumulator);
    if (traits_.workspace_bytes < 0)
      detail::bad_input("workspace_bytes is ", traits_.workspace_bytes, "; it must not be negative");
    if (!traits_.packing) return;
    detail::require_positive("the size of the packed operand", traits_.packing->bytes);
    if (!op.position(traits_.packing->operand))
      detail::bad_input("it packs ", detail::in_quotes(traits_.packing->operand), ", which is no operand");
    if (!traits_.packing->run) detail::bad_input("the packing has no `run` function");
  }

  void require_signature(const Op& op) const {
    const auto spell = [](const detail::ParameterFacts& type) {
      return detail::concat(type.is_const ? "const " : "", type.dtype ? name_of(*type.dtype) : "void", '*');
    };
    const Operands& operands = op.operands();
    const bool takes_workspace = parameters_.size() == operands.size() + 1 && !parameters_.back().dtype;
    bool matches = takes_workspace || (parameters_.size() == operands.size() && traits_.workspace_bytes == 0);
    std::vector<std::string> wanted;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const bool input = operands[i].access == Access::read;
      if (!input && packs(operands[i]))
        detail::bad_input(operands[i].name, " is an output, so it cannot be packed");
      wanted.push_back(detail::concat(spell({operands[i].dtype, input}), ' ', operands[i].name));
      matches = matches && (parameters_[i].dtype == operands[i].dtype || packs(operands[i])) &&
                (input || !parameters_[i].is_const);
    }
    if (matches) return;
    if (traits_.workspace_bytes > 0) wanted.emplace_back("void* workspace");
    std::vector<std::string> taken(parameters_.size());
    std::ranges::transform(parameters_, taken.begin(), spell);
    detail::bad_input("the kernel takes (", detail::join(taken, ", "), "), and must take (",
                      detail::join(wanted, ", "), ')');
  }

  [[nodiscard]] detail::Storages storages(const Op& op) const {
    detail::Storages all;
    for (const Operand& operand : op.operands()) {
      const detail::ParameterFacts& facts = parameters_[all.size()];
      if (packs(operand) && !facts.is_pointer)
        detail::bad_input(operand.name, " is packed, so it has no shape; take it as a pointer");
      detail::require_fitting_shape(facts, operand);
      all.push_back(detail::storage_in(operand, traits_.layout, traits_.filter, traits_.images));
      if (!facts.column_major) continue;
      if (all.back().is_reordered())
        detail::bad_input(operand.name, " has a layout, so it cannot be a column-major matrix too");
      all.back() = detail::column_major(operand);
    }
    return all;
  }

  std::string name_;
  KernelTraits traits_;
  std::vector<detail::ParameterFacts> parameters_;
  std::function<void(const Arguments&)> run_;
};

/// A UserKernel, or a function that needs no traits.
template <class K>
concept KernelLike = std::same_as<K, UserKernel> || KernelFunction<K>;

}  // namespace flopwatch
