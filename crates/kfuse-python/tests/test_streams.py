"""Streams, devices, threads, and functions that cannot be captured."""

import inspect
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import driver
import numpy as np
import pytest
from support import N, assert_same, both, compare, device, eager, host

import kfuse

LAST_DEVICE = cp.cuda.runtime.getDeviceCount() - 1
two_devices = pytest.mark.skipif(not LAST_DEVICE, reason="it needs two devices")


def formula(x, y):
    return (x + y) * x + y


def test_launches_go_to_the_current_stream_and_device(replay):
    fused, previous = eager(formula, replay), None
    for number in (0, LAST_DEVICE, 0):
        with cp.cuda.Device(number):
            for stream in (
                cp.cuda.Stream.null,
                cp.cuda.Stream(),
                cp.cuda.Stream(non_blocking=True),
            ):
                with stream:
                    x, y = device(0), device(1)
                    fused(x, y)
                    driver.take_log()
                    got = fused(x, y)
                    x += y
                    ours, plain = driver.take_log()
                    assert ours == ("fused_0", plain.stream, number) and plain.stream != previous
                    # CUPTI has numbers of its own for streams.
                    assert driver.ON_GPU or plain.stream == stream.ptr
                    assert cp.cuda.get_current_stream() is stream and got.device.id == number
                    assert_same(got, formula(host(0), host(1)))
                    previous = plain.stream


def test_threads_share_a_function(replay):
    fused = eager(formula, replay)

    def work(seed):
        for _ in range(10):
            assert_same(fused(device(seed), device(seed + 1)), formula(host(seed), host(seed + 1)))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert sum(it.name == "fused_0" for it in driver.take_log()) >= 32


def test_another_thread_gets_no_memory_that_a_capture_still_needs():
    box, taken = {}, []

    def meddle():
        box["weights"] = None
        taken.extend(device(seed) for seed in range(8))

    def step(x):
        z = (x * box["weights"])[::-1] + x
        thread = threading.Thread(target=meddle)
        thread.start()
        thread.join()
        return z

    fused = eager(step)
    for _ in range(3):
        box["weights"] = device(20)
        assert_same(fused(device(21)), (host(21) * host(20))[::-1] + host(21))
    assert_same(taken, [host(seed) for seed in range(8)] * 3)
    assert ", captured" in fused.explain()


def test_a_decorated_function_inside_another_is_a_part_of_it(replay):
    inner = eager(formula, replay)
    inner(device(0), device(1))
    either = {cp.ndarray: inner}
    compare(lambda x, y: either.get(type(x), formula)(x, y) * y, both, replay, 1)


@pytest.mark.parametrize("calls", [1, 3])
def test_the_program_s_own_capture_gets_the_launches(calls, replay):
    fused, x, y = eager(formula, replay), device(0), device(1)
    with cp.cuda.Stream() as stream:
        for _ in range(calls):
            fused(x, y)
        driver.take_log()
        stream.begin_capture()
        got = fused(x, y)
        graph = stream.end_capture()
        assert driver.take_log() == []
        x.set(host(2))
        graph.launch()
    assert_same(got, formula(host(2), host(1)))


def on_another_stream(x):
    with cp.cuda.Stream():
        x *= x


def on_another_device(x):
    with cp.cuda.Device(1):
        cp.empty(N)


def with_another_allocator(x):
    with cp.cuda.using_allocator(None):
        x + x


def by_an_old_export(x):
    with warnings.catch_warnings(action="ignore", category=np.exceptions.VisibleDeprecationWarning):
        x.toDlpack()


NOTICED_IN_TIME = {
    "float": lambda x: float(x[0]),
    "mask": lambda x: x[x > 1],
    "get": lambda x: x.get(),
    "asarray": lambda x: cp.asarray(host(5)),
    "wait": lambda x: cp.cuda.get_current_stream().synchronize(),
    "event": lambda x: cp.cuda.Event().record(),
    "stream": on_another_stream,
    "device": on_another_device,
    "interface": lambda x: x.__cuda_array_interface__ and None,
    "dlpack": lambda x: x.__dlpack__(stream=-1),
    "old-dlpack": by_an_old_export,
    "allocator": with_another_allocator,
}
RAISING = {
    # CuPy refuses this as it does cuBLAS.
    "library": lambda x: cp.empty_like(x).data.copy_from_device(x.data, x.nbytes),
    "device-wait": lambda x: cp.cuda.Device().synchronize(),
    "global-allocator": lambda x: cp.cuda.set_allocator(cp.get_default_memory_pool().malloc),
}


