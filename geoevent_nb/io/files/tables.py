"""Any supported file or answer as plain tables, with no search for tracks or times."""

from __future__ import annotations

import codecs
import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ...model.errors import GeoEventError, InputError
from ...model.options import names, one_of, text
from ...schema.origin import quoted
from ..formats import gtfs
from ..formats.csvt import declared_text
from ..formats.delimited import read_delimited
from ..formats.documents import from_document
from ..formats.json_text import is_json_log, read_json, read_json_log
from ..formats.kml_tracks import HAS_TRACK, read_kml_tracks
from ..formats.log_lines import content_lines
from ..formats.nmea import AIS, NMEA, is_sentence
from ..formats.nmea_log import is_log, read_sentences, refuse_resaved
from ..formats.table import Request, Table
from ..formats.xml_records import read_xml_records
from ..formats.xml_text import parse_xml
from .paths import FORMATS, stem, unpacked

_HEAD = 2**16
# As write_feed starts a file. Its values have no padding, so their spaces and line ends are their own.
_OUR_HEADER = re.compile(rb"\xef\xbb\xbf[^\n]*[,\t]received_time\r\n")
_SIGNATURES = {b"PAR1": "parquet", b"SQLite format": "gdal", b"PK\3\4": "excel"}
_SAVE_AS = {
    ".xls": ".xlsx",
    ".xlsb": ".xlsx",
    ".ods": ".xlsx",
    ".dbf": "CSV, or read its .shp",
    ".pkl": "Parquet",
    ".yaml": "JSON",
    ".yml": "JSON",
    ".fit": "GPX",
}
_DAMAGE = (
    *(OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError),
    *(csv.Error, zipfile.BadZipFile, zlib.error, pa.ArrowException),
)


def tables_of_bytes(body: bytes, request: Request, source: str) -> list[Table]:
    """A server's answer, in any format that is text, or in GTFS-Realtime."""
    with reporting(source, request):
        return list(_tables_of_stream(io.BytesIO(body), None, request, source))


def request_for(
    *, encoding: str = "utf-8", columns: Any = None, layer: Any = None, decimal: Any = None, **rest: Any
) -> Request:
    """The user's options, checked."""
    try:
        encoding = codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise InputError(
            f"encoding={encoding!r} is unknown. Give one such as 'cp1252' or 'utf-16'."
        ) from None
    columns = None if columns is None else names(columns, "columns")
    if columns is not None and len(set(columns)) < max(len(columns), 1):
        raise InputError("columns= needs a different name for each column.")
    return Request(
        encoding=encoding,
        columns=columns,
        layer=None if layer is None else text(layer, "layer"),
        decimal=None if decimal is None else one_of(decimal, (".", ","), "decimal"),
        **rest,
    )


def tables_in(files: Sequence[Path], request: Request) -> Iterator[Table]:
    """Each file's tables. A large CSV file gives several."""
    for packed in files:
        with unpacked(packed, request.layer) as inside:
            for path in inside:
                is_member = path != packed and request.layer in (path.name, stem(path))
                with reporting(path.name, request):
                    yield from _tables(path, replace(request, layer=None) if is_member else request)


def _tables(path: Path, request: Request) -> Iterator[Table]:
    # Each format's library is loaded only for a file that needs it.
    kind = _kind_of_file(path)
    if kind == "parquet":
        from ..formats.parquet import read_parquet

        yield from read_parquet(path, request)
    elif kind == "gdal":
        from ..formats.gdal import read_gdal

        tracks = _kml_tracks(path, request)
        yield from [tracks] if tracks else read_gdal(path, request)
    elif kind == "excel":
        from ..formats.excel import read_excel

        yield read_excel(path, request)
    elif kind == "gpx":
        from ..formats.gpx import read_gpx

        yield read_gpx(path, request)
    else:
        with path.open("rb") as file:
            for table in _tables_of_stream(file, kind, request, path.name):
                if isinstance(table.rows, pa.Table):
                    table = replace(table, declared_text=declared_text(path, table.rows.column_names))
                yield table


def _kml_tracks(path: Path, request: Request) -> Table | None:
    if path.suffix.lower() != ".kml" or not (request.feed or request.poll):
        return None
    if not HAS_TRACK.search(body := path.read_bytes()):
        return None
    return read_kml_tracks(parse_xml(body, request.encoding, path.name), request, path.name)


