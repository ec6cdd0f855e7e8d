"""Each workload as array code, for `torch.compile`. NumPy 2 runs the same text.

A formula gets the array library, the buffers and the run-time scalars. It changes nothing, and
returns the new contents of the buffers that the workload writes.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

Tensors = dict[str, Any]
Scalars = dict[str, float]
Formula = Callable[[ModuleType, Tensors, Scalars], Tensors]


def adam(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    gradient = b["g"] + 0.01 * b["p"]
    m = 0.9 * b["m"] + 0.1 * gradient
    v = 0.999 * b["v"] + 0.001 * gradient * gradient
    return {"m": m, "v": v, "p": b["p"] - s["lr"] * m / (xp.sqrt(v) + 1e-8)}


def black_scholes(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    spot, strike, years, rate, volatility = b["spot"], b["strike"], b["years"], 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1 = 1.0 / (1.0 + xp.exp(-1.702 * d1))
    n2 = 1.0 / (1.0 + xp.exp(-1.702 * (d1 - spread)))
    present = strike * xp.exp(-rate * years)
    call = spot * n1 - present * n2
    return {"call": call, "put": call - spot + present}


def cg_step(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    r = b["r"] + s["minus_alpha"] * b["ap"]
    return {"x": b["x"] + s["alpha"] * b["p"], "r": r, "norm": (r * r).sum()}


def chain8(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    total = b["a"] + b["b"]
    floored = xp.clip(total * s["gain"] * b["a"] + b["b"], 0.75, None)
    return {"out": floored * total * 0.5 + b["a"]}


def epilogue(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    biased = b["x"] + b["bias"]
    active = biased * xp.clip(biased + 3.0, 0.0, 6.0) / 6.0
    return {"out": xp.where(b["keep"] != 0, active * 1.25, 0.0) + b["residual"]}


def grid_stride(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    difference = b["a"] - b["b"]
    return {"y": b["y"] + 0.5 * (difference * difference * b["w"])}


def layernorm(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    x = b["a"] + b["b"]
    centred = x - x.mean(1)[:, None]
    scale = 1.0 / xp.sqrt((centred * centred).mean(1) + 1e-5)
    return {"out": centred * scale[:, None] * b["gamma"]}


def ragged(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    n = b["x"].shape[0]
    x = b["x"][: n // 4 * 3]
    t = x * x + 0.125
    t = xp.where(xp.arange(x.shape[0], device=x.device) < n // 2, t * x + 0.25, t)
    return {"out": t * x + 0.375}


def small_tensors(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    changed = {}
    for index in range(len(b) // 3):
        velocity = 0.9 * b[f"v{index}"] + b[f"g{index}"]
        changed[f"v{index}"] = velocity
        changed[f"w{index}"] = b[f"w{index}"] - s["lr"] * velocity
    return changed


def unsharp(xp: ModuleType, b: Tensors, s: Scalars) -> Tensors:
    here = b["image"] * s["gain"] + 0.05
    height, width = here.shape
    y, x = xp.arange(height, device=here.device), xp.arange(width, device=here.device)
    left, right = here[:, xp.clip(x - 1, 0, width - 1)], here[:, xp.clip(x + 1, 0, width - 1)]
    up, down = here[xp.clip(y - 1, 0, height - 1)], here[xp.clip(y + 1, 0, height - 1)]
    blurred = 0.2 * (here + left + right + up + down)
    return {"out": xp.clip(here + 1.5 * (here - blurred), 0.0, 1.0)}


FORMULAS: dict[str, Formula] = {
    "adam": adam,
    "black-scholes": black_scholes,
    "cg-step": cg_step,
    "chain8": chain8,
    "epilogue": epilogue,
    "grid-stride": grid_stride,
    "layernorm": layernorm,
    "ragged": ragged,
    "small-tensors": small_tensors,
    "unsharp": unsharp,
}
