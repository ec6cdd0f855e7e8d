"""Puts the real CuPy on `crates/cuda-stand-in`. Import this before CuPy.

CuPy opens the driver by its name, which the stand-in has too. It has CUDA's runtime linked into one
of its modules, so the start of each public function there is overwritten with a jump to the
stand-in's. NVRTC is the real one, but a "cubin" is the PTX of the same compile.

The libraries come from `KFUSE_TEST_STAND_IN` and `KFUSE_TEST_EXTENSION`, or else from debug builds.
"""

import ctypes
import importlib.util
import mmap
import os
import re
import subprocess
import sys
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
DRIVER = ctypes.CDLL(os.environ.get("KFUSE_TEST_STAND_IN", TARGET / "debug/libcuda_stand_in.so"))


def take() -> list[tuple[str, int, int]]:
    """The name, stream and device of each command since the last call."""
    text = ctypes.create_string_buffer(1 << 20)
    assert DRIVER.stand_in_take_log(text, ctypes.c_size_t(len(text) - 1)) == 0
    lines = (line.split() for line in text.value.decode().splitlines())
    return [(name, int(stream), int(device)) for name, stream, device in lines]


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def _redirect_runtime() -> None:
    package = importlib.util.find_spec("cupy_backends")
    assert package and package.origin, "CuPy is not installed"
    [path] = Path(package.origin).parent.glob("cuda/api/runtime.*.so")
    listed = subprocess.check_output(["nm", "--defined-only", path], text=True)
    offsets = {
        name: int(at, 16) for at, name in re.findall(r"^(\w+) [tT] (\w+)$", listed, re.MULTILINE)
    }
    base = _address(ctypes.CDLL(path), "PyInit_runtime") - offsets["PyInit_runtime"]
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    for name in filter(re.compile("cuda[A-Z]").match, offsets):
        target = _address(DRIVER, name if hasattr(DRIVER, name) else "stand_in_unsupported")
        # On x86-64: mov rax, target; jmp rax
        jump, start = b"\x48\xb8" + target.to_bytes(8, "little") + b"\xff\xe0", base + offsets[name]
        page = start - start % mmap.PAGESIZE
        access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        assert protect(page, start + len(jump) - page, access) == 0
        ctypes.memmove(start, jump, len(jump))


def _use_the_checkout() -> None:
    path = os.environ.get("KFUSE_TEST_EXTENSION", str(TARGET / "python/debug/lib_native.so"))
    if path == "installed":
        return
    loader = ExtensionFileLoader("kfuse._native", path)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    sys.modules[loader.name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    sys.path.insert(0, str(ROOT / "crates/kfuse-python/python"))
    os.environ.setdefault("KFUSE_COMMAND", str(TARGET / "debug/kfuse"))


# Precompiled CUB has a runtime of its own, which would find no device and launch nothing.
os.environ["CUPY_ACCELERATORS"] = ""
# These are no cubins, so they must stay out of the user's cache.
os.environ["CUPY_CACHE_DIR"] = os.environ.get("KFUSE_TEST_CUPY_CACHE", str(TARGET / "python/cupy"))
_redirect_runtime()
_use_the_checkout()
_nvrtc = importlib.import_module("cupy").cuda.compiler.nvrtc
_nvrtc.getCUBIN = _nvrtc.getPTX
