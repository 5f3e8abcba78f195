#pragma once

// A whole GPU backend: a device, with the shared kernels and a vendor's libraries.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

#include "flopwatch/backends/gpu/device.hpp"
#include "flopwatch/kernels/gpu/attention/launch.hpp"
#include "flopwatch/kernels/gpu/channelwise/launch.hpp"
#include "flopwatch/kernels/gpu/decoding/launch.hpp"
#include "flopwatch/kernels/gpu/digest/device.hpp"
#include "flopwatch/kernels/gpu/gemm/launch.hpp"
#include "flopwatch/kernels/gpu/int4/launch.hpp"
#include "flopwatch/kernels/gpu/library/folded_conv.hpp"
#include "flopwatch/kernels/gpu/optimizer/launch.hpp"
#include "flopwatch/kernels/gpu/roofs/launch.hpp"
#include "flopwatch/kernels/gpu/rowwise/launch.hpp"

namespace flopwatch::detail::gpu {

inline bool is_gpu_op(const Op& op) {
  if (op.as<Int4Matmul>() != nullptr && op.as<Int4Matmul>()->int8) return false;
  bool built_in = false;
  for_each_op_type(
      [&](const auto& any) { built_in = built_in || op.as<std::decay_t<decltype(any)>>() != nullptr; });
  return built_in && std::ranges::count(op.operands(), DType::f64, &Operand::dtype) == 0;
}

template <class Maker, class D>
concept Makes = requires(const Maker& maker, const D& op) { maker.make(op); };

/// The vendor's come first. Ours compete with them, and are marked where they stand in.
template <class Target>
Kernels product_kernels(const Launcher<Target>& launch, const Op& op, const Vendors* vendors,
                        bool vendor_only) {
  Kernels kernels;
  std::string fallback;
  if (vendors != nullptr) {
    const VendorOffers offers(*vendors, op);
    for (const VendorProduct& product : offers.products)
      kernels.push_back(vendor_kernel(launch, op, product));
    std::ranges::move(folded_kernels(launch, op, *vendors), std::back_inserter(kernels));
    std::ranges::move(transposed_kernels(launch, op, *vendors), std::back_inserter(kernels));
    if (kernels.empty()) fallback = join(offers.refusals, ", and ");
  }
  if (vendor_only && kernels.empty()) cannot_run(op.text(), ": ", fallback);
  if (vendor_only) return kernels;
  try {
    for (Kernel& kernel : own_product_kernels(launch, op)) {
      kernel.fallback = fallback;
      kernels.push_back(std::move(kernel));
    }
  } catch (const Error& error) {
    if (kernels.empty() || is_failure(error.kind()))
      throw_error(error.kind(), {op.text(), ": ", error.what()});
  }
  if (kernels.empty())
    cannot_run(op.text(), ": no kernel was compiled for this GPU's TF32; build for its own architecture");
  return kernels;
}

template <class Target>
Kernel digest_kernel(const Launcher<Target>& launch, const Digest& op) {
  const DType dtype = op.dtype.value_or(DType::f32);
  return named(0, [=](const Arguments& given) {
    launch(Digest::part_count, DigestParts{given.get<void>("x"), op.count * size_of(dtype) / 2,
                                           exponent_bits(dtype), given.get<DigestParts::Pair>("parts")});
  });
}

template <class Target>
class Gpu : public Device<typename Target::Runtime> {
 public:
  using Runtime = typename Target::Runtime;
  using Options = typename Device<Runtime>::Options;

  /// `make_vendors` gives the libraries, bound to a stream. That variable outlives them, and a capture may
  /// change it.
  Gpu(const Options& options, const std::function<Vendors(const typename Runtime::Stream&)>& make_vendors)
      : Device<Runtime>(options) {
    if (options.vendor_only && !options.vendor)
      bad_input("with only the vendor's kernels and none of them, nothing can run");
    const DeviceScope<Runtime> scope(this->ordinal());
    const Launcher<Target> launch = make_launcher();
    const Vendors vendors = options.vendor ? make_vendors(this->active_stream()) : Vendors{};
    DeviceInfo& info = this->own_info();
    for (const VendorLibrary<Matmul>& library : vendors.matmul) {
      if (library.products) info.libraries[library.name] = library.version;
    }
    if (vendors.conv.products) info.libraries[vendors.conv.name] = vendors.conv.version;
    if (!options.vendor) info.settings["vendor"] = "false";
    if (options.vendor_only) info.settings["vendor_only"] = "true";
    warn_of_idle_units(launch);
    const bool tf32 = this->chip().matrix_types.contains("tf32");
    this->own_registry().add_any(
        [=](const Op& op) {
          const Vendors* const libraries = options.vendor ? &vendors : nullptr;
          if (is_product(op)) return product_kernels(launch, op, libraries, options.vendor_only);
          if (const auto* const quantized = op.as<Int4Matmul>())
            return int4_kernels(launch, *quantized, op.dtype(), libraries);
          if (op.as<CausalAttention>() != nullptr) return attention_kernels(launch, op);
          return memory_kernels(launch, op);
        },
        [=](const Op& op) { return is_gpu_op(op) && (tf32 || !wants_tf32(op)); });
    add_roof_probes(this->own_registry(), launch, this->chip(), vendors);
    this->own_registry().template add<Digest>(
        [=](const Digest& op) { return Kernels{digest_kernel(launch, op)}; });
  }

 private:
  /// Its launches are also the first, which fail if the program holds no code for this GPU.
  [[nodiscard]] Launcher<Target> make_launcher() const {
    Launcher<Target> launch{&this->active_stream(), this->chip().processors, this->chip().warp_width};
    const DeviceMemory kinds = this->allocate(sizeof launch.units);
    in_context(
        [&] {
          return concat("this program must be built for ", this->chip().architecture, " to run on ",
                        printable(this->info().device));
        },
        [&] {
          for (std::size_t i = 0; i < precisions.size(); ++i) {
            launch.with_unit(precisions[i], [&](auto unit) {
              launch(1, NameUnit<decltype(unit)>{static_cast<CompiledUnit*>(kinds.get()) + i});
            });
          }
        });
    this->download(launch.units.data(), kinds.get(), sizeof launch.units);
    return launch;
  }

  void warn_of_idle_units(const Launcher<Target>& launch) {
    for (const Precision precision : precisions) {
      if (launch.unit(precision) == UnitKind::matrix ||
          !this->chip().matrix_types.contains(precision_text(precision)))
        continue;
      this->own_info().warnings.push_back(concat("as built, flopwatch's own kernels leave the ",
                                                 precision_text(precision), " matrix units of ",
                                                 this->chip().architecture, " idle"));
    }
  }

  static Kernels memory_kernels(const Launcher<Target>& launch, const Op& op) {
    Kernels kernels;
    const auto ask = [&]<class Maker>(const Maker& maker) {
      for_each_op_type([&]<class D>(const D&) {
        if constexpr (Makes<Maker, D>) {
          if (const D* const description = op.as<D>()) kernels.push_back(maker.make(*description));
        }
      });
    };
    ask(MemoryKernels<Target>(launch, op.dtype()));
    ask(RowKernels<Target>(launch, op.dtype()));
    ask(UpdateKernels<Target>(launch, op.dtype()));
    ask(DecodingKernels<Target>(launch, op.dtype()));
    return kernels;
  }
};

}  // namespace flopwatch::detail::gpu
