"""From what a user names (a file, a list, a folder, a pattern or an archive) to plain files on disk."""

from __future__ import annotations

import bz2
import glob
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os.path import normpath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from ...model.errors import InputError, did_you_mean, listed
from ..formats.known import by_suffix
from ..formats.table import check_unpacked

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

MAX_ARCHIVE_MEMBERS = 100_000
MAX_ARCHIVE_DEPTH = 3

_STREAMS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(str(path), compression="zstd"),
}
_PACKED = (*_STREAMS, ".zip", ".kmz", ".tar", ".tgz")
_NOTES = ("readme", "license", "licence")
_BROKEN = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def expand(paths: Paths) -> list[Path]:
    """The files that `paths` names. Those of a folder or a pattern come in natural order: 2 before 10."""
    if isinstance(paths, str | os.PathLike):
        return _expand_one(os.fspath(paths))
    if not isinstance(paths, Iterable) or isinstance(paths, pd.DataFrame | bytes):
        hint = " For a DataFrame, use as_feed or Geofences." if isinstance(paths, pd.DataFrame) else ""
        raise InputError(f"Give a path, a pattern or a list of paths, not a {type(paths).__name__}.{hint}")
    if not (files := [file for path in paths for file in expand(path)]):
        raise InputError("The list of files is empty.")
    return files


def _expand_one(given: str) -> list[Path]:
    if re.match(r"[A-Za-z][\w+]+://", given):
        raise InputError("This is a URL. Download it, or open a feature service with FeatureLayer.")
    path = Path(os.path.expanduser(given))
    if os.path.isdir(path) and path.suffix.lower() != ".gdb":
        return _data_files(path, str(path))
    if os.path.exists(path):
        return [path]
    if not glob.has_magic(given):
        beside = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        place = "" if path.is_absolute() else f" The current folder is {Path.cwd()}."
        raise InputError(f"There is no file {given!r}.{did_you_mean(path.name, beside)}{place}")
    found = sorted((Path(match) for match in glob.glob(str(path), recursive=True)), key=_natural)
    if not found:
        raise InputError(f"No file matches {given!r}. The current folder is {Path.cwd()}.")
    files = [file for file in found if file.is_file() or file.suffix.lower() == ".gdb"]
    shapefiles = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".shp"}
    files = [file for file in files if shapefiles.get(file.with_suffix(""), file) == file]  # Not their parts.
    files = [file for file in files if file.suffix.lower() != ".csvt"]
    return files or [file for folder in found for file in _data_files(folder, str(folder))]


def _natural(path: Path) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", path.as_posix()))]


def _data_files(folder: Path, shown: str, wanted: str | None = None) -> list[Path]:
    """The files of one format in a folder and below it, without the notes and hidden files among them."""
    found = []
    for root, folders, names in os.walk(folder):
        databases = [name for name in folders if name.lower().endswith(".gdb")]
        folders[:] = [name for name in folders if name not in databases and not name.startswith((".", "_"))]
        found += [Path(root, name) for name in (*names, *databases) if not name.startswith((".", "_", "~$"))]
    found = [path for path in found if _kind(path) and stem(path).lower() not in _NOTES]
    found = [path for path in found if wanted in (path.name, stem(path))] or found
    spare = {path: known.spare if (known := by_suffix(path)) else 0 for path in found}
    least = min(spare.values(), default=0)
    found = [path for path in found if spare[path] == least]
    if not found:
        raise InputError(f"{shown} holds no file of a format that can be read, such as CSV, JSON or Parquet.")
    kinds = {_kind(path): path.name for path in found}
    if len(kinds) > 1:
        raise InputError(
            f"{shown} holds files of several formats, such as {listed(kinds.values())}. "
            "Choose some with a pattern such as '*.csv', or one in an archive with layer=."
        )
    return sorted(found, key=_natural)


