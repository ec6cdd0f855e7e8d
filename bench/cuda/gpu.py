"""All use of CuPy and PyTorch. Everything goes into one stream, which CUDA's events time.

Importing this opens the first GPU.
"""

from collections.abc import Callable

# PyTorch goes first, since it needs its own versions of the CUDA libraries that both load.
import torch  # type: ignore[import-not-found]

# isort: split
import cupy
from formulas import Formula, Scalars, Tensors
from plans import Arrays, Plan

# Queues some work, and does not wait for it.
Work = Callable[[], object]

# Far more than any L2 cache holds.
COPY_BYTES = 1 << 30

NAME: str = torch.cuda.get_device_name(0)
STREAM = cupy.cuda.Stream()
STREAM.use()
torch.cuda.set_stream(torch.cuda.ExternalStream(STREAM.ptr))
SOURCE, TARGET = cupy.zeros(COPY_BYTES, cupy.uint8), cupy.zeros(COPY_BYTES, cupy.uint8)


def copy() -> None:
    """Reads and writes `COPY_BYTES`."""
    TARGET.data.copy_from_device_async(SOURCE.data, COPY_BYTES, STREAM)


def time(work: Work) -> float:
    """Seconds on the GPU.

    Copies before it evict the caches, and let the host get ahead, so that Python's own time for
    each launch stays out of the figure. If the GPU caught up, it is timed again behind more.
    """
    for copies in (1, 4, 16, 64):
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        for _ in range(copies):
            copy()
        start.record(STREAM)
        work()
        end.record(STREAM)
        was_ahead = not start.done
        end.synchronize()
        if was_ahead:
            break
    return float(cupy.cuda.get_elapsed_time(start, end)) / 1000


def graph(work: Work) -> Work:
    """The same launches as a CUDA Graph."""
    STREAM.begin_capture()
    work()
    captured = STREAM.end_capture()
    return lambda: captured.launch(STREAM)


def compile_formula(formula: Formula, data: Arrays, scalars: Scalars) -> Callable[[], Tensors]:
    tensors = {name: torch.from_numpy(array).cuda() for name, array in data.items()}
    compiled = torch.compile(formula, fullgraph=True, dynamic=False)
    return lambda: compiled(torch, tensors, scalars)


class Buffers:
    """Memory that rival plans share. Each is an allocation, and so aligned as fused code needs."""

    def __init__(self, data: Arrays) -> None:
        self.data = data
        self.memory = {name: cupy.empty(array.shape, array.dtype) for name, array in data.items()}

    def bind(self, plan: Plan) -> Work:
        module = cupy.RawModule(path=str(plan.code))
        calls = []
        for launch in plan.launches:
            args = tuple(self.memory[arg] if isinstance(arg, str) else arg for arg in launch.args)
            calls.append((module.get_function(launch.kernel), launch, args))

        def work() -> None:
            for kernel, launch, args in calls:
                kernel(launch.grid, launch.block, args, shared_mem=launch.shared)

        return work

    def results(self, work: Work, names: list[str]) -> Arrays:
        """Runs `work` once from the initial contents."""
        for name, array in self.data.items():
            self.memory[name].set(array)
        cupy.cuda.runtime.deviceSynchronize()
        work()
        cupy.cuda.runtime.deviceSynchronize()
        return {name: self.memory[name].get() for name in names}
