"""Arrays that come from elsewhere than the arguments, or go elsewhere than the result."""

import functools
import gc
from types import SimpleNamespace

import cupy as cp
import numpy as np
import pytest
from support import N, assert_same, both, compare, counted, device, eager, host

import kfuse

WEIGHTS = device(20)


def test_a_global_is_read_anew_at_each_call(replay):
    global WEIGHTS
    fused = eager(lambda x: (x + WEIGHTS) * x + WEIGHTS, replay)
    for seed in range(4):
        WEIGHTS, x, weights = device(20 + seed), host(seed), host(20 + seed)
        got, log = counted(fused, device(seed))
        assert_same(got, (x + weights) * x + weights)
        assert len(log) == (1 if seed else 3)
    assert ("neither an argument nor its own" in fused.explain()) == replay


def test_a_global_that_is_also_the_argument_is_not_taken_for_it():
    weights = device(0)
    fused = eager(lambda x: (x + weights) * x + weights, replay=True)
    for _ in range(3):
        fused(weights)
    assert_same(fused(device(1)), (host(1) + host(0)) * host(1) + host(0))


def test_a_global_that_comes_late_and_spans_two_arguments_is_found():
    box, places = {}, np.arange(8 * N, 16 * N)[::-1].copy()

    def gather(x, y, places):
        y += y
        return box["whole"][places] if box else x

    fused = eager(gather)
    for seed in range(4):
        ours, theirs = device(seed, 16 * N), host(seed, 16 * N)
        box |= {"whole": ours} if seed > 1 else {}
        got, log = counted(fused, ours[: 8 * N], ours[8 * N :], cp.asarray(places))
        theirs[8 * N :] *= 2
        assert_same(got, theirs[places] if box else theirs[: 8 * N])
        assert len(log) == (2 if box else 1)


def test_the_attributes_of_objects_are_found(replay):
    class Layer:
        __slots__ = ("bias",)

        def __call__(self, x):
            return (x + self.bias) * x + self.bias

    class Model:
        def __init__(self, bias):
            self.layers = [Layer()]
            self.layers[0].bias = bias

        @kfuse.jit(replay=replay, eager=True)
        def forward(self, x):
            return self.layers[0](x)

    for seed in range(3):
        got, log = counted(Model(device(seed)).forward, device(9))
        assert_same(got, (host(9) + host(seed)) * host(9) + host(seed))
        assert len(log) == (1 if seed else 3)


def test_a_temporary_that_escapes_is_stored(replay):
    kept = []

    def leaky(x, y):
        t = x + y
        kept.append(lambda: t)
        return t * x + y

    fused = compare(leaky, both, replay, 1, is_replayed=False)
    for ours, theirs in zip(kept[::2], kept[1::2], strict=True):
        assert_same(ours(), theirs())
    assert ("keeps an array" in fused.explain()) == replay


def test_a_temporary_that_escapes_only_now_and_then():
    kept, chosen = {}, set()

    def leaky(x):
        small = (x * x + x)[:64] * x[:64]
        small = small + small
        if chosen:
            kept["small"] = small
        return x + x

    fused, x = eager(leaky), host(0)
    for call in range(4):
        chosen.add(call) if call == 3 else None
        fused(device(0))
    junk = [device(seed) for seed in range(8)]
    assert_same(kept["small"], 2 * ((x * x + x)[:64] * x[:64]))
    assert_same(junk, [host(seed) for seed in range(8)])


def test_an_exception_leaves_what_the_plain_function_would(replay):
    failing = []

    def step(x, y):
        x += y * y
        t = x * y
        if failing:
            raise KeyError(t)
        return t

    fused = eager(step, replay)
    fused(device(0), device(1))
    failing.append(True)
    x, wanted = device(0), host(0) + host(1) * host(1)
    with pytest.raises(KeyError) as caught:
        fused(x, device(1))
    assert_same((x, caught.value.args[0]), (wanted, wanted * host(1)))
    failing.clear()
    assert len(counted(fused, device(0), device(1))[1]) == 1


