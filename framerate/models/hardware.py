"""Choosing a device, and the precision that convolutions use on it."""

from __future__ import annotations

import torch

from framerate.core.errors import ModelError


def find_device(name: str) -> torch.device:
    """`name` is auto, cpu, mps, cuda or cuda:N."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"--device {name}: torch finds {torch.cuda.device_count() or 'no'} CUDA devices")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise ModelError("--device mps: torch finds no Metal device")
    return device


def fastest_precision(device: torch.device, *, training: bool = False) -> torch.dtype:
    """16 bits where the hardware computes in them. Gradients need the range of bfloat16."""
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        is_native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
        return torch.bfloat16 if is_native else torch.float32
    if not training:
        return torch.float16
    return torch.bfloat16 if device.type == "cuda" and torch.cuda.is_bf16_supported(False) else torch.float32
