#pragma once

// Every kernel that a GPU backend offers for an op: the vendor's, and ours.

#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "flopwatch/device/provider.hpp"
#include "flopwatch/kernels/gpu/attention/launch.hpp"
#include "flopwatch/kernels/gpu/channelwise/launch.hpp"
#include "flopwatch/kernels/gpu/decoding/launch.hpp"
#include "flopwatch/kernels/gpu/digest/launch.hpp"
#include "flopwatch/kernels/gpu/elementwise/launch.hpp"
#include "flopwatch/kernels/gpu/gemm/launch.hpp"
#include "flopwatch/kernels/gpu/int4/launch.hpp"
#include "flopwatch/kernels/gpu/library/folded_conv.hpp"
#include "flopwatch/kernels/gpu/loss/launch.hpp"
#include "flopwatch/kernels/gpu/optimizer/launch.hpp"
#include "flopwatch/kernels/gpu/pool/launch.hpp"
#include "flopwatch/kernels/gpu/rearrange/launch.hpp"
#include "flopwatch/kernels/gpu/roofs/launch.hpp"
#include "flopwatch/kernels/gpu/rowwise/launch.hpp"

namespace flopwatch::detail::gpu {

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
class Provider {
 public:
  /// `vendors` is absent if the vendor's libraries are not to be used.
  Provider(const Launcher<Target>& launch, Chip chip, std::optional<Vendors> vendors, bool vendor_only)
      : launch_(launch), chip_(std::move(chip)), vendors_(std::move(vendors)), vendor_only_(vendor_only) {}

  template <OpDescription D>
  [[nodiscard]] bool accepts([[maybe_unused]] const D& description, const Op& op) const {
    if constexpr (std::is_same_v<D, PeakFlops>) {
      // A roof for 16 bits or TF32 comes from the matrix units, or there is none.
      return is_kernel_type(op.dtype()) &&
             (can_spin(launch_, precision_of(description)) || has_library_peak(description));
    } else if constexpr (std::is_same_v<D, Int4Matmul>) {
      return !description.int8 && !has_operand_of(op, DType::f64);
    } else {
      return !BuiltInOps::has<D> ||
             (!has_operand_of(op, DType::f64) && (!wants_tf32(op) || chip_.matrix_types.contains("tf32")));
    }
  }

  template <OpDescription D>
  [[nodiscard]] Kernels kernels(const D& description, const Op& op) const {
    Kernels all = candidates(description, op);
    for (Kernel& kernel : all) {
      if (!kernel.vendor) kernel.maker = "flopwatch";
    }
    return all;
  }

 private:
  template <OpDescription D>
  [[nodiscard]] Kernels candidates([[maybe_unused]] const D& description,
                                   [[maybe_unused]] const Op& op) const {
    [[maybe_unused]] const Vendors* const libraries = vendors_ ? &*vendors_ : nullptr;
    if constexpr (ProductDescription<D>) {
      return product_kernels(launch_, op, libraries, vendor_only_);
    } else if constexpr (std::is_same_v<D, Int4Matmul>) {
      return int4_kernels(launch_, description, op.dtype(), libraries);
    } else if constexpr (std::is_same_v<D, CausalAttention>) {
      return attention_kernels(launch_, op);
    } else if constexpr (std::is_same_v<D, PeakFlops>) {
      Kernels all = has_library_peak(description) ? library_peak_kernels(*libraries, description) : Kernels{};
      if (can_spin(launch_, precision_of(description)))
        all.insert(all.begin(), spin_kernel(launch_, description));
      return all;
    } else {
      return {make_kernel(launch_, description)};
    }
  }

  [[nodiscard]] bool has_library_peak(const PeakFlops& peak) const {
    return vendors_ && library_reaches_peak(*vendors_, chip_, precision_of(peak));
  }

  Launcher<Target> launch_;
  Chip chip_;
  std::optional<Vendors> vendors_;
  bool vendor_only_;
};

}  // namespace flopwatch::detail::gpu
