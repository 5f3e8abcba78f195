#pragma once

// A logged call at another batch, or in another type.

#include <optional>
#include <string>

#include "flopwatch/ops/parse.hpp"
#include "flopwatch/replay/readers/call.hpp"

namespace flopwatch::detail::workload {

inline void set_batch(Call& call, const Op& op, Index batch) {
  const auto replace = [&](auto description, Index& (*size_in)(decltype(description)&)) {
    if (size_in(description) == batch) return;
    add_change(call.changes, concat("the batch was ", size_in(description)));
    size_in(description) = batch;
    call.op = Op(description);
  };
  const auto* const matmul = op.as<Matmul>();
  if (const auto* const conv = op.as<Conv>()) {
    replace(*conv, [](Conv& one) -> Index& { return one.batch; });
  } else if (matmul != nullptr && call.batch_axis == BatchAxis::m) {
    replace(*matmul, [](Matmul& one) -> Index& { return one.m; });
  } else if (matmul != nullptr && call.batch_axis == BatchAxis::k) {
    replace(*matmul, [](Matmul& one) -> Index& { return one.k; });
  } else {
    add_change(call.changes, "the batch stays, since the log does not say which size it is in");
  }
}

inline Op in_type(const Op& op, DType dtype, Math math) {
  if (const auto* const matmul = op.as<Matmul>()) {
    Matmul changed = *matmul;
    changed.dtype = changed.b_dtype = changed.c_dtype = std::nullopt;
    changed.math = math;
    return Op(changed, dtype);
  }
  if (const auto* const conv = op.as<Conv>()) {
    Conv changed = *conv;
    changed.dtype = changed.weights_dtype = std::nullopt;
    changed.math = math;
    return Op(changed, dtype);
  }
  return parse_op(concat(op.text(), " dtype=", name_of(dtype)));
}

inline void set_type(Call& call, const Op& op, DType dtype, Math math) {
  call.op = in_type(op, dtype, math);
  if (call.op == op && call.other_type.empty()) return;
  std::string logged(precision_name(op.dtype(), math_of(op)));
  if (logged == precision_name(dtype, math)) logged = "mixed";
  add_change(call.changes, concat("the type was ", call.other_type.empty() ? logged : call.other_type));
  call.other_type.clear();
}

}  // namespace flopwatch::detail::workload
