"""What a format's reader is asked for, and what it gives."""

from __future__ import annotations

import codecs
import datetime as dt
import importlib
import io
import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from ...geometry.threads import slices
from ...model.errors import InputError, did_you_mean, listed, warn
from ...model.labels import ATTRS_KEY
from ...schema.cells import selected
from ...schema.origin import Origin

# Text that has no type yet, JSON's values as they came, or what the file itself has typed.
Column: TypeAlias = pa.Array | pa.ChunkedArray | list[Any] | pd.Series

METADATA_KEY = "geoevent_nb"
FORMAT_VERSION = 1
MAX_COLUMNS = 5_000
# An archive may unpack to this many times its size, and always to the floor. Real feeds stay under 50.
MAX_UNPACK_RATIO = 200
UNPACK_FLOOR = 256 * 2**20
MAX_LINE = 64 * 2**20
_HEAD, _BLOCK = 2**16, 8 * 2**20


@dataclass(frozen=True, kw_only=True)
class Request:
    """`feed` says that the rows are a recording's events, and `poll` that they are one snapshot's.

    `text_columns` keep their spelling whatever they look like. `named` are the columns that options name.
    """

    encoding: str = "utf-8"
    columns: Sequence[str] | None = None
    layer: str | None = None
    decimal: str | None = None
    text_columns: Collection[str] = ()
    feed: bool = False
    poll: bool = False
    name: str | None = None
    named: Collection[str] = ()
    said: Collection[str] = ()  # The options that the user gave, such as "track_id".
    day: dt.date | None = None  # For times of day that come with no date.
    iso_times: bool = True
    block_rows: int | None = None  # A large file comes about this many rows at a time, or else whole.
    row_groups: range | None = None

    def doubt(self, option: str, warning: str) -> None:
        """Warn of a choice that was made for a feed, unless the user has made it with that option."""
        if self.feed and option not in self.said:
            warn(warning)


@dataclass(frozen=True)
class Table:
    """A file's rows, or some of them, as its format splits them. `Schema` gives the columns their types.

    `hints` are the options of `as_feed` that the format settles. `layer` is the part of the file that was chosen.
    """

    columns: Mapping[str, Column]
    origin: Origin
    format: str
    name: str | None = None  # Of the definition, where each line gives it.
    hints: Mapping[str, str] = field(default_factory=dict)
    all_text: bool = False  # Numbers are written as text too. Elsewhere, text can only be text or a time.
    declared_text: Collection[str] = ()  # Columns that stay text, whatever they look like.
    unnamed: Collection[str] = ()  # Columns with no heading, which count only if they have values.
    separator: str | None = None
    layer: str | None = None
    headerless: bool = False
    outer: Sequence[str] = ()  # Fields outside the records, which an option could name.
    geometry: str | None = None  # The active one.
    definition: Mapping[str, Any] | None = None  # The label that `write_feed` saved.

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, origin: Origin, format: str) -> Table:
        """For a frame with a plain index."""
        return cls(
            dict(pd.DataFrame(frame, copy=False).items()),
            replace(origin, numbers=np.arange(len(frame))) if origin.numbers is None else origin,
            format,
            geometry=getattr(frame, "active_geometry_name", None),
            definition=frame.attrs.get(ATTRS_KEY),
        )

    def __len__(self) -> int:
        return len(np.asarray(self.origin.numbers))

    def with_geometry(self, name: str, shapes: Any, namesake: str) -> Table:
        """With its active geometry last. A column of that name is renamed by the template `namesake`."""
        columns = {namesake.format(own) if own == name else own: held for own, held in self.columns.items()}
        return replace(self, columns=columns | {name: pd.Series(shapes, copy=False)}, geometry=name)

    def take(self, keep: np.ndarray) -> Table:
        """The rows where a mask is true."""

        def kept(column: Column) -> Column:
            if isinstance(column, pd.Series):
                return column[keep].reset_index(drop=True)
            return list(compress(column, keep)) if isinstance(column, list) else selected(column, keep)

        columns = {name: kept(column) for name, column in self.columns.items()}
        return replace(self, columns=columns, origin=self.origin.take(keep))


