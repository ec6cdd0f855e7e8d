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
LONGEST_WARM_UP = 60
ROUNDS = 15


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
    """The function as it is once its compile and its race have ended."""
    fused = kfuse.jit(functools.partial(program, cp), replay=replay, eager=False)
    contender = Contender(functools.partial(fused, *map(cp.asarray, data)))
    limit = time.monotonic() + LONGEST_WARM_UP
    while "timed at" not in fused.explain() and time.monotonic() < limit:
        contender.wait(contender.call())
    return contender


def kfuse_replay(program: Program, data: list[Any]) -> Contender:
    """Only this contender has generated reductions. Its replays keep them."""
    default = cp._core.get_routine_accelerators(), cp._core.get_reduction_accelerators()
    kfuse.generate_reductions()
    try:
        return kfuse_jit(program, data, replay=True)
    finally:
        cp._core.set_routine_accelerators(default[0])
        cp._core.set_reduction_accelerators(default[1])


RIVALS = {
    "CuPy": plain,
    "CUDA Graph": graph,
    "cupy.fuse": cupy_fuse,
    "torch.compile": torch_compile,
    "jax.jit": jax_jit,
}
OURS: dict[str, Callable[..., Contender]] = {
    "kfuse": functools.partial(kfuse_jit, replay=False),
    "kfuse, replay": kfuse_replay,
}


def batch(contender: Contender, calls: int) -> float:
    """The wall time of a call, in a batch that ends with a wait."""
    start = time.perf_counter()
    for _ in range(calls):
        results = contender.call()
    contender.wait(results)
    return (time.perf_counter() - start) / calls


def checked(contender: Contender, expected: tuple[Any, ...]) -> Contender:
    results = contender.call()
    contender.wait(results)
    for got, wanted in zip(results, expected, strict=True):
        if not np.allclose(contender.to_host(got), wanted, rtol=1e-3, atol=1e-3):
            raise ArithmeticError("its result is wrong")
    return contender


def measure(name: str, side: int, seconds: float) -> Times:
    """The median µs of each contender. They take turns, since the machine's speed drifts."""
    program, shapes = PROGRAMS[name]
    random = np.random.default_rng(0)
    data = [random.random(shape, "f4") + 0.5 for shape in shapes(side)]
    expected, batches = program(np, *data), {}
    for who, make in (RIVALS | OURS).items():
        try:
            contender = checked(make(program, data), expected)
            calls = max(1, int(seconds / ROUNDS / min(batch(contender, 8) for _ in range(2))))
            batches[who] = functools.partial(batch, contender, calls)
        except Exception as error:  # noqa: BLE001
            # A rival may be missing, or refuse a program.
            cause = str(error).partition("\n")[0]
            print(f"{name}, {side}, {who}: {type(error).__name__}: {cause}", file=sys.stderr)
    rounds = [{who: run() for who, run in batches.items()} for _ in range(ROUNDS)]
    medians = {who: 1e6 * statistics.median(it[who] for it in rounds) for who in batches}
    return {who: medians.get(who) for who in RIVALS | OURS}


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

    names = args.programs or PROGRAMS
    rows = {(it, side): measure(it, side, args.seconds) for side in args.sides for it in names}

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
