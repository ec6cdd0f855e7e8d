"""Local contrast of an image with pyclesperanto: a Gaussian blur, then pixel-wise operations.

usage: pyclesperanto_contrast.py SIDE ROUNDS [--fused]
The image has SIDE x SIDE floats.
"""

import sys
import time

import numpy as np
import pyclesperanto as cle

side, rounds = int(sys.argv[1]), int(sys.argv[2])
cle.select_device(0)
image = cle.push(np.random.default_rng(1).random((side, side), np.float32))


def contrast(a: cle.Array) -> cle.Array:
    soft = cle.gaussian_blur(a, sigma_x=1, sigma_y=1)
    if "--fused" in sys.argv:
        return cle.evaluate("fabs(a - s) * 2.0f + a", parameters={"a": a, "s": soft})
    return cle.absolute(a - soft) * 2.0 + a


for step in range(-3, rounds):
    if step == 0:
        start = time.perf_counter()
    out = cle.pull(contrast(image))
seconds = time.perf_counter() - start
print(f"result: {out.mean(dtype=np.float64):.5g}\nseconds: {seconds:.6f}")
