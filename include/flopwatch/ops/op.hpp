#pragma once

#include <algorithm>
#include <any>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/core/error.hpp"
#include "flopwatch/ops/description.hpp"
#include "flopwatch/ops/reference_operands.hpp"

namespace flopwatch {

class Op;

namespace detail {

using PieceVisitor = std::function<void(const Op& piece, const PieceBoxes& boxes)>;

/// What is known of one op. The functions call the description's members, and are null where it has none.
struct OpData {
  std::string_view kind;
  std::string text;
  DType dtype = DType::f32;
  Operands operands;
  std::optional<Index> flops;
  double needed_share = 1;  ///< Of the FLOPs, those that a direct kernel cannot skip.
  Index bytes = 0;
  ErrorScale error_scale = ErrorScale::own;
  Index reference_scratch = 0;
  bool is_built_in = false;
  std::optional<ProductForm> product;
  std::any description;

  void (*reference)(const Op&, const Arguments&) = nullptr;
  void (*streamed_reference)(const Op&, const StreamedArguments&) = nullptr;
  Op (*slice)(const Op&, Slicer&) = nullptr;
  HardCases (*hard_cases)(const Op&) = nullptr;
  Op (*with_constant)(const Op&, std::string_view operand) = nullptr;
  Op (*with_columns)(const Op&, Index columns) = nullptr;
  Op (*halved)(const Op&) = nullptr;
  void (*for_each_piece)(const Op&, const Box& window, Index most_elements, const PieceVisitor&) = nullptr;
};

/// All that is compiled for a type of op is reached from here.
template <class D>
std::shared_ptr<const OpData> describe_op(D description, DType dtype);

}  // namespace detail

/// Any op, validated and with its element type settled. Copies are cheap.
class Op {
 public:
  /// `dtype` applies if the description leaves its own unset. Throws if the description is not valid.
  template <OpDescription D>
  explicit Op(D description, DType dtype = DType::f32)
      : data_(detail::describe_op(std::move(description), dtype)) {}

  [[nodiscard]] std::string_view kind() const { return data_->kind; }
  [[nodiscard]] const std::string& text() const { return data_->text; }
  [[nodiscard]] DType dtype() const { return data_->dtype; }
  [[nodiscard]] const Operands& operands() const { return data_->operands; }

  /// Two per multiply-add of a matmul or a direct convolution. Other built-in ops count none.
  [[nodiscard]] std::optional<Index> flops() const { return data_->flops; }

  /// The least traffic: each element that the op cannot do without, read or written once.
  [[nodiscard]] Index bytes() const { return data_->bytes; }

  /// The description, or null if it is not a D.
  template <OpDescription D>
  [[nodiscard]] const D* as() const {
    return std::any_cast<D>(&data_->description);
  }

  /// Where the operand called `name` stands among the operands.
  [[nodiscard]] std::optional<std::size_t> position(std::string_view name) const {
    for (std::size_t i = 0; i < operands().size(); ++i) {
      if (operands()[i].name == name) return i;
    }
    return std::nullopt;
  }

  using ReferenceFunction = void (*)(const Op&, const Arguments&);

  /// Calls the description's `reference` member; null if it has none.
  [[nodiscard]] ReferenceFunction reference() const { return data_->reference; }

  [[nodiscard]] const detail::OpData& data() const { return *data_; }

  friend bool operator==(const Op& left, const Op& right) { return left.text() == right.text(); }

