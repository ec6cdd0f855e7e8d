"""The decorator, and its choice for each call: plain, captured or replayed."""

import functools
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from . import _command, _native

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")
_R = TypeVar("_R")

_MOST_OUTLINES = 256
_LONGEST_PAUSE = 1024
_LONGEST_PAUSE_WHILE_COMPILING = 64


class FallbackWarning(RuntimeWarning):
    """A decorated function runs plainly from now on."""


@dataclass
class _Outline:
    """The calls whose arguments have the same structure, shapes and types."""

    history: list[tuple[int, bool]]
    contest: _native.Contest = field(default_factory=_native.Contest)
    reaches: bool = True
    """Whether the function may use arrays other than its arguments."""
    is_ready: bool = False
    """Whether the last capture ran fused."""
    pause: int = 0
    """A capture with nothing to fuse only costs time, so ever more plain calls follow it."""


class Jitted(_native.Dispatcher, Generic[_P, _R]):
    """A function that `jit` has wrapped."""

    __wrapped__: Callable[_P, _R]

    def __new__(cls, function: Callable[_P, _R], replay: bool, eager: bool | None) -> Self:
        eager = _native.switch("KFUSE_EAGER") if eager is None else eager
        return super().__new__(cls, replay, bool(eager))

    def __init__(self, function: Callable[_P, _R], replay: bool, eager: bool | None) -> None:
        if not callable(function):
            raise TypeError(f"kfuse.jit takes a function, not a `{type(function).__name__}`")
        try:
            from . import _capture
        except ImportError as error:
            raise _native.Error(f"kfuse.jit needs CuPy: {error}") from error
        functools.update_wrapper(self, function, updated=())
        self._name = getattr(function, "__qualname__", type(function).__name__)
        self._outlines: dict[bytes, _Outline] = {}
        self._lock = threading.Lock()
        self._plain_because: str | None = None
        self._latest: tuple[_Outline, _native.Tally, str] | None = None
        self._unfit: str | None = None
        if _native.switch("KFUSE_FUSION") is False:
            self._run_plainly("KFUSE_FUSION is off")
        elif _capture.LACKING:
            self._give_up(*self._at_start(_capture.LACKING))
        else:
            _command.find()

    if TYPE_CHECKING:

        def __call__(self, /, *args: _P.args, **keywords: _P.kwargs) -> _R: ...

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: "Jitted[Concatenate[Any, _Q], _R]", instance: object, owner: type | None = None
    ) -> "Jitted[_Q, _R]": ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str:
        """It is pickled by name, as a function is."""
        return self._name

    def explain(self) -> str:
        """What became of the launches of the last captured call, and why."""
        if self._plain_because:
            return f"{self._name} runs plainly: {self._plain_because}"
        if self._latest is None:
            return f"{self._name} has not been captured yet: the first call of a kind runs plainly"
        outline, tally, mode = self._latest
        verdict = self._verdict if mode == "replayed" else outline.contest.verdict
        notes = [*dict.fromkeys(tally["why"]), verdict]
        if tally["is_compiling"]:
            notes.append("its fused form is being compiled")
        if self._unfit:
            notes.append(f"it is not replayed, since it {self._unfit}")
        heading = f"{self._name}: {tally['before']} launches -> {tally['after']}, {mode}"
        return "\n  - ".join([heading, *filter(None, notes)])

    def _choose(
        self, call: _native.Call, args: tuple[Any, ...], keywords: dict[str, Any], stream: int
    ) -> object:
        from . import _capture

        plain = functools.partial(self.__wrapped__, *args, **keywords)
        outline = self._outlines.get(call.outline)
        if outline is None:
            # CuPy compiles its kernels in this call, and the function fills its own caches.
            watch = _capture.Watch()
            result = watch.run(plain)
            with self._lock:
                if len(self._outlines) >= _MOST_OUTLINES:
                    del self._outlines[next(iter(self._outlines))]
                self._outlines[call.outline] = _Outline(watch.history)
            return result
        try:
            captures, lap = _native.can_capture(stream), None
        except _native.Error as error:
            self._give_up(*self._at_start(str(error)))
            captures, lap = False, None
        if captures and outline.is_ready and not self._is_eager and not call.wants_trace:
            captures, lap = outline.contest.next(stream)
            if outline.contest.has_lost:
                self._pause(call.outline, None)
        result = self._capture(call, outline, args, keywords) if captures else plain()
        if lap and outline.is_ready:
            outline.contest.finish(lap)
        return result

    def _capture(
        self, call: _native.Call, outline: _Outline, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> object:
        from . import _capture, _reach

        plain = functools.partial(self.__wrapped__, *args, **keywords)
        given, objects = _reach.arguments([*args, *keywords.values()])
        # Two parts of one allocation are apart only if no other array joins them.
        has_parts = len({id(it.data.mem) for it in given}) < len(given)
        reaches = outline.reaches or call.wants_trace or has_parts
        others = _reach.arrays([self.__wrapped__, *objects], given) if reaches else []
        if _capture.is_elsewhere(given + others):
            del given, objects, others
            self._give_up(*self._at_start("it can reach an array on another device"))
            return plain()
        extents = _native.extents(others)
        capture = _capture.Capture(given + others, outline.history, self._is_eager)
        # An array that the function lets go of must be seen to die.
        del given, objects, others
        recording, mode = capture.recording, "captured"
        try:
            start = _capture.Hindrance(*self._at_start("it waits for the device"))
            result = capture.run(plain, start)
            can_rerun = capture.has_failed and recording.take_back()
            if call.wants_trace and not capture.hindrance:
                arguments = (args, keywords)
                traced, self._unfit = self._trace(call, recording, arguments, extents, result)
                mode = "replayed" if traced else mode
        finally:
            recording.close()

        if capture.hindrance:
            why, file, line = capture.hindrance
            if capture.has_failed and not can_rerun:
                self._run_plainly(f"{file}:{line}: {why}")
                raise _native.Error(
                    f"{self._name} cannot be captured, and has changed too much to run again "
                    f"({self._plain_because}). This call stopped there; later calls run plainly"
                )
            self._give_up(why, file, line)
            return plain() if capture.has_failed else result

        tally = recording.tally
        outline.history = recording.history
        outline.reaches = bool(extents) or tally["has_strays"]
        outline.is_ready = tally["is_fused"] and not tally["is_compiling"]
        rests = not outline.is_ready and not self._is_eager
        longest = _LONGEST_PAUSE_WHILE_COMPILING if tally["is_compiling"] else _LONGEST_PAUSE
        outline.pause = min(2 * outline.pause + 1, longest) if rests else 0
        self._pause(call.outline, outline.pause)
        if call.stranger:
            self._unfit = f"takes a `{call.stranger}`, which is no plain value"
        self._latest = (outline, tally, mode)
        return result

    def _at_start(self, why: str) -> tuple[str, str, int]:
        code = getattr(self.__wrapped__, "__code__", None)
        return (why, code.co_filename, code.co_firstlineno) if code else (why, "<unknown>", 0)

    def _run_plainly(self, because: str) -> bool:
        """Gives whether that is new."""
        with self._lock:
            is_new, self._plain_because = not self._plain_because, because
        self._retire()
        return is_new

    def _give_up(self, why: str, file: str, line: int) -> None:
        if self._run_plainly(f"{file}:{line}: {why}"):
            message = f"{self._name} cannot be captured, and runs plainly: {why}"
            warnings.warn_explicit(message, FallbackWarning, file, line)


@overload
def jit(
    function: Callable[_P, _R], /, *, replay: bool = False, eager: bool | None = None
) -> Jitted[_P, _R]: ...
@overload
def jit(
    *, replay: bool = False, eager: bool | None = None
) -> Callable[[Callable[_P, _R]], Jitted[_P, _R]]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    replay: bool = False,
    eager: bool | None = None,
) -> object:
    """Fuses the kernels that a CuPy function launches.

    By default its Python runs at every call. `replay` promises that the Python depends only on the
    arguments, so that later calls need only launch. `eager` waits for each compile, and never
    checks that the fused form is faster; its default is `KFUSE_EAGER`.
    """
    if function is None:
        return functools.partial(jit, replay=replay, eager=eager)
    return Jitted(function, replay, eager)


def generate_reductions() -> None:
    """Makes CuPy generate the kernels of `sum`, `max`, `mean` and the like, so that they can fuse.

    It holds for the whole process, and changes the order in which a sum's terms are added.
    """
    import cupy

    cupy._core.set_routine_accelerators([])
    cupy._core.set_reduction_accelerators(["cub"])
