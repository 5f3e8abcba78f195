#pragma once

#include <type_traits>

#include "flopwatch/backends/reference/channelwise.hpp"
#include "flopwatch/backends/reference/decoding.hpp"
#include "flopwatch/backends/reference/elementwise.hpp"
#include "flopwatch/backends/reference/loss.hpp"
#include "flopwatch/backends/reference/optimizer.hpp"
#include "flopwatch/backends/reference/pool.hpp"
#include "flopwatch/backends/reference/products.hpp"
#include "flopwatch/backends/reference/rearrange.hpp"
#include "flopwatch/backends/reference/rowwise.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"
#include "flopwatch/ops/catalog.hpp"

namespace flopwatch::detail::reference {

/// The function that computes `op` on host arrays, taking each floating-point operand as S whatever type the
/// op names. Null if there is none: an op from outside the library brings its own, in double only.
template <class S>
Op::ReferenceFunction find_function(const Op& op) {
  Op::ReferenceFunction function = std::is_same_v<S, double> ? op.reference() : nullptr;
  for_each_op_type([&]<class D>(const D&) {
    if (op.as<D>() == nullptr) return;
    function = [](const Op& any, const Arguments& arguments) {
      const ThreadScope one_thread(1);  // Eigen would take every CPU of the host, whatever the quota.
      compute<S>(*any.as<D>(), arguments);
    };
  });
  return function;
}

}  // namespace flopwatch::detail::reference
