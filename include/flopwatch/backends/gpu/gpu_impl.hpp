#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "flopwatch/backends/gpu/gpu.hpp"
#include "flopwatch/backends/gpu/provider.hpp"

namespace flopwatch::detail::gpu {

/// Asks the device code which matrix units it was compiled for. These launches are also the first, which fail
/// if the program holds no code for this GPU.
template <class Target>
void read_units(Launcher<Target>& launch, const Device<typename Target::Runtime>& device) {
  const DeviceMemory kinds = device.allocate(sizeof launch.units);
  in_context(
      [&] {
        return concat("this program must be built for ", device.info().architecture, " to run on ",
                      printable(device.info().device));
      },
      [&] {
        for (std::size_t i = 0; i < precisions.size(); ++i) {
          launch.with_unit(precisions[i], [&](auto unit) {
            launch(1, NameUnit<decltype(unit)>{static_cast<CompiledUnit*>(kinds.get()) + i});
          });
        }
      });
  device.download(launch.units.data(), kinds.get(), sizeof launch.units);
}

template <class Target>
void warn_of_idle_units(DeviceInfo& info, const Launcher<Target>& launch, const Chip& chip) {
  for (const Precision precision : precisions) {
    if (launch.unit(precision) == UnitKind::matrix || !chip.matrix_types.contains(precision_text(precision)))
      continue;
    info.warnings.add(WarningCode::idle_matrix_units,
                      concat("as built, flopwatch's own kernels leave the ", precision_text(precision),
                             " matrix units of ", chip.architecture, " idle"));
  }
}

inline void add_library_versions(DeviceInfo& info, const Vendors& vendors) {
  for (const VendorLibrary<Matmul>& library : vendors.matmul) {
    if (library.products) info.libraries[library.name] = library.version;
  }
  if (vendors.conv.products) info.libraries[vendors.conv.name] = vendors.conv.version;
}

template <class Runtime, class Target>
Gpu<Runtime, Target>::Gpu(const Options& options, const MakeVendors& make_vendors)
    : WithProvider<Device<Runtime>, Provider<Target>>(options) {
  if (options.vendor_only && !options.vendor)
    bad_input("with only the vendor's kernels and none of them, nothing can run");
  const DeviceScope<Runtime> scope(this->ordinal());
  Launcher<Target> launch{&this->active_stream(), this->chip().processors, this->chip().warp_width};
  read_units(launch, *this);
  DeviceInfo& info = this->own_info();
  std::optional<Vendors> vendors;
  if (options.vendor) add_library_versions(info, vendors.emplace(make_vendors(this->active_stream())));
  if (!options.vendor) info.settings["vendor"] = "false";
  if (options.vendor_only) info.settings["vendor_only"] = "true";
  warn_of_idle_units(info, launch, this->chip());
  // The libraries' handles must go before the stream, also when the backend is assigned to.
  struct OnStream {
    Device<Runtime> device;
    Provider<Target> provider;
  };
  const auto held = std::make_shared<const OnStream>(
      OnStream{static_cast<const Device<Runtime>&>(*this),
               {launch, this->chip(), std::move(vendors), options.vendor_only}});
  this->set_provider({held, &held->provider});
}

}  // namespace flopwatch::detail::gpu
