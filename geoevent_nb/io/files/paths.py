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

import pyarrow as pa

from ...model.errors import InputError, did_you_mean, listed

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# An archive may unpack to this many times its size, and always to the floor. Real feeds stay under 50.
MAX_UNPACK_RATIO = 200
UNPACK_FLOOR = 256 * 2**20
MAX_ARCHIVE_MEMBERS = 100_000
MAX_ARCHIVE_DEPTH = 3

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt"), "csv"),
    **dict.fromkeys(
        (".json", ".ndjson", ".jsonl", ".geojson", ".geojsonl", ".geojsons", ".esrijson"), "json"
    ),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".parquet", ".geoparquet", ".pq"), "parquet"),
    **dict.fromkeys((".shp", ".gpkg", ".gdb", ".fgb", ".kml", ".gml", ".geodatabase", ".sqlite"), "gdal"),
    ".gpx": "gpx",
    ".xml": "xml",
    **dict.fromkeys((".pb", ".protobuf", ".gtfsrt"), "gtfs"),
    **dict.fromkeys((".nmea", ".nma", ".ais", ".nm4"), "nmea"),
    **dict.fromkeys((".log", ".rec", ".dat", ".bin"), "csv"),  # Or whatever their first bytes say.
}
# In a folder these may be notes, metadata or raw copies. Each group is read only if there is nothing before it.
_LAST_RESORTS = (
    (".pb", ".protobuf", ".gtfsrt", ".nmea", ".nma", ".ais", ".nm4"),
    (".txt",),
    (".xml",),
    (".log", ".rec", ".dat", ".bin"),
)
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
    for suffixes in reversed(_LAST_RESORTS):
        found = [path for path in found if path.suffix.lower() not in suffixes] or found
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
    return "archive" if suffix in _ARCHIVES else FORMATS.get(suffix)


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


def check_unpacked(size: int, path: Path) -> None:
    limit = max(UNPACK_FLOOR, MAX_UNPACK_RATIO * path.stat().st_size)
    if size > limit:
        raise InputError(
            f"{path.name} unpacks to more than {limit // 2**20:,} MB. The limit is {MAX_UNPACK_RATIO} times an "
            f"archive's size, or {UNPACK_FLOOR // 2**20} MB if that is more. If you trust it, unpack it yourself."
        )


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
                check_unpacked(self.size + sum(entry.file_size for entry in zipped.infolist()), self.archive)
                for entry in zipped.infolist():
                    if not entry.is_dir():
                        self._copy(zipped.open(entry), folder, entry.filename)
        else:
            with tarfile.open(path) as tarred:
                for item in tarred:
                    if item.isfile() and (stream := tarred.extractfile(item)):
                        self._copy(stream, folder, item.name)
        inside = _data_files(folder, path.name, self.member)
        return [file for packed in inside for file in self.unpack(packed, depth + 1)]

    def _copy(self, stream: IO[bytes], folder: Path, name: str) -> None:
        self.files += 1
        if self.files > MAX_ARCHIVE_MEMBERS:
            raise InputError(
                f"{self.archive.name} holds over {MAX_ARCHIVE_MEMBERS:,} files. Unpack it yourself."
            )
        # A member's name must not lead out of the folder.
        parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
        target = folder.joinpath(*(part for part in parts if part.strip("./")))
        target.parent.mkdir(parents=True, exist_ok=True)
        with stream, target.open("wb") as copy:
            while block := stream.read(2**22):
                self.size += len(block)
                check_unpacked(self.size, self.archive)
                copy.write(block)
