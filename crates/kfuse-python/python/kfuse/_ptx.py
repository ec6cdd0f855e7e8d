"""Finds the PTX of the modules that CuPy loads.

CuPy goes on loading cubins. When it compiles one, NVRTC is asked for the PTX of the same compile,
which goes into kfuse's disk cache under the cubin's hash. A module that came from CuPy's own cache,
with no PTX in kfuse's, is compiled once more when a capture first meets it.
"""

import functools
import gc
import hashlib
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cupy
from cupy.cuda import compiler

from . import _native

HOOKS = (
    "cuda.compiler._compile_module_with_cache",
    "cuda.compiler._NVRTCProgram.compile",
    "cuda.compiler._DiskKernelCacheBackend.load",
    "cuda.compiler.nvrtc.getPTX",
    "_core.raw._get_raw_module.__wrapped__",
    "ufunc._kernel_memo",
    "ElementwiseKernel._elementwise_kernel_memo",
)


@dataclass
class _Build:
    """What is known of one module. It keeps the module loaded, so that its handle stays its own."""

    module: Any = None
    ptx: str | None = None
    cache_key: bytes | None = None
    again: Callable[[], Any] | None = None
    """Gives another module of the same code."""


class _Local(threading.local):
    build: _Build | None = None


_local = _Local()
_builds: dict[int, _Build] = {}
_retired: list[Any] = []


def ptx_of(handle: int) -> str | None:
    """The PTX of a loaded module, if NVRTC has made it."""
    build = _builds.get(handle)
    if build is None:
        return None
    if build.ptx is None and build.cache_key and (kept := _native.cache_read(build.cache_key)):
        build.ptx = kept.decode()
    if build.ptx is None and (again := build.again):
        try:
            build.ptx = ptx_of(again().ptr)
        except compiler.CompileException:
            # A header has gone since CuPy cached the kernel, which then stays as it is.
            pass
        build.again = None
        _store(build)
    return build.ptx


def install() -> None:
    compile_module = compiler._compile_module_with_cache
    compile_program = compiler._NVRTCProgram.compile
    load = compiler._DiskKernelCacheBackend.load

    def on_module(*args: object, is_again: bool = False, **options: object) -> object:
        outer, build = _local.build, _Build()
        _local.build = build
        try:
            build.module = compile_module(*args, **options)
        finally:
            _local.build = outer
        # A cooperative launch would lose its attribute, so such a kernel counts as having no PTX.
        is_plain = options.get("backend", "nvrtc") == "nvrtc"
        is_plain &= not options.get("enable_cooperative_groups") and not options.get("to_ltoir")
        if is_plain:
            if not is_again:
                # Only the cache's key has `extra_source`.
                options |= {"extra_source": uuid.uuid4().hex, "log_stream": None}
                build.again = functools.partial(on_module, *args, is_again=True, **options)
                _store(build)
            _builds[build.module.ptr] = build
        return build.module

    def on_program(program: object, *args: object, **options: object) -> object:
        result = compile_program(program, *args, **options)
        # CuPy also compiles an empty program, to learn NVRTC's version.
        if (build := _local.build) and vars(program)["src"]:
            ptx = compiler.nvrtc.getPTX(vars(program)["ptr"])
            build.ptx = ptx.decode(errors="replace").rstrip("\0") or None
            build.cache_key = _key(result[0])
        return result

    def on_load(backend: object, name: str) -> object:
        cubin = load(backend, name)
        if cubin and _local.build:
            _local.build.cache_key = _key(cubin)
        return cubin

    compiler._compile_module_with_cache = on_module
    compiler._NVRTCProgram.compile = on_program
    compiler._DiskKernelCacheBackend.load = on_load
    _catch_up()


def _key(cubin: bytes) -> bytes:
    return b"ptx of " + hashlib.sha256(cubin).digest()


def _store(build: _Build) -> None:
    if build.ptx and build.cache_key:
        _native.cache_write(build.cache_key, build.ptx.encode())


def _catch_up() -> None:
    """Deals with the kernels that CuPy has loaded already.

    CuPy forgets those that it generated, and so loads them again. A raw module may hold the
    program's variables, so it stays, and a twin is loaded if its PTX is wanted.
    """
    get_raw = cupy._core.raw._get_raw_module
    closure = {id(it) for scope in gc.get_referents(get_raw) for it in gc.get_referents(scope)}
    for memo in _memos(closure):
        for key, loaded in list(memo.items()):
            match key, loaded:
                case _, cupy.cuda.Function():
                    _retired.append(memo.pop(key, None))
                case (_, (str(), *_) as arguments), cupy.cuda.Module() if id(memo) in closure:
                    again = functools.partial(get_raw.__wrapped__, *arguments)
                    _builds[loaded.ptr] = _Build(loaded, again=again)


def _memos(closure: set[int]) -> Iterator[dict[object, Any]]:
    """The dicts in which CuPy keeps kernels. `closure` has the id of one function's."""
    for it in gc.get_objects():
        if type(it) is cupy.ufunc:
            yield it._kernel_memo
        elif issubclass(type(it), cupy.ElementwiseKernel):
            yield it._elementwise_kernel_memo or {}
        elif type(it) is list and all(type(memo) is dict for memo in it):
            # One list has the memos of all of CuPy's functions.
            yield from it if any(id(memo) in closure for memo in it) else ()
