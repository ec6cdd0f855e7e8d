"""Three Triton kernels, and the script that saves their PTX beside this file. It needs no GPU.

pip install triton==3.9.0
TRITON_DISABLE_LINE_INFO=1 python chain.py
"""

from collections.abc import Callable
from pathlib import Path

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from triton.backends.compiler import GPUTarget  # type: ignore[import-not-found]
from triton.compiler import ASTSource  # type: ignore[import-not-found]


def axpy(out: tl.tensor, x: tl.tensor, y: tl.tensor, a: float, n: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, a * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def silu(out: tl.tensor, x: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < n)
    tl.store(out + at, value * tl.sigmoid(value), at < n)


def softmax(out: tl.tensor, x: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    value = tl.load(x + at, column < columns, -float("inf"))
    weight = tl.exp(value - tl.max(value))
    tl.store(out + at, weight / tl.sum(weight), column < columns)


def save(kernel: Callable[..., None], **types: str) -> None:
    """Pointers and sizes that are multiples of 16 give vector accesses, as in a launch."""
    aligned = [index for index, name in enumerate(types.values()) if name != "fp32"]
    source = ASTSource(
        triton.jit(kernel),
        types | {"BLOCK": "constexpr"},
        {"BLOCK": 1024},
        {(index,): [["tt.divisibility", 16]] for index in aligned},
    )
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    Path(__file__).with_name(f"{kernel.__name__}.ptx").write_text(compiled.asm["ptx"])
    warps, shared = compiled.metadata.num_warps, compiled.metadata.shared
    print(f"{kernel.__name__}: block = [{32 * warps}], shared = {shared}")


if __name__ == "__main__":
    save(axpy, out="*fp32", x="*fp32", y="*fp32", a="fp32", n="i32")
    save(silu, out="*fp32", x="*fp32", n="i32")
    save(softmax, out="*fp32", x="*fp32", columns="i32")
