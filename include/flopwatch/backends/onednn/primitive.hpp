#pragma once

// Turns oneDNN primitives into kernels.

#include <algorithm>
#include <array>
#include <dnnl.hpp>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

#if DNNL_VERSION_MAJOR < 3
#error "flopwatch needs oneDNN 3"
#endif
#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
#ifndef _OPENMP
#error "this oneDNN runs on OpenMP: compile with -fopenmp, or link the CMake target flopwatch::onednn"
#endif
#elif DNNL_CPU_THREADING_RUNTIME != DNNL_RUNTIME_SEQ
#error \
    "flopwatch needs a oneDNN whose CPU runtime is OpenMP or sequential, since it must set the thread count"
#endif

namespace flopwatch::detail::onednn {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
inline constexpr dnnl::memory::data_type f32 = dnnl::memory::data_type::f32;

inline dnnl::memory::data_type type_of(DType dtype) {
  return by_kernel_type(dtype, f32, dnnl::memory::data_type::f16, dnnl::memory::data_type::bf16);
}

/// Whether this CPU multiplies in that type. With AVX512-FP16 alone, oneDNN converts to f32, since its sums
/// are f32.
inline bool has_instructions(DType dtype) {
  // Each of oneDNN's instruction sets is a mask of its features.
  const auto has = [](unsigned mask) {
    return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & mask) == mask;
  };
  constexpr unsigned avx512_bf16 = 0xe7;
  constexpr unsigned amx_fp16 = 0x1fef;
  constexpr unsigned avx10_2 = 0x201ff;
  return by_kernel_type(dtype, true, has(amx_fp16) || has(avx10_2), has(avx512_bf16));
}

struct Context {
  dnnl::engine engine;
  dnnl::stream stream;
  int threads = 1;
};

/// A primitive with its memory objects made beforehand, so that a run only points them at the data.
class Primitive {
 public:
  Primitive(Context context, const dnnl::primitive_desc_base& description,
            const std::vector<std::pair<int, Layout>>& slots)
      : context_(std::move(context)), primitive_(description.get()) {
    for (const auto& [slot, layout] : slots) {
      memories_.emplace_back(layout, context_.engine, nullptr);
      arguments_.push_back({slot, memories_.back().get()});
    }
  }

  /// `addresses` are in the order of the slots.
  void operator()(const void* const* addresses) const {
    const ThreadScope scope(context_.threads);
    for (std::size_t i = 0; i < memories_.size(); ++i) {
      memories_[i].set_data_handle(const_cast<void*>(addresses[i]));  // oneDNN has no const handle
    }
    require_success(dnnl_primitive_execute(primitive_.get(), context_.stream.get(),
                                           static_cast<int>(arguments_.size()), arguments_.data()));
  }

  static void require_success(dnnl_status_t status) {
    if (status == dnnl_out_of_memory) cannot_run("oneDNN ran out of memory; use smaller sizes");
    if (status != dnnl_success)
      cannot_run("oneDNN failed with status ", static_cast<int>(status),
                 "; run with ONEDNN_VERBOSE=error for the cause");
  }

 private:
  Context context_;
  dnnl::primitive primitive_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

/// One argument of a primitive, and the operand behind it.
struct Binding {
  int slot;
  std::string_view operand;
  Layout layout;
};

inline Kernel primitive_kernel(const Context& context, const dnnl::primitive_desc_base& description,
                               const std::vector<Binding>& bindings) {
  std::vector<std::pair<int, Layout>> slots{{DNNL_ARG_SCRATCHPAD, description.scratchpad_desc()}};
  std::vector<std::string_view> names;
  for (const Binding& binding : bindings) {
    slots.emplace_back(binding.slot, binding.layout);
    names.push_back(binding.operand);
  }
  return {.name = concat("onednn ", description.impl_info_str()),
          .run =
              [primitive = Primitive(context, description, slots), names](const Arguments& arguments) {
                std::array<const void*, max_operands> addresses{arguments.workspace};
                for (std::size_t i = 0; i < names.size(); ++i)
                  addresses[i + 1] = arguments.get<void>(names[i]);
                primitive(addresses.data());
              },
          .workspace_bytes = static_cast<Index>(description.scratchpad_desc().get_size()),
          .vendor = true};
}

inline std::function<void(const void*, void*)> reorder(const Context& context, const Layout& from,
                                                       const Layout& to) {
  const dnnl::reorder::primitive_desc description(context.engine, from, context.engine, to);
  return [primitive = Primitive(context, description, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}})](
             const void* source, void* target) {
    const std::array<const void*, 2> addresses{source, target};
    primitive(addresses.data());
  };
}

