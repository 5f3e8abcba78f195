#pragma once

// Every kernel that the oneDNN backend offers for an op: oneDNN's own, and ours where they can be faster.

#include <algorithm>
#include <mutex>
#include <type_traits>
#include <utility>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/backends/onednn/conv.hpp"
#include "flopwatch/backends/onednn/matmul.hpp"
#include "flopwatch/backends/onednn/pool.hpp"
#include "flopwatch/kernels/cpu/attention.hpp"
#include "flopwatch/kernels/cpu/channelwise.hpp"
#include "flopwatch/kernels/cpu/decoding.hpp"
#include "flopwatch/kernels/cpu/depthwise.hpp"
#include "flopwatch/kernels/cpu/elementwise.hpp"
#include "flopwatch/kernels/cpu/int4/kernels.hpp"
#include "flopwatch/kernels/cpu/loss.hpp"
#include "flopwatch/kernels/cpu/optimizer.hpp"
#include "flopwatch/kernels/cpu/pool.hpp"
#include "flopwatch/kernels/cpu/rearrange.hpp"
#include "flopwatch/kernels/cpu/rowwise.hpp"
#include "flopwatch/kernels/cpu/streamed_matmul.hpp"
#include "flopwatch/kernels/cpu/widening.hpp"
#include "flopwatch/ops/catalog.hpp"
#include "flopwatch/ops/products.hpp"

#if FLOPWATCH_X86
#include "flopwatch/kernels/cpu/gemm/kernels.hpp"
#include "flopwatch/kernels/cpu/winograd/kernels.hpp"
#endif