@dataclass(frozen=True)
class Block:
    """Whole lines of a file, in UTF-8."""

    first: int  # Its number.
    text: bytes

    def lines(self) -> Iterator[bytes]:
        return (line[0] for line in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", self.text))

    def count(self, character: str) -> int:
        """Several times faster than `bytes.count`, in runs that stay in the processor's cache."""
        data = np.frombuffer(self.text if character.encode() in self.text else b"", np.uint8)
        return sum(int(np.count_nonzero(data[run] == ord(character))) for run in slices(len(data), 2**16))

    def from_line(self, number: int) -> Block:
        return Block(number, self.text[sum(map(len, islice(self.lines(), number - self.first))) :])


@dataclass(frozen=True)
class Content:
    """A file, or a server's answer, which has a `body` and only a name for its `path`."""

    path: Path
    encoding: str = "utf-8"
    body: bytes | None = None

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def open(self) -> IO[bytes]:
        return self.path.open("rb") if self.body is None else io.BytesIO(self.body)

    def read(self) -> bytes:
        return self.path.read_bytes() if self.body is None else self.body

    def blocks(self) -> Generator[Block, None, None]:
        """A few megabytes at a time, never cut inside quotes. Close it, or Windows keeps the file locked."""
        with self.open() as file:
            if not self.encoding.startswith("utf-8"):
                decoded = pa.transcoding_input_stream(pa.PythonFile(file, "r"), self.encoding, "utf-8")
                file = io.BufferedReader(decoded)
            if b"\r" in self.head and b"\n" not in self.head:  # As Excel for the Mac ends its lines.
                file = io.BytesIO(file.read().replace(b"\r", b"\n"))
            first = 1
            while text := file.read(_BLOCK):
                block = Block(first, text.removeprefix(codecs.BOM_UTF8) + (line := file.readline(MAX_LINE)))
                if len(line) == MAX_LINE:
                    raise InputError(f"A line of {self.name} is over the limit of {MAX_LINE // 2**20} MB.")
                # An odd number of quotes is a line break inside a value, or else a stray one, as in 12" pipe.
                quotes, more = block.count('"'), bytearray()
                while quotes % 2 and len(more) < _BLOCK and (line := file.readline(MAX_LINE)):
                    quotes += line.count(b'"')
                    more += line
                yield Block(first, block.text + more) if more else block
                first += block.count("\n") + more.count(b"\n")

    def text(self, errors: str = "strict") -> str:
        """All of it, with a plain newline for each line's end."""
        with io.TextIOWrapper(self.open(), self.encoding, errors) as file:
            return file.read().removeprefix("\ufeff")

    @cached_property
    def head(self) -> bytes:
        """The first bytes, by which a format is known."""
        with self.open() as file:
            return file.read(_HEAD)

    @cached_property
    def lines(self) -> list[str]:
        """The first lines."""
        return self.head.decode(self.encoding, errors="replace").removeprefix("\ufeff").splitlines()


def library(module: str, format: str) -> Any:
    """A module of the optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {format} needs the extra 'formats'. In geoevent_nb's folder, run "
            'python -m pip install ".[formats]", and restart the kernel.'
        ) from None


def saved_definition(metadata: Mapping[str, Any] | None, source: str) -> Mapping[str, Any] | None:
    """The definition in what `write_feed` saved, if this release can read that."""
    if metadata and metadata["version"] > FORMAT_VERSION:
        raise InputError(
            f"{source} is in format version {metadata['version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade geoevent_nb."
        )
    return metadata["definition"] if metadata else None


def choose_layer(
    names: Sequence[str], wanted: str | None, source: str, kind: str, likely: Sequence[str] = ()
) -> str:
    """The sheet or layer that was asked for, else the only likely one."""
    alike = [name for name in names if wanted and name.lower() == wanted.lower()]
    found = (likely or names) if wanted is None else [wanted] if wanted in names else alike[:1]
    if not found:
        known = f"{wanted!r}.{did_you_mean(wanted, names)} It has {listed(names)}" if wanted else "to read"
        raise InputError(f"{source} has no {kind} {known}.")
    if len(found) > 1:
        raise InputError(
            f"{source} has several {kind}s: {listed(found)}. Choose one with layer={found[0]!r}."
        )
    return found[0]


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit. Export fewer.")


def check_unpacked(size: int, path: Path) -> None:
    limit = max(UNPACK_FLOOR, MAX_UNPACK_RATIO * path.stat().st_size)
    if size > limit:
        raise InputError(
            f"{path.name} unpacks to more than {limit // 2**20:,} MB. The limit is {MAX_UNPACK_RATIO} times an "
            f"archive's size, or {UNPACK_FLOOR // 2**20} MB if that is more. If you trust it, unpack it yourself."
        )
