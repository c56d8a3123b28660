"""write_feed: a feed to a file, whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ..model.batch import Batch
from ..model.errors import InputError, listed
from ..model.labels import ATTRS_KEY
from ..model.options import one_of
from ..schema.frames import shared_frame, to_batch
from .files.replacing import local_path, replacing_file
from .formats.delimited import csvt_suffix
from .formats.table import FORMAT_VERSION
from .writers.delimited import write_csv
from .writers.geopackage import refuse_if_in_use, write_geopackage
from .writers.json_files import write_geojson, write_json_array, write_ndjson
from .writers.parquet import write_parquet
from .writers.simulator import write_simulator

Format = Literal["parquet", "geopackage", "geojson", "csv", "ndjson", "json", "simulator"]

_SUFFIXES = {
    **dict.fromkeys((".parquet", ".geoparquet", ".pq"), "parquet"),
    **dict.fromkeys((".geojson", ".json"), "geojson"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".ndjson", ".jsonl"), "ndjson"),
    ".gpkg": "geopackage",
}
_DATABASE, _ZIP, _OLD_WORKBOOK = b"SQLite format 3\0", b"PK\3\4", b"\xd0\xcf\x11\xe0"


def write_feed(feed: pd.DataFrame, path: str | os.PathLike[str], *, format: Format | None = None) -> None:
    """Save a feed. An existing file is replaced only once the new one is complete, and keeps its permissions.

    Parameters
    ----------
    feed : DataFrame
        A feed, or a run's output.
    path : str or path
        The file to write. Folders that are missing are made.
    format : {"parquet", "geopackage", "geojson", "csv", "ndjson", "json", "simulator"}, optional
        By default the path's suffix chooses it.

        - `"parquet"` (`.parquet`) is GeoParquet, and keeps everything: the definition, the dtypes and the clock.
        - `"geopackage"` (`.gpkg`) keeps the definition and the CRS. Times are to the millisecond, and lists
          become JSON text. The layer is named for the feed, and the file's other layers stay.
        - `"geojson"` (`.geojson`, `.json`) keeps the definition. Geometry goes to WGS 84, cut at 180°.
        - `"csv"` (`.csv`, `.tsv`) keeps the values, with ISO times and WKT. Text that a spreadsheet would run
          as a formula gets a leading apostrophe, which `read_feed` takes off again. The columns' types go
          beside it in a `.csvt` file, as GDAL has them, so that text such as `1.10` reads back as text.
        - `"ndjson"` (`.ndjson`, `.jsonl`) keeps the values, as one flat object a line, with ISO times and WKT.
          Lists stay lists, and a group's values get dotted names.
        - `"json"` is the same objects in one array. In both, a feed with no events leaves no fields to read back.
        - `"simulator"` is lines for the GeoEvent Simulator: no header, and the definition's name first. Values are
          as they were, since a server reads them, so do not open the file in a spreadsheet.

    Raises
    ------
    InputError
        If the file cannot be written, as when the disk is full. A file that was there is left as it was.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> import pandas as pd
    >>> vans = ge.as_feed(pd.DataFrame({"id": ["007", "7"]}), "Vans", every="1s", start="2024-05-01")
    >>> ge.write_feed(vans, "vans.ndjson")
    >>> from pathlib import Path
    >>> print(Path("vans.ndjson").read_text())
    {"id": "007", "received_time": "2024-05-01T00:00:00Z"}
    {"id": "7", "received_time": "2024-05-01T00:00:01Z"}
    >>> ge.read_feed("vans.ndjson")["id"].tolist()
    ['007', '7']
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"write_feed takes the feed and then a path, not a {type(path).__name__}.")
    named = Path(path)
    chosen = (
        _SUFFIXES.get(named.suffix.lower()) if format is None else one_of(format, list(_WRITERS), "format")
    )
    if chosen is None:
        raise InputError(
            f"{named.name} names no format. End it in one of {listed(_SUFFIXES)}, or pass format=."
        )
    write_batches([to_batch(feed, numbered=False)], path, chosen)


def write_batches(batches: Iterable[Batch], path: str | os.PathLike[str], format: str) -> None:
    """`write_feed` for a feed that comes in one or more parts, all with one definition and the same dtypes."""
    target, parts = local_path(path), map(shared_frame, batches)
    first = next(parts)
    metadata = {"version": FORMAT_VERSION, "definition": first.attrs[ATTRS_KEY]}
    with replacing_file(path, sidecars=[csvt_suffix(target)], update=format == "geopackage") as draft:
        _protect_container(target, format)
        _WRITERS[format](chain([first], parts), draft, metadata)


def _protect_container(target: Path, format: str) -> None:
    """Refuse to put one table in place of a file that may hold many."""
    if not target.exists():
        return
    with target.open("rb") as file:
        start = file.read(len(_DATABASE))
    if format == "geopackage" and start == _DATABASE:
        refuse_if_in_use(target)
    elif start.startswith((_DATABASE, _ZIP, _OLD_WORKBOOK)):
        raise InputError(
            f"{target.name} is a workbook, an archive or a database. Writing {format} there would lose all "
            "that it holds. Choose another name."
        )


_WRITERS: dict[str, Callable[[Iterator[pd.DataFrame], Path, dict[str, Any]], None]] = {
    "parquet": write_parquet,
    "geopackage": write_geopackage,
    "geojson": write_geojson,
    "csv": write_csv,
    "ndjson": write_ndjson,
    "json": write_json_array,
    "simulator": write_simulator,
}
