"""Chooses what the tests run on. Import this before CuPy.

    python driver.py SCRIPT ARGUMENTS...    runs a script on it

That is the stand-in for CUDA, with the checkout's package. With `KFUSE_TEST_GPU=1` it is the real
driver, with the installed package.
"""

import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
ON_GPU = os.environ.get("KFUSE_TEST_GPU") == "1"
if ON_GPU:
    import cupti as log
else:
    import stand_in as log


class Command(NamedTuple):
    """A launch, `fill` or `copy` that the device has run."""

    name: str
    stream: int
    """A number that tells streams apart."""
    device: int


def take_log() -> list[Command]:
    """The commands since the last call. It waits for the device."""
    return [Command(*it) for it in log.take()]


if __name__ == "__main__":
    sys.modules["driver"] = sys.modules[__name__]
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    runpy.run_path(sys.argv[0], run_name="__main__")
