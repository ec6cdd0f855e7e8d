"""What the tests share. Few kernels and one size keep NVRTC and the compiler from taking long."""

import os
import subprocess
import sys
import textwrap

import driver

# isort: split
import cupy as cp
import numpy as np

import kfuse

N = 256
kfuse.generate_reductions()


def host(seed, shape=N):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape).astype("f4")


def device(seed, shape=N):
    return cp.asarray(host(seed, shape))


def eager(function, replay=False):
    return kfuse.jit(function, replay=replay, eager=True)


def counted(function, *args, **keywords):
    """The result, and the names of the commands that the device ran for it."""
    driver.take_log()
    result = function(*args, **keywords)
    return result, [it.name for it in driver.take_log()]


def assert_same(got, wanted):
    """CuPy's result has the structure and the bits of NumPy's."""
    if isinstance(wanted, np.ndarray):
        assert type(got) is cp.ndarray
        np.testing.assert_array_equal(got.get(), wanted, strict=True)
        return
    assert type(got) is type(wanted)
    if isinstance(wanted, dict):
        assert list(got) == list(wanted)
        got, wanted = list(got.values()), list(wanted.values())
    if isinstance(wanted, tuple | list):
        for one, other in zip(got, wanted, strict=True):
            assert_same(one, other)
    else:
        assert got == wanted


def compare(function, arguments, replay, commands=None, *, is_replayed=True):
    """Calls it with NumPy's arrays and with CuPy's: plainly, then captured, then twice more.

    `arguments` makes the arguments from two new arrays, which must end alike too.
    """
    runs = []

    def counting(*args):
        runs.append(None)
        return function(*args)

    fused, kept = eager(counting, replay), []
    for seed in range(0, 8, 2):
        ours, theirs = (device(seed), device(seed + 1)), (host(seed), host(seed + 1))
        got, log = counted(fused, *arguments(*ours))
        kept.append(((got, ours), (function(*arguments(*theirs)), theirs)))
        if seed and commands is not None:
            assert len(log) == commands, f"{log}\n{fused.explain()}"
    # Only now, so that a later call that spoils an earlier result is caught.
    for got, wanted in kept:
        assert_same(got, wanted)
    assert len(runs) == (2 if replay and is_replayed else 4), fused.explain()
    return fused


def both(x, y):
    return x, y


def script(folder, text, **environment):
    """Runs Python in a new process on the same driver, and gives what it prints."""
    path = folder / "script.py"
    path.write_text(textwrap.dedent(text))
    command = [sys.executable, driver.__file__, path]
    ended = subprocess.run(
        command, check=False, env=os.environ | environment, capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stderr
    return ended.stdout
