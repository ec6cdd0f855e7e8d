"""Runs a CuPy function under a stream capture.

The program's stream stays the current one as far as Python can tell, but CuPy launches on the
capturing stream. Whatever could notice that the launches are held back takes a stream's or an
event's handle from its object: a copy to the host, a wait, a launch on another stream. So `ptr` of
those classes is watched. Reading it ends the capture and makes the launches, and the rest of the
function runs plainly.

cuBLAS and its kin ask the driver, and raise an exception. Only then must the function run again.
"""

import functools
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, NamedTuple

import cupy

from . import _command, _native, _ptx

_HOOKS = (
    *_ptx.HOOKS,
    "cuda.stream._BaseStream.use",
    "cuda.Event.__del__",
    "cuda.Stream.__del__",
    "cuda.memory._set_thread_local_allocator",
    "ndarray.__cuda_array_interface__",
    "ndarray._c_contiguous",
    "ndarray._init",
    "ndarray._shape",
    "ndarray._strides",
    "_core.core._ndarray_base",
)
_REFUSAL = re.compile("(is|was) capturing|stream.?capture|inside `using_allocator`", re.IGNORECASE)
_UNIT = 512
_LIBRARIES = {"contextlib", "cupy", "cupy_backends", "cupyx", "kfuse", "numpy"}


class Hindrance(NamedTuple):
    """Why a function cannot be captured, and where."""

    why: str
    file: str
    line: int


class _Local(threading.local):
    capture: "Capture | None" = None
    """It is `None` while kfuse's own code runs."""
    handle: int | None = None
    """What every stream claims as its own."""


local = _Local()


def _lacking() -> str | None:
    for path in _HOOKS:
        try:
            functools.reduce(getattr, path.split("."), cupy)
        except AttributeError:
            return f"CuPy {cupy.__version__} has no `cupy.{path}`"
    if "ptr" not in getattr(cupy.cuda.Stream.null, "__dict__", ()):
        return f"CuPy {cupy.__version__} keeps a stream's handle elsewhere"
    return "kfuse captures only CUDA's streams" if cupy.cuda.runtime.is_hip else None


def _install() -> None:
    def get(it: object) -> object:
        if local.capture:
            local.capture.interrupt("it copies to or from the host, or uses a stream or an event")
        return local.handle or vars(it)["ptr"]

    def put(it: object, handle: int) -> None:
        vars(it)["ptr"] = handle

    def interrupting(function: Callable[..., object], why: str) -> Callable[..., object]:
        @functools.wraps(function)
        def watched(*args: object, **keywords: object) -> object:
            if local.capture:
                local.capture.interrupt(why)
            return function(*args, **keywords)

        return watched

    def unwatched(finalize: Callable[[object], None]) -> Callable[[object], None]:
        # At the exit a finalizer can outlive the module's globals.
        def finalizer(it: object, local: _Local = local) -> None:
            saved, local.capture, local.handle = (local.capture, local.handle), None, None
            try:
                finalize(it)
            finally:
                local.capture, local.handle = saved

        return finalizer

    exporting = functools.partial(interrupting, why="it gives an array to another library")
    interface = cupy.ndarray.__cuda_array_interface__
    cupy.ndarray.__cuda_array_interface__ = property(exporting(interface.__get__))
    for name in ("__dlpack__", "toDlpack"):
        if method := getattr(cupy.ndarray, name, None):
            setattr(cupy.ndarray, name, exporting(method))
    # Another allocator's memory would be freed before the launches that use it are made.
    memory = cupy.cuda.memory
    memory._set_thread_local_allocator = interrupting(
        memory._set_thread_local_allocator, "it chooses an allocator"
    )
    cupy.cuda.stream._BaseStream.ptr = cupy.cuda.Event.ptr = property(get, put)
    for kind in (cupy.cuda.Stream, cupy.cuda.Event):
        kind.__del__ = unwatched(kind.__del__)
    _ptx.install()


class Watch(cupy.cuda.MemoryHook):  # type: ignore[misc]
    """Notes which allocations of a plain call outlive it."""

    name = "kfuse"

    def __init__(self) -> None:
        self.history: list[tuple[int, bool]] = []
        self._numbers: dict[int, int] = {}

    def run(self, call: Callable[[], object]) -> object:
        try:
            _native.set_inside(True)
            with self:
                return call()
        finally:
            _native.set_inside(False)

    def malloc_postprocess(self, *, size: int, mem_ptr: int, **_: int) -> None:
        if mem_ptr:
            self._numbers[mem_ptr] = len(self.history)
            self.history.append((size, True))

    def free_preprocess(self, *, mem_ptr: int, **_: int) -> None:
        if (number := self._numbers.pop(mem_ptr, None)) is not None:
            self.history[number] = (self.history[number][0], False)


