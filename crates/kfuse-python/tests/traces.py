"""Makes launches that were recorded on a GPU once more, on the stand-in and under `kfuse.jit`.

    python traces.py FOLDER [NAME...]

FOLDER has an `expect.toml` with the most launches of each trace, and a folder for each. There
`trace.json` has the arguments, the pool's allocations and frees, and the graph's nodes with their
PTX and raw bytes. With an `arrays.npz` and PTX for every node, the results are compared too.
"""

import ctypes
import json
import sys
import tomllib
from pathlib import Path

import stand_in

# isort: split
import cupy as cp
import numpy as np

import kfuse
from kfuse import _capture, _ptx

# It takes the place of a kernel that came with no PTX.
NOTHING = b".version 8.0 .target sm_90 .address_size 64 .visible .entry opaque() { ret; }"


def load(folder, node):
    module = cp.cuda.Module()
    if "ptx" not in node:
        module.load(NOTHING)
        return module.get_function("opaque")
    ptx = (folder / node["ptx"]).read_text()
    module.load(ptx.encode())
    _ptx._builds[module.ptr] = _ptx._Build(module, ptx)
    return module.get_function(node["name"])


def as_function(folder, trace):
    kernels = [load(folder, it) if it["kind"] == "kernel" else None for it in trace["nodes"]]

    def function(*arrays):
        given = zip(trace["inputs"].values(), arrays, strict=True)
        alive = {it["address"]: (it["bytes"], array.data) for it, array in given}

        def moved(address):
            inside = ((address - at, it) for at, it in alive.items())
            return next((it[1] + offset for offset, it in inside if 0 <= offset < it[0]), address)

        for number, node in enumerate([*trace["nodes"], None]):
            for event in (it for it in trace["memory"] if it["nodes_before"] == number):
                if event["op"] == "alloc":
                    alive[event["address"]] = (event["size"], cp.cuda.alloc(event["size"]))
                else:
                    del alive[event["address"]]
            if node:
                submit(node, kernels[number], moved)
        outputs = trace["outputs"].values()
        return [
            cp.ndarray(it["shape"], it["dtype"], moved(it["address"]), it["strides"])
            for it in outputs
        ]

    return function


def submit(node, kernel, moved):
    if node["kind"] == "memcpy":
        return moved(node["dst"]).copy_from_device_async(moved(node["src"]), node["bytes"])
    if node["kind"] == "memset":
        return moved(node["dst"]).memset_async(node["value"], node["count"] * node["element"])
    buffers = []
    for parameter in node["params"] if "ptx" in node else []:
        raw = bytearray.fromhex(parameter["hex"])
        for at in range(0, len(raw) - 7, 8):
            word = int(moved(int.from_bytes(raw[at : at + 8], "little")))
            raw[at : at + 8] = word.to_bytes(8, "little")
        buffers.append(ctypes.create_string_buffer(bytes(raw)))
    arguments = [cp.cuda.function.CPointer(ctypes.addressof(it)) for it in buffers]
    kernel(tuple(node["grid"]), tuple(node["block"]), arguments, node["shared"])


def check(folder, most):
    trace = json.loads((folder / "trace.json").read_text())
    has_ptx = all("ptx" in it for it in trace["nodes"] if it["kind"] == "kernel")
    arrays = (
        np.load(folder / "arrays.npz") if has_ptx and (folder / "arrays.npz").exists() else None
    )
    stand_in.DRIVER.stand_in_set_idle(arrays is None)
    given = [
        cp.empty(it["shape"], it["dtype"]) if arrays is None else cp.asarray(arrays[f"in_{name}"])
        for name, it in trace["inputs"].items()
    ]
    fused = kfuse.jit(as_function(folder, trace), replay=True, eager=True)
    is_right = True
    for _ in range(3):
        results = fused(*given)
        for name, got in zip(trace["outputs"], results, strict=True) if arrays else ():
            is_right &= np.allclose(got.get(), arrays[f"out_{name}"], 2e-5, 2e-6)
    tally = fused._latest[1]
    # As in a plan, a node with no PTX is no launch of kfuse's.
    after = tally["after"] - sum(
        it["kind"] == "kernel" and "ptx" not in it for it in trace["nodes"]
    )
    compared = "" if arrays is None else ", with the GPU's results" if is_right else ", WRONG"
    holds = is_right and after <= most
    print(f"{'ok' if holds else 'SHORT':6}{folder.name}: {tally['before']} -> {after}{compared}")
    return holds


if __name__ == "__main__":
    assert _capture.LACKING is None
    root, names = Path(sys.argv[1]), tuple(sys.argv[2:] or [""])
    expected = tomllib.loads((root / "expect.toml").read_text()).items()
    outcomes = [
        check(root / name, it["launches"]) for name, it in expected if name.startswith(names)
    ]
    sys.exit(not outcomes or not all(outcomes))
