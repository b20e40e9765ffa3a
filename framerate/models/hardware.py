"""Choosing a device, and the precision that convolutions use on it."""

from __future__ import annotations

import ctypes
import sys
import warnings

import torch

from framerate.core.errors import ModelError

NO_CARD = (34, 100, 101)  # from the driver: it is only a stub, there is no device, or CUDA_VISIBLE_DEVICES names none
REMEDY = "pytorch.org/get-started lists the builds"


def find_device(name: str) -> torch.device:
    """`name` is auto, cpu, mps, cuda or cuda:N."""
    if name == "auto":
        return automatic_device()[0]
    device = torch.device(name)
    if device.type == "cuda" and (fault := _cuda_fault(device)):
        raise ModelError(f"--device {name}: {fault}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise ModelError("--device mps: torch finds no Metal device")
    return device


def automatic_device() -> tuple[torch.device, str | None]:
    """CUDA if it works. Else the CPU, with a line for the user if that leaves an NVIDIA card idle."""
    fault = _cuda_fault(torch.device("cuda"))
    if fault is None:
        return torch.device("cuda"), None
    return torch.device("cpu"), f"using the CPU, not the NVIDIA card: {fault}" if _has_nvidia_card() else None


def _cuda_fault(device: torch.device) -> str | None:
    """Why torch cannot compute there. It counts cards that it has no kernels for, so one is launched."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA ({REMEDY})"
    with warnings.catch_warnings(action="ignore"):  # torch would explain the same over many lines
        try:
            torch.cuda.init()
            if (device.index or 0) >= torch.cuda.device_count():
                return f"torch finds {torch.cuda.device_count() or 'no'} CUDA devices"
            torch.ones(1, device=device).item()
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            if "no kernel image" in str(error):
                return f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name(device)} ({REMEDY})"
            return str(error).partition("\n")[0].partition(". ")[0]
    return None


def _has_nvidia_card() -> bool:
    """Asks the driver, which a torch without CUDA cannot."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) not in NO_CARD


def fastest_precision(device: torch.device, *, training: bool = False) -> torch.dtype:
    """16 bits where the hardware computes in them. Gradients need the range of bfloat16."""
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        is_native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        return torch.bfloat16 if is_native else torch.float32
    if not training:
        return torch.float16
    return torch.bfloat16 if device.type == "cuda" and torch.cuda.is_bf16_supported(False) else torch.float32
