"""Arguments and results: views, overlap, updates in place, and containers."""

from collections import namedtuple

import cupy as cp
import numpy as np
import pytest
from support import N, assert_same, both, compare, counted, device, eager, host

Pair = namedtuple("Pair", "first second")


def formula(x, y):
    return (x + y) * x + y


def update(x, y):
    x += y * y
    x *= y


def test_each_call_gives_new_arrays_that_own_their_memory(replay):
    fused = compare(formula, both, replay, 1)
    result = fused(device(0), device(1))
    assert result.base is None and result.flags.c_contiguous
    assert type(result.data.mem) is cp.cuda.memory.PooledMemory


def test_an_update_in_place(replay):
    compare(update, both, replay, 1)


def test_results_may_be_views_of_arguments_and_of_each_other(replay):
    def views(x, y):
        z = formula(x, y)
        return x, x[3:], y[::-2], z[5:9], z.reshape(16, 16).T, z, z, z[:0]

    fused = compare(views, both, replay, 1)
    x, y = device(0), device(1)
    same, tail, backwards, part, _, z, again, _ = fused(x, y)
    assert same is x and again is z
    assert (tail.data.ptr, backwards.data.ptr) == (x.data.ptr + 12, y.data.ptr + 4 * (N - 1))
    assert tail.data.mem is x.data.mem and part.data.mem is z.data.mem


def test_an_empty_view_keeps_its_strides(replay):
    fused, x = eager(lambda x: x[:0, ::-2], replay), device(0, (16, 16))
    assert [fused(x).strides for _ in range(3)] == [x[:0, ::-2].strides] * 3


def test_a_view_keeps_its_temporary(replay):
    compare(lambda x, y: formula(x, y)[7:], both, replay, 1)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda x, y: (x, x),
        lambda x, y: (x[1:], x[:-1]),
        lambda x, y: (x[::2], x[1::2]),
        lambda x, y: (x, x[::-1]),
    ],
    ids=["same", "shifted", "interleaved", "reversed"],
)
def test_arguments_that_overlap(arguments, replay):
    compare(update, arguments, replay)


def test_a_trace_is_only_for_its_own_overlap_and_alignment():
    fused = eager(update, replay=True)
    for first, second in [(0, 128), (0, 64), (0, 0), (1, 129), (0, 128)]:
        for seed in range(3):
            ours, theirs = device(seed, 512), host(seed, 512)
            for x, function in ((ours, fused), (theirs, update)):
                function(x[first : first + 128], x[second : second + 128])
            assert_same(ours, theirs)


def test_the_rows_of_one_array_share_their_fused_code(replay):
    fused, ours, theirs = eager(formula, replay), device(0, (6, N)), host(0, (6, N))
    for row in range(5):
        got, log = counted(fused, ours[row], ours[row + 1])
        assert_same(got, formula(theirs[row], theirs[row + 1]))
        assert len(log) == (1 if row else 3)


def test_nested_containers(replay):
    def nested(state, pair):
        z = formula(state["x"][0], pair.second)
        return {"z": [z, (None, 2.5, "text")], "pair": Pair(z, pair.first), "state": state}

    fused = compare(nested, lambda x, y: ({"x": [x]}, Pair(7, y)), replay, 1)
    state = {"x": [device(0)]}
    assert fused(state, Pair(7, device(1)))["state"] is state


def test_keywords(replay):
    fused = eager(formula, replay)
    for seed in range(3):
        assert_same(fused(x=device(seed), y=device(9)), formula(host(seed), host(9)))
        assert_same(fused(y=device(seed), x=device(9)), formula(host(9), host(seed)))


def test_numbers_that_change_are_followed_and_still_fuse(replay):
    def scaled(x, rate, steps):
        for _ in range(steps):
            x = x * rate + x
        return x

    fused = eager(scaled, replay)
    fused(device(0), 1.0, 1)
    for rate, steps in [(0.5, 1)] * 3 + [(0.25, 1), (-0.0, 1), (0.5, 2), (0.5, 2), (0.5, 1)]:
        got, log = counted(fused, device(0), rate, steps)
        assert_same(got, scaled(host(0), rate, steps))
        assert len(log) == 1


def test_fills_and_copies_fuse(replay):
    def moves(x, y):
        total = (cp if type(x) is cp.ndarray else np).zeros_like(x)
        total += x
        z = y.copy()
        z *= total
        return z

    compare(moves, both, replay, 1)


