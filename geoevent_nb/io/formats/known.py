"""The table of formats: how each is known, and what reads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePath

from ...model.errors import InputError
from . import delimited, documents, excel, gdal, gpx_kml, gtfs, json_text, nmea_log, parquet, xml_records
from .table import Content, Request, Table


@dataclass(frozen=True)
class Format:
    """`recognises` looks at a file's first bytes, which have the last word unless the format `needs_file`.

    A folder's files with `spare` suffixes may be notes or raw copies. They are read only if there are no others,
    those with the lowest number first.
    """

    name: str
    suffixes: str
    read: Callable[[Content, Request], Iterable[Table]]
    recognises: Callable[[Content, Request], object] = lambda source, request: False
    needs_file: bool = False
    spare: int = 0


def _bytes(pattern: bytes) -> Callable[[Content, Request], object]:
    return lambda source, request: re.match(pattern, source.head, re.DOTALL)


def _text(pattern: str) -> Callable[[Content, Request], object]:
    """The pattern is for the first text, in lower case and without its spaces."""
    return lambda source, _: re.match(pattern, re.sub(r"\s", "", "".join(source.lines)[:4000].lower()))


def _refuse_web_page(source: Content, request: Request) -> Iterable[Table]:
    raise InputError(f"{source.name} is a web page, not a table. A download may have asked to sign in.")


_ROOT = r"(<[?!].*?>)?<(\w+:)?{}(>|xmlns|version|creator)"
_OF_GDAL = ".shp .gpkg .gdb .fgb .gml .geodatabase .sqlite"
_OF_JSON = ".json .ndjson .jsonl .geojson .geojsonl .geojsons .esrijson"

# The first that recognises the content reads it, else the one with its suffix, else CSV.
FORMATS = (
    Format("Parquet", ".parquet .geoparquet .pq", parquet.read_parquet, _bytes(b"PAR1"), needs_file=True),
    Format("GDAL", _OF_GDAL, gdal.read_gdal, _bytes(b"SQLite format"), needs_file=True),
    Format("GDAL", ".kml", gpx_kml.read_kml, needs_file=True),
    Format("GDAL", "", gpx_kml.read_kml, _text(_ROOT.format("kml"))),
    Format("Excel", ".xlsx .xlsm", excel.read_excel, _bytes(b"PK\3\4"), needs_file=True),
    Format("GPX", ".gpx", gpx_kml.read_gpx, _text(_ROOT.format("gpx")), needs_file=True),
    Format("GTFS", ".pb .protobuf .gtfsrt", documents.read_gtfs, _bytes(gtfs.SIGNATURE.pattern), spare=1),
    Format("HTML", "", _refuse_web_page, _text(r"(<\?xml[^>]*>|<!--.*?-->)?<(!doctypehtml|html)")),
    Format("NMEA", "", nmea_log.read_sentences, nmea_log.is_asked_for),
    Format("JSON", _OF_JSON, json_text.read_json, _text(r'\{["}]|\[[{[\]]|[{[]$')),
    # Some stock and logger files have headings such as <DATE>,<TIME>.
    Format("XML", ".xml", xml_records.read_xml, _text(r"<[?!]|<[^\W\d].*?(</|/>)"), spare=3),
    Format("JSON", "", json_text.read_json_log, json_text.is_json_log),
    Format("NMEA", ".nmea .nma .ais .nm4", nmea_log.read_sentences, nmea_log.is_log, spare=1),
    Format("CSV", ".csv .tsv .tab .psv", delimited.read_delimited),
    Format("CSV", ".txt", delimited.read_delimited, spare=2),
    Format("CSV", ".log .rec .dat .bin", delimited.read_delimited, spare=4),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
_SAVE_AS = dict.fromkeys((".xls", ".xlsb", ".ods"), ".xlsx") | dict.fromkeys((".yaml", ".yml"), "JSON")
_SAVE_AS |= {".dbf": "CSV, or read its .shp", ".pkl": "Parquet", ".fit": "GPX"}


def by_suffix(path: PurePath) -> Format | None:
    return _BY_SUFFIX.get(path.suffix.lower())


def read_tables(source: Content, request: Request) -> Iterable[Table]:
    """By the reader of its format."""
    if better := _SAVE_AS.get(source.suffix):
        raise InputError(f"{source.name} is in a format that cannot be read. Save it as {better}.")
    named = _BY_SUFFIX.get(source.suffix, _BY_SUFFIX[".csv"])
    possible = (each for each in FORMATS if source.body is None or not each.needs_file)
    recognised = (each for each in possible if each.recognises(source, request))
    return (named if named.needs_file else next(recognised, named)).read(source, request)
