"""Whether there is a GPU to run on."""

from typing import Any

from isinglass.core.errors import ModelError, import_extra


def import_cuda() -> Any:
    """``numba.cuda``, as the ``cuda`` extra provides it."""
    import_extra("numba_cuda", "cuda")  # once installed, it takes the place of numba.cuda
    return import_extra("numba.cuda", "cuda")


def require_gpu() -> None:
    """Refuse a machine without the extra or without a GPU."""
    if not import_cuda().is_available():
        raise ModelError(
            "device 'cuda' needs an NVIDIA GPU and its driver, and none was found. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use device 'cpu'"
        )
