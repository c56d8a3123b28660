"""The one way in which this package writes to a user's disk: whole or not at all, and only what was named.

A caller writes a draft, which takes the place of the old file or folder when its `with` block ends without an error.
"""

from __future__ import annotations

import errno
import itertools
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from ...model.errors import InputError, listed
from .scratch import Scratch, make_folder, scratch_in

PathLike: TypeAlias = str | os.PathLike[str]

# Lists what we wrote in a folder. Readers of a folder skip a dot name.
MANIFEST = ".geoevent_nb.json"
_MANIFEST_VERSION = 1
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNFIT_NAME = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE
)


def local_path(path: PathLike) -> Path:
    """The place on disk that a user's path names, through `~` and links. A URL is refused."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give a path to write to, not a {type(path).__name__}.")
    # Path("s3://bucket") has already lost one slash. One letter is a drive.
    if url := re.match(r"([A-Za-z][\w+]+):[/\\]", os.fspath(path)):
        raise InputError(
            f"A path that starts with {url[1]}:// is a URL. Write to a local or mounted folder, and upload that."
        )
    return Path(os.path.realpath(os.path.expanduser(path)))


def free_name(label: str, taken: Iterable[str]) -> str:
    """A user's label as a file's stem that every system accepts, numbered if it is among those taken."""
    stem = re.sub(r"[^\w\- ]+", "_", label).encode()[:200].decode(errors="ignore").strip() or "_"
    folded = {each.casefold() for each in taken}
    numbered = (stem if number == 1 else f"{stem} ({number})" for number in itertools.count(1))
    return next(each for each in numbered if each.casefold() not in folded and not _UNFIT_NAME.search(each))


@contextmanager
def replacing_file(
    path: PathLike,
    *,
    sidecars: Sequence[str] = (),
    update: bool = False,
    reading: Iterable[PathLike] = (),
) -> Iterator[Path]:
    """Lend a path to write a draft to, and then put that in place of `path`, with the old file's permissions.

    Missing folders are made. An OSError, from the block too, becomes an InputError that says what to do.

    Parameters
    ----------
    sidecars
        Suffixes of files that describe this one, such as ".csvt". Write them at `draft.with_suffix(...)`.
        An old one that the block does not write is removed, since it describes the old file.
    update
        The draft starts as a copy of the old file, if there is one. This is for changing one layer of a container.
    reading
        The files that the call reads. It is refused if it would replace one.
    """
    target = local_path(path)
    with _explaining(path):
        beside = [target.with_suffix(suffix) for suffix in sidecars]
        _refuse_inputs([target, *beside], reading)
        for file in (target, *beside):
            _check_file(file)
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_in(target.parent, private=True) as scratch:
            draft, before = scratch.new / target.name, _version_of(target)
            if update and before:
                shutil.copyfile(target, draft)
            yield draft
            if update and _version_of(target) != before:
                raise InputError(
                    f"Another program changed {path} while it was being written. Write it again."
                )
            _publish_file(scratch, target, beside)


@contextmanager
def replacing_folder(path: PathLike, *, reading: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Lend an empty folder to fill, and then put it in place of `path`. See `replacing_folders`."""
    target = local_path(path)
    with _explaining(path), _replacing_folders(target.parent, [target.name], list(reading), None) as drafts:
        yield drafts / target.name


@contextmanager
def replacing_folders(
    parent: PathLike,
    names: Iterable[str],
    *,
    reading: Iterable[PathLike] = (),
    is_ours: Callable[[Path], bool] | None = None,
) -> Iterator[Path]:
    """Lend a folder with an empty subfolder of each name, and then put those in `parent`: all, or none.

    A folder is replaced only if this routine wrote all that it holds, and the call reads none of it. That is
    checked before the block starts, and again at its end. Anything else that the block puts in the lent folder
    is thrown away. Whoever may write in `parent` may write there, so workers can be other users.

    Parameters
    ----------
    reading
        The files that the call reads.
    is_ours
        Recognises a file of ours in a folder that has no manifest.
    """
    names, folded = list(names), set()
    for name in names:
        if _UNFIT_NAME.search(name) or name.casefold() in folded:
            raise InputError(f"{name!r} cannot have a folder of that name on every system. Rename it.")
        folded.add(name.casefold())
    with _explaining(parent), _replacing_folders(local_path(parent), names, list(reading), is_ours) as drafts:
        yield drafts


