#pragma once

// What a line of any format comes to.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/products.hpp"
#include "flopwatch/replay/readers/words.hpp"

namespace flopwatch::detail::workload {

/// The size that grows with the application's batch.
enum class BatchAxis : std::uint8_t { unknown, images, m, k };

using Changes = std::vector<std::string>;

struct Call {
  std::optional<Op> op{};
  std::string name{};  ///< Of work that has no op, as is `reason`.
  std::string reason{};
  std::string other_type{};  ///< One that we lack. The op is then in f32, and runs only if a type is chosen.
  BatchAxis batch_axis = BatchAxis::unknown;
  Changes changes{};  ///< How the op differs from what was logged.
  Index count = 1;
};

using Calls = std::vector<Call>;

/// The list is bounded, since a log may give new words without end.
inline void add_change(Changes& changes, std::string change) {
  constexpr std::size_t most = 16;
  if (changes.size() >= most) change = "further changes are not listed";
  if (std::ranges::find(changes, change) == changes.end()) changes.push_back(std::move(change));
}

inline void leave_out(Changes& changes, std::string_view what) {
  add_change(changes, concat("left out: ", what));
}

/// Enough of a log's word to name something by.
inline std::string excerpt(std::string_view text) {
  const std::string quoted = in_quotes(text);
  return quoted.substr(1, quoted.size() - 2);
}

inline Call cannot_replay(std::string_view name, std::string reason) {
  return {.name = excerpt(name), .reason = std::move(reason)};
}

inline Call other_primitive(std::string_view name) {
  return cannot_replay(name, "of this log, only products and convolutions are replayed");
}

inline constexpr const char* no_depth = "only 1-D and 2-D convolutions run";
inline constexpr const char* no_transposed = "transposed convolutions do not run";
inline constexpr const char* no_elements = "it has no elements";

inline void set_layout_change(Changes& changes, std::string_view layout) {
  add_change(changes, concat("the layout was ", excerpt(layout), ", and is now channels-last"));
}

/// The types of a product's two factors and its output, by our names where we have them.
struct ProductTypes {
  std::string a = "f32";
  std::string b = a;
  std::string c = a;
};

inline std::optional<DType> float_named(std::string_view name) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16, DType::f64}) {
    if (name == name_of(dtype)) return dtype;
  }
  return std::nullopt;
}

/// Empty if we have all three.
inline std::string other_type_of(const ProductTypes& types) {
  if (float_named(types.a) && float_named(types.b) && float_named(types.c)) return "";
  return excerpt(types.a == types.b && types.a == types.c ? types.a
                                                          : concat(types.a, ':', types.b, ':', types.c));
}

inline Call product_call(Matmul op, const ProductTypes& types, Changes changes) {
  Call call{.other_type = other_type_of(types), .changes = std::move(changes)};
  if (call.other_type.empty()) {
    op.dtype = float_named(types.a);
    if (types.b != types.a) op.b_dtype = float_named(types.b);
    if (types.c != types.a) op.c_dtype = float_named(types.c);
  }
  if (op.dtype != DType::f32) op.math = Math::ieee;
  call.op = Op(op);
  return call;
}

/// `types.b` is that of the weights or their gradient, and `types.c` that of the other image.
inline Call product_call(Conv op, const ProductTypes& types, Changes changes) {
  Call call{
      .other_type = other_type_of(types), .batch_axis = BatchAxis::images, .changes = std::move(changes)};
  if (call.other_type.empty()) {
    op.dtype = float_named(types.a);
    if (types.b != types.a) op.weights_dtype = float_named(types.b);
    if (types.c != types.a)
      add_change(call.changes, concat("one image was in ", types.c, ", and is now in ", types.a));
  }
  if (op.dtype != DType::f32) op.math = Math::ieee;
  if (op.pass != ConvPass::forward) op.epilogue = {};
  call.op = Op(op);
  return call;
}

/// How a matrix lay in memory. A pitch of 0 is dense.
struct Storage {
  Index pitch = 0;
  std::optional<Index> batch_stride{};
};

/// The op's leading dimension for matrices of `rows` x `width` as stored. An op has its matrices one after
/// the other, so any that were interleaved become dense.
inline Index leading_dimension(Storage storage, Index batch, Index rows, Index width, Changes& changes) {
  const Index pitch = std::max(storage.pitch, width);
  if (batch > 1 && storage.batch_stride && *storage.batch_stride != product({rows, pitch})) {
    add_change(changes, "matrices that were interleaved or apart are now dense");
    return 0;
  }
  return pitch == width || rows == 1 ? 0 : pitch;
}

/// Call it once the op has its sizes, transposes and broadcasts.
inline void set_storage(Matmul& op, Storage a, Storage b, Storage c, Changes& changes) {
  if (std::min({op.m, op.n, op.k, op.batch}) < 1) return;  // The op will say so.
  op.lda = leading_dimension(a, op.broadcast_a ? 1 : op.batch, op.transpose_a ? op.k : op.m,
                             op.transpose_a ? op.m : op.k, changes);
  op.ldb = leading_dimension(b, op.broadcast_b ? 1 : op.batch, op.transpose_b ? op.n : op.k,
                             op.transpose_b ? op.k : op.n, changes);
  op.ldc = leading_dimension(c, op.batch, op.m, op.n, changes);
}

}  // namespace flopwatch::detail::workload
