"""The commands for teaching: lessons, lab and page."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import re
import shutil
import sys
import tempfile
from pathlib import Path

from ..io.files.bundled import bundled
from ..io.files.replacing import replacing_file
from ..model.errors import InputError, counted
from .printing import say


def lessons(options: argparse.Namespace) -> int:
    """Copy the lessons to a folder, overwriting nothing."""
    folder = options.folder.expanduser()
    if not options.html:
        _copy_lessons(folder)
        return 0
    _require("nbclient", "nbconvert", "ipykernel")
    from .pages import write_pages

    with tempfile.TemporaryDirectory(
        ignore_cleanup_errors=True
    ) as scratch:  # A lesson may write beside itself.
        index, *rest = sorted(
            Path(shutil.copytree(bundled("notebooks"), Path(scratch, "course"))).glob("*.ipynb")
        )
        write_pages({index: folder / "index.html", **{each: folder / f"{each.stem}.html" for each in rest}})
    say(f"Open {folder / 'index.html'}.")
    return 0


def page(options: argparse.Namespace) -> int:
    """Run notebooks, and write each as one HTML file that needs no Python and no network."""
    notebooks = [each.expanduser() for each in options.notebooks]
    # Windows leaves a pattern to the program, and a folder stands for its notebooks.
    notebooks = [found for each in notebooks for found in _notebooks_at(each)]
    if options.out is not None and len(notebooks) > 1:
        raise InputError("--out names one page. Leave it out, and each page goes beside its notebook.")
    _require("nbclient", "nbconvert", "ipykernel")
    from .pages import write_pages

    out = options.out and options.out.expanduser()
    write_pages({each: out or each.with_suffix(".html") for each in notebooks}, replaces_any=out is not None)
    return 0


def _notebooks_at(path: Path) -> list[Path]:
    found = (
        [path]
        if path.is_file()
        else sorted(path.glob("*.ipynb") if path.is_dir() else path.parent.glob(path.name))
    )
    if not found:
        raise InputError(f"There is no notebook at {path}.")
    return found


def _require(*packages: str) -> None:
    if missing := " ".join(each for each in packages if importlib.util.find_spec(each) is None):
        raise InputError(f'This needs more packages. Run: "{sys.executable}" -m pip install {missing}')


def _copy_lessons(folder: Path) -> Path:
    """Lessons need the module of their own edition, so beside another edition they get a subfolder."""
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
    """The lessons' own module says which. The first edition had none."""
    found = (
        re.search(rb"^EDITION = (\d+)", each.read_bytes(), re.MULTILINE)
        for each in folder.glob("lesson_*.py")
    )
    return next((each[1].decode() for each in found if each), "1")


def lab(options: argparse.Namespace) -> int:
    """Copy the lessons and open the first in JupyterLab, which gets any other options."""
    _require("jupyterlab")
    folder = _copy_lessons(options.folder.expanduser())
    first = min(bundled("notebooks").glob("01_*.ipynb")).name
    from jupyterlab.labapp import main as launch

    # In this process, so that Ctrl-C is Jupyter's to answer and it can stop its kernels.
    with contextlib.chdir(folder):
        launch([first, *options.rest])
    return 0