@contextmanager
def _replacing_folders(
    parent: Path, names: list[str], reading: list[PathLike], is_ours: Callable[[Path], bool] | None
) -> Iterator[Path]:
    targets = [parent / name for name in names]
    _refuse_inputs(targets, reading)
    parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(parent, private=False) as scratch:
        for target in targets:
            _check_folder(target, is_ours)
            _keep_permissions(target, make_folder(scratch.new / target.name))
        yield scratch.new
        for target in targets:
            _check_folder(target, is_ours)
            _finish_folder(scratch.new / target.name, target)
        _publish_folders(scratch, targets)


@contextmanager
def _explaining(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        advice = (
            "Make room on that disk, or write to another."
            if error.errno in _NO_ROOM
            else "If another program has it open, close it. Or choose another place."
        )
        raise InputError(f"{os.fspath(path)} cannot be written: {cause}. {advice}") from error


def _refuse_inputs(targets: Sequence[Path], reading: Iterable[PathLike]) -> None:
    targets = [target for target in targets if target.exists()]
    files = [Path(os.path.realpath(os.path.expanduser(file))) for file in reading] if targets else []
    # By identity, since one file has many spellings where letter case does not count.
    for place in {place for file in files for place in (file, *file.parents)}:
        if place.exists() and any(place.samefile(target) for target in targets):
            raise InputError(f"This call reads {place}, and would replace it. Write to another place.")


def _check_file(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"{target} cannot be written: it is a folder or a device. Name a file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{target} cannot be written: it is read-only. Choose another name.")


def _version_of(file: Path) -> tuple[int, ...] | None:
    if not file.exists():
        return None
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _publish_file(scratch: Scratch, target: Path, sidecars: Sequence[Path]) -> None:
    """The old sidecars go first and the new ones come last, so that none is ever beside the wrong file."""
    for draft in scratch.new.iterdir():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # Or a power cut could leave an empty file under the old name.
        place = target.with_name(draft.name)
        _keep_permissions(place if place.exists() else target, draft)
    for sidecar in filter(Path.exists, sidecars):
        sidecar.rename(scratch.old / sidecar.name)
    _replace(scratch.new / target.name, target, scratch.old / target.name)
    for sidecar in sidecars:
        (scratch.old / sidecar.name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            (scratch.new / sidecar.name).rename(sidecar)


def _replace(draft: Path, target: Path, backup: Path) -> None:
    if sys.platform == "win32" and target.exists():
        import ctypes

        # Unlike a move, this keeps the old file's access list.
        replace_file = ctypes.WinDLL("kernel32", use_last_error=True).ReplaceFileW
        ignore_merge_errors = 0x2
        if not replace_file(str(target), str(draft), str(backup), ignore_merge_errors, None, None):
            raise ctypes.WinError(ctypes.get_last_error())
    else:
        os.replace(draft, target)


def _keep_permissions(old: Path, new: Path) -> None:
    if sys.platform != "win32" and old.exists():
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(new, owner, group)
        with suppress(PermissionError):  # Some disks have no modes.
            shutil.copymode(old, new)


def _sizes_in(folder: Path) -> dict[str, int]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or not path.is_dir())
    return {
        file.relative_to(folder).as_posix(): file.lstat().st_size
        for file in files
        if file.name not in (MANIFEST, *_LEFT_BY_FILE_BROWSERS)
    }


def _written_in(folder: Path) -> dict[str, int]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def _check_folder(folder: Path, is_ours: Callable[[Path], bool] | None) -> None:
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} is a file or a link, and a folder is to go there. Choose another place.")
    written = _written_in(folder)
    others = [name for name, size in _sizes_in(folder).items() if written.get(name) != size]
    if is_ours and not written:
        others = [name for name in others if not is_ours(folder / name)]
    if others:
        raise InputError(
            f"{folder} holds something other than an earlier run's output: {listed(others)}. "
            "Move what you added or changed, or choose another place."
        )


def _finish_folder(draft: Path, target: Path) -> None:
    sizes = _sizes_in(draft)
    for name in sizes:
        _keep_permissions(target / name, draft / name)
    manifest = {"format": "geoevent_nb folder", "version": _MANIFEST_VERSION, "files": sizes}
    (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _publish_folders(scratch: Scratch, targets: Sequence[Path]) -> None:
    moves: list[tuple[Path, Path]] = []
    try:
        for target in targets:
            for source, place in ((target, scratch.old / target.name), (scratch.new / target.name, target)):
                if source.exists():
                    source.rename(place)
                    moves.append((source, place))
    except BaseException:
        for source, place in reversed(moves):
            place.rename(source)
        raise
