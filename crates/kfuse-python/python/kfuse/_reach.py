"""Finds the arrays that a function can reach by name.

A kernel's argument is only an address, and fusing needs the bounds of its array. The search is a
guess, and runs none of the program's code. A launch on an array that it misses stays as it is.
"""

import contextlib
import functools
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import cupy

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 4096
_CONTAINERS: list[tuple[type, Callable[[Any], Iterable[object]]]] = [
    (tuple, tuple.__iter__),
    (list, list.__iter__),
    (deque, deque.__iter__),
    (dict, dict.values),
]
_LIBRARIES = sys.stdlib_module_names | {"cupy", "cupy_backends", "cupyx", "kfuse", "numpy"}
_LEAVES = frozenset({int, float, bool, str, bytes, type(None)})


def arguments(values: Iterable[object]) -> tuple[list[Any], list[object]]:
    """The arrays in nested tuples, lists and dicts, and the other objects there."""
    arrays: list[Any] = []
    others: list[object] = []
    seen, queue = set(), list(values)
    for it in queue:
        kind = type(it)
        if kind is cupy.ndarray:
            arrays.append(it)
        elif kind not in _LEAVES and id(it) not in seen:
            seen.add(id(it))
            if issubclass(kind, tuple) or kind in (list, dict):
                queue += _items(it)
            else:
                others.append(it)
    return arrays, others


def arrays(roots: Iterable[object], given: Iterable[Any]) -> list[Any]:
    """The arrays that closures, globals, containers and attributes lead to from the roots.

    `given` are the arguments, which lead only to their bases.
    """
    found: list[Any] = []
    names = {"__call__", "__wrapped__", "__getitem__"}
    spaces: list[Mapping[str, object]] = []
    seen: dict[int, object] = {}
    queue = deque(roots)
    while queue and len(seen) < _MOST_OBJECTS:
        it = queue.popleft()
        if type(it) not in _LEAVES and id(it) not in seen:
            seen[id(it)] = it
            if issubclass(type(it), cupy.ndarray):
                found.append(it)
            else:
                queue += _parts(it, names, spaces)
        if not queue:
            # Any attribute may be meant whose name some function on the way has.
            named = (space.get(name) for space in spaces for name in names & space.keys())
            queue += (it for it in named if type(it) not in _LEAVES and id(it) not in seen)
    if "base" in names:
        bases = [cupy.ndarray.base.__get__(it) for it in (*given, *found)]
        found += (it for it in bases if issubclass(type(it), cupy.ndarray))
    return found


def _parts(it: object, names: set[str], spaces: list[Mapping[str, object]]) -> list[object]:
    """What an object holds. Its attributes go to `spaces`, and the names in its code to `names`."""
    if type(it) is FunctionType:
        if _is_library(it.__globals__.get("__name__")):
            return [it.__dict__.get("__wrapped__")]
        own = _names(it.__code__)
        names |= own
        parts = [it.__globals__.get(name) for name in own]
        parts += (it.__defaults__, it.__kwdefaults__, it.__dict__.get("__wrapped__"))
        for cell in it.__closure__ or ():
            # It may have no value yet.
            with contextlib.suppress(ValueError):
                parts.append(cell.cell_contents)
        return parts
    if type(it) is MethodType:
        return [it.__func__, it.__self__]
    if type(it) is functools.partial:
        return [it.func, it.args, it.keywords]
    if type(it) is property:
        return [it.fget]
    if type(it) is staticmethod or type(it) is classmethod:
        return [it.__func__]
    if type(it) is ModuleType:
        if not _is_library(vars(it).get("__name__")):
            spaces.append(vars(it))
        return []
    kind = type(it)
    if issubclass(kind, type):
        classes = type.__getattribute__(it, "__mro__")
        spaces += (
            vars(base)
            for base in classes
            if not _is_library(vars(base).get("__module__", "builtins"))
        )
        return []
    spaces += _attributes(it)
    return [kind, *_items(it)]


def _items(it: object) -> list[object]:
    for container, items in _CONTAINERS:
        if issubclass(type(it), container):
            return list(itertools.islice(items(it), _MOST_ITEMS))
    return []


def _attributes(it: object) -> list[Mapping[str, object]]:
    """An object's `__dict__` and its slots, unless its class computes them."""
    slots: dict[str, object] = {}
    spaces: list[Mapping[str, object]] = [slots]
    for space in map(vars, type(it).__mro__):
        if type(own := space.get("__dict__")) in (GetSetDescriptorType, MemberDescriptorType):
            spaces.append(own.__get__(it))  # type: ignore[union-attr]
        for name, slot in space.items() if "__slots__" in space else ():
            if type(slot) is MemberDescriptorType:
                # It may have no value yet.
                with contextlib.suppress(AttributeError):
                    slots[name] = slot.__get__(it)
    return spaces


@functools.lru_cache(maxsize=4096)
def _names(code: CodeType) -> frozenset[str]:
    inner = (_names(it) for it in code.co_consts if type(it) is CodeType)
    return frozenset(code.co_names).union(*inner)


def _is_library(module: object) -> bool:
    return type(module) is str and module.partition(".")[0] in _LIBRARIES
