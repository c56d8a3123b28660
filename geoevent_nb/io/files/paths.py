"""From what a user names (a file, a list, a folder, a pattern or an archive) to plain files on disk."""

from __future__ import annotations

import bz2
import glob
import gzip
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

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
_ARCHIVES = (".zip", ".kmz", ".tar", ".tgz")
_BROKEN = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def expand(paths: Paths) -> list[Path]:
    """The files that `paths` names. Those of a folder or a pattern come in natural order: 2 before 10."""
    if isinstance(paths, str | os.PathLike):
        return _expand_one(os.fspath(paths))
    given = list(paths) if isinstance(paths, Iterable) and not hasattr(paths, "columns") else [paths]
    if not given:
        raise InputError("The list of files is empty.")
    for path in given:
        if not isinstance(path, str | os.PathLike):
            hint = " For a DataFrame, use as_feed or Geofences." if hasattr(path, "columns") else ""
            raise InputError(
                f"Give a path, a pattern or a list of paths, not a {type(paths).__name__}.{hint}"
            )
    return [file for path in given for file in expand(path)]


def _expand_one(given: str) -> list[Path]:
    if re.match(r"[A-Za-z][\w+]+://", given):
        raise InputError(
            "This is a URL, not a file. Download it first, or open a feature service with FeatureLayer."
        )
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
    files = [file for file in found if file.is_file() or file.suffix.lower() == ".gdb"]
    files = [file for file in files if file.suffix.lower() != ".csvt"]
    if not found:
        raise InputError(f"No file matches {given!r}. The current folder is {Path.cwd()}.")
    shapefiles = {file.with_suffix("") for file in files if file.suffix.lower() == ".shp"}
    files = [
        file for file in files if file.suffix.lower() == ".shp" or file.with_suffix("") not in shapefiles
    ]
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
    found = [
        path for path in found if _kind(path) and stem(path).lower() not in ("readme", "license", "licence")
    ]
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
    return "archive" if suffix in _ARCHIVES else known.name if (known := by_suffix(path)) else None


def stem(path: Path) -> str:
    """The name without its format: `trucks` for trucks.csv.gz."""
    inner = Path(path.stem)
    is_packed = path.suffix.lower() in (*_STREAMS, *_ARCHIVES)
    return stem(inner) if is_packed and _kind(inner) else path.stem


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
    if path.suffix.lower() not in (*_STREAMS, *_ARCHIVES):
        yield [path]
        return
    with tempfile.TemporaryDirectory(prefix="geoevent_nb_", ignore_cleanup_errors=True) as scratch:
        try:
            files = _Unpacker(path, Path(scratch), member).unpack(path, 0)
        except _BROKEN as error:
            raise InputError(
                f"{path.name} cannot be unpacked: {error}. It may be cut off or damaged."
            ) from None
        yield files


def _linked_kml(folder: Path) -> list[Path]:
    """A KMZ's main file, and those of its other files that are linked from there. The rest are not its content."""
    inside = {file.resolve() for file in folder.rglob("*") if file.suffix.lower() in (".kml", ".kmz")}
    mains = (file for file in inside if file.suffix.lower() == ".kml")
    found = sorted(list(mains) or inside, key=lambda file: (len(file.parts), file.name != "doc.kml", file))[
        :1
    ]
    for file in found:
        links = re.findall(rb"(?s)<(?:\w+:)?NetworkLink\b.*?href>\s*(.*?)\s*<", file.read_bytes())
        targets = (os.path.normpath(file.parent / unquote(link.decode(errors="replace"))) for link in links)
        found += [
            target for target in dict.fromkeys(map(Path, targets)) if target in inside and target not in found
        ]
    return found


class _Unpacker:
    """Keeps count across archives within archives."""

    def __init__(self, archive: Path, scratch: Path, member: str | None) -> None:
        self.archive, self.scratch, self.member = archive, scratch, member
        self.size = self.files = 0

    def unpack(self, path: Path, depth: int) -> list[Path]:
        suffix = path.suffix.lower()
        if suffix not in (*_STREAMS, *_ARCHIVES):
            return [path]
        if depth == MAX_ARCHIVE_DEPTH:
            raise InputError(f"{self.archive.name} has archives more than {depth} deep. Unpack it yourself.")
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        if suffix in _STREAMS:
            self._copy(_STREAMS[suffix](path), folder, path.stem)
            return self.unpack(folder / path.stem, depth + 1)
        if suffix in (".zip", ".kmz"):
            with zipfile.ZipFile(path) as zipped:
                self._count(sum(not entry.is_dir() for entry in zipped.infolist()))
                check_unpacked(self.size + sum(entry.file_size for entry in zipped.infolist()), self.archive)
                for entry in zipped.infolist():
                    if not entry.is_dir():
                        self._copy(zipped.open(entry), folder, entry.filename)
        else:
            with tarfile.open(path) as tarred:
                for item in tarred:
                    if item.isfile() and (stream := tarred.extractfile(item)):
                        self._count(1)
                        self._copy(stream, folder, item.name)
        inside = _linked_kml(folder) if suffix == ".kmz" else []
        if not inside or any(self.member in (file.name, file.stem) for file in folder.rglob("*")):
            inside = _data_files(folder, path.name, self.member)
        return [file for packed in inside for file in self.unpack(packed, depth + 1)]

    def _count(self, files: int) -> None:
        self.files += files
        if self.files > MAX_ARCHIVE_MEMBERS:
            raise InputError(
                f"{self.archive.name} holds over {MAX_ARCHIVE_MEMBERS:,} files. Unpack it yourself."
            )

    def _copy(self, stream: IO[bytes], folder: Path, name: str) -> None:
        # A member's name must not lead out of the folder.
        parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
        target = folder.joinpath(*(part for part in parts if part.strip("./")))
        target.parent.mkdir(parents=True, exist_ok=True)
        with stream, target.open("wb") as copy:
            while block := stream.read(2**22):
                self.size += len(block)
                check_unpacked(self.size, self.archive)
                copy.write(block)