def test_a_single_launch_and_none(replay):
    compare(lambda x, y: x + y, both, replay, 1)
    compare(lambda x, y: x[2:], both, replay, 0)
    compare(formula, lambda x, y: (x[:0], y[:0]), replay, 0)


def test_a_temporary_that_stays_in_memory_shares_it_with_nothing_in_use(replay):
    # Each mirror image needs another group's results, and the pool gives the arrays two addresses.
    def mirrors(x, y):
        for _ in range(3):
            x = x * y
            x = x[::-1] + x
        return x

    fused = compare(mirrors, both, replay)
    _, log = counted(fused, device(0), device(1))
    assert len(log) < 6 and all(it.startswith("fused") for it in log), fused.explain()


def test_a_list_that_the_function_changes_is_not_replayed():
    def step(state, y):
        state[0] = formula(state[0], y)
        return state[0], state

    fused = compare(step, lambda x, y: ([x], y), True, 1, is_replayed=False)
    assert "changes a list or dict" in fused.explain()


def test_an_array_that_takes_the_place_and_the_address_of_an_argument_is_new_at_each_call():
    def step(state, x):
        state[0] = None
        state[0] = x * x
        return state[0][:]

    fused, pool, inputs = eager(step, replay=True), cp.cuda.MemoryPool(), [device(0), device(1)]
    with cp.cuda.using_allocator(pool.malloc):
        state = [cp.empty(N, "f4")]
        for _ in range(3):
            fused(state, inputs[0])
        earlier = state[0]
        fused(state, inputs[1])
    assert_same([earlier, *state], [host(seed) * host(seed) for seed in (0, 1)])


def test_numbers_that_are_equal_but_not_the_same_have_their_own_traces():
    runs, x = [], device(0)

    def echo(x, number):
        runs.append(None)
        return x[1:], number

    fused = eager(echo, replay=True)
    for _ in range(3):
        runs.clear()
        # Some are new objects in each round.
        zeros = (0, False, 0.0, -0.0, complex(0.0), complex(-0.0), np.float32(0), np.float64(0))
        for number in (*zeros, 1, True, 1.0, float("nan")):
            assert repr(fused(x, number)[1]) == repr(number)
    assert not runs


def test_a_trace_is_only_for_its_own_byte_order():
    fused = eager(lambda x: x[1:], replay=True)
    for dtype in ["<f4"] * 3 + [">f4"] * 3:
        assert fused(device(0).view(dtype)).dtype == dtype


def test_the_base_of_an_argument_is_not_taken_for_the_argument(replay):
    def gather(x, y, places):
        y += y
        return x.base[places]

    fused, places = eager(gather, replay), np.arange(8 * N, 16 * N)[::-1].copy()
    for seed in range(3):
        ours, theirs = device(seed, 16 * N), host(seed, 16 * N)
        got, log = counted(fused, ours[: 8 * N], ours[8 * N :], cp.asarray(places))
        assert_same(got, gather(theirs[: 8 * N], theirs[8 * N :], places))
        # One launch would race on a GPU, though not where blocks run in turn.
        assert len(log) == 2


def test_an_argument_or_result_of_another_class_is_not_replayed():
    fused = compare(
        lambda x, y, _: formula(x, y), lambda x, y: (x, y, set()), True, 1, is_replayed=False
    )
    assert "takes a `set`" in fused.explain()
    fused = compare(lambda x, y: (formula(x, y), {1}), both, True, 1, is_replayed=False)
    assert "returns a `set`" in fused.explain()


def test_a_list_that_holds_itself(replay):
    ring = []
    ring += [ring, ring]
    compare(lambda x, y, _: formula(x, y), lambda x, y: (x, y, ring), replay, 1, is_replayed=False)


@pytest.mark.parametrize("dtype", ["f2", "f8", "i8", "c8"])
def test_other_types(dtype):
    def scaled(x, number):
        return x * number + x

    fused = eager(scaled, replay=True)
    # The large integer is none of the call's addresses, though it could be one.
    for number in {"i8": [3, 2**40], "c8": [2j, 1 + 4j]}.get(dtype, [0.5, 4.0]):
        for seed in range(3):
            x = (8 * host(seed)).astype("i2").astype(dtype)
            got, log = counted(fused, cp.asarray(x), number)
            assert_same(got, scaled(x, number))
        assert len(log) == (2 if number == 2**40 else 1), fused.explain()
