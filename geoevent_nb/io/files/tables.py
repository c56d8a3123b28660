"""Any supported file or answer as plain tables, with no search for tracks or times."""

from __future__ import annotations

import codecs
import csv
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...model.errors import GeoEventError, InputError
from ...model.options import names, one_of, text
from ..formats.known import read_tables
from ..formats.records import too_deep
from ..formats.table import Content, Request, Table
from .paths import stem, unpacked

_DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError),
    *(csv.Error, zipfile.BadZipFile, zlib.error, pa.ArrowException),
)


def tables_of_bytes(body: bytes, request: Request, source: str) -> list[Table]:
    """A server's answer, in any format that is text, or in GTFS-Realtime."""
    with reporting(source, request):
        return list(read_tables(Content(Path(source), request.encoding, body), request))


def request_for(
    *, encoding: str = "utf-8", columns: Any = None, layer: Any = None, decimal: Any = None, **rest: Any
) -> Request:
    """The user's options, checked."""
    try:
        encoding = codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise InputError(f"encoding={encoding!r} is unknown. Try 'cp1252' or 'utf-16'.") from None
    columns = None if columns is None else list(names(columns, "columns"))
    if columns is not None and len(set(columns)) < max(len(columns), 1):
        raise InputError("columns= needs a different name for each column.")
    layer = None if layer is None else text(layer, "layer")
    decimal = None if decimal is None else one_of(decimal, (".", ","), "decimal")
    return Request(encoding=encoding, columns=columns, layer=layer, decimal=decimal, **rest)


def tables_in(files: Sequence[Path], request: Request) -> Iterator[Table]:
    """Each file's tables. A large file may give several."""
    for packed in files:
        with unpacked(packed, request.layer) as inside:
            for path in inside:
                is_member = path != packed and request.layer in (path.name, stem(path))
                asked = replace(request, layer=None) if is_member else request
                with reporting(path.name, request):
                    yield from read_tables(Content(path, request.encoding), asked)


@contextmanager
def reporting(source: str, request: Request) -> Iterator[None]:
    """Whatever a damaged file makes a library raise becomes an error that names the file."""
    try:
        yield
    except GeoEventError:
        raise
    except RecursionError:
        raise too_deep(source) from None
    except UnicodeError as error:
        start = max(getattr(error, "start", 0) - 20, 0)
        bad = getattr(error, "object", b"")[start : start + 30]
        raise InputError(
            f"{source} is not {request.encoding.upper()} text, near {bad!r}. Pass its encoding, such as "
            "encoding='cp1252' for Excel's CSV on Windows or encoding='utf-16' for its Unicode text."
        ) from None
    except _DAMAGE as error:
        hint = "" if isinstance(error, PermissionError) else " It may be cut off, or in another format."
        raise InputError(f"{source} cannot be read: {str(error).rstrip('.')}.{hint}") from error
