"""Black-Scholes prices with PyOpenCL's arrays and clmath. One sum is read back in each round.

usage: pyopencl_blackscholes.py SIZE ROUNDS [--pool] [--fused]
"""

import sys
import time

import numpy as np
import pyopencl as cl
from pyopencl import array, clmath, tools
from pyopencl.array import Array
from pyopencl.elementwise import ElementwiseKernel

n, rounds = int(sys.argv[1]), int(sys.argv[2])
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
pool = tools.MemoryPool(tools.ImmediateAllocator(queue)) if "--pool" in sys.argv else None
rng, f = np.random.default_rng(1), np.float32
spot, strike, years = (
    array.to_device(queue, rng.uniform(low, high, n).astype(f), allocator=pool)
    for low, high in [(5, 30), (1, 100), (0.25, 10)]
)
rate, vol = f(0.02), f(0.3)


def normal(d: Array) -> Array:
    return f(0.5) + f(0.5) * clmath.erf(d * f(0.70710678))


def price() -> Array:
    spread = vol * clmath.sqrt(years)
    d1 = (clmath.log(spot / strike) + (rate + f(0.5) * vol * vol) * years) / spread
    return spot * normal(d1) - strike * clmath.exp(-rate * years) * normal(d1 - spread)


whole_formula = ElementwiseKernel(
    context,
    "float *o, float *s, float *k, float *t, float r, float v",
    """
    float spread = v * sqrt(t[i]), d1 = (log(s[i] / k[i]) + (r + 0.5f * v * v) * t[i]) / spread;
    o[i] = s[i] * (0.5f + 0.5f * erf(d1 * 0.70710678f))
         - k[i] * exp(-r * t[i]) * (0.5f + 0.5f * erf((d1 - spread) * 0.70710678f))""",
)


def price_by_hand() -> Array:
    out = array.empty_like(spot)
    whole_formula(out, spot, strike, years, rate, vol)
    return out


for step in range(-3, rounds):
    if step == 0:
        start = time.perf_counter()
    total = array.sum(price_by_hand() if "--fused" in sys.argv else price()).get()
seconds = time.perf_counter() - start
print(f"result: {total / n:.5g}\nseconds: {seconds:.6f}")
