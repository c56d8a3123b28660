"""What the server must hold before a service is drawn: settings, geofences, lookup tables and definitions."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

import geopandas as gpd
import pandas as pd

from ..geofences.query import SpatialQuery
from ..geofences.store import Geofences
from ..geofences.table import END, START
from ..io.arcgis.layer import types_of
from ..io.feature_layer import FeatureLayer
from ..io.feature_table import FeatureTable
from ..io.files.replacing import free_name
from ..model.definition import Definition
from ..model.errors import counted, listed
from ..model.fields import GROUP, LIST, OBJECT, UNKNOWN
from ..service.form import LookupTable
from .fence_store import FenceStore
from .resources import SERVER_TRACKS, MissingFences
from .step import DEFINITION, GEOFENCES, SETTINGS, TABLE, Step
from .synchronization import PURGE

TIME_ZONE = "Time zone"
SERVER_DEFAULTS = {
    "First GeoEvent triggers Enter": "Yes",
    "First GeoEvent triggers Exit": "No",
    "maxCacheSize": str(SERVER_TRACKS),
    PURGE: "No",
}
_LAYER_URL = re.compile(r"(.+)/rest/services/(?:(.+)/)?([^/]+)/(?:Feature|Map)Server/(\d+)/?", re.IGNORECASE)
_TYPES: Mapping[str, str] = {
    LIST: "String (cardinality Many)",
    GROUP: "Group",
    OBJECT: "Group",
    UNKNOWN: "String",
}


class OwnTable(NamedTuple):
    """A table that an enricher holds, as the hand-over gives it."""

    rows: pd.DataFrame
    is_file: bool  # For a Field Enricher (File). Otherwise it is published as a layer.


class Prerequisites:
    """Collects them as the nodes ask, and gives each the name that it has on the server."""

    def __init__(self, store: FenceStore) -> None:
        self.store = store
        self.definitions: dict[str, Definition] = {}
        self.tables: dict[str, OwnTable] = {}  # By the path of its file.
        self.files_read: list[str] = []
        self._settings: dict[str, str] = {}
        self._sets: list[Geofences] = []

    def require(self, settings: Mapping[str, str]) -> Iterator[str]:
        """Ask for settings of the whole server. It gives a sentence for each that another node needs otherwise."""
        for label, value in settings.items():
            if (held := self._settings.setdefault(label, value)) != value:
                yield f"It needs {label} to be {value}, and the server has one for all nodes. The sheet has {held}."

    def pattern(self, fences: Geofences) -> str:
        self._sets.append(fences)
        return self.store.pattern(fences)

    def is_free(self, name: str, definition: Definition | None) -> bool:
        """Whether a node can give a definition this name. One that is made by hand can be shared."""
        held = self.definitions.get(name)
        return held is None or (definition is not None and field_rows(held) == field_rows(definition))

    def layer(self, table: LookupTable, node: str) -> dict[str, str]:
        """The boxes that choose a layer or a file."""
        layer = table.layer
        if isinstance(layer, FeatureLayer):
            if not (address := _LAYER_URL.fullmatch(layer.url)):
                return {"Layer": layer.url}
            server, folder, service, number = (unquote(part or "Root") for part in address.groups())
            return {
                "Registered Connection": f"one to {server}",
                "Folder": folder,
                "Service": service,
                "Layer": number,
            }
        if not (table.fields and isinstance(layer, FeatureTable)):
            return {}
        self.files_read += filter(None, [layer.path])
        rows = layer.query()[list(dict.fromkeys(map(layer.schema().resolve, table.fields)))]
        file = self._table_file(
            OwnTable(pd.DataFrame(rows), table.is_file), PurePath(layer.path or "").stem or node
        )
        return {"File Name": file.name} if table.is_file else {"Service": file.stem, "Layer": "0"}

    def _table_file(self, table: OwnTable, stem: str) -> PurePath:
        same = (
            path for path, held in self.tables.items() if held[1] == table[1] and held[0].equals(table[0])
        )
        path = (
            next(same, None) or f"tables/{free_name(stem, (PurePath(each).stem for each in self.tables))}.csv"
        )
        self.tables[path] = table
        return PurePath(path)

    def fence_files(self) -> dict[str, gpd.GeoDataFrame]:
        """The fences of each category, by the path of its file."""
        stems: list[str] = []
        categories = self.store.to_import(self._sets)
        for category in categories:
            stems.append(free_name(category, stems))
        return {
            f"geofences/{stem}.geojson": rows for stem, rows in zip(stems, categories.values(), strict=True)
        }

    def steps(self, fence_files: Mapping[str, gpd.GeoDataFrame]) -> list[Step]:
        missing = dict.fromkeys(each.pattern() for each in self._sets if isinstance(each, MissingFences))
        return [
            *([Step("the whole server", SETTINGS, self._settings)] if self._settings else []),
            *(_fence_step(path, rows) for path, rows in fence_files.items()),
            *(Step(pattern, GEOFENCES, {"Fences": "those that the server has"}) for pattern in missing),
            *(_table_step(path, table) for path, table in self.tables.items()),
            *(_definition_step(name, definition) for name, definition in self.definitions.items()),
        ]


def enter_exit_settings(query: SpatialQuery) -> dict[str, str]:
    fences, is_enter = query.fences, query.operator.name == "enter"
    triggers = fences.first_event_triggers_enter if is_enter else fences.first_event_triggers_exit
    return {
        f"First GeoEvent triggers {query.operator.name.title()}": "Yes" if triggers else "No",
        "maxCacheSize": str(fences.max_tracks or "more than there are tracks"),
    }


def field_types(definition: Definition) -> list[tuple[str, str, str]]:
    """Each field's name, type and tags, as the Manager has them."""
    return [
        (
            field,
            _TYPES.get(kind, str(kind)),
            ", ".join(sorted(t for t, on in definition.tags.items() if on == field)),
        )
        for field, kind in definition.fields.items()
    ]


