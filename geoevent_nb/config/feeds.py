"""A recording, read as one of the server's inputs would read it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..io.files.chunks import FileFeed
from ..io.files.paths import expand
from ..io.files.pieces import ClockSurvey
from ..io.files.schema import combine
from ..io.files.tables import request_for, tables_in
from ..io.formats.text_types import as_declared
from ..io.reading import read_feed
from ..io.recorded.growth import SCALARS, as_written
from ..model.clock import CLOCK, duration, timestamps
from ..model.columns import nulls
from ..model.definition import STANDARD_TAGS, Definition
from ..model.errors import InputError, KeywordError, did_you_mean, listed, warn
from ..model.fields import BOOLEAN, DATE, STRING, TEXT, FieldType
from ..model.labels import label
from ..schema.casting import Caster
from ..schema.feed import as_feed, warn_of_device_clock
from ..schema.frames import definition_of
from ..schema.inference import infer
from ..schema.origin import Origin, quoted
from ..schema.reading import FeedOptions
from ..schema.times import TimeReader, time_style
from ..schema.zones import Settle, which_pass, zone
from ..service.form import number_or_text
from .inputs import InputSettings
from .text_input import TextFile

_READING: dict[str, Any] = {"encoding": "utf-8", "layer": None, "decimal": None}
_BLOCK_ROWS = 100_000
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d"


class InputFile:
    """A file as one input sees it. `names` is the definitions of its events, and `feed` or `chunks` reads one's."""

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
        self.path, self._settings, self._definitions = Path(path).expanduser(), settings, definitions
        self._options = {option: value for option, value in options.items() if option not in _READING}
        self._reading = {option: options.get(option, default) for option, default in _READING.items()}
        self._text = TextFile(self.path, settings, request_for(**self._reading))
        self._name: str | None = wanted or settings.definition
        leader = self._text.first[0][0] if self._text.first else ""
        if leader in definitions and (self._name in (None, leader) or settings.names_definition):
            self._name = None  # Each line starts with its own.
            leaders = (name for cells in self._text.blocks() for name in cells[0].fillna("").unique())
            self._defined = list(dict.fromkeys(leaders))
        else:
            self._defined = [self._name] if self._name in definitions else []
        if not set(self._defined) <= definitions.keys():
            for _ in self._tables(whole=False):  # It raises, with the row's number.
                pass
        if wanted is not None and wanted not in self._defined:
            raise InputError(f"{self.path.name} has no {wanted!r} events. It has {listed(self._defined)}.")
        self.names = [wanted] if wanted else self._defined or [self._name or self.path.stem]

    def feed(self, name: str) -> pd.DataFrame:
        if name not in self._defined:
            return read_feed(self.path, name, **self._reading, **self._options)
        return self._feed_of(self._whole[name], name, None)

    def undefined(self, name: str, address: str) -> FileFeed | None:
        """The file as `replay_files` reads it under that `address`, if the export has no definition to go by."""
        return (
            None if name in self._defined else FileFeed(self.path, address, **self._reading, **self._options)
        )

    def chunks(self, name: str, clocks: ClockSurvey) -> Iterator[pd.DataFrame]:
        """A definition's events a few megabytes at a time, in the file's order."""
        for tables in self._tables(whole=False):
            if name in tables:
                yield self._feed_of(tables[name], name, clocks)

    @cached_property
    def _whole(self) -> dict[str, pd.DataFrame]:
        return next(self._tables(whole=True))

    def _tables(self, *, whole: bool) -> Iterator[dict[str, pd.DataFrame]]:
        """A table for each definition: of the whole file, or of each block in turn."""
        text, name = self._text, self._name
        if name is None or (text.first and not text.has_header(self._definitions[name])):
            for cells in [pd.concat(text.blocks())] if whole else text.blocks():
                yield text.tables(cells, self._definitions, name)
            return
        fields = self._definitions[name].fields
        texts = {field.casefold(): field for field, kind in fields.items() if kind == STRING}
        spelled = [cell for row in text.first for cell in row if cell.casefold() in texts]
        rows = None if whole else _BLOCK_ROWS
        request = request_for(**self._reading, text_columns=[*texts.values(), *spelled], block_rows=rows)
        blocks, before = tables_in(expand(self.path), request), 0
        for tables in [list(blocks)] if whole else ([table] for table in blocks):
            table = combine(tables, request)[0]
            table.index += before
            before += len(table)
            yield {name: table}

    def _feed_of(self, table: pd.DataFrame, name: str, clocks: ClockSurvey | None) -> pd.DataFrame:
        """With `clocks`, the table is one chunk of several, and its rows stay in their order."""
        settle = which_pass if clocks is None else clocks.settle
        definition, options = self._definitions[name], dict(self._options)
        table = self._renamed(table, definition)
        if not options.keys() & {"geometry", "x", "y"}:
            options = _geometry_options(table, definition, self._settings) | options
        table = self._typed(
            table, definition, options.pop("time_format", None) or self._settings.time_format, settle
        )
        has_clock = (
            "TIME_START" in definition.tags
            or CLOCK in table
            or options.keys() & {"time", "received", "every"}
        )
        if not has_clock and (field := _clock_field(table, definition)):
            table[CLOCK] = _dates(table[field], None, options.get("tz"), settle)
        if "every" in options and "TIME_START" not in definition.tags and len(self._defined) > 1:
            # The Simulator spaces the lines of the file, not those of each definition.
            every, start = options.pop("every"), options.pop("start", None)
            first = as_feed(pd.DataFrame({"line": [0]}), every=every, start=start)[CLOCK].iloc[0]
            table[CLOCK] = timestamps(first.value + table.index.to_numpy(np.int64) * duration(every, "every"))
        usual: dict[str, Any] = {
            "track_id": definition.tags.get("TRACK_ID", False),
            "time": definition.tags.get("TIME_START", False),
            "received": None if CLOCK in table.columns else False,
        }
        origin = Origin([self.path.name], "row", table.index.to_numpy() + 1)
        table, options = table.reset_index(drop=True), usual | options
        if clocks is None:
            return self._exactly(as_feed(table, name, **options), definition)
        caster = Caster(table, infer(table, FeedOptions(**options)), origin, settle)
        warn_of_device_clock(caster, clock := caster.run())
        if "every" in caster.found:
            clock = clock + clocks.rows * duration(options["every"], "every")
        clocks.rows += len(clock)
        filled = clocks.filled(clock, caster, keeps_order=False)
        return self._exactly(
            caster.feed(name, caster.fill_clock(clock) if filled is None else filled), definition
        )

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
                f"{self.path.name} lacks {listed(missing)}, of {definition.name!r}. It has {listed(table.columns)}."
            )
        if missing:
            warn(f"{self.path.name} has no column for {listed(missing)}, so they are null.")
        for field in missing:
            kind = definition.fields[field]
            table[field] = pd.Series(nulls(kind, len(table)), index=table.index, dtype=kind.dtype)
        return table

    def _typed(
        self, table: pd.DataFrame, definition: Definition, time_format: str | None, settle: Settle
    ) -> pd.DataFrame:
        for field, kind in definition.fields.items():
            if kind == DATE:
                table[field] = _dates(table[field], time_format, self._options.get("tz"), settle)
            elif kind in SCALARS and field != definition.tags.get("GEOMETRY"):
                table[field] = self._in_its_type(table[field], kind)
        return table

    def _in_its_type(self, column: pd.Series, kind: FieldType) -> Any:
        """As on the server, a value that does not fit is null; but here that is said."""
        if column.dtype == kind.dtype:
            return column
        is_text, locale = column.dtype == TEXT, self._settings.locale or "en"
        decimal = self._reading["decimal"] if is_text else None
        is_foreign = decimal is None and kind != BOOLEAN and not locale.lower().startswith("en")
        if is_text and is_foreign and column.str.contains("[.,]").any():
            raise InputError(
                f"{self._settings.label} reads numbers in the language {locale!r}. "
                'Say which mark is the decimal one: decimal="," or decimal=".".'
            )
        values, misfits = as_declared(as_written(column), kind, decimal)
        if misfits.any():
            row = int(misfits.argmax())
            problem = (
                f"In {self.path.name}, {column.name!r} is a {kind}, and {misfits.sum():,} of its values are not, "
                f"such as {quoted(column.iloc[row])} in row {column.index[row] + 1}."
            )
            if misfits.sum() > column.count() / 2 and column[misfits].nunique() > 1:
                raise InputError(f"{problem} Check the order of the columns, or give the decimal mark.")
            warn(f"{problem} They are null.")
        return values.array

    def _exactly(self, feed: pd.DataFrame, definition: Definition) -> pd.DataFrame:
        """The feed with the definition's fields and tags, and no others."""
        found, shape = definition_of(feed), definition.tags.get("GEOMETRY")
        tags = {tag: field for tag, field in definition.tags.items() if not STANDARD_TAGS.get(tag)} | dict(
            found.tags
        )
        if shape is not None:
            if "GEOMETRY" not in found.tags:
                raise InputError(
                    f"{self.path.name} has no location for {shape!r}. Name its columns with x= and y=."
                )
            shapes = feed[found.tags["GEOMETRY"]].array
            if self._settings.z in feed.columns:
                heights = feed[self._settings.z].to_numpy(float, na_value=0)
                shapes = gpd.array.from_shapely(shapely.force_3d(np.asarray(shapes), heights), crs=shapes.crs)
            feed = gpd.GeoDataFrame(pd.DataFrame(feed).assign(**{shape: shapes}), geometry=shape)
            tags["GEOMETRY"] = shape
        elif "GEOMETRY" in tags and tags["GEOMETRY"] not in definition.fields:
            warn(f"{definition.name!r} has no field tagged GEOMETRY, so its events have no location.")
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


def _dates(column: pd.Series, written: str | None, tz: Any, settle: Settle) -> Any:
    if column.isna().all():
        return nulls(DATE, len(column))
    if written is None and "/" in str(column.dropna().iloc[0]):
        written = "month first"  # As the server reads it.
    reader = TimeReader(Origin(), None if tz is None else zone(tz), settle=settle)
    style = None if written is None or column.dtype.kind == "M" else time_style(written)
    return timestamps(reader.read(column.reset_index(drop=True), str(column.name), style)[0])
