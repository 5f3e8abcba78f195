#pragma once

// Depthwise convolution, which is bound by memory: each pass goes once through its images.

#include <algorithm>
#include <concepts>
#include <memory>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/depthwise/loops.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

inline bool is_depthwise(const Conv& op) {
  return op.groups > 1 && op.in_channels == op.groups && op.out_channels == op.groups;
}

namespace depthwise {

/// For the row after `row`.
inline Fetchers fetchers_of(const Walk& walk, const float* input, const float* output, Index row) {
  const Index floats = walk.row_floats();
  return {
      {{input, walk.new_input(row + 1), floats}, {output, {(row + 1) * floats, (row + 2) * floats}, floats}}};
}

inline void compute_rows(const Walk& walk, const Epilogue& epilogue, const Arguments& arguments, Span rows) {
  const auto* const input = static_cast<const float*>(arguments.pointers[0]);
  const auto* const packed = static_cast<const float*>(arguments.pointers[1]);
  const float* const bias = arguments.get<float>("bias");
  const float* const residual = arguments.get<float>("residual");
  const float* const saved = arguments.get<float>("saved");
  auto* const output = static_cast<float*>(arguments.pointers[arguments.operands->size() - 1]);
  for (Index row = rows.begin; row < rows.end; ++row) {
    Fetchers fetchers = fetchers_of(walk, input, output, row);
    walk.for_each_run(input, row, [&](const Run& run) {
      float* const y = output + run.output;
      const float* const first = residual == nullptr ? nullptr : residual + run.output;
      const float* const start = run.is_first ? first : y;
      const float* const shift = run.is_first ? bias : nullptr;
      if (run.taps <= 2) {
        multiply<2>(run, packed + run.weights, start, shift, y, fetchers);
      } else if (run.taps <= 4) {
        multiply<4>(run, packed + run.weights, start, shift, y, fetchers);
      } else {
        multiply<most_taps>(run, packed + run.weights, start, shift, y, fetchers);
      }
    });
    float* const y = output + (row * walk.row_floats());
    activate(epilogue.activation, y, y, walk.row_floats());
    if (saved != nullptr)
      activate_backward(epilogue.derivative, y, saved + (row * walk.row_floats()), y, walk.row_floats());
  }
}

inline void sum_rows(const Walk& walk, const Arguments& arguments, Span rows, float* sums) {
  const auto* const x = static_cast<const float*>(arguments.pointers[0]);
  const auto* const dy = static_cast<const float*>(arguments.pointers[1]);
  std::fill_n(sums, walk.weight_floats(), 0.0F);
  for (Index row = rows.begin; row < rows.end; ++row) {
    Fetchers fetchers = fetchers_of(walk, x, dy, row);
    walk.for_each_run(x, row,
                      [&](const Run& run) { correlate(run, dy + run.output, sums + run.weights, fetchers); });
  }
}

}  // namespace depthwise

template <std::same_as<Conv> D>
Kernel depthwise_kernel(const D& op, int threads) {
  const auto walk = std::make_shared<const depthwise::Walk>(op);
  const Index rows = op.batch * walk->height();
  const Index filter = op.kernel.height * op.kernel.width;
  const Index floats = walk->weight_floats();
  Kernel kernel{.name = "flopwatch depthwise"};
  if (op.pass != ConvPass::backward_weights) {
    kernel.run = [=](const Arguments& arguments) {
      for_rows(threads, rows, walk->row_floats(),
               [&](Span span, Index) { depthwise::compute_rows(*walk, op.epilogue, arguments, span); });
    };
    kernel.packing = Packing{"w", product({floats, size_of(DType::f32)}),
                             [=](const void* source, void* target) {
                               auto* const packed = static_cast<float*>(target);
                               std::fill_n(packed, floats, 0.0F);
                               walk->for_each_weight(filter, [&](Index from, Index to) {
                                 packed[to] = static_cast<const float*>(source)[from];
                               });
                             },
                             true};
    return kernel;
  }
  const Index parts = part_count(threads, rows, walk->row_floats());
  kernel.workspace_bytes = product({parts, floats, size_of(DType::f32)});
  kernel.run = [=](const Arguments& arguments) {
    auto* const sums = static_cast<float*>(arguments.workspace);
    for_rows(threads, rows, walk->row_floats(), [&](Span span, Index part) {
      depthwise::sum_rows(*walk, arguments, span, sums + (part * floats));
    });
    for (Index part = 1; part < parts; ++part) add(sums, sums + (part * floats), sums, floats);
    walk->for_each_weight(
        filter, [&, dw = arguments.get<float>("dw")](Index to, Index from) { dw[to] = sums[from]; });
  };
  return kernel;
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
