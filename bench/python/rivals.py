"""Times the array programs on an NVIDIA GPU, under `kfuse.jit` and under its rivals.

    python bench/python/rivals.py [--sides 4096 128] [--json FILE] [PROGRAM...]

It needs the kfuse package and CuPy. PyTorch and JAX take part if they are installed. The exit status
is 1 if a result is wrong or a target is missed.
"""

import argparse
import functools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from programs import PROGRAMS

import kfuse

Program = Callable[..., tuple[Any, ...]]
Times = dict[str, float | None]

WITH_REDUCTIONS = {"mean_square", "softmax", "layer_norm", "cg_update"}
LARGE, SMALL = 4096, 128
SHARE_OF_BEST = 0.9
MOST_MICROSECONDS = 14
# Two timings of the same code differ by about this much.
NOISE = 1.03
LONGEST_WARM_UP = 20


@dataclass
class Contender:
    call: Callable[[], Any]
    wait: Callable[[Any], object] = lambda _: cp.cuda.get_current_stream().synchronize()
    to_host: Callable[[Any], Any] = cp.asnumpy


def plain(program: Program, data: list[Any]) -> Contender:
    return Contender(functools.partial(program, cp, *map(cp.asarray, data)))


def graph(program: Program, data: list[Any]) -> Contender:
    # A pool of its own keeps the graph's temporaries from everybody else.
    call, pool = plain(program, data).call, cp.cuda.MemoryPool()
    call()
    with cp.cuda.using_allocator(pool.malloc), cp.cuda.Stream() as stream:
        stream.begin_capture()
        try:
            results = call()
        finally:
            captured = stream.end_capture()

    def launch(_alive: object = (call, pool)) -> object:
        captured.launch()
        return results

    return Contender(launch)


def cupy_fuse(program: Program, data: list[Any]) -> Contender:
    fused = cp.fuse(kernel_name="fused")(lambda *arrays: program(cp, *arrays))
    return Contender(functools.partial(fused, *map(cp.asarray, data)))


def torch_compile(program: Program, data: list[Any]) -> Contender:
    import torch  # type: ignore[import-not-found]

    torch.compiler.reset()
    arrays = [torch.from_numpy(it).cuda() for it in data]
    call = functools.partial(torch.compile(program, dynamic=False), torch, *arrays)
    return Contender(call, lambda _: torch.cuda.synchronize(), lambda it: it.cpu().numpy())


def jax_jit(program: Program, data: list[Any]) -> Contender:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax  # type: ignore[import-not-found]

    arrays = [jax.device_put(it, jax.devices("gpu")[0]) for it in data]
    call = functools.partial(jax.jit(functools.partial(program, jax.numpy)), *arrays)
    return Contender(call, jax.block_until_ready, np.asarray)


def kfuse_jit(program: Program, data: list[Any], replay: bool) -> Contender:
    """The default mode, as it is once its compile and its race have ended."""
    fused = kfuse.jit(functools.partial(program, cp), replay=replay, eager=False)
    contender = Contender(functools.partial(fused, *map(cp.asarray, data)))
    limit = time.monotonic() + LONGEST_WARM_UP
    while "timed at" not in fused.explain() and time.monotonic() < limit:
        contender.wait(contender.call())
    return contender


RIVALS = {
    "CuPy": plain,
    "CUDA Graph": graph,
    "cupy.fuse": cupy_fuse,
    "torch.compile": torch_compile,
    "jax.jit": jax_jit,
}
OURS = {
    "kfuse": functools.partial(kfuse_jit, replay=False),
    "kfuse, replay": functools.partial(kfuse_jit, replay=True),
}


def microseconds(contender: Contender, seconds: float) -> float:
    """The wall time of a call: the median of five batches, each of which ends with a wait."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            results = contender.call()
        contender.wait(results)
        return (time.perf_counter() - start) / calls

    calls = max(1, int(seconds / 5 / batch(3)))
    return 1e6 * statistics.median(batch(calls) for _ in range(5))


@functools.lru_cache(maxsize=1)
def sample(name: str, side: int) -> tuple[list[Any], tuple[Any, ...]]:
    """A program's inputs, and NumPy's results."""
    program, shapes = PROGRAMS[name]
    random = np.random.default_rng(0)
    data = [random.random(shape, "f4") + 0.5 for shape in shapes(side)]
    return data, program(np, *data)


def measure(make: Callable[..., Contender], name: str, side: int, seconds: float) -> float:
    data, expected = sample(name, side)
    contender = make(PROGRAMS[name][0], data)
    results = contender.call()
    contender.wait(results)
    for got, wanted in zip(results, expected, strict=True):
        if not np.allclose(contender.to_host(got), wanted, rtol=1e-3, atol=1e-3):
            raise ArithmeticError("its result is wrong")
    return microseconds(contender, seconds)


def misses(name: str, side: int, times: Times) -> list[str]:
    known = {who: it for who, it in times.items() if it is not None}
    found = [f"{who} gave no time" for who in ("CuPy", *OURS) if who not in known]
    if found:
        return found
    found = [f"{who} is slower than CuPy" for who in OURS if known[who] > NOISE * known["CuPy"]]
    if name not in WITH_REDUCTIONS:
        replayed, best = known["kfuse, replay"], min(known[it] for it in RIVALS if it in known)
        if side == LARGE and best / replayed < SHARE_OF_BEST:
            found.append(f"a replay runs at {best / replayed:.2f} of the best rival's speed")
        if side == SMALL and replayed >= MOST_MICROSECONDS:
            found.append(f"a replay takes {MOST_MICROSECONDS} µs or more")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--sides", type=int, nargs="+", default=[LARGE, SMALL])
    parser.add_argument("--seconds", type=float, default=0.3, help="how long to time each")
    parser.add_argument("--json", type=Path, help="also write the times to this file")
    args = parser.parse_args()
    for name in set(args.programs) - set(PROGRAMS):
        parser.error(f"there is no program `{name}`")

    rows: dict[tuple[str, int], Times] = {
        (name, side): {} for side in args.sides for name in args.programs or PROGRAMS
    }
    for contenders in (RIVALS, OURS):
        if contenders is OURS:
            # Only now, so that CuPy's own time is that of its default reductions.
            kfuse.generate_reductions()
        for (name, side), times in rows.items():
            for who, make in contenders.items():
                try:
                    times[who] = measure(make, name, side, args.seconds)
                except Exception as error:  # noqa: BLE001
                    # A rival may be missing, or refuse a program.
                    times[who], cause = None, str(error).partition("\n")[0]
                    print(
                        f"{name}, {side}, {who}: {type(error).__name__}: {cause}", file=sys.stderr
                    )
            cp.get_default_memory_pool().free_all_blocks()

    print("| µs a call | Side |", " | ".join([*RIVALS, *OURS]), "|")
    print("|---|" + "--:|" * (1 + len(RIVALS) + len(OURS)))
    for (name, side), times in rows.items():
        cells = ("" if it is None else f"{it:.1f}" for it in times.values())
        print(f"| {name} | {side} |", " | ".join(cells), "|")
    missed = [f"{key[0]}, {key[1]}: {it}" for key in rows for it in misses(*key, rows[key])]
    print("", *(f"Missed: {it}" for it in missed), f"{len(missed)} targets missed", sep="\n")
    if args.json:
        entries = [{"program": name, "side": side, **it} for (name, side), it in rows.items()]
        args.json.write_text(json.dumps(entries, indent=1))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
