#pragma once

// The members that an op's description must have, and those that it may have. Built-in ops have no other
// path.

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/arguments.hpp"
#include "flopwatch/ops/hard_case.hpp"
#include "flopwatch/ops/product.hpp"
#include "flopwatch/ops/reference_arguments.hpp"
#include "flopwatch/ops/slicer.hpp"

namespace flopwatch {

/// A plain value that describes one computation.
///
/// `operands()` lists the inputs first, and throws if the description makes no sense. `text()` is one line
/// that differs whenever the computation does. These members are optional:
/// - `Index flops()` counts its arithmetic.
/// - `void reference(const Arguments&)` computes it on host arrays of double.
/// - `Fields fields()` lists its members, for `op_text` and `parse_op`.
/// - `void slice(Slicer&)` shrinks it, so that a large one is checked in bounded time and memory.
/// - `ErrorScale error_scale()` says what its errors are judged against.
/// - `HardCases hard_cases()` lists data on which a fragile kernel goes wrong.
template <class D>
concept OpDescription = requires(const D& description) {
  { D::kind } -> std::convertible_to<std::string_view>;
  { description.dtype } -> std::convertible_to<std::optional<DType>>;
  { description.operands() } -> std::same_as<Operands>;
  { description.text() } -> std::same_as<std::string>;
  // Last, since copying an Op asks whether an Op is a description, and that must not depend on itself.
  requires std::copyable<D>;
};

/// The magnitude that an output's errors are judged against, if the `values` of that output are left at their
/// default.
enum class ErrorScale : std::uint8_t {
  own,   ///< The root mean square of the output.
  unit,  ///< At least 1, since terms of that size may cancel.
  /// At least 1. The last two outputs are a mean and an inverse deviation, which magnify the others' errors.
  normalized,
};

namespace detail {

/// A built-in op names itself as `BuiltIn`. An op that is derived from one may compute something else, so it
/// gets nothing by inheritance but its operands, its text and its FLOPs.
template <class D>
concept ExtendsBuiltIn = requires { typename D::BuiltIn; } && !std::same_as<typename D::BuiltIn, D>;

template <class D>
concept IsBuiltIn = std::same_as<typename D::BuiltIn, D>;

template <class D>
concept CountsFlops = requires(const D& description) { description.flops(); };

/// A kernel may skip some of the FLOPs that it counts.
template <class D>
concept CountsNeededFlops = !ExtendsBuiltIn<D> && requires(const D& description) {
  { description.needed_share() } -> std::same_as<double>;
};

/// The references of built-in ops are templates, and so have no address.
template <class D>
concept HasReference =
    (!ExtendsBuiltIn<D> || requires { &D::reference; }) &&
    requires(const D& description, const Arguments& arguments) { description.reference(arguments); };

template <class D>
concept HasStreamedReference =
    !ExtendsBuiltIn<D> && requires(const D& description, const StreamedArguments& arguments) {
      description.template reference<double, StreamedArguments>(arguments);
    };

/// Its reference holds that many float64 numbers of its own.
template <class D>
concept HasReferenceScratch = !ExtendsBuiltIn<D> && requires(const D& description) {
  { description.reference_scratch() } -> std::same_as<Index>;
};

template <class D>
concept HasErrorScale = !ExtendsBuiltIn<D> && requires(D& description) {
  { description.error_scale() } -> std::same_as<ErrorScale>;
};

template <class D>
concept HasHardCases = !ExtendsBuiltIn<D> && requires(const D& description) {
  { description.hard_cases() } -> std::same_as<HardCases>;
};

template <class D>
concept Sliceable =
    !ExtendsBuiltIn<D> && requires(D& description, Slicer& slicer) { description.slice(slicer); };

/// It also has `for_each_piece(window, most_elements, visit)`, which calls `visit(description, boxes)` on
/// smaller products without an epilogue. Together they have every term of the output elements in `window`.
template <class D>
concept ProductDescription = !ExtendsBuiltIn<D> && requires(D& description, std::string_view operand) {
  { description.product_form() } -> std::same_as<ProductForm>;
  description.make_constant(operand);
  description.set_columns(Index{1});
};

/// Its reference can also compute on arrays of float. That of a product is then given the GEMM to use.
template <class D>
concept HasFloatReference =
    ProductDescription<D> || requires(const D& description, const Arguments& arguments) {
      description.template reference<float>(arguments);
    };

}  // namespace detail

}  // namespace flopwatch
