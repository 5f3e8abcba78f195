#pragma once

// Every kernel that the oneDNN backend offers for an op: oneDNN's own, and ours where they can be faster.

#include <algorithm>
#include <concepts>
#include <mutex>
#include <type_traits>
#include <utility>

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
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"
#include "flopwatch/kernels/cpu/rowwise.hpp"
#include "flopwatch/kernels/cpu/streamed_matmul.hpp"
#include "flopwatch/kernels/cpu/widening.hpp"
#include "flopwatch/ops/catalog.hpp"
#include "flopwatch/ops/conv/winograd.hpp"
#include "flopwatch/ops/products.hpp"

#if FLOPWATCH_X86
#include "flopwatch/kernels/cpu/gemm/kernels.hpp"
#include "flopwatch/kernels/cpu/winograd/kernels.hpp"
#endif

namespace flopwatch::detail::onednn {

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
    for (const cpu::Tiler& tiler : cpu::usable_tilers())
      kernels.push_back(cpu::gemm_kernel(tiler, op, threads));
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

inline bool has_narrow_operand(const Op& op) {
  return has_operand_of(op, DType::f16) || has_operand_of(op, DType::bf16);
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

/// Without `with_copies`, it leaves out the kernels that work on f32 copies of 16-bit operands.
template <class D>
Kernels candidates_for(const Context& context, const Op& op, bool vendor_only, bool with_copies = true) {
  const D& description = *op.as<D>();
  const D taken = needs_f32<D> ? in_f32(description) : description;
  Kernels kernels;
  if (with_copies && (!vendor_only || !is_product(op))) add_own_kernels(kernels, taken, context.threads);
  if (with_copies) add_vendor_kernels(kernels, context, taken);
  if (!needs_f32<D> || !has_narrow_operand(op)) return kernels;
  widen_all(kernels, op, Op(taken), context.threads);
  if constexpr (is_any_of<D, Matmul, Conv, Pool>) {
    const std::size_t widened = kernels.size();
    if (op.dtype() != DType::f32) add_vendor_kernels(kernels, context, description);
    describe_narrow(kernels, widened, op);
  }
  return kernels;
}

template <std::same_as<Matmul> D>
Kernels matmul_candidates(const Context& context, const Op& op, bool vendor_only) {
  const D& matmul = *op.as<D>();
  if (vendor_only || !cpu::suits_streaming(matmul)) return candidates_for<D>(context, op, vendor_only);

  const Operand& b = op.operands()[1];
  // To copy large weights to f32 in each run cannot win, and trying it would take much time and memory.
  const bool too_large = b.dtype != DType::f32 && !b.constant && stored_bytes(b) > Index{1} << 25;
  Kernels kernels = candidates_for<D>(context, op, false, !too_large);
  kernels.push_back(cpu::streamed_kernel(matmul, context.threads, cpu::best_dot(b.dtype)));
  return kernels;
}

/// Winograd's kernels widen 16-bit images tile by tile, so only the weights need a copy.
template <std::same_as<Conv> D>
Kernels conv_candidates(const Context& context, const Op& op, bool vendor_only) {
  Kernels kernels = candidates_for<D>(context, op, vendor_only);
#if FLOPWATCH_X86
  D conv = *op.as<D>();
  if (vendor_only || !suits_winograd(conv)) return kernels;
  conv.weights_dtype = DType::f32;
  for (const cpu::Tiler& tiler : cpu::usable_tilers()) {
    Kernel kernel = cpu::winograd::make_kernel(tiler, conv, context.threads);
    if (has_narrow_operand(op)) kernel = cpu::with_widening(std::move(kernel), op, Op(conv), context.threads);
    kernels.push_back(std::move(kernel));
  }
#endif
  return kernels;
}

/// Makes each kernel run on `team` of the backend's `threads`. Where those cannot run is the same for all.
inline Kernels on_threads(Kernels kernels, const Op& op, int team, int threads) {
  for (Kernel& kernel : kernels) {
    kernel.maker = kernel.vendor ? "onednn" : "flopwatch";
    if (is_kernel_type(op.dtype()) && !has_instructions(op.dtype()))
      kernel.warning = emulation_warning(op.dtype(), DType::f32);
    kernel.run = [run = std::move(kernel.run), team, threads](const Arguments& arguments) {
      require_threads(threads);
      const ThreadScope whole_team(team);
      run(arguments);
    };
  }
  return kernels;
}

/// Starting and joining a team takes from one to several microseconds, in which one core does about this
/// much.
inline bool may_suit_one_thread(const Op& op) {
  return is_product(op) && op.flops() <= Index{2'000'000} && op.bytes() <= Index{1} << 19;
}

class Provider : public CpuRoofProvider {
 public:
  Provider(Context context, bool vendor_only)
      : CpuRoofProvider(context.threads), context_(std::move(context)), vendor_only_(vendor_only) {}

  template <OpDescription D>
  [[nodiscard]] static bool accepts(const D& description, const Op& op) {
    return BuiltInOps::has<D> ? !wants_tf32(op) && !has_operand_of(op, DType::f64)
                              : CpuRoofProvider::accepts(description, op);
  }

  template <OpDescription D>
  [[nodiscard]] Kernels kernels([[maybe_unused]] const D& description, const Op& op) const {
    if constexpr (BuiltInOps::has<D>) {
      require_threads(context_.threads);
      Kernels all = kernels_on<D>(context_.threads, op);
      if (vendor_only_ || context_.threads == 1 || !may_suit_one_thread(op)) return all;
      for (Kernel& kernel : kernels_on<D>(1, op)) {
        kernel.name += ", 1 thread";
        all.push_back(std::move(kernel));
      }
      return all;
    } else {
      return CpuRoofProvider::kernels(description, op);
    }
  }

 private:
  template <OpDescription D>
  [[nodiscard]] Kernels kernels_on(int threads, const Op& op) const {
    const ThreadScope scope(threads);  // A primitive is tuned for the thread count at its creation.
    const Context context{context_.engine, context_.stream, threads};
    if constexpr (std::is_same_v<D, Matmul>) {
      return on_threads(matmul_candidates<D>(context, op, vendor_only_), op, threads, context_.threads);
    } else if constexpr (std::is_same_v<D, Conv>) {
      return on_threads(conv_candidates<D>(context, op, vendor_only_), op, threads, context_.threads);
    } else {
      return on_threads(candidates_for<D>(context, op, vendor_only_), op, threads, context_.threads);
    }
  }

  Context context_;
  bool vendor_only_;
};

}  // namespace flopwatch::detail::onednn
