"""Asks NVIDIA's profiling library what a real GPU has run. The layouts are `cupti_activity.h`'s."""

import atexit
import ctypes
import struct
from ctypes import byref, c_size_t, c_void_p

import cupy as cp
from cuda.pathfinder import load_nvidia_dynamic_lib

COPY, FILL, KERNEL = 1, 2, 10
DEVICE_TO_DEVICE = 8
BUFFER_BYTES = 1 << 20

_cupti = ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)
_buffers, _records = {}, []


@ctypes.CFUNCTYPE(None, ctypes.POINTER(c_void_p), *[ctypes.POINTER(c_size_t)] * 2)
def _give_buffer(address, size, most_records):
    buffer = ctypes.create_string_buffer(BUFFER_BYTES)
    address[0], size[0], most_records[0] = ctypes.addressof(buffer), BUFFER_BYTES, 0
    _buffers[address[0]] = buffer


@ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_uint32, c_void_p, c_size_t, c_size_t)
def _read_buffer(_context, _stream, address, _size, used):
    record = c_void_p()
    while not _cupti.cuptiActivityGetNextRecord(c_void_p(address), c_size_t(used), byref(record)):

        def fields(layout):
            return struct.unpack(layout, ctypes.string_at(record, struct.calcsize(layout)))

        kind, direction, start = fields("IB11xQ")
        if kind == KERNEL:
            device, stream, symbol, is_cooperative = fields("40xI4xI52xP24xB")
            name = ctypes.string_at(symbol).decode() + ":cooperative" * is_cooperative
            _records.append((start, name, stream, device))
        elif kind == FILL or direction == DEVICE_TO_DEVICE:
            device, stream = fields("32xI4xI")
            _records.append((start, "fill" if kind == FILL else "copy", stream, device))
    del _buffers[address]


def take():
    cp.cuda.Device().synchronize()
    assert _cupti.cuptiActivityFlushAll(0) == 0
    taken = [it[1:] for it in sorted(_records)]
    _records.clear()
    return taken


@atexit.register
def _stop():
    """Later, the library would call into an interpreter that has gone."""
    for kind in (COPY, FILL, KERNEL):
        _cupti.cuptiActivityDisable(kind)
    _cupti.cuptiActivityFlushAll(1)


assert _cupti.cuptiActivityRegisterCallbacks(_give_buffer, _read_buffer) == 0
assert not any(map(_cupti.cuptiActivityEnable, (COPY, FILL, KERNEL)))