def _kind(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _STREAMS:
        return _kind(path.with_suffix("")) or "archive"
    return "archive" if suffix in _PACKED else known.name if (known := by_suffix(path)) else None


def stem(path: Path) -> str:
    """The name without its format: `trucks` for trucks.csv.gz."""
    inner = Path(path.stem)
    return stem(inner) if path.suffix.lower() in _PACKED and _kind(inner) else path.stem


def common_name(paths: Paths, files: list[Path]) -> str:
    """What to call several files: their folder's name, or how their own names start."""
    if isinstance(paths, str | os.PathLike) and os.path.exists(path := os.path.expanduser(paths)):
        return stem(Path(os.path.abspath(path)))
    stems = [stem(file) for file in files]
    start = os.path.commonprefix(stems)  # noqa: RUF071 (names, so letter by letter)
    return start if len(set(stems)) == 1 else re.sub(r"[\W\d_]+$", "", start) or stems[0]


@contextmanager
def unpacked(path: Path, member: str | None = None) -> Iterator[list[Path]]:
    """The plain files in a compressed file or an archive, or those called `member`. Any other file is itself."""
    total_size = total_files = 0  # Across archives within archives.

    def count(size: int, files: int = 0) -> None:
        nonlocal total_size, total_files
        total_size, total_files = total_size + size, total_files + files
        check_unpacked(total_size, path)
        if total_files > MAX_ARCHIVE_MEMBERS:
            raise InputError(f"{path.name} holds over {MAX_ARCHIVE_MEMBERS:,} files. Unpack it yourself.")

    def plain_files(file: Path, depth: int) -> list[Path]:
        if file.suffix.lower() not in _PACKED:
            return [file]
        if depth == MAX_ARCHIVE_DEPTH:
            raise InputError(f"{path.name} has archives more than {depth} deep. Unpack it yourself.")
        folder = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        try:
            _unpack(file, folder, count)
        except _BROKEN as error:
            raise InputError(f"{path.name} cannot be unpacked: {error}. It may be cut off.") from None
        inside = [folder / file.stem] if file.suffix.lower() in _STREAMS else _contents(file, folder, member)
        return [plain for each in inside for plain in plain_files(each, depth + 1)]

    with ExitStack() as stack:
        yield plain_files(path, 0)


def _unpack(path: Path, folder: Path, count: Callable[[int, int], None]) -> None:
    """`count` is told of bytes and files before they are written. No member's name can lead out of the folder."""
    if path.suffix.lower() in _STREAMS:
        with _STREAMS[path.suffix.lower()](path) as stream, (folder / path.stem).open("wb") as copy:
            while block := stream.read(2**22):
                count(len(block), 0)
                copy.write(block)
    elif path.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(path) as zipped:
            count(sum(entry.file_size for entry in zipped.infolist()), len(zipped.infolist()))
            zipped.extractall(folder)
    else:
        with tarfile.open(path) as tarred:
            for item in filter(tarfile.TarInfo.isfile, tarred):
                count(item.size, 1)
                tarred.extract(item, folder, filter="data")


def _contents(archive: Path, folder: Path, member: str | None) -> list[Path]:
    """The files to read of those that an archive held. Of a KMZ, they are its main file and what that links."""
    files = [file.resolve() for file in folder.rglob("*")] if archive.suffix.lower() == ".kmz" else []
    maps = [file for file in files if file.suffix.lower() in (".kml", ".kmz")]
    if not maps or any(member in (file.name, file.stem) for file in files):
        return _data_files(folder, archive.name, member)
    found = [min(maps, key=lambda file: (file.suffix.lower(), len(file.parts), file.name != "doc.kml", file))]
    for file in found:
        links = re.findall(rb"(?s)<(?:\w+:)?NetworkLink\b.*?href>\s*(.*?)\s*<", file.read_bytes())
        targets = {Path(normpath(file.parent / unquote(link.decode(errors="replace")))) for link in links}
        found += sorted(targets.intersection(maps).difference(found))
    return found
