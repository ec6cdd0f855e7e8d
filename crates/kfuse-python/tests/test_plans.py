"""Plans from Python."""

import gc
import os
import signal
import threading
from pathlib import Path

import driver
import numpy as np
import pytest

import kfuse

SUM = driver.ROOT / "examples/sum/plan.toml"
SOURCE = """
kernel void scale(global float *t, global const float *x, float rate) {
    t[get_global_id(0)] = x[get_global_id(0)] * rate;
}
"""


def built(**changes):
    array = {"type": "f32", "shape": [np.int64(64)]}
    keys = {
        "files": {"my 'kernels' é.cl": SOURCE},
        "scalars": {"rate": 2.0},
        "buffers": {"x": array, "t": array | {"temporary": True}, "-y": array},
        "launch": [
            {"kernel": "scale", "global": 64, "args": ("t", "x", "rate")},
            {"kernel": "scale", "global": 64, "args": ["-y", "t", 0.25]},
        ],
    }
    return kfuse.Plan(**keys | changes)


def test_a_built_plan_is_fused_and_run():
    plan, x = built(), np.arange(128, dtype="f4")[::2]
    fused = plan.fuse(target="nvptx")
    assert (plan.launches, fused.launches) == (2, 1)
    assert plan.buffers["t"] == kfuse.Buffer("f32", (64,), True) and "t" not in fused.buffers
    assert plan.report()["after"]["launches"] == 1
    assert plan.explain(all=True).startswith("2 launches -> 1")
    assert list(plan.run()) == ["x", "-y"]
    del plan
    gc.collect()
    np.testing.assert_array_equal(fused.run({"x": x}, set={"rate": 8})["-y"], 2 * x, strict=True)


def test_a_plan_is_read_with_other_constants_and_kept_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(SUM.parent)
    plan = kfuse.Plan.read(SUM.name, set={"n": 2048})
    assert plan.text == kfuse.Plan.parse(SUM.read_text(), set={"n": 2048}).text
    monkeypatch.chdir(tmp_path)
    assert plan.buffers["a"].shape == (2048,)
    assert plan.fuse(output="-fused").text == kfuse.Plan.read("-fused/plan.toml").text


def test_a_plan_s_files_go_with_it():
    plan = built()
    folder = Path(plan.text.split('"')[1]).parent
    assert folder.is_dir()
    del plan
    assert not folder.exists()


@pytest.mark.parametrize(
    "action, message",
    [
        (lambda: kfuse.Plan.read("/no/such/plan.toml"), "/no/such/plan.toml"),
        (lambda: kfuse.Plan.parse("lunch = []"), "lunch"),
        (lambda: kfuse.Plan.read(SUM, set={"m": 1}), "`m`"),
        (lambda: built(scalars={"rate": object()}), "cannot hold a `object`"),
        (lambda: built(files={"../a.cl": ""}), "not the name of a file"),
        (lambda: built(files={"a.cl": "kernel void scale("}).fuse(), "expected"),
        (lambda: built().fuse(target="z80"), "z80"),
        (lambda: built().run({"z": [1]}), "no buffer `z`"),
        (lambda: built().run({"x": np.zeros(3, "f4")}), "shape"),
    ],
)
def test_errors_have_kfuse_s_message(action, message):
    with pytest.raises(kfuse.Error, match=message):
        action()


def test_a_long_call_lets_other_threads_run_and_can_be_interrupted(tmp_path, monkeypatch):
    fake, pipe = tmp_path / "kfuse", tmp_path / "pipe"
    os.mkfifo(pipe)
    fake.write_text('#!/bin/sh\necho $$ > "$PIPE"\nexec sleep 200\n')
    fake.chmod(0o755)
    monkeypatch.setenv("KFUSE_COMMAND", str(fake))
    monkeypatch.setenv("PIPE", str(pipe))
    children = []

    def interrupt():
        children.append(int(pipe.read_text()))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, interrupt).start()
        built().explain()
    signal.signal(signal.SIGINT, earlier)
    with pytest.raises(ProcessLookupError):
        os.kill(children[0], 0)
