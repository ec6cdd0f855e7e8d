"""Has NVRTC turn a .cu file into a .ptx file beside it. It needs no GPU.

pip install nvidia-cuda-nvrtc-cu12==12.9.86
python compile.py kernels.cu [OPTION...]

With CUDA's toolkit, `nvcc -arch=sm_90 -ptx kernels.cu` does the same.
"""

import ctypes
import sys
import sysconfig
from pathlib import Path

LIBRARY = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"


def compile_to_ptx(source: Path, *options: str) -> bytes:
    nvrtc, program = ctypes.CDLL(str(LIBRARY)), ctypes.c_void_p()

    def fetch(part: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{part}")(program, text)
        return text.value

    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    if nvrtc.nvrtcCompileProgram(program, len(options), words):
        sys.exit(fetch("ProgramLog").decode())
    return fetch("PTX")


if __name__ == "__main__":
    kernels = Path(sys.argv[1])
    ptx = compile_to_ptx(kernels, "-arch=compute_90", *sys.argv[2:])
    kernels.with_suffix(".ptx").write_bytes(ptx)
