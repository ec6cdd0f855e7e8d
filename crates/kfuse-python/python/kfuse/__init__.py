"""Fuses the GPU kernels of CuPy functions and of plans, and proves each fusion safe."""

from ._jit import FallbackWarning, Jitted, generate_reductions, jit
from ._native import Error, __version__
from ._plan import Buffer, Plan

__all__ = [
    "Buffer",
    "Error",
    "FallbackWarning",
    "Jitted",
    "Plan",
    "__version__",
    "generate_reductions",
    "jit",
]
