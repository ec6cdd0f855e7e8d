"""Random functions of views, updates in place, frees and escapes give NumPy's bits.

`KFUSE_TEST_FUNCTIONS=500` tries more.
"""

import os
import random

import cupy as cp
import numpy as np
import pytest
from support import assert_same, device, eager, host
from test_kernels import library  # noqa: F401

SIZE = 256
VIEWS = ["[:256]", "[:256]", "[:256][::-1]", "[-256:]"]


def generate(seed):
    """The text of a function. Its arrays have at least `SIZE` elements."""
    rng, alive = random.Random(seed), ["x", "y"]
    lines, is_pure = ["def function(x, y):"], seed % 2
    for step in range(rng.randint(4, 12)):
        sources = alive if is_pure else [*alive, "state['held']"]
        one, other = (rng.choice(sources) + rng.choice(VIEWS) for _ in range(2))
        name, sign = rng.choice([f"t{step}", *alive]), rng.choice("+*")
        kinds = ["new"] * 5 + ["update"] * 2 + ["free"] * 2 + ["copy", "view", "wide", "half"]
        kind = rng.choice(kinds if is_pure else [*kinds, "keep", "replace", "opaque", "opaque"])
        if kind == "free" and len(alive) > 1:
            lines.append(f"del {alive.pop(rng.randrange(len(alive)))}")
            continue
        lines.append(
            {
                "update": f"{one} {sign}= {other}",
                "copy": f"{name} = {one}.copy()",
                "view": f"{name} = {one}",
                "wide": f"{name} = xp.zeros(1024, 'f4'); {name}[-256:] += 1.5",
                "half": f"{one}[:128] += {other}[128:] * {one}[:128]",
                "keep": f"state['kept'] = {one} {sign} {other}",
                "replace": f"state['held'] = {one} {sign} {other}",
                "opaque": f"{name} = mirrored({one} {sign} {other})",
            }.get(kind, f"{name} = {one} {sign} {other} * 0.5")
        )
        if lines[-1].startswith(f"{name} =") and name not in alive:
            alive.append(name)
    lines.append(f"return [{', '.join(rng.sample(alive, min(2, len(alive))))}]")
    return "\n    ".join(lines), bool(is_pure)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KFUSE_TEST_FUNCTIONS", "6"))))
def test_random_function(seed, library):  # noqa: F811
    def mirrored(x):
        to = cp.empty_like(x)
        library((1,), (SIZE,), (to, x, np.int32(SIZE)))
        return to

    text, is_pure = generate(seed)
    ours = {"xp": cp, "mirrored": mirrored, "state": {"held": device(99)}}
    theirs = {"xp": np, "mirrored": lambda x: x[::-1].copy(), "state": {"held": host(99)}}
    exec(text, ours)
    exec(text, theirs)
    fused, shift = eager(ours["function"], replay=is_pure), [300, 300, 3, 0][seed // 2 % 4]
    kept = []
    for call in range(4):
        outcomes = []
        for function, memory in ((fused, device(call, 600)), (theirs["function"], host(call, 600))):
            with np.errstate(all="ignore"):
                outcomes.append((function(memory[:260], memory[shift : shift + 260]), memory))
        kept.append(outcomes)
        assert_same(ours["state"], theirs["state"])
    print(text, fused.explain(), sep="\n")
    for got, wanted in kept:
        assert_same(got, wanted)
    assert fused.explain().partition("\n")[0].endswith("replayed" if is_pure else "captured")
