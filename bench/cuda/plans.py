"""Reads the fused plans of a bundle, and compares their results."""

import math
import re
import tomllib
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

# Rivals come from different compilers, which contract and approximate differently.
TOLERANCE = 1e-4
USUAL_BLOCK = 256


class Wrong(Exception):
    """A result or an argument is not what it should be."""


@dataclass
class Launch:
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared: int
    # A buffer's name, or a number of the type that the kernel takes.
    args: list[str | np.generic]


class Plan:
    """A plan as `kfuse fuse --target nvptx` writes it, with nothing but launches."""

    def __init__(self, folder: Path) -> None:
        toml = tomllib.loads((folder / "plan.toml").read_text(encoding="utf-8"))
        self.code: Path = folder / toml["sources"][0]
        self.buffers: dict[str, dict[str, Any]] = toml["buffers"]
        self.scalars = {name: number(it) for name, it in toml.get("scalars", {}).items()}
        self.launches = [self.launch(entry) for entry in toml["launch"]]

    def launch(self, entry: dict[str, Any]) -> Launch:
        sizes = entry["global"]
        block = entry.get("local", [math.gcd(sizes[0], USUAL_BLOCK), 1, 1][: len(sizes)])
        grid = tuple(size // threads for size, threads in zip(sizes, block, strict=True))
        args = [
            self.scalars.get(arg, arg) if isinstance(arg, str) else number(arg)
            for arg in entry["args"]
        ]
        return Launch(entry["kernel"], grid, tuple(block), entry.get("shared", 0), args)

    def kept(self) -> list[str]:
        return [name for name, buffer in self.buffers.items() if not buffer.get("temporary")]

    def inputs(self, given: Arrays) -> Arrays:
        """Contents for all buffers: those given, and for the others what the plan asks for."""
        return {
            name: given[name] if name in given else initial(name, buffer)
            for name, buffer in self.buffers.items()
        }

    def check_arguments(self) -> None:
        """CUDA takes arguments on trust, so hold them against the parameters in the PTX."""
        ptx = self.code.read_text(encoding="utf-8")
        for launch in self.launches:
            entry = re.search(rf"\.entry {re.escape(launch.kernel)}\(([^)]*)\)", ptx)
            if entry is None:
                raise Wrong(f"{self.code} has no kernel `{launch.kernel}`")
            taken = [int(bits) // 8 for bits in re.findall(r"\.param \.\w(\d+)", entry[1])]
            given = [8 if isinstance(arg, str) else arg.itemsize for arg in launch.args]
            if taken != given:
                raise Wrong(f"`{launch.kernel}` takes arguments of {taken} bytes, not {given}")


def dtype(name: str) -> np.dtype[Any]:
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def number(typed: dict[str, Any]) -> np.generic:
    [(name, value)] = typed.items()
    scalar: np.generic = dtype(name).type(value)
    return scalar


def initial(name: str, buffer: dict[str, Any]) -> NDArray[Any]:
    kind, shape, init = dtype(buffer["type"]), buffer["shape"], buffer.get("init", 0)
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if init == "iota":
        return np.arange(math.prod(shape)).astype(kind).reshape(shape)
    if init != "random":
        return np.full(shape, init, kind)
    if kind.kind == "f":
        low, high = buffer.get("range", (0, 1))
        return np.asarray(random.uniform(low, high, shape), kind)
    low, high = buffer.get("range", (0, 100))
    return np.asarray(random.integers(low, high, shape), kind)


def load(folder: Path) -> Arrays:
    return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}


def compare(who: str, actual: Arrays, expected: Arrays, exact: bool = False) -> None:
    """Integers match exactly, and floats to rounding unless `exact`."""
    for name, wanted in expected.items():
        got, wanted = actual[name].ravel(), wanted.ravel()
        if got.size != wanted.size:
            raise Wrong(f"{who}: `{name}` has {got.size} elements, not {wanted.size}")
        if wanted.dtype.kind == "f" and not exact:
            same = np.isclose(got, wanted, rtol=TOLERANCE, atol=TOLERANCE)
        else:
            same = got == wanted
        if not same.all():
            at = int(np.argmin(same))
            raise Wrong(f"{who}: {name}[{at}] is {got[at]}, not {wanted[at]}")


def overlay(before: Arrays, changed: Arrays) -> Arrays:
    """The buffers after a formula, which gives only the leading elements that it changes."""
    after = dict(before)
    for name, start in changed.items():
        after[name] = np.concatenate([start.ravel(), before[name].ravel()[start.size :]])
    return after
