"""CuPy's routines give the same results between fused launches as they do plainly.

Many need NVIDIA's libraries, and the others would take the stand-in too long, so these need a GPU.
"""

import warnings

import cupy as cp
import driver
import numpy as np
import pytest
from cupyx.scipy import ndimage, special
from support import counted, device, eager

import kfuse

pytestmark = pytest.mark.skipif(not driver.ON_GPU, reason="it needs a GPU")
SHAPE = (1030, 517)

CAPTURED = {
    "argmax": lambda x: x.argmax(1),
    "argsort": lambda x: x.argsort(0),
    "half": lambda x: (x.astype("f2") * x.astype("f2") + 1).astype("f8"),
    "bits": lambda x: (x.view("u4") >> 3 ^ x.view("u4")) % 1000,
    "column-sums": lambda x: x - x.sum(0),
    "complex": lambda x: abs(cp.exp(1j * x) / (x + 2j)),
    "concatenate": lambda x: cp.concatenate([x, x[::-1] * x], 1),
    "cumsum": lambda x: (100 * x).astype("i4").cumsum(1),
    "diff": lambda x: cp.diff(x, 2, 0),
    "double": lambda x: cp.log1p(x.astype("f8")) ** 1.5 + cp.arctan2(x, x[::-1]),
    "gather": lambda x: x[(500 * x[:, 0]).astype("i4")],
    "gradient": lambda x: cp.hypot(*cp.gradient(x)),
    "logic": lambda x: cp.where((x > 1).any(0) & (x < 2).all(1)[:, None], x, cp.nan),
    "maximum": lambda x: x / x.max(),
    "norm": lambda x: x / cp.linalg.norm(x, axis=1, keepdims=True),
    "outer": lambda x: x[:, 0, None] * x[0],
    "pad": lambda x: cp.pad(x, 2, "edge")[1:, 3:],
    "power": lambda x: x ** x[::-1] // 0.3 % 2,
    "roll": lambda x: cp.roll(x, 1, 0) + cp.roll(x, -1, 1),
    "round": lambda x: cp.around(x, 2) + cp.floor(9 * x) + cp.sign(x - 1),
    "scatter": lambda x: scattered((90 * x).astype("i4").ravel()),
    "searchsorted": lambda x: cp.searchsorted(cp.linspace(0, 4, 99), x),
    "sort": lambda x: cp.sort(x.ravel()),
    "special": lambda x: special.erf(x) + special.gammaln(x) * special.expit(x),
    "stack": lambda x: cp.stack([x, -x], 2),
    "sum": lambda x: x - x.sum(),
    "tile": lambda x: cp.tile(x[:9], (3, 2)).repeat(2, 1),
    "transpose": lambda x: cp.ascontiguousarray(x.T) + x.T,
    "triangle": lambda x: cp.tril(x) + cp.eye(*x.shape, dtype="f4"),
    "variance": lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True),
}
REFUSED = {
    "cublas": lambda x: x.T @ x,
    "cufft": lambda x: abs(cp.fft.rfft(x)),
    "curand": lambda x: x + cp.random.RandomState(1).rand(*x.shape),
    "cusolver": lambda x: cp.linalg.inv(x[:9, :9] + 9 * cp.eye(9)),
    "filter": lambda x: ndimage.gaussian_filter(x, 1.5),
    "histogram": lambda x: cp.histogram(x, 16)[0],
    "unique": lambda x: cp.unique((9 * x).astype("i4")),
}


def scattered(places):
    counts = cp.zeros(512, "i4")
    cp.add.at(counts, places, 1)
    return counts


@pytest.fixture(params=[True, False], ids=["precompiled", "generated"])
def _reductions(request):
    cp._core.set_routine_accelerators(["cub"] * request.param)
    yield
    kfuse.generate_reductions()


def assert_as_plain(routine, replay):
    """Gives the function, and how many fewer commands than the plain one its last call ran."""

    def step(x, y):
        x += y
        return routine(x * y) * 3 + 1

    fused = eager(step, replay)
    for seed in range(4):
        plain, ours = ([device(seed, SHAPE), device(9, SHAPE)] for _ in range(2))
        (wanted, before), (got, after) = counted(step, *plain), counted(fused, *ours)
        np.testing.assert_array_equal(ours[0].get(), plain[0].get())
        np.testing.assert_array_equal(got.get(), wanted.get(), fused.explain(), strict=True)
    print(len(before), "->", len(after), fused.explain())
    return fused, len(before) - len(after)


@pytest.mark.usefixtures("_reductions")
@pytest.mark.parametrize("name", CAPTURED)
def test_a_routine_is_captured(name, replay):
    fused, saved = assert_as_plain(CAPTURED[name], replay)
    assert saved >= 2, fused.explain()


@pytest.mark.parametrize("name", REFUSED)
def test_a_routine_that_cannot_be_captured_runs_plainly(name, replay):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_as_plain(REFUSED[name], replay)
    assert [it.category for it in caught] == [kfuse.FallbackWarning]
