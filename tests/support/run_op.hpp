#pragma once

// Runs kernels on values that a test chooses.

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/check/op_buffers.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/ops.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"

namespace flopwatch::test {

/// The elements of operands, by name.
using NamedValues = std::map<std::string_view, std::vector<double>>;

/// Every operand after the run. One that is not given starts as NaN.
inline NamedValues run_kernel(const AnyBackend& device, const Op& op, const Kernel& kernel,
                              NamedValues values) {
  detail::OpBuffers buffers(device, op);
  buffers.resize_workspace(kernel.workspace_bytes);
  for (const auto& [name, elements] : values) {
    const std::size_t i = op.position(name).value();
    const HostTensor wide({stored_elements(op.operands()[i])}, elements);
    HostTensor given(op.operands()[i].dtype, wide.shape());
    detail::convert(elements.data(), DType::f64, given.bytes().data(), given.dtype(), given.count());
    buffers.upload(i, 0, given.bytes());
  }
  const detail::BoundKernel bound(kernel, buffers, detail::Placement::apart);
  bound();
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& operand = op.operands()[i];
    HostTensor result(operand.dtype, {stored_elements(operand)});
    device.download(result.bytes().data(), buffers.buffer(i).data(), stored_bytes(operand));
    std::vector<double>& elements = values[operand.name];
    elements.resize(detail::to_size(result.count()));
    detail::convert(result.bytes().data(), operand.dtype, elements.data(), DType::f64, result.count());
  }
  return values;
}

/// Calls `inspect` on what each candidate of each backend makes of `values`, in f32.
template <class Inspect>
void for_each_outcome(const std::string& text, const NamedValues& values, const Inspect& inspect,
                      bool with_vendors = true) {
  const Op op = parse_op(text);
  for (const AnyBackend& device : backends()) {
    const Kernels kernels = device.kernels(op);
    REQUIRE(!kernels.empty());
    for (const Kernel& kernel : kernels) {
      if (!with_vendors && kernel.vendor && !kernel.name.starts_with("reference")) continue;
      INFO(text << " on " << device.info().backend << ", " << kernel.name);
      inspect(run_kernel(device, op, kernel, values));
    }
  }
}

/// Holds every candidate to an example that was worked out without it.
inline void check_worked(const std::string& text, const NamedValues& inputs, const NamedValues& expected) {
  for_each_outcome(text, inputs, [&](const NamedValues& got) {
    for (const auto& [name, elements] : expected) {
      REQUIRE(got.at(name).size() == elements.size());
      for (std::size_t i = 0; i < elements.size(); ++i) {
        INFO(std::string(name) << '[' << i << ']');
        CHECK_THAT(got.at(name)[i], WithinAbs(elements[i], 1e-5));
      }
    }
  });
}

}  // namespace flopwatch::test
