"""The CPU kernels, in numba. Only `primitives` and `launch` import torch."""
