"""Runs the `kfuse` command, so that LLVM stays out of this process."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from . import _native


def _installed() -> Path:
    """Where pip has put the wheel's command."""
    packages = Path(__file__).absolute().parent.parent
    # `--target` puts `bin` beside the package. Otherwise that is in PREFIX/lib/python3.N/FOLDER.
    beside = packages / "bin" / "kfuse"
    return beside if beside.is_file() else packages.parent.parent.parent / "bin" / "kfuse"


BUNDLED = _installed()


def find() -> Path:
    """The command that `KFUSE_COMMAND` names, or else the package's own, or else on `PATH`."""
    return _native.find_command(BUNDLED)


def run(*arguments: str | Path) -> str:
    """Gives what the command prints, or raises its message."""
    command = find()
    try:
        child = subprocess.Popen(
            [command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0,
        )
    except OSError as error:
        raise _native.Error(f"{command} cannot be started: {error}") from None
    with child:
        try:
            output, errors = child.communicate()
        except BaseException:
            # The tools that the command has started end with it.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise
    if child.returncode:
        message = errors.strip().removeprefix("error: ")
        raise _native.Error(message or f"{command} ended with status {child.returncode}")
    return output
