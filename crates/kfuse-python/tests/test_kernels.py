"""The program's own kernels, those that must stay as they are, and where PTX comes from."""

import cupy as cp
import numpy as np
import pytest
from support import N, assert_same, both, compare, counted, device, eager, host, script

SOURCE = """
extern "C" __global__ void mirror(float *to, const float *from, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) to[i] = from[n - 1 - i];
}
__constant__ float gain;
extern "C" __global__ void amplify(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= gain; }
extern "C" __global__ void staged(float *to, const float *from, int n) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = from[threadIdx.x];
    __syncthreads();
    to[threadIdx.x] = tile[n - 1 - threadIdx.x];
}
struct Span { float *begin, *end; };
__device__ __noinline__ long length(float *begin, float *end) { return end - begin; }
extern "C" __global__ void compared(float *begin, float *end) {
    for (float *at = begin + threadIdx.x; at < end; at += blockDim.x) *at += 1;
}
extern "C" __global__ void measured(Span span) {
    if (threadIdx.x < length(span.begin, span.end)) span.begin[threadIdx.x] += 1;
}
extern "C" __global__ void note(float **table, float *x) { *table = x; }
extern "C" __global__ void follow(float *to, float **table, int n) {
    to[threadIdx.x] = (*table)[n - 1 - threadIdx.x];
}
"""
MODULE = cp.RawModule(code=SOURCE)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A kernel that CuPy has not compiled, as precompiled CUB is."""
    path = tmp_path_factory.mktemp("library") / "library.cubin"
    path.write_bytes(cp.cuda.compiler.compile_using_nvrtc(SOURCE)[0])
    return cp.RawModule(path=str(path)).get_function("mirror")


def around(kernel, **options):
    """Two launches, a kernel that mirrors their result, and three more."""

    def mirrored(x):
        if type(x) is np.ndarray:
            return x[::-1].copy()
        to = cp.empty_like(x)
        kernel((1,), (N,), (to, x, np.int32(N)), **options)
        return to

    return lambda x, y: (mirrored(x * y + x) * y + x) * y


def test_a_raw_kernel_fuses(replay):
    compare(around(MODULE.get_function("mirror")), both, replay, 1)


def test_an_address_that_is_given_as_a_number_stays_the_same(replay):
    def mirrored(x, address):
        to = cp.empty_like(x)
        MODULE.get_function("mirror")((1,), (N,), (to, np.uint64(address), np.int32(N)))
        return to + x

    fused, first = eager(mirrored, replay), device(0)
    for _ in range(3):
        fused(first, first.data.ptr)
    assert_same(fused(device(1), first.data.ptr), host(0)[::-1] + host(1))


@pytest.mark.parametrize("name", ["compared", "measured"])
def test_the_end_of_an_array_is_not_taken_for_the_start_of_the_next(name, replay):
    def step(x, y):
        first, second = x * y, x + y
        if type(x) is np.ndarray:
            return (first + 1) * second
        assert first[N:].data.ptr == second.data.ptr
        span = np.array([first.data.ptr, second.data.ptr], "u8").view("u8,u8")
        MODULE.get_function(name)((1,), (N,), (first, first[N:]) if name == "compared" else (span,))
        return first * second

    fused, inputs = eager(step, replay), (device(0), device(1))
    for _ in range(3):
        # The arrays are neighbours when they come from one block.
        pool = cp.cuda.MemoryPool()
        pool.malloc(16 * N)
        with cp.cuda.using_allocator(pool.malloc):
            assert_same(fused(*inputs), step(host(0), host(1)))
    assert "pointer to an array's end" in fused.explain()


def test_an_elementwise_kernel_fuses(replay):
    larger = cp.ElementwiseKernel("T a, T b", "T c", "c = a > b ? a : b", "larger")
    maximum = {np.ndarray: np.maximum, cp.ndarray: larger}
    compare(lambda x, y: maximum[type(x)](x * y, y) + x, both, replay, 1)


def test_a_kernel_without_ptx_stays_between_fused_ones(library, replay):
    fused = compare(around(library), both, replay, 3, is_replayed=False)
    assert counted(fused, device(0), device(1))[1] == ["fused_0", "mirror", "fused_0"]
    assert "`mirror` has no PTX" in fused.explain()


def test_a_kernel_with_dynamic_shared_memory_stays():
    staged = around(MODULE.get_function("staged"), shared_mem=4 * N)
    assert "dynamic shared memory" in compare(staged, both, False, 3).explain()


def test_a_cooperative_launch_stays_one(replay):
    kernel = cp.RawKernel(SOURCE, "mirror", enable_cooperative_groups=True)
    fused = compare(around(kernel), both, replay, 6, is_replayed=False)
    assert "mirror:cooperative" in counted(fused, device(0), device(1))[1]


def test_a_kernel_sees_the_variables_of_its_own_module(replay):
    def amplified(x, y):
        t = x * y + x
        MODULE.get_function("amplify")((1,), (N,), (t,))
        return t

    fused, gain = eager(amplified, replay), cp.ndarray(1, "f4", MODULE.get_global("gain"))
    for value in (2, 3, 4, 5):
        gain.set(np.array([value], "f4"))
        assert_same(fused(device(0), device(1)), (host(0) * host(1) + host(0)) * value)
    assert "uses the variable `gain`" in fused.explain()


def test_a_kernel_that_follows_pointers_finds_every_array_stored():
    def indirect(to, x, n):
        table = cp.empty(1, "u8")
        MODULE.get_function("note")((1,), (1,), (table, x))
        MODULE.get_function("follow")((1,), (N,), (to, table, n))

    fused = compare(around(lambda grid, block, args: indirect(*args)), both, False)
    assert counted(fused, device(0), device(1))[1][-2:] == ["follow", "fused_0"]


def test_kernels_from_before_the_import_and_from_cupy_s_cache_fuse(tmp_path):
    text = f"""
        import cupy as cp, numpy as np, driver
        module = cp.RawModule(code={SOURCE!r})
        mirror, gain = module.get_function("mirror"), module.get_global("gain")
        larger = cp.ElementwiseKernel("T a, T b", "T c", "c = a > b ? a : b", "larger")

        def step(x):
            to = cp.empty_like(x)
            mirror((1,), (256,), (to, x, np.int32(256)))
            return larger(to * x, x)

        x = cp.asarray(np.linspace(0, 2, 256, dtype="f4"))
        wanted = step(x).get()
        import kfuse
        fused = kfuse.jit(step, eager=True)
        for _ in range(2):
            driver.take_log()
            assert (fused(x).get() == wanted).all()
        assert module.get_global("gain").ptr == gain.ptr
        print(len(driver.take_log()))
    """
    assert script(tmp_path, text, KFUSE_CACHE="off") == "1\n"


def test_a_cupy_that_lacks_a_hook_runs_plainly_with_a_warning(tmp_path):
    text = """
        import warnings, cupy as cp, kfuse
        del cp.cuda.Event.__del__
        with warnings.catch_warnings(record=True) as caught:
            fused = kfuse.jit(lambda x: x + 1)
            print([fused(1) for _ in range(3)], [it.category.__name__ for it in caught])
        print(caught[0].message)
    """
    first, second = script(tmp_path, text).splitlines()
    assert first == "[2, 2, 2] ['FallbackWarning']"
    assert second.endswith("has no `cupy.cuda.Event.__del__`")
