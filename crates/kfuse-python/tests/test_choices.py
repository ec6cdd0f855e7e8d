"""The default mode: compiling in the background, the race, and the command."""

import os
import pickle
import signal
import time

import driver
import pytest
from support import assert_same, counted, device, eager, host, script

import kfuse


@kfuse.jit
def formula(x, y):
    """Its own text."""
    return (x + y) * x + y


@pytest.fixture
def set_handicap():
    """Gives the function that adds to the time of the stand-in's fused launches."""
    if driver.ON_GPU:
        pytest.skip("it sets the stand-in's clock")
    yield driver.log.DRIVER.stand_in_set_handicap
    driver.log.DRIVER.stand_in_set_handicap(0)


@pytest.mark.parametrize("handicap, launches", [(0, 1), (10, 3)], ids=["wins", "loses"])
def test_the_race_keeps_the_faster_way(handicap, launches, replay, set_handicap):
    set_handicap(handicap)
    fused, x, y = kfuse.jit(formula.__wrapped__, replay=replay), device(0), device(1)
    wanted, limit = formula.__wrapped__(host(0), host(1)), time.monotonic() + 200
    while "timed at" not in fused.explain():
        assert_same(fused(x, y), wanted)
        assert time.monotonic() < limit, fused.explain()
        time.sleep(0.002)
    assert [len(counted(fused, x, y)[1]) for _ in range(4)] == [launches] * 4
    assert ("runs plainly" in fused.explain()) == (launches == 3)


def test_a_function_with_nothing_to_fuse_is_seldom_captured():
    captured = []

    def single(x):
        captured.append(kfuse._capture.local.capture is not None)
        return x + x

    fused, x = kfuse.jit(single), device(0)
    for _ in range(300):
        fused(x)
    assert 0 < sum(captured) < 12


def test_a_function_that_has_lost_still_fuses_for_a_new_shape(set_handicap):
    set_handicap(10)
    fused, small, large = kfuse.jit(formula.__wrapped__), device(0), device(0, 512)
    limit = time.monotonic() + 200
    while "runs plainly" not in fused.explain().partition("\n")[2]:
        fused(small, small)
        assert time.monotonic() < limit, fused.explain()
    set_handicap(0)
    while "speed of the plain function" not in fused.explain():
        fused(small, small), fused(large, large)
        assert time.monotonic() < limit, fused.explain()
    assert [len(counted(fused, it, it)[1]) for it in (small, large) * 2] == [3, 1] * 2


def test_the_wrapper_passes_for_the_function():
    assert (formula.__name__, formula.__doc__) == ("formula", "Its own text.")
    assert pickle.loads(pickle.dumps(formula)) is formula
    with pytest.raises(TypeError, match="takes a function, not a `bool`"):
        kfuse.jit(True)


def test_fusion_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("KFUSE_FUSION", "off")
    fused, x = eager(formula.__wrapped__), device(0)
    assert [len(counted(fused, x, x)[1]) for _ in range(3)] == [3] * 3


def test_a_missing_command_is_named(monkeypatch):
    monkeypatch.setenv("KFUSE_COMMAND", "/no/such/kfuse")
    with pytest.raises(kfuse.Error, match="KFUSE_COMMAND is /no/such/kfuse, which is not there"):
        kfuse.jit(print)
    monkeypatch.delenv("KFUSE_COMMAND")
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(kfuse.Error, match="put `kfuse` on PATH"):
        kfuse.Plan.read(driver.ROOT / "examples/sum/plan.toml").explain()


@pytest.mark.parametrize(
    "command, printed",
    [
        ("echo broken >&2; exit 3", "gave no answer (exit status: 3): broken"),
        (f"kill -{signal.SIGINT} $2; exec sleep 1", "interrupted"),
    ],
    ids=["crash", "interrupt"],
)
def test_the_launches_are_made_whatever_becomes_of_the_compile(command, printed, tmp_path):
    fake = tmp_path / "kfuse"
    fake.write_text(f"#!/bin/sh\n{command}\n")
    fake.chmod(0o755)
    text = """
        import signal, cupy as cp, kfuse, numpy as np
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @kfuse.jit(eager=True)
        def step(x):
            x += x * x

        x = cp.asarray(np.ones(256, "f4"))
        step(x)
        try:
            step(x)
            print(step.explain())
        except KeyboardInterrupt:
            print("interrupted")
        assert (x.get() == 6).all()
    """
    assert printed in script(tmp_path, text, KFUSE_COMMAND=str(fake))
