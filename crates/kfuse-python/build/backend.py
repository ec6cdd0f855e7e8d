"""What pip calls to build the package from a checkout.

maturin builds the extension. The wheel also needs the command and the layer, so those come first.
"""

import subprocess
from collections.abc import Mapping
from typing import Any

import maturin


class UnsupportedOperation(Exception):
    """PEP 517's name for the error of a backend that makes no source distribution."""


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        status = subprocess.call(["cargo", "xtask", "dist", "--for-pip"])
    except FileNotFoundError:
        raise SystemExit("error: building kfuse needs Rust, and `cargo` is not on PATH") from None
    if status:
        raise SystemExit(status)
    name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    return name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    raise UnsupportedOperation("kfuse builds from a clone of its repository: ask for a wheel")
