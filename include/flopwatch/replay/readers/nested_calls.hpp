#pragma once

// AMD's libraries work through one another: MIOpen does some convolutions as GEMMs, and rocBLAS hands some
// GEMMs to hipBLASLt. Each logs a call before it does it, so the inner calls follow the outer one in a log.

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <limits>

#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/call.hpp"

namespace flopwatch::detail::workload {

/// Tells the GEMMs that only carry out a call that was logged before them.
class NestedCalls {
 public:
  /// A search runs its candidates any number of times.
  void expect_from_miopen(const Call& call, Index count, bool is_search) {
    const Conv* const conv = call.op ? call.op->as<Conv>() : nullptr;
    if (conv == nullptr) return;
    const Size2 output = conv->output();
    const Index pixels = product({output.height, output.width});
    // The GEMMs are those of one image and one group, but a 1 x 1 filter may take all images at once.
    const bool joins_images = conv->kernel == Size2{1} && conv->pass != ConvPass::backward_weights;
    Outer outer{.gemm = gemm_of(*conv, pixels),
                .gemm_of_batch = gemm_of(*conv, joins_images ? product({pixels, conv->batch}) : pixels)};
    outer.work = is_search ? std::numeric_limits<double>::infinity()
                           : outer.gemm.work(conv->groups, count) * static_cast<double>(conv->batch);
    push(outer);
  }

  void expect_from_rocblas(const Call& call, Index count) {
    const Matmul* const op = call.op ? call.op->as<Matmul>() : nullptr;
    if (op == nullptr) return;
    const Gemm gemm = gemm_of(*op);
    push({.gemm = gemm, .gemm_of_batch = gemm, .work = gemm.work(op->batch, count), .is_rocblas = true});
  }

  /// Returns whether `call` is part of an outer one. If it is a GEMM of its own, all outer calls are over.
  bool take(const Call& call, Index count, bool may_serve_rocblas) {
    const Matmul* const op = call.op ? call.op->as<Matmul>() : nullptr;
    if (op == nullptr) return false;
    const Gemm gemm = gemm_of(*op);
    const double work = gemm.work(op->batch, count);
    for (Outer& outer : open_) {
      if ((outer.is_rocblas && !may_serve_rocblas) || work > outer.work ||
          (gemm != outer.gemm && gemm != outer.gemm_of_batch))
        continue;
      outer.work -= work;
      return true;
    }
    open_.clear();
    return false;
  }

 private:
  struct Gemm {
    std::array<Index, 3> sizes{};  ///< M, N and K, row-major.
    bool transpose_a = false;
    bool transpose_b = false;
    decltype(Matmul::dtype) dtype{};

    bool operator==(const Gemm&) const = default;

    /// In multiply-adds.
    [[nodiscard]] double work(Index batch, Index count) const {
      double all = static_cast<double>(batch) * static_cast<double>(count);
      for (const Index size : sizes) all *= static_cast<double>(size);
      return all;
    }
  };

  struct Outer {
    Gemm gemm{};
    Gemm gemm_of_batch{};
    double work = 0;  ///< That its inner calls have yet to do.
    bool is_rocblas = false;
  };

  static Gemm gemm_of(const Matmul& op) {
    return {{op.m, op.n, op.k}, op.transpose_a, op.transpose_b, op.dtype};
  }

  static Gemm gemm_of(const Conv& op, Index pixels) {
    const Index filters = op.out_channels / op.groups;
    const Index patch = product({op.in_channels / op.groups, op.kernel.height, op.kernel.width});
    if (op.pass == ConvPass::forward) return {{filters, pixels, patch}, false, false, op.dtype};
    if (op.pass == ConvPass::backward_data) return {{patch, pixels, filters}, true, false, op.dtype};
    return {{filters, patch, pixels}, false, true, op.dtype};
  }

  /// Several are kept, since the lines of processes that share a log lie between one another.
  void push(const Outer& outer) {
    constexpr std::size_t most = 32;
    std::erase_if(open_, [](const Outer& one) { return one.work == 0; });
    if (open_.size() == most) open_.pop_back();
    open_.push_front(outer);
  }

  std::deque<Outer> open_;  ///< The latest first.
};

}  // namespace flopwatch::detail::workload