class Capture(cupy.cuda.MemoryHook):  # type: ignore[misc]
    """One captured call. Its `recording` holds memory until it is closed."""

    name = "kfuse"

    def __init__(self, arrays: list[Any], expected: list[tuple[int, bool]], eager: bool) -> None:
        self._stream, self._device = cupy.cuda.get_current_stream(), cupy.cuda.Device()
        self._allocator = cupy.cuda.get_allocator()
        self._is_capturing = False
        self.recording = _native.Recording(
            self._stream.ptr, arrays, expected, _ptx.ptx_of, _command.BUNDLED, eager
        )
        self.hindrance: Hindrance | None = None
        self.has_failed = False
        """Whether the function did not get to its end for being captured."""

    def run(self, call: Callable[[], object], start: Hindrance) -> object:
        """`start` stands for the place of a failure that the function has hidden."""
        try:
            _native.set_inside(True)
            with self, cupy.cuda.using_allocator(self._allocate):
                self.recording.begin()
                self._is_capturing = True
                self._redirect(self.recording.capture_stream)
                try:
                    local.capture = self
                    return self._run(call, start)
                finally:
                    local.capture = None
        finally:
            _native.set_inside(False)
            if self._is_capturing:
                self._leave()

    def _run(self, call: Callable[[], object], start: Hindrance) -> object:
        try:
            result = call()
        except BaseException as error:
            if not self._is_capturing:
                raise
            if self.recording.is_intact() and not _is_refusal(error):
                # The plain function would have made these launches before it raised.
                self._finish(fuses=False)
                raise
            if not isinstance(error, Exception):
                raise
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            self.hindrance = _hindrance(f"CuPy says: {error}", frames)
            del frames
        else:
            if not self._is_capturing:
                return result
            if self.recording.is_intact():
                self._finish(fuses=True)
                return result
            self.hindrance = start
            del result
        self._leave()
        self.has_failed = True
        return None

    def interrupt(self, why: str) -> None:
        """Makes the launches so far, and lets the function go on plainly."""
        if not self.recording.is_intact():
            raise _native.Error("a wait for the device has invalidated the capture")
        self.hindrance = _hindrance(why, traceback.walk_stack(sys._getframe()))
        self._finish(fuses=False)
        # The caller may have taken the capturing stream's handle already.
        self.recording.synchronize()

    def free_preprocess(self, *, mem_ptr: int, mem_size: int, **_: int) -> None:
        """The pool is about to get back an array that the recording does not know."""
        if local.capture is self and self.recording.is_intact():
            try:
                local.capture = None
                if self.recording.uses(mem_ptr, mem_size):
                    self._flush()
            finally:
                local.capture = self

    def _allocate(self, size: int) -> object:
        recording = self.recording
        if local.capture is self and not recording.is_on_device():
            self.interrupt("it uses another device")
        if local.capture is not self or not size:
            return self._allocator(size)
        local.capture = None
        try:
            if recording.sweep():
                self._flush()
            if (pointer := recording.reuse(size, is_short=False)) is not None:
                return pointer
            if recording.is_wasteful(size):
                self._flush()
            try:
                pointer = self._allocate_anew(size)
            except MemoryError:
                if (pointer := recording.reuse(size, is_short=True)) is not None:
                    return pointer
                self._flush()
                pointer = self._allocate_anew(size)
            return recording.adopt(pointer, size)
        finally:
            local.capture = self

    def _allocate_anew(self, size: int) -> object:
        """The pool sorts its memory by stream, so the program's must be the current one."""
        try:
            self._stream.use()
            return self._allocator(-(-size // _UNIT) * _UNIT)
        finally:
            self._redirect(self.recording.capture_stream)

    def _flush(self) -> None:
        try:
            self.recording.flush(True)
        finally:
            self.recording.begin()

    def _finish(self, fuses: bool) -> None:
        self._leave()
        self.recording.flush(fuses)

    def _redirect(self, handle: int) -> None:
        try:
            local.handle = handle
            self._stream.use()
        finally:
            local.handle = None

    def _leave(self) -> None:
        local.capture = None
        with self._device:
            self._stream.use()
        self._is_capturing = False


def is_elsewhere(arrays: Iterable[Any]) -> bool:
    """Whether an array is on another device, whose work on it would overtake a capture unseen."""
    device = cupy.cuda.runtime.getDevice()
    return any(it.data.device_id != device for it in arrays if it.size)


def _is_refusal(error: BaseException) -> bool:
    """Whether CuPy has raised this, or what led to it, because of the capture."""
    chain: list[BaseException | None] = [error]
    for it in chain:
        if it is not None and (cause := it.__cause__ or it.__context__) not in chain:
            chain.append(cause)
    return any(
        isinstance(it, RuntimeError | ValueError) and _REFUSAL.search(str(it)) for it in chain
    )


def _hindrance(why: str, frames: Iterable[tuple[FrameType, int]]) -> Hindrance:
    """`frames` start with the innermost."""
    for frame, line in frames:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
            return Hindrance(why, frame.f_code.co_filename, line)
    return Hindrance(why, "<unknown>", 0)


LACKING = _lacking()
"""Why this CuPy cannot be captured, if it cannot."""
if LACKING is None:
    _install()