namespace flopwatch::detail::onednn {

inline bool supports(const Op& op) {
  bool built_in = false;
  for_each_op_type([&]<class D>(const D&) { built_in = built_in || op.as<D>() != nullptr; });
  return built_in && !wants_tf32(op) && std::ranges::count(op.operands(), DType::f64, &Operand::dtype) == 0;
}

template <class D, class... Others>
inline constexpr bool is_any_of = (std::is_same_v<D, Others> || ...);

/// The ops whose kernels take only f32. The others convert 16-bit elements as they go.
template <class D>
inline constexpr bool needs_f32 = is_any_of<D, Matmul, Conv, Pool, AdaptivePool, FoldBatchNorm,
                                            SoftmaxCrossEntropy, MeanAbsoluteError, Sgd, Adam, LossScale>;

template <class D>
D in_f32(D op) {
  op.dtype = DType::f32;
  if constexpr (std::is_same_v<D, Matmul>) op.b_dtype = op.c_dtype = std::nullopt;
  if constexpr (std::is_same_v<D, Conv>) op.weights_dtype = std::nullopt;
  return op;
}

template <class D>
void add_own_kernels(Kernels& kernels, const D& op, int threads) {
  if constexpr (std::is_same_v<D, Conv>) {
    // Our kernels keep a table with tens of bytes for each tap, which would dwarf so large a filter.
    if (op.kernel.height * op.kernel.width > Index{1} << 20) return;
    if (cpu::is_depthwise(op)) {
      kernels.push_back(cpu::depthwise_kernel(op, threads));
      return;
    }
  }
  if constexpr (is_any_of<D, Matmul, Conv>) {
#if FLOPWATCH_X86
    for (const cpu::Tiler& tiler : cpu::usable_tilers()) {
      kernels.push_back(cpu::gemm_kernel(tiler, op, threads));
      if constexpr (std::is_same_v<D, Conv>) {
        if (suits_winograd(op)) kernels.push_back(cpu::winograd::make_kernel(tiler, op, threads));
      }
    }
#endif
  } else if constexpr (is_any_of<D, Int4Matmul, CausalAttention>) {
    kernels = cpu::make_kernels(op, threads);
  } else {
    kernels.push_back(cpu::make_kernel(op, threads));
  }
}

/// oneDNN's cache of primitives mixes up the implementations of a problem if two threads list them at once.
inline std::mutex& listing_mutex() {
  static std::mutex mutex;
  return mutex;
}

template <class D>
void add_vendor_kernels(Kernels& kernels, const Context& context, const D& op) {
  if constexpr (requires { add_kernels(kernels, context, op); }) {
    const std::lock_guard lock(listing_mutex());
    try {
      add_kernels(kernels, context, op);
    } catch (const dnnl::error& error) {
      if (kernels.empty()) cannot_run(op.text(), ": oneDNN refused it: ", error.what());
    }
  }
}

inline void widen_all(Kernels& kernels, const Op& op, const Op& wide, int threads) {
  for (Kernel& kernel : kernels) kernel = cpu::with_widening(std::move(kernel), op, wide, threads);
}

/// The kernels from number `first` on are oneDNN's for the op's own 16-bit type.
inline void describe_narrow(Kernels& kernels, std::size_t first, const Op& op) {
  for (std::size_t i = first; i < kernels.size(); ++i) {
    if (!has_instructions(op.dtype())) kernels[i].arithmetic = DType::f32;
    if (op.operands().back().dtype != DType::f32) kernels[i].rounds_to = op.operands().back().dtype;
  }
}

template <class D>
Kernels candidates_for(const Context& context, const Op& op, bool vendor_only) {
  const D& description = *op.as<D>();
  const D taken = needs_f32<D> ? in_f32(description) : description;
  Kernels kernels;
  if (!vendor_only || !is_product(op)) add_own_kernels(kernels, taken, context.threads);
  add_vendor_kernels(kernels, context, taken);
  const auto is_narrow = [](const Operand& operand) { return size_of(operand.dtype) == 2; };
  if (!needs_f32<D> || std::ranges::none_of(op.operands(), is_narrow)) return kernels;
  widen_all(kernels, op, Op(taken), context.threads);
  if constexpr (is_any_of<D, Matmul, Conv>) {
    const std::size_t widened = kernels.size();
    if (op.dtype() != DType::f32) add_vendor_kernels(kernels, context, description);
    describe_narrow(kernels, widened, op);
  }
  return kernels;
}

inline Kernels matmul_candidates(const Context& context, const Op& op, bool vendor_only) {
  const Matmul& matmul = *op.as<Matmul>();
  if (vendor_only || !cpu::suits_streaming(matmul)) return candidates_for<Matmul>(context, op, vendor_only);
  Kernels kernels = candidates_for<Matmul>(context, op, false);
  const Operand& b = op.operands()[1];
  // To copy large weights to f32 in each run cannot win, and trying it would take much time and memory.
  if (b.dtype != DType::f32 && !b.constant && stored_bytes(b) > Index{1} << 25)
    std::erase_if(kernels, [](const Kernel& kernel) { return kernel.name.ends_with(", in f32"); });
  kernels.push_back(cpu::streamed_kernel(matmul, context.threads, cpu::best_dot(b.dtype)));
  return kernels;
}

inline Kernels candidates(const Context& context, const Op& op, bool vendor_only) {
  require_threads(context.threads);
  const ThreadScope scope(context.threads);  // A primitive is tuned for the thread count at its creation.
  Kernels kernels;
  for_each_op_type([&]<class D>(const D&) {
    if (op.as<D>() == nullptr) return;
    kernels = std::is_same_v<D, Matmul> ? matmul_candidates(context, op, vendor_only)
                                        : candidates_for<D>(context, op, vendor_only);
  });
  for (Kernel& kernel : kernels) {
    if (!has_instructions(op.dtype())) kernel.warning = emulation_warning(op.dtype(), DType::f32);
    kernel.run = [run = std::move(kernel.run), threads = context.threads](const Arguments& arguments) {
      require_threads(threads);
      const ThreadScope whole_team(threads);
      run(arguments);
    };
  }
  return kernels;
}

}  // namespace flopwatch::detail::onednn
