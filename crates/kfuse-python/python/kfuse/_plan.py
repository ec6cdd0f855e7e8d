"""Plans as Python objects. The command compiles and runs them, in a temporary folder."""

import json
import numbers
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _command, _native

_Settings = Mapping[str, int | float | str]
_Pathlike = str | os.PathLike[str]


@dataclass(frozen=True)
class Buffer:
    """An array in a plan. `type` is the plan's name for its elements, such as `f32`."""

    type: str
    shape: tuple[int, ...]
    temporary: bool


class _Folder:
    """A temporary folder that lasts as long as the plans that name its files."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="kfuse-"))
        weakref.finalize(self, _Folder._remove, self.path, os.getpid())

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        # A forked child must leave it to its parent.
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


class Plan:
    """Kernel sources, buffers, and the launches that a program makes.

    The keywords are the top-level keys of a plan file. `files` gives the text or bytes of sources
    that are on no disk, by their names. Other paths are relative to the current folder.
    """

    text: str
    """The plan as TOML, with its constants evaluated and absolute paths."""
    buffers: dict[str, Buffer]
    launches: int
    """How many kernel launches it states. Those of a loop count once."""

    def __init__(self, *, files: Mapping[str, str | bytes] | None = None, **keys: object) -> None:
        folders = []
        if files:
            folders.append(_Folder())
            paths = {name: _write(folders[0].path, name, it) for name, it in files.items()}
            sources = keys.get("sources", list(files))
            sources = sources if isinstance(sources, list | tuple) else [sources]
            keys["sources"] = [_located(it, paths) for it in sources]
        text = "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in keys.items())
        self._adopt(_native.parse_plan(text, Path(), []), folders)

    @classmethod
    def read(cls, path: _Pathlike, set: _Settings | None = None) -> Self:
        """Reads a plan file. `set` gives constants and scalars other values."""
        return cls._of(_native.read_plan(Path(path), _settings(set)), [])

    @classmethod
    def parse(cls, text: str, folder: _Pathlike = ".", set: _Settings | None = None) -> Self:
        """Reads a plan's text, whose paths are relative to `folder`."""
        return cls._of(_native.parse_plan(text, Path(folder), _settings(set)), [])

    def fuse(
        self,
        *,
        target: str | None = None,
        arch: str | None = None,
        emit: str | None = None,
        profile: str | None = None,
        fast_math: bool = False,
        output: _Pathlike | None = None,
    ) -> Self:
        """The fused plan. With `output`, it and its code are also kept in that folder."""
        folders = list(self._folders)
        if output is None:
            folders.append(_Folder())
            output = folders[-1].path
        options = _options(target=target, arch=arch, profile=profile, fast_math=fast_math)
        with self._file() as plan:
            _command.run("fuse", plan, *options, *_options(emit=emit, output=os.fspath(output)))
        return self._of(_native.read_plan(Path(output) / "plan.toml", []), folders)

    def explain(
        self,
        *,
        target: str | None = None,
        arch: str | None = None,
        profile: str | None = None,
        fast_math: bool = False,
        all: bool = False,
    ) -> str:
        """What fusing saves, what costs most, why, and what would lift it."""
        options = _options(target=target, arch=arch, profile=profile, fast_math=fast_math, all=all)
        with self._file() as plan:
            return _command.run("explain", plan, *options).rstrip()

    def report(
        self,
        *,
        target: str | None = None,
        arch: str | None = None,
        profile: str | None = None,
        fast_math: bool = False,
    ) -> dict[str, Any]:
        """The same for a program, with the keys of `kfuse explain --format json`."""
        options = _options(target=target, arch=arch, profile=profile, fast_math=fast_math)
        with self._file() as plan:
            return dict(json.loads(_command.run("explain", plan, "--format=json", *options)))

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        device: str = "host",
        set: _Settings | None = None,
    ) -> dict[str, NDArray[Any]]:
        """Runs the plan as it is written, and gives each buffer that is not temporary.

        `inputs` replaces the first contents of buffers, and `set` the values of scalars.
        """
        with self._file() as plan:
            given, saved = plan.with_name("in"), plan.with_name("out")
            given.mkdir()
            for name, array in (inputs or {}).items():
                if name not in self.buffers:
                    known = ", ".join(self.buffers)
                    raise _native.Error(f"the plan has no buffer `{name}`, only {known}")
                np.save(given / f"{name}.npy", array, allow_pickle=False)
            options = _options(device=device, save=saved, load=given if inputs else None)
            _command.run("run", plan, *options, *(f"--set={it}" for it in _settings(set)))
            results = (name for name, it in self.buffers.items() if not it.temporary)
            return {name: np.load(saved / f"{name}.npy") for name in results}

    def __repr__(self) -> str:
        return f"<kfuse.Plan: launches={self.launches}, buffers={list(self.buffers)}>"

    @classmethod
    def _of(cls, summary: "_native._Summary", folders: list[_Folder]) -> Self:
        plan = cls.__new__(cls)
        plan._adopt(summary, folders)
        return plan

    def _adopt(self, summary: "_native._Summary", folders: list[_Folder]) -> None:
        self.text, buffers, self.launches = summary
        self.buffers = {name: Buffer(ty, tuple(shape), it) for name, ty, shape, it in buffers}
        self._folders = folders

    @contextmanager
    def _file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="kfuse-") as folder:
            yield _write(Path(folder), "plan.toml", self.text)


def _write(folder: Path, name: str, contents: str | bytes) -> Path:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise _native.Error(f"{name!r} is not the name of a file")
    path = folder / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def _located(source: object, paths: Mapping[str, Path]) -> object:
    """An entry of `sources`, with the path of the file that was written for it."""
    if isinstance(source, Mapping) and "path" in source:
        return {**source, "path": _located(source["path"], paths)}
    return paths.get(source, source) if isinstance(source, str) else source


def _settings(values: _Settings | None) -> list[str]:
    return [f"{name}={value}" for name, value in (values or {}).items()]


def _options(**values: object) -> list[str]:
    given = ((name.replace("_", "-"), it) for name, it in values.items() if it not in (None, False))
    return [f"--{name}" if it is True else f"--{name}={it}" for name, it in given]


def _toml(value: object) -> str:
    match value:
        case bool() | np.bool_():
            return "true" if value else "false"
        case str() | os.PathLike():
            return json.dumps(os.fspath(value), ensure_ascii=False).replace("\x7f", "\\u007f")
        case numbers.Integral():
            return str(int(value))
        case numbers.Real():
            return repr(float(value))
        case Mapping():
            return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(_toml, value)) + "]"
    raise _native.Error(f"a plan cannot hold a `{type(value).__name__}`")
