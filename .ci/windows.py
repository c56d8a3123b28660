"""The README's example and the quick tests, for Windows' Python under Wine. Arguments are passed on to pytest."""

import os
import sys
import time
from pathlib import Path


def keep_bytecode() -> None:
    """Or each worker and subprocess compiles pandas again. It stays out of the checkout, which Linux shares."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(Path(sys.prefix, "bytecode"))


def tick_as_windows_does() -> None:
    """Windows' clock ticks 64 times a second. Dask waits to read the same time five times, which Wine's never gives."""
    exact = time.time
    time.time = lambda: int(exact() * 64) / 64


if __name__ == "__main__":
    keep_bytecode()
    tick_as_windows_does()

    import pytest

    chosen = [
        "-m",
        "(not slow or first_steps) and not posix",
        "-k",
        "not koop and not lab_opens",
        "--without-jupyter",
    ]
    sys.exit(pytest.main([*chosen, "--timeout=120", "-p", "no:cacheprovider", *sys.argv[1:]]))