def _tables_of_stream(file: IO[bytes], kind: str | None, request: Request, source: str) -> Iterator[Table]:
    """`kind` is what the file's name says. The first bytes have the last word."""
    encoding = "utf-8-sig" if request.encoding == "utf-8" else request.encoding
    head = file.read(_HEAD)
    file.seek(0)
    kind = _kind_of_content(head, encoding, kind, request, source)
    if kind == "gtfs":
        message = gtfs.decode(file.read(), source)
        yield replace(from_document(message, request, source), format="GTFS-Realtime")
    elif kind == "xml":
        document = parse_xml(file.read(), request.encoding, source)
        tracks = read_kml_tracks(document, request, source) if "kml" in document else None
        yield tracks or read_xml_records(document, request, source)
    elif kind == "nmea":
        # A receiver mixes binary messages and line noise with its sentences.
        with io.TextIOWrapper(file, encoding, errors="replace") as lines:
            yield read_sentences(lines, request, source)
    else:
        verbatim = kind == "csv" and _OUR_HEADER.match(head) is not None
        with io.TextIOWrapper(file, encoding, newline="\n" if verbatim else None) as stream:
            if kind == "json":
                yield read_json(stream.read(), request, source)
            elif kind == "json log":
                yield read_json_log(stream, request, source)
            else:
                yield from read_delimited(stream, request, source, verbatim=verbatim)


def _kind_of_file(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _SAVE_AS:
        raise InputError(f"{path.name} is in a format that cannot be read. Save it as {_SAVE_AS[suffix]}.")
    kind = FORMATS.get(suffix)
    if kind not in (None, "csv", "xml"):
        return kind
    with path.open("rb") as file:
        start = file.read(1000)
    if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<") and re.search(rb"<(\w+:)?gpx\b", start):
        return "gpx"
    return next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), kind)


def _kind_of_content(head: bytes, encoding: str, by_name: str | None, request: Request, source: str) -> str:
    if gtfs.SIGNATURE.match(head):
        return "gtfs"
    text = head.decode(encoding, errors="replace")
    start = "".join(text[:1000].split()).lower()
    if re.match(r"(<\?xml[^>]*>|<!--.*?-->)?<(!doctypehtml|html)", start):
        raise InputError(
            f"{source} is a web page, not a table. A download may have failed or asked to sign in."
        )
    lines = text.splitlines()
    if (request.layer or "").upper() in (AIS, NMEA) and any(map(is_sentence, lines)):
        return "nmea"
    if start.startswith(('{"', "{}", "[{", "[[", "[]")) or start in ("{", "["):
        return "json"
    # Some stock and logger files have headings such as <DATE>,<TIME>.
    has_elements = re.match(r"<[^\W\d]", start) and re.search(r"</|/>|><", text)
    if start.startswith(("<?", "<!")) or has_elements or (by_name == "xml" and "<" in start[:3]):
        return "xml"
    if request.columns is not None:
        return by_name if by_name in ("json", "gtfs", "nmea") else "csv"
    _refuse_other_logs(lines, source)
    if by_name in ("gtfs", "nmea"):
        return by_name
    if is_json_log(lines):
        return "json log"
    return "json" if by_name == "json" else "nmea" if is_log(lines) else "csv"


def _refuse_other_logs(lines: Sequence[str], source: str) -> None:
    refuse_resaved(lines, source)
    lines = content_lines(lines)[:5]
    if lines and all(re.match(r"""[^<"]*<[?\w].*\blat(itude)?(=["']|>)""", line, re.I) for line in lines):
        raise InputError(
            f"Each line of {source} is XML after other text, such as {quoted(lines[0].partition('<')[0])}. "
            "Save the XML alone: documents that follow one another are read as one feed."
        )


@contextmanager
def reporting(source: str, request: Request) -> Iterator[None]:
    """Whatever a damaged file makes a library raise becomes an error that names the file."""
    try:
        yield
    except GeoEventError:
        raise
    except UnicodeError as error:
        bad = getattr(error, "object", b"")[
            max(getattr(error, "start", 0) - 20, 0) : getattr(error, "end", 0) + 10
        ]
        raise InputError(
            f"{source} is not {request.encoding.upper()} text, near {bad!r}. Pass its encoding, such as "
            "encoding='cp1252' for Excel's CSV on Windows or encoding='utf-16' for its Unicode text."
        ) from None
    except _DAMAGE as error:
        hint = "" if isinstance(error, PermissionError) else " It may be cut off, or in another format."
        raise InputError(f"{source} cannot be read: {str(error).rstrip('.')}.{hint}") from error
