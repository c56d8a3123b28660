"""The hidden folder in which a write is prepared, and the clearing of those that killed writers left."""

from __future__ import annotations

import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

_NAME = re.compile(r"\.writing-[0-9a-f]{16}")


class Scratch(NamedTuple):
    """A hidden folder beside what is to be replaced, since only a move within one disk is atomic."""

    folder: Path

    @property
    def new(self) -> Path:
        """Holds the drafts."""
        return self.folder / "new"

    @property
    def old(self) -> Path:
        """Holds what was moved aside. It goes back if nothing has taken its place, even after a kill."""
        return self.folder / "old"

    @property
    def lock(self) -> Path:
        """A file that the writer holds for as long as it lives."""
        return self.folder.with_name(f"{self.folder.name}.lock")


@contextmanager
def scratch_in(parent: Path, *, private: bool) -> Iterator[Scratch]:
    """Lend a scratch folder. Unless it is `private`, whoever may write in `parent` may write in it."""
    clear_abandoned(parent)
    scratch = Scratch(parent / f".writing-{uuid.uuid4().hex[:16]}")
    try:
        with scratch.lock.open("xb") as lock:
            with suppress(OSError):  # Some network disks have no locks. Nothing is cleared there.
                _hold(lock)
            try:
                for folder in (scratch.folder, scratch.new, scratch.old):
                    make_folder(folder)
                if private:  # Not by mkdir's mode, which on Windows would stay with the finished file.
                    with suppress(PermissionError):
                        scratch.folder.chmod(scratch.folder.stat().st_mode & ~0o077)
                yield scratch
            finally:
                _clear(scratch)
    finally:
        with suppress(OSError):
            scratch.lock.unlink()


def make_folder(folder: Path) -> Path:
    """Make a folder with its parent's permissions, so that the same users can write in it."""
    folder.mkdir()
    with suppress(PermissionError):  # Some disks have no modes.
        shutil.copymode(folder.parent, folder)
    return folder


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders whose writers have died."""
    for name in filter(_NAME.fullmatch, os.listdir(parent)):
        scratch = Scratch(parent / name)
        with suppress(OSError):  # Its writer lives, or it is another user's.
            _remove_lock(scratch.lock)
            _clear(scratch)


def _clear(scratch: Scratch) -> None:
    for old in list(scratch.old.glob("*")):
        if not os.path.lexists(place := scratch.folder.parent / old.name):
            old.rename(place)
    shutil.rmtree(scratch.folder, ignore_errors=True)


def _remove_lock(path: Path) -> None:
    """Raises OSError while a writer holds it."""
    with suppress(FileNotFoundError):
        with path.open("r+b") as lock:
            _hold(lock)
        path.unlink()


def _hold(lock: IO[bytes]) -> None:
    if sys.platform != "win32":  # There, a file that is open cannot be deleted, which is lock enough.
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