def field_rows(definition: Definition) -> list[tuple[str, str]]:
    return [
        (f"Field: {field}", kind + (f", tagged {tags}" if tags else ""))
        for field, kind, tags in field_types(definition)
    ]


def _definition_step(name: str, definition: Definition) -> Step:
    unknown = [field for field, kind in definition.fields.items() if kind == UNKNOWN]
    notes = [f"The type of {listed(unknown)} is not known, so the sheet has String."] if unknown else []
    return Step(
        name, DEFINITION, dict(field_rows(definition)) or {"Fields": "those of its source"}, notes=notes
    )


def _fence_step(path: str, rows: gpd.GeoDataFrame) -> Step:
    parameters = {"Import": path, "Fences": f"{len(rows):,}: {listed(rows['name'], 5)}"}
    parameters |= {"Category Field": "category", "Name Field": "name"}
    parameters |= {
        label: field
        for label, field in (("Start Time Field", START), ("End Time Field", END))
        if field in rows
    }
    return Step(
        rows["category"].iloc[0], GEOFENCES, parameters | {"Fingerprint": _fingerprint(rows.to_wkb())}
    )


def _table_step(path: str, table: OwnTable) -> Step:
    action = "Copy to a registered folder" if table.is_file else "Publish as a feature service"
    fields = ", ".join(f"{field} ({_TYPES.get(kind, kind)})" for field, kind in types_of(table.rows).items())
    parameters = {action: path, "Holds": f"{counted(len(table.rows), 'row')} of {fields}"}
    name = PurePath(path).name if table.is_file else PurePath(path).stem
    return Step(name, TABLE, parameters | {"Fingerprint": _fingerprint(table.rows)})


def _fingerprint(rows: pd.DataFrame) -> str:
    """It changes with any value, so that a sheet of changes sees an edited table."""
    lines: Iterable[str] = sorted(map(str, rows.itertuples(index=False, name=None)))
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:8]
