"""The commands for teaching: lessons and lab."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import re
import shutil
import sys
from pathlib import Path

from ..io.files.bundled import bundled
from ..io.files.replacing import replacing_file
from ..model.errors import InputError, counted
from .printing import say


def lessons(options: argparse.Namespace) -> int:
    """Copy the lessons to a folder, overwriting nothing."""
    _copy_lessons(options.folder.expanduser())
    return 0


def _copy_lessons(folder: Path) -> Path:
    """Lessons need the checks of their own edition, so beside another edition they get a subfolder."""
    source = bundled("notebooks")
    files = [file.relative_to(source) for file in sorted(source.rglob("*")) if file.is_file()]
    files = [file for file in files if not any(part.startswith((".", "__")) for part in file.parts)]
    if _edition(folder) != _edition(source) and any((folder / file).exists() for file in files):
        say(f"The lessons in {folder} are of another edition, and stay as they are.")
        folder /= f"edition-{_edition(source)}"
    new = [file for file in files if not ((folder / file).exists() or (folder / file).is_symlink())]
    for file in new:
        with replacing_file(folder / file) as draft:
            shutil.copyfile(source / file, draft)
    kept = f", and kept your {len(files) - len(new)}" if len(new) < len(files) else ""
    say(f"Copied {counted(len(new), 'file')} to {folder}{kept}.")
    return folder


def _edition(folder: Path) -> str:
    checks = folder / "lesson_checks.py"
    found = checks.is_file() and re.search(rb"^EDITION = (\d+)", checks.read_bytes(), re.MULTILINE)
    return found[1].decode() if found else "1"


def lab(options: argparse.Namespace) -> int:
    """Copy the lessons and open the first in JupyterLab, which gets any other options."""
    if importlib.util.find_spec("jupyterlab") is None:
        raise InputError(f'JupyterLab is not installed. Run: "{sys.executable}" -m pip install jupyterlab')
    folder = _copy_lessons(options.folder.expanduser())
    first = min(bundled("notebooks").glob("01_*.ipynb")).name
    from jupyterlab.labapp import main as launch

    # In this process, so that Ctrl-C is Jupyter's to answer and it can stop its kernels.
    with contextlib.chdir(folder):
        launch([first, *options.rest])
    return 0
