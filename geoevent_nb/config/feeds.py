"""A recording, read as one of the server's inputs would read it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..expressions.operands import KINDS
from ..expressions.terms import Kind
from ..expressions.tree import Name
from ..expressions.values import Value
from ..io.files.paths import expand
from ..io.files.schema import combine
from ..io.files.tables import request_for, tables_in
from ..io.reading import read_feed
from ..model.batch import Batch
from ..model.clock import CLOCK, timestamps
from ..model.columns import column_of, nulls
from ..model.definition import STANDARD_TAGS, Definition
from ..model.errors import InputError, KeywordError, did_you_mean, listed, warn
from ..model.fields import DATE, STRING, TEXT, FieldType, type_of_column
from ..model.labels import label
from ..schema.feed import as_feed
from ..schema.frames import definition_of
from ..schema.origin import Origin
from ..schema.times import TimeReader, time_style
from ..schema.zones import zone
from ..service.form import number_or_text
from .inputs import InputSettings
from .text_input import TextFile

_READING: dict[str, Any] = {"encoding": "utf-8", "layer": None, "decimal": None}
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d"


class InputFile:
    """A file as one input sees it. `names` is the definitions of its events, and `feed` reads one's."""

    def __init__(
        self,
        path: Any,
        settings: InputSettings,
        definitions: Mapping[str, Definition],
        wanted: str | None,
        options: Mapping[str, Any],
    ) -> None:
        known = [*list(inspect.signature(as_feed).parameters)[2:], *_READING]
        for option in options.keys() - set(known):
            raise KeywordError(f"There is no option {option!r}.{did_you_mean(option, known)}")
        self._path, self._settings, self._definitions = Path(path).expanduser(), settings, definitions
        self._options = {option: value for option, value in options.items() if option not in _READING}
        self._reading = {option: options.get(option, default) for option, default in _READING.items()}
        name = wanted or settings.definition
        self._tables = self._read(name)
        if wanted is not None and wanted not in self._tables:
            raise InputError(f"{self._path.name} has no {wanted!r} events. It has {listed(self._tables)}.")
        self.names = [wanted] if wanted else list(self._tables) or [name or self._path.stem]

    def _read(self, name: str | None) -> dict[str, pd.DataFrame]:
        """A table for each definition. There is none where the export has no definition to go by."""
        text = TextFile(self._path, self._settings, request_for(**self._reading))
        leader = text.first[0][0] if text.first else ""
        if leader in self._definitions and (name in (None, leader) or self._settings.names_definition):
            return text.tables(self._definitions, None)
        if name is None or name not in self._definitions:
            return {}
        definition = self._definitions[name]
        if text.first and not text.has_header(definition):
            return text.tables(self._definitions, name)
        texts = {field.casefold(): field for field, kind in definition.fields.items() if kind == STRING}
        spelled = [cell for row in text.first for cell in row if cell.casefold() in texts]
        request = request_for(**self._reading, text_columns=[*texts.values(), *spelled])
        return {name: combine(list(tables_in(expand(self._path), request)), request)[0]}

    def feed(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            return read_feed(self._path, name, **self._reading, **self._options)
        definition, options = self._definitions[name], dict(self._options)
        table = self._renamed(self._tables[name], definition)
        if not options.keys() & {"geometry", "x", "y"}:
            options = _geometry_options(table, definition, self._settings) | options
        table = self._typed(table, definition, options.pop("time_format", None) or self._settings.time_format)
        has_clock = (
            "TIME_START" in definition.tags
            or CLOCK in table
            or options.keys() & {"time", "received", "every"}
        )
        if not has_clock and (field := _clock_field(table, definition)):
            table[CLOCK] = _dates(table[field], None, options.get("tz"))
        if "every" in options and "TIME_START" not in definition.tags and len(self._tables) > 1:
            # The Simulator spaces the lines of the file, not those of each definition.
            lines = pd.DataFrame(index=range(table.index[-1] + 1)).assign(line=0)
            table[CLOCK] = as_feed(lines, every=options.pop("every"), start=options.pop("start", None))[CLOCK]
        usual: dict[str, Any] = {
            "track_id": definition.tags.get("TRACK_ID", False),
            "time": definition.tags.get("TIME_START", False),
            "received": None if CLOCK in table.columns else False,
        }
        return self._exactly(as_feed(table.reset_index(drop=True), name, **usual | options), definition)

    def _renamed(self, table: pd.DataFrame, definition: Definition) -> pd.DataFrame:
        spelled = {field.casefold(): field for field in definition.fields if field not in table.columns}
        table = table.rename(columns=lambda column: spelled.get(str(column).casefold(), column))
        table.attrs = {}
        missing = [
            field for field in definition.fields if field not in (*table, definition.tags.get("GEOMETRY"))
        ]
        vital = {definition.tags.get("TIME_START"), definition.tags.get("TRACK_ID")}
        if len(missing) > len(definition.fields) / 2 or vital & set(missing):
            raise InputError(
                f"{self._path.name} lacks {listed(missing)}, of {definition.name!r}. It has {listed(table.columns)}."
            )
        if missing:
            warn(f"{self._path.name} has no column for {listed(missing)}, so they are null.")
        for field in missing:
            kind = definition.fields[field]
            table[field] = pd.Series(nulls(kind, len(table)), index=table.index, dtype=kind.dtype)
        return table

    def _typed(self, table: pd.DataFrame, definition: Definition, time_format: str | None) -> pd.DataFrame:
        for field, kind in definition.fields.items():
            if kind == DATE:
                table[field] = _dates(table[field], time_format, self._options.get("tz"))
            elif kind in KINDS and field != definition.tags.get("GEOMETRY"):
                is_number = KINDS[kind] in (Kind.WHOLE, Kind.REAL)
                column = self._plain_numbers(table[field]) if is_number else table[field]
                table[field] = _converted(column, kind, self._path.name)
        return table

    def _plain_numbers(self, column: pd.Series) -> pd.Series:
        """With a point as the decimal mark, and nothing between the thousands."""
        decimal, locale = self._reading["decimal"], self._settings.locale or "en"
        if column.dtype != TEXT:
            return column
        if decimal is None:
            if not locale.lower().startswith("en") and column.str.contains("[.,]").any():
                raise InputError(
                    f"{self._settings.label} reads numbers in the language {locale!r}. "
                    'Say which mark is the decimal one: decimal="," or decimal=".".'
                )
            return column
        thousands = "." if decimal == "," else ","
        grouped = column.str.fullmatch(rf"[-+]?\d{{1,3}}(\{thousands}\d{{3}})+(\{decimal}\d*)?").fillna(False)
        column = column.mask(grouped.astype(bool), column.str.replace(thousands, ""))
        return column.str.replace(decimal, ".")

    def _exactly(self, feed: pd.DataFrame, definition: Definition) -> pd.DataFrame:
        """The feed with the definition's fields and tags, and no others."""
        found, shape = definition_of(feed), definition.tags.get("GEOMETRY")
        tags = {tag: field for tag, field in definition.tags.items() if not STANDARD_TAGS.get(tag)} | dict(
            found.tags
        )
        if shape is not None:
            if "GEOMETRY" not in found.tags:
                raise InputError(
                    f"{self._path.name} has no position for {shape!r}. Name its columns with x= and y=."
                )
            shapes = feed[found.tags["GEOMETRY"]].array
            if self._settings.z in feed.columns:
                heights = feed[self._settings.z].to_numpy(float, na_value=0)
                shapes = gpd.array.from_shapely(shapely.force_3d(np.asarray(shapes), heights), crs=shapes.crs)
            feed = gpd.GeoDataFrame(pd.DataFrame(feed).assign(**{shape: shapes}), geometry=shape)
            tags["GEOMETRY"] = shape
        elif "GEOMETRY" in tags and tags["GEOMETRY"] not in definition.fields:
            warn(f"{definition.name!r} has no field tagged GEOMETRY, so its events have no position.")
        feed = feed[list(dict.fromkeys([*definition.fields, CLOCK]))].copy()
        label(
            feed, Definition.trusted(definition.name, dict(definition.fields), tags, False, found.recognised)
        )
        return feed


def _geometry_options(table: pd.DataFrame, definition: Definition, settings: InputSettings) -> dict[str, Any]:
    shape = definition.tags.get("GEOMETRY")
    if shape is None:
        return {"geometry": False}
    if settings.x in table.columns and settings.y in table.columns:
        options: dict[str, Any] = {"x": settings.x, "y": settings.y}
    elif shape in table.columns:
        options = {"geometry": shape}
    else:
        return {}
    wkids = table[settings.wkid].dropna().unique() if settings.wkid in table.columns else [settings.wkid]
    if len(wkids) > 1:
        raise InputError(f"{settings.wkid!r} names several coordinate systems, and a feed has one.")
    if len(wkids) and wkids[0] is not None and ("x" in options or not isinstance(table, gpd.GeoDataFrame)):
        options["crs"] = number_or_text(str(wkids[0]))
    return options


def _clock_field(table: pd.DataFrame, definition: Definition) -> str | None:
    """With no TIME_START tag: the one field of dates, or of ISO times as text."""
    filled = {
        field: table[field].dropna() for field, kind in definition.fields.items() if kind in (DATE, STRING)
    }
    found = [
        field
        for field, values in filled.items()
        if len(values) and (definition.fields[field] == DATE or values.str.match(_ISO_TIME).all())
    ]
    if len(found) > 1:
        raise InputError(
            f"{definition.name!r} has no TIME_START tag, and {listed(found)} could each be the clock. "
            f"Name one with time={found[0]!r} (--time on the command line)."
        )
    return next(iter(found), None)


def _dates(column: pd.Series, written: str | None, tz: Any) -> Any:
    if column.isna().all():
        return nulls(DATE, len(column))
    if written is None and "/" in str(column.dropna().iloc[0]):
        written = "month first"  # As the server reads it.
    reader = TimeReader(Origin(), None if tz is None else zone(tz))
    style = None if written is None or column.dtype.kind == "M" else time_style(written)
    return timestamps(reader.read(column.reset_index(drop=True), str(column.name), style)[0])


def _converted(column: pd.Series, kind: FieldType, file: str) -> Any:
    """As on the server, a value that does not fit is null; but here that is said."""
    array, rows = column_of(column), np.arange(len(column))
    source = Definition.trusted(file, {"value": type_of_column(array)}, {}, False)
    typed = Value(Name("value"), source, kind).column(Batch.of(source, {"value": array}, rows, rows))
    present = column.notna().to_numpy()
    failed = present & np.asarray(pd.isna(typed))
    if failed.any():
        row = int(failed.argmax())
        problem = (
            f"In {file}, {column.name!r} is a {kind}, and {failed.sum():,} of its values are not, "
            f"such as {str(column.iloc[row])[:40]!r} in row {column.index[row] + 1}."
        )
        if failed.sum() > present.sum() / 2 and column[failed].nunique() > 1:
            raise InputError(f"{problem} Check the order of the columns, or give the decimal mark.")
        warn(f"{problem} They are null.")
    return typed
