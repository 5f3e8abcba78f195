"""Finds this machine's GPU through its driver."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Gpu:
    backend: str
    name: str
    architecture: str = ""  # Empty where the build finds it by itself.
    dtypes: tuple[str, ...] = ("f32", "f16")
    pci_address: str = ""


EMULATOR = Gpu("emulator", "emulator", dtypes=("f32", "f16", "tf32", "bf16"))


def find_cuda() -> Gpu | None:
    driver = ctypes.CDLL("libcuda.so.1")
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    for part, attribute in ((major, 75), (minor, 76)):  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
        driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, device)
    name, address = ctypes.create_string_buffer(256), ctypes.create_string_buffer(32)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetPCIBusId(address, len(address), device)
    dtypes = Gpu.dtypes + (("tf32", "bf16") if major.value >= 8 else ())
    return Gpu("cuda", name.value.decode(), f"sm_{major.value}{minor.value}", dtypes, address.value.decode())


def find_hip() -> Gpu | None:
    in_rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / "lib" / "libamdhip64.so"
    runtime = ctypes.CDLL(str(in_rocm) if in_rocm.exists() else in_rocm.name)
    name = ctypes.create_string_buffer(256)
    if runtime.hipInit(0) or runtime.hipDeviceGetName(name, len(name), 0):
        return None
    return Gpu("hip", name.value.decode())


def find_gpu(backend: str | None) -> Gpu | None:
    if backend == EMULATOR.backend:
        return EMULATOR
    for name, find in (("cuda", find_cuda), ("hip", find_hip)):
        try:
            if backend in (None, name) and (gpu := find()):
                return gpu
        except OSError:  # That vendor's library is not installed.
            continue
    return None