 private:
  std::shared_ptr<const detail::OpData> data_;
};

namespace detail {

inline Index least_bytes(const Operands& operands) {
  if (operands.size() > max_operands) bad_input("an op has at most ", max_operands, " operands");
  Index bytes = 0;
  Index stored = 0;  // Summed only to refuse an overflow here, and not in some later step.
  for (const Operand& operand : operands) {
    if (!operand.shape.empty()) require_positive("an extent", std::ranges::min(operand.shape));
    if (operand.pitch != 0 && (operand.shape.empty() || operand.pitch < operand.shape.back())) {
      bad_input("the pitch of ", operand.name, " is ", operand.pitch,
                "; it must be 0, or at least the length of a row");
    }
    stored = sum({stored, stored_bytes(operand)});
    const Index passes = operand.access == Access::update ? 2 : 1;
    bytes = sum({bytes, product({touched_bytes(operand), passes})});
  }
  return bytes;
}

template <ProductDescription D>
void add_product_functions(OpData& data) {
  data.with_constant = [](const Op& op, std::string_view operand) {
    D changed = *op.as<D>();
    changed.make_constant(operand);
    return Op(changed);
  };
  data.with_columns = [](const Op& op, Index columns) {
    D changed = *op.as<D>();
    changed.set_columns(columns);
    return Op(changed);
  };
  data.for_each_piece = [](const Op& op, const Box& window, Index most_elements, const PieceVisitor& visit) {
    op.as<D>()->for_each_piece(window, most_elements,
                               [&](const D& piece, const PieceBoxes& boxes) { visit(Op(piece), boxes); });
  };
}

/// It can shrink to about half of its work, on which its kernels keep their order of speed.
template <class D>
concept Halvable = IsBuiltIn<D> && requires(D description) { description.halve(); };

template <class D>
void add_functions(OpData& data) {
  if constexpr (HasReference<D>) {
    data.reference = [](const Op& op, const Arguments& arguments) {
      if constexpr (IsBuiltIn<D>) {
        op.as<D>()->reference(arguments);
      } else {
        ReferenceOperands operands(arguments);
        op.as<D>()->reference(operands.arguments());
        operands.store_integers();
      }
    };
  }
  if constexpr (HasHardCases<D>) data.hard_cases = [](const Op& op) { return op.as<D>()->hard_cases(); };
  if constexpr (HasStreamedReference<D>)
    data.streamed_reference = [](const Op& op, const StreamedArguments& arguments) {
      op.as<D>()->reference(arguments);
    };
  if constexpr (Sliceable<D>) {
    data.slice = [](const Op& op, Slicer& slicer) {
      D smaller = *op.as<D>();
      smaller.slice(slicer);
      return Op(smaller);
    };
  }
  if constexpr (ProductDescription<D>) add_product_functions<D>(data);
  if constexpr (Halvable<D>) {
    data.halved = [](const Op& op) {
      D part = *op.as<D>();
      part.halve();
      return Op(part);
    };
  }
}

template <class D>
std::shared_ptr<const OpData> describe_op(D description, DType dtype) {
  description.dtype = description.dtype.value_or(dtype);
  auto data = std::make_shared<OpData>();
  data->kind = D::kind;
  data->is_built_in = IsBuiltIn<D>;
  data->dtype = description.dtype.value_or(dtype);
  data->text = description.text();
  in_context([&] { return data->text; },
             [&] {
               data->operands = description.operands();
               if constexpr (CountsFlops<D>) data->flops = description.flops();
               data->bytes = least_bytes(data->operands);
               if constexpr (CountsNeededFlops<D>) data->needed_share = description.needed_share();
               if constexpr (HasErrorScale<D>) data->error_scale = description.error_scale();
               if constexpr (HasReferenceScratch<D>)
                 data->reference_scratch = description.reference_scratch();
               if constexpr (ProductDescription<D>) data->product = description.product_form();
             });
  add_functions<D>(*data);
  data->description = std::move(description);
  return data;
}

inline bool has_operand_of(const Op& op, DType dtype) {
  bool found = false;
  for (const Operand& operand : op.operands()) found = found || operand.dtype == dtype;
  return found;
}

/// The element type of a built-in op, all of which work on floating point.
inline DType float_type(const std::optional<DType>& dtype) {
  const DType settled = dtype.value_or(DType::f32);
  if (!is_floating(settled))
    bad_input(name_of(settled), " is not a floating-point type; use f64, f32, f16 or bf16");
  return settled;
}

}  // namespace detail

}  // namespace flopwatch
