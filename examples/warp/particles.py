"""Three Warp kernels, and the script that saves their PTX beside this file. It needs no GPU.

pip install warp-lang==1.20.1
python particles.py
"""

import tempfile
from pathlib import Path

import warp as wp  # type: ignore[import-not-found]


def pull(force: wp.array[wp.vec3], position: wp.array[wp.vec3], stiffness: float) -> None:
    i = wp.tid()
    force[i] = -stiffness * position[i] * (1.0 + wp.length(position[i]))


def kick(velocity: wp.array[wp.vec3], force: wp.array[wp.vec3], dt: float) -> None:
    i = wp.tid()
    velocity[i] = velocity[i] + force[i] * dt


def drift(position: wp.array[wp.vec3], velocity: wp.array[wp.vec3], dt: float) -> None:
    i = wp.tid()
    position[i] = position[i] + velocity[i] * dt


if __name__ == "__main__":
    wp.set_module_options({"enable_backward": False, "strip_hash": True})
    (module,) = {wp.kernel(kernel).module for kernel in (pull, kick, drift)}
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module(module, arch=90, module_dir=folder, use_ptx=True, strip_hash=True)
        (ptx,) = Path(folder).glob("*.ptx")
        Path(__file__).with_name("kernels.ptx").write_bytes(ptx.read_bytes())