@pytest.mark.parametrize("name", NOTICED_IN_TIME | RAISING)
def test_a_function_that_cannot_be_captured_runs_plainly_with_one_warning(name, replay):
    if name == "device" and not LAST_DEVICE:
        pytest.skip("it needs two devices")
    hindrance, runs = (NOTICED_IN_TIME | RAISING)[name], []

    def step(x, y):
        runs.append(None)
        x += y * y
        seen = hindrance(x)
        return x * y, seen if name == "float" else None

    fused = eager(step, replay)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(4):
            x, wanted = device(seed), host(seed) + host(9) * host(9)
            got, seen = fused(x, device(9))
            assert seen in (None, wanted[0])
            wanted = wanted * wanted if name == "stream" else wanted
            assert_same((x, got), (wanted, wanted * host(9)))
    [warning] = caught
    lines, first = inspect.getsourcelines(hindrance)
    assert (warning.category, warning.filename) == (kfuse.FallbackWarning, __file__)
    assert warning.lineno in range(first, first + len(lines))
    assert len(runs) == (5 if name in RAISING else 4)
    assert "runs plainly" in fused.explain()


@two_devices
def test_another_device_reads_an_array_only_once_it_is_written(replay):
    def step(x, far):
        near = x * x + x
        with far.device:
            # As `cp.copyto` does, once it has turned peer access on.
            kind = cp.cuda.runtime.memcpyDefault
            cp.cuda.runtime.memcpyAsync(far.data.ptr, near.data.ptr, far.nbytes, kind, 0)

    with cp.cuda.Device(1):
        far = cp.empty(N, "f4")
    fused = eager(step, replay)
    fused(device(0), far)
    with pytest.warns(kfuse.FallbackWarning, match="an array on another device"):
        fused(device(1), far)
    assert_same(far, host(1) * host(1) + host(1))


def test_a_function_that_runs_again_leaves_no_array_unwritten_and_updates_once():
    kept = []

    def step(x, y):
        x += y
        kept.append(x * y)
        RAISING["library"](x)

    fused, x = eager(step), device(0)
    fused(device(0), device(1))
    with pytest.warns(kfuse.FallbackWarning):
        fused(x, device(1))
    assert_same(x, host(0) + host(1))
    assert_same(kept, [(host(0) + host(1)) * host(1)] * 3)


def test_a_function_that_cannot_run_again_raises_and_then_runs_plainly():
    state = {"x": device(0)}

    def step(y):
        state["x"] = state["x"] + y
        RAISING["library"](y)

    fused = eager(step)
    fused(device(1))
    with pytest.raises(kfuse.Error, match=r"changed too much to run again \(.*test_streams.py:"):
        fused(device(1))
    fused(device(1))
    assert_same(state["x"], host(0) + host(1) + host(1) + host(1))


def test_a_failure_that_the_function_hides_is_noticed():
    def step(x, y):
        z = x + y
        try:
            cp.cuda.Device().synchronize()
        except RuntimeError:
            pass
        return z

    fused = eager(step)
    with pytest.warns(kfuse.FallbackWarning, match="waits for the device"):
        results = [fused(device(0), device(1)) for _ in range(3)]
    assert_same(results, [host(0) + host(1)] * 3)


def test_the_driver_refuses_what_a_capture_forbids():
    x = device(0)
    with cp.cuda.Stream() as stream:
        for forbidden in (
            lambda: float(x[0]),
            lambda: device(1),
            lambda: x[x > 1],
            *(lambda it=it: it(x) for it in (RAISING["library"], RAISING["device-wait"])),
        ):
            stream.begin_capture()
            with pytest.raises(RuntimeError, match="(?i)captur"):
                try:
                    forbidden()
                finally:
                    stream.end_capture()
