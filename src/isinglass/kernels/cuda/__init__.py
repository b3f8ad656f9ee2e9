"""The heat-bath primitive on an NVIDIA GPU. Only `device` imports numba-cuda."""