/// Lets the kernel read `operand` in the layout that its primitive chose.
inline Kernel with_packing(Kernel kernel, const Context& context, std::string_view operand,
                           const Layout& plain, const Layout& chosen) {
  if (plain != chosen)
    kernel.packing =
        Packing{operand, static_cast<Index>(chosen.get_size()), reorder(context, plain, chosen), true};
  return kernel;
}

struct Eltwise {
  dnnl::algorithm algorithm{};
  float alpha = 0;
  float beta = 0;
};

inline Eltwise eltwise_of(Activation activation) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return {dnnl::algorithm::eltwise_relu};
    case Activation::relu6: return {dnnl::algorithm::eltwise_clip, 0, 6};
    case Activation::sigmoid: return {dnnl::algorithm::eltwise_logistic};
    case Activation::tanh: return {dnnl::algorithm::eltwise_tanh};
    case Activation::gelu: return {dnnl::algorithm::eltwise_gelu_erf};
    case Activation::silu: return {dnnl::algorithm::eltwise_swish, 1};
    case Activation::gelu_tanh: return {dnnl::algorithm::eltwise_gelu_tanh};
  }
  return {dnnl::algorithm::eltwise_linear, 1};
}

/// Scratch memory comes from our workspace, and f32 stays f32 whatever ONEDNN_DEFAULT_FPMATH_MODE says.
inline dnnl::primitive_attr attributes(bool add_to_output = false, Activation activation = Activation::none) {
  dnnl::post_ops after;
  if (add_to_output) after.append_sum();
  if (activation != Activation::none) {
    const Eltwise eltwise = eltwise_of(activation);
    after.append_eltwise(eltwise.algorithm, eltwise.alpha, eltwise.beta);
  }
  dnnl::primitive_attr all;
  all.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  all.set_fpmath_mode(dnnl::fpmath_mode::strict);
  all.set_post_ops(after);
  return all;
}

/// Calls `make` on each implementation that is worth timing. oneDNN lists its favourite first, which is often
/// not the fastest; the best has been among the first two and the one on GEMM. Its plain reference is a last
/// resort.
template <class Description, class Make>
void add_implementations(Kernels& kernels, Description description, const Make& make,
                         const std::function<bool(std::string_view)>& is_unsafe = {}) {
  if (!description) return;
  // In 16 bits, the f32 kernels on copies of the operands are far quicker than the last resort.
  const bool is_wide = description.query_md(dnnl::query::src_md).get_data_type() == f32 ||
                       description.query_md(dnnl::query::diff_src_md).get_data_type() == f32;
  std::set<std::string> listed;
  int seen = 0;
  do {  // next_impl both tests and advances
    const std::string_view name = description.impl_info_str();
    // Through its cache of primitives, oneDNN lists some once more for each time that the problem was listed.
    if (!listed.emplace(name).second || (is_unsafe && is_unsafe(name))) continue;
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    const bool promising = !has("ref") && (seen == 0 || has("gemm:") || (seen == 1 && !has("sse41")));
    if (promising || (kernels.empty() && is_wide)) kernels.push_back(make(description));
    ++seen;
  } while (description.next_impl());
}

}  // namespace flopwatch::detail::onednn
