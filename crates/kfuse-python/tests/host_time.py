"""Times calls on the host, against a driver that does nothing. `cargo xtask python --host-time`

The exit status is 1 if a replayed call of a program without reductions takes 8 µs or more.
"""

import functools
import sys
import time
import timeit

import stand_in

# isort: split
import cupy as cp

import kfuse

sys.path.append(str(stand_in.ROOT / "bench/python"))
from programs import PROGRAMS

SIDE = 128
ROUNDS = 200
MOST_MICROSECONDS = 8
WITH_REDUCTIONS = {"mean_square", "softmax", "layer_norm", "cg_update"}


def microseconds(batches):
    """The best time of each call, since nothing here waits and all noise is other programs'.

    They take turns, so that a busy second does not spoil all the batches of one.
    """
    rounds = [
        [timeit.timeit(call, number=calls) / calls for call, calls in batches]
        for _ in range(ROUNDS)
    ]
    return [1e6 * min(times) for times in zip(*rounds, strict=True)]


def main():
    kfuse.generate_reductions()
    batches = []
    for program, shapes in PROGRAMS.values():
        arrays = [cp.empty(shape, "f4") for shape in shapes(SIDE)]
        plain = functools.partial(program, cp)
        captured, replayed = (kfuse.jit(plain, replay=it, eager=False) for it in (False, True))
        # Fewer launches take less of the stand-in's made-up time, so both win their races.
        stand_in.DRIVER.stand_in_set_idle(1)
        for function in (captured, replayed):
            while "timed at" not in function.explain():
                function(*arrays)
                time.sleep(0.001)
            assert "plainly" not in function.explain(), function.explain()
        assert ", replayed" in replayed.explain(), replayed.explain()
        ways = ((plain, 10), (captured, 4), (replayed, 200))
        batches += [(functools.partial(it, *arrays), calls) for it, calls in ways]

    print("| µs a call | Plain | Captured | Replayed |\n|---|--:|--:|--:|")
    measured, slowest = iter(microseconds(batches)), 0
    for name in PROGRAMS:
        times = [next(measured) for _ in ways]
        print(f"| {name} |", " | ".join(f"{it:.1f}" for it in times), "|")
        slowest = max(slowest, 0 if name in WITH_REDUCTIONS else times[-1])
    return slowest >= MOST_MICROSECONDS


if __name__ == "__main__":
    sys.exit(main())
