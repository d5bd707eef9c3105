"""Choosing the device that a network runs on."""

import torch

from da3d_bench.errors import Da3dError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or a GPU where there is one."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name.lower().startswith("mps"):
        raise Da3dError(
            "Apple's GPU (MPS) is not supported, because the point cloud operations are written "
            "and tested for CPUs and NVIDIA GPUs only. Use --device cpu."
        )
    if name.lower() not in known:
        raise Da3dError(f"There is no device {name!r} here. Choose from: {', '.join(known)}.")
    return torch.device(name.lower())
