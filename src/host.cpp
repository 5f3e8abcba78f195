// The host backend, its probes, sweeps and tables. They need only the standard library.

#include "flopwatch/backends/host/host_device_impl.hpp"
#include "flopwatch/backends/host/host_impl.hpp"
#include "flopwatch/bench/op/tuning_impl.hpp"
#include "flopwatch/bench/op/tuning_table_impl.hpp"
#include "flopwatch/bench/sweep/axis_impl.hpp"
#include "flopwatch/bench/sweep/sweep_impl.hpp"
#include "flopwatch/core/host_tensor_impl.hpp"
#include "flopwatch/device/kernel_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"
#include "flopwatch/harness/print_impl.hpp"
#include "flopwatch/probes/energy/energy_meter_impl.hpp"
#include "flopwatch/probes/energy/sensors_impl.hpp"
#include "flopwatch/probes/known_devices_impl.hpp"
#include "flopwatch/probes/machine_impl.hpp"
#include "flopwatch/probes/roofs_impl.hpp"
#include "flopwatch/report/batch_sweep_impl.hpp"
#include "flopwatch/report/scaling_impl.hpp"
#include "flopwatch/report/tables_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::CpuRoofProvider);
FLOPWATCH_HOLDERS_OF(Host, );
