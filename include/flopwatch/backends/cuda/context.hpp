#pragma once

// cudaSetDevice makes a context on its device, which holds about half a gigabyte there. The driver's calls
// tell whether a device has one, and leave a device without choosing another.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "flopwatch/backends/cuda/error.hpp"

namespace flopwatch::detail::cuda {

/// Returns a function of the driver, which is not linked, or null. It has the form of CUDA `version`.
template <class Function>
Function* driver_function(const char* name, [[maybe_unused]] unsigned version = 12000) noexcept {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  dismiss(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr));
#else
  dismiss(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, nullptr));
#endif
  return reinterpret_cast<Function*>(address);
}

/// Returns false only if the process is known to have no context on the device.
inline bool has_context(int device) noexcept {
  static auto* const get_state =
      driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState");
  unsigned flags = 0;
  int active = 0;
  return get_state == nullptr || get_state(device, &flags, &active) != CUDA_SUCCESS || active != 0;
}

/// Makes `device` current again, without a context if it has none and the runtime then reports it anyway.
inline void return_to_device(int device) noexcept {
  static auto* const set_context = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  int reported = -1;
  if (!has_context(device) && set_context != nullptr && set_context(nullptr) == CUDA_SUCCESS)
    dismiss(cudaGetDevice(&reported));
  if (reported != device) dismiss(cudaSetDevice(device));
}

}  // namespace flopwatch::detail::cuda
