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
#include "flopwatch/core/linkage.hpp"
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
  /// The bytes that it needs the address of each operand to be a multiple of: a power of two up to 256. With
  /// 0, operands come at the alignment of their elements on a CPU, and at 16 bytes on a GPU.
  Index alignment = 0;
  std::optional<Tolerance> tolerance{};  ///< An error within it is allowed too, and the result records it.
  bool finite_only = false;              ///< It promises nothing for an input with NaN or infinity.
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
  [[nodiscard]] FLOPWATCH_API detail::FittedKernel fit(const Op& op) const;

 private:
  [[nodiscard]] bool packs(const Operand& operand) const {
    return traits_.packing && traits_.packing->operand == operand.name;
  }

  FLOPWATCH_API void require_traits(const Op& op) const;

  FLOPWATCH_API void require_signature(const Op& op) const;

  [[nodiscard]] FLOPWATCH_API detail::Storages storages(const Op& op) const;

  std::string name_;
  KernelTraits traits_;
  std::vector<detail::ParameterFacts> parameters_;
  std::function<void(const Arguments&)> run_;
};

/// A UserKernel, or a function that needs no traits.
template <class K>
concept KernelLike = std::same_as<K, UserKernel> || KernelFunction<K>;

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/check/user_kernel_impl.hpp"
#endif