def test_state_that_is_replaced_is_freed_only_after_its_launches(replay):
    def step(state, x):
        state.a = state.a * x + x
        state.b = state.b * x + state.a

    ours, theirs = (SimpleNamespace(a=make(0), b=make(1)) for make in (device, host))
    fused, pool = eager(functools.partial(step, ours), replay), cp.get_default_memory_pool()
    for seed in range(4):
        _, log = counted(fused, device(seed))
        step(theirs, host(seed))
        assert_same(vars(ours), vars(theirs))
        assert len(log) == (2 if seed else 4)
    gc.collect()
    used = pool.used_bytes()
    fused(device(0))
    assert pool.used_bytes() == used


def test_an_array_that_cannot_be_found_keeps_its_launch_and_its_memory(replay):
    pool = cp.cuda.MemoryPool()

    def batches():
        for seed in range(4):
            with cp.cuda.using_allocator(pool.malloc):
                made = [device(seed)]
            yield made

    def step(x):
        t = next(source).pop() + x
        # The stand-in overwrites what the pool gives back to it.
        pool.free_all_blocks()
        return t * x + x

    source = iter(list(batches()))
    fused = eager(step, replay)
    for seed in range(4):
        got, log = counted(fused, device(9))
        assert_same(got, (host(seed) + host(9)) * host(9) + host(9))
        assert len(log) == (2 if seed else 3)
    assert "whose array kfuse cannot find" in fused.explain()


def test_the_pool_may_be_emptied_during_a_call(replay):
    def emptying(x, y):
        z = (x * y)[::-1] + x
        cp.get_default_memory_pool().free_all_blocks()
        return z * y

    compare(emptying, both, replay)


def test_a_call_fits_in_the_memory_that_the_plain_function_needs():
    def growing(x):
        for size in range(N // 2, 2 * N + 1, N // 2):
            t = x[:size] * x[:size] + x[:size]
        return t

    fused, x = eager(growing), device(0, 2 * N)
    for function in (growing, fused, fused):
        # At the end there are the last `t`, a product and a sum.
        pool = cp.cuda.MemoryPool()
        pool.set_limit(4 * (N * 3 // 2 + 2 * 2 * N))
        with cp.cuda.using_allocator(pool.malloc):
            assert_same(function(x), growing(host(0, 2 * N)))
    assert ", captured" in fused.explain()


def test_a_replay_that_does_not_fit_leaves_the_call_to_the_plain_function():
    runs, size = [], 64 * N

    def growing(x):
        runs.append(None)
        for part in (x[: size // 2], x):
            part += (part * part)[::-1]

    fused, ours, theirs = eager(growing, replay=True), device(0, size), host(0, size)
    for _ in range(3):
        fused(ours)
    assert len(runs) == 2
    pool, ours = cp.cuda.MemoryPool(), device(0, size)
    pool.set_limit(ours.nbytes)
    with cp.cuda.using_allocator(pool.malloc):
        fused(ours)
    assert len(runs) == 3
    growing(theirs)
    assert_same(ours, theirs)


def test_dead_temporaries_that_suit_no_later_one_do_not_pile_up():
    used = []

    def growing(x):
        for size in range(2**16, 2**17, 2**12):
            cp.empty(size, "f4")
            used.append(pool.used_bytes())
        return x * x + x

    fused, pool = eager(growing), cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        for _ in range(2):
            assert_same(fused(device(0)), host(0) * host(0) + host(0))
    assert 0 < max(used) < 2 * 4 * 2**17 + 2**20 + 2**14


def test_without_a_pool(replay):
    with cp.cuda.using_allocator(None):
        compare(lambda x, y: (x + y) * x + y, both, replay, 1)


def test_a_small_result_does_not_hold_a_large_temporary(replay):
    fused, x = eager(lambda x: (x * x + x)[:8] * x[:8], replay), device(0, 16 * N)
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        results = [fused(x) for _ in range(4)]
    assert pool.used_bytes() == 512 * len(results)


def test_the_search_for_arrays_runs_none_of_the_program_s_code():
    class Proxy:
        def __getattribute__(self, name):
            raise RuntimeError(name)

        __dict__ = property(__getattribute__)

    proxy, many = Proxy(), list(range(10**5))
    compare(lambda x, y: (proxy, many, (x + y) * x + y)[2], both, False, 1)
