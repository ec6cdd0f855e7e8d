"""Ordinary array programs give NumPy's results in few launches, and in no more memory."""

import cupy as cp
import numpy as np
import pytest
from programs import PROGRAMS
from support import counted, eager, host

LAUNCHES = dict.fromkeys(PROGRAMS, 1) | {"mean_square": 2, "cg_update": 5}


def measured(function, arrays):
    """The result, the commands, and the memory that a new pool has had to take for them."""
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        results, log = counted(function, *arrays)
    return [it.get() for it in results], log, pool.total_bytes()


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, replay):
    program, shapes = PROGRAMS[name]
    fused = eager(lambda *arrays: program(cp, *arrays), replay)
    for call in range(3):
        data = [host(10 * call + index, shape) for index, shape in enumerate(shapes(96))]
        arrays = [cp.asarray(it) for it in data]
        plain, launches, most = measured(fused.__wrapped__, arrays)
        results, log, memory = measured(fused, arrays)
        for got, unfused, wanted in zip(results, plain, program(np, *data), strict=True):
            np.testing.assert_array_equal(got, unfused, strict=True)
            np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-5)
        assert len(log) <= LAUNCHES[name] if call else log == launches, fused.explain()
        # The pool may carve a small result from a dead temporary, where kfuse takes a new chunk.
        assert memory <= most + 512 * (name == "mean_square")
    assert fused.explain().partition("\n")[0].endswith("replayed" if replay else "captured")
