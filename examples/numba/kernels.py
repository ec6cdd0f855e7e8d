"""Two Numba kernels, and the script that saves their LLVM IR beside this file. It needs no GPU.

pip install 'numba-cuda[cu12]==0.30.4'
python kernels.py
"""

import math
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
from numba import cuda, float32  # type: ignore[import-not-found]
from numba.cuda.cudadrv.nvvm import CompilationUnit  # type: ignore[import-not-found]
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def center(out: Floats, x: Floats, mean: float) -> None:
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[i] - mean


def bell(out: Floats, x: Floats) -> None:
    i = cuda.grid(1)
    if i < out.size:
        out[i] = math.exp(-x[i] * x[i])


def save(kernel: Callable[..., None], *parameters: object) -> None:
    """Numba has no call that returns the IR, so watch what it hands to NVVM."""
    with mock.patch.object(
        CompilationUnit,
        "add_module",
        autospec=True,
        side_effect=CompilationUnit.add_module,
    ) as add_module:
        cuda.compile_ptx(kernel, parameters, cc=(9, 0))
    (call,) = add_module.call_args_list
    Path(__file__).with_name(f"{kernel.__name__}.ll").write_bytes(call.args[1])


if __name__ == "__main__":
    array = float32[::1]
    save(center, array, array, float32)
    save(bell, array, array)
