"""FeatureLayer: a layer or table of a FeatureServer or MapServer."""

from __future__ import annotations

import copy
import datetime as dt
import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qs, urlsplit

import pandas as pd

from ..model.clock import SECOND, Duration, duration
from ..model.errors import InputError, listed
from ..model.fields import geometry_type
from ..model.keys import key_of
from ..model.options import text, whole_number
from ..model.rehearsal import Rehearsal, current_rehearsal
from .arcgis import esri_json
from .arcgis.editing import send_edits
from .arcgis.layer import Edits, Found, Layer, LayerError, LayerSchema, Row, rows_of
from .arcgis.where import GUID_KINDS, key_clauses, stored_guid

if TYPE_CHECKING:
    from .arcgis.client import Client

_EXAMPLE = "https://host/arcgis/rest/services/Fleet/FeatureServer/0"


class FeatureLayer(Layer):
    """A real ArcGIS layer or table. Nothing is asked of the server until the layer is used.

    A GUID key matches in either letter case, with braces or without. Every date is read as a moment in UTC, and
    where the layer's zone is unknown, as it is stored. A TimestampOffset is written with the offset that it is
    given in, and an update that leaves its moment as it was keeps the stored offset.

    Parameters
    ----------
    url : str
        The layer's REST URL, which ends in its number.
    token : str or callable, optional
        A token, or a function that gives a current one. No repr, message or recording shows it.
    referer : str, optional
        The `Referer` header, for a token that was made for one. The `arcgis` package makes its tokens for `"http"`.
    timeout : seconds, or text with a unit, default 30
        For the whole reply to one request.
    retries : int, default 3
        How many more times a request is tried if the server is busy or down.
    latency : seconds, or text with a unit, default "100ms"
        The time that a run's backlog reckons for each request. It is never slept.

    Notes
    -----
    - It can be on a FeatureServer or a MapServer. Fields have the layer's own types. Z values are kept, and M
      values, blobs and rasters are left out.
    - The token is sent in the body of a POST. A redirect is refused, with the new address, so that the token goes
      only to the host that you named.
    - A request is tried again, with back-off, on 429, 500, 502 to 504 and a lost connection. A server that asks for
      a wait gets it, up to two minutes; beyond that the error gives the time. An edit is sent again only if it was
      turned away, since a lost one may have been applied.
    - Pages are asked for by offset, and by object id where the layer cannot page or rows shift between pages.
    - In a replay it is never edited, whoever holds it, and it is asked for each key once. A processor of yours
      that edits from another thread must keep the layer on `self`: that thread cannot know of the replay otherwise.
    - For a proxy or a private CA, set `HTTPS_PROXY` or `REQUESTS_CA_BUNDLE`, as for `requests`.

    Examples
    --------
    A URL can be pasted from a browser.

    >>> import geoevent_nb as ge
    >>> ge.FeatureLayer("https://example.com/rest/services/Fleet/FeatureServer/0/query?where=1=1&token=secret")
    FeatureLayer('https://example.com/rest/services/Fleet/FeatureServer/0', token=token)
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | Callable[[], str] | None = None,
        referer: str | None = None,
        timeout: Duration = 30,
        retries: int = 3,
        latency: Duration = "100ms",
    ) -> None:
        super().__init__()
        self._url, pasted_token = _split(url)
        if not (token is None or isinstance(token, str) or callable(token)):
            raise InputError("token must be text, or a function that gives text.")
        self._token = token or pasted_token
        self._referer = None if referer is None else text(referer, "referer")
        self._made_for: Rehearsal | None = None  # Set on a replay's own copy.
        self.timeout = duration(timeout, "timeout") / SECOND
        self._retries = whole_number(retries, "retries", least=0)
        self.latency = duration(latency, "latency", zero=True)

    @property
    def url(self) -> str:
        """The layer's URL, with no query or token."""
        return self._url

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def query(self, where: str | None = None) -> pd.DataFrame:
        """Fetch rows, page by page. The result is whole, or else an error: never the pages read so far.

        Parameters
        ----------
        where : str, optional
            SQL, which the server evaluates. By default every row.

        Returns
        -------
        DataFrame
            In order of object id. For a layer with shapes it is a GeoDataFrame, in the layer's CRS.
        """
        if not (where is None or isinstance(where, str)):
            raise InputError(f'where must be SQL text, such as "to_delete = 1", not {where!r}.')
        with self._kept("query") as kept:
            if where not in kept:
                kept[where] = self._read([where or "1=1"], list(self.schema().fields))[0]
            return kept[where].copy()

    def __repr__(self) -> str:
        options = ["token=token"] if self._token else []
        options += [f"referer={self._referer!r}"] if self._referer else []
        options += [f"timeout={self.timeout:g}"] if self.timeout != 30 else []
        options += [f"retries={self._retries}"] if self._retries != 3 else []
        options += [f"latency={self.latency / SECOND:g}"] if self.latency != SECOND // 10 else []
        return f"FeatureLayer({', '.join([repr(self._url), *options])})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_client"}

    def __deepcopy__(self, memo: object) -> Self:
        """A replay's copy of a user's processor gets a layer that stays spared, even in a thread that it starts."""
        if self._made_for or (rehearsal := current_rehearsal()) is None:
            return self
        twin: Self = copy.copy(self)
        twin._made_for = rehearsal
        return twin

    def is_spared(self) -> bool:
        rehearsal = self._made_for or current_rehearsal()
        if rehearsal and rehearsal.on_withheld:
            rehearsal.on_withheld(self._url)
        return rehearsal is not None

    @contextmanager
    def _kept(self, *question: Hashable) -> Iterator[dict[Any, Any]]:
        """The answers that a replay already has to this kind of question. Outside one, nothing is kept."""
        rehearsal = self._made_for or current_rehearsal()
        if rehearsal is None or rehearsal.answers is None:
            yield {}
        else:
            with rehearsal.answers.to((self._url, self._token, *question)) as kept:
                yield kept

    @cached_property
    def _client(self) -> Client:
        from .arcgis.client import Client  # It loads requests.

        return Client(self._url, self._token, self._referer, self.timeout, self._retries)

    @cached_property
    def _description(self) -> dict[str, Any]:
        with self._kept("description") as kept:
            kept.update(kept or self._client.post())
            description = kept
        if not description.get("fields"):
            members = description.get("subLayers") or ()
            choices = f" Its layers are {listed(member['id'] for member in members)}." if members else ""
            raise LayerError(f"{self._url} has no fields, so it is not a feature layer or table.{choices}")
        return description

    @cached_property
    def _fields(self) -> dict[str, esri_json.Json]:
        return {f["name"]: f for f in self._description["fields"] if esri_json.type_from_esri(f)}

    @cached_property
    def _reference(self) -> esri_json.Json | None:
        extent = self._description.get("extent") or {}
        return extent.get("spatialReference") or self._description.get("spatialReference")

    @cached_property
    def _known_schema(self) -> LayerSchema:
        types = {name: kind for name, f in self._fields.items() if (kind := esri_json.type_from_esri(f))}
        # A MapServer's layer has no objectIdField member.
        object_id = self._description.get("objectIdField") or next(iter(self._fields_of("OID")), None)
        local_dates = frozenset(self._fields_of("DateOnly", "TimestampOffset"))
        guids = frozenset(self._fields_of(*GUID_KINDS))
        global_id = next(iter(self._fields_of("GlobalID")), None)
        if not self._description.get("geometryType"):
            return LayerSchema(types, object_id, None, local_dates, guids, global_id)
        shape = geometry_type(esri_json.crs_from_esri(self._reference))
        return LayerSchema(types | {"geometry": shape}, object_id, "geometry", local_dates, guids, global_id)

    def _fields_of(self, *kinds: str) -> list[str]:
        return [name for name, field in self._fields.items() if esri_json.field_kind(field) in kinds]

    def schema(self) -> LayerSchema:
        return self._known_schema

    def find(self, field: str, keys: Sequence[str], wanted: Sequence[str]) -> Found:
        with self._kept("find", field, *wanted) as kept:
            unknown = [key for key in keys if key not in kept]
            found = self._find(field, unknown, wanted) if unknown else Found([], 0)
            kept.update({key: [] for key in unknown})
            for row in found.rows:
                kept[key_of(row[field])].append(row)
            return Found([row for key in keys for row in kept[key]], found.requests)

    def _find(self, field: str, keys: Sequence[str], wanted: Sequence[str]) -> Found:
        hosted = (urlsplit(self._url).hostname or "").endswith(".arcgis.com")
        kind = esri_json.field_kind(self._fields[field])
        frame, requests = self._read(
            list(key_clauses(field, kind, keys, hosted=hosted)), [field, *wanted], field
        )
        # A database may ignore letter case, or spaces at the end. Keys do not.
        schema, asked = self.schema(), defaultdict(list)
        for key in keys:
            asked[schema.key(field, key)].append(key)
        rows = [
            row if key_of(row[field]) == key else row | {field: key}
            for row in rows_of(frame)
            for key in asked[schema.key(field, row[field])]
        ]
        return Found(rows, requests)

    def _read(
        self, clauses: Sequence[str], wanted: Sequence[str], key: str | None = None
    ) -> tuple[pd.DataFrame, int]:
        """The rows that match any of the clauses, and the number of requests that it took."""
        schema = self.schema()
        names = [name for name in self._fields if name in wanted or name == schema.object_id]
        with_shape = schema.geometry in wanted
        form = {
            "outFields": "*" if len(names) == len(self._fields) else ",".join(names),
            "returnGeometry": json.dumps(with_shape),
        }
        if with_shape and self._reference:
            form["outSR"] = json.dumps(self._reference)
        if with_shape and self._description.get("hasZ"):
            form["returnZ"] = "true"
        replies = self._replies(clauses, form, key)
        rows = [row for reply in replies for row in reply.get("features", ())]
        # An empty reply may omit the fields, so types come from the layer's description.
        feature_set: dict[str, Any] = {"fields": [self._fields[name] for name in names], "features": rows}
        if with_shape:
            feature_set |= {"geometryType": True, "spatialReference": self._reference}
        frame = esri_json.frame_from_esri(feature_set)[names + ["geometry"] * with_shape]
        if schema.object_id:
            frame = frame.drop_duplicates(schema.object_id).sort_values(schema.object_id, ignore_index=True)
        return frame, len(replies)

    def _replies(
        self, clauses: Iterable[str], form: dict[str, str], key: str | None = None
    ) -> list[dict[str, Any]]:
        from .arcgis.paging import Pager  # It loads requests.

        pager = Pager(self._client, self._description, self.schema().object_id, key)
        return [reply for where in clauses for reply in pager.replies(form | {"where": where})]

    def _with_stored_offsets(self, updates: list[Row]) -> list[Row]:
        """A query gives every date in UTC. Sent back unchanged, a TimestampOffset keeps the offset that it has."""
        names = [name for name in self._fields_of("TimestampOffset") if any(row.get(name) for row in updates)]
        if not names:
            return updates
        object_id = str(self.schema().object_id)
        clauses = key_clauses(object_id, "OID", [str(row[object_id]) for row in updates])
        form = {"outFields": ",".join([object_id, *names]), "returnGeometry": "false"}
        features = (
            feature for reply in self._replies(clauses, form) for feature in reply.get("features", ())
        )
        stored = {feature["attributes"][object_id]: feature["attributes"] for feature in features}
        for row, name in product(updates, names):
            given, written = row.get(name), stored.get(row[object_id], {}).get(name)
            if given and written and not given.utcoffset() and pd.Timestamp(written) == given:
                row[name] = written
        return updates

    def edit(self, edits: Edits, *, keep_global_ids: bool = False) -> list[int]:
        if self.is_spared():
            return [-place for place in range(1, len(edits.adds) + 1)]  # No real row has such an id.
        if (
            keep_global_ids
            and edits.adds
            and self._description.get("supportsApplyEditsWithGlobalIds") is False
        ):
            raise LayerError(
                f"The layer {self._url} gives each new row a GlobalID of its own, so that cannot be the key. "
                "Keep the key in a GUID field."
            )
        adds, updates = (
            list(map(self._feature, rows)) for rows in (edits.adds, self._with_stored_offsets(edits.updates))
        )
        return send_edits(self._url, self._post_edits, Edits(adds, updates, edits.deletes), keep_global_ids)

    def takes_edits(self) -> bool:
        try:
            self._post_edits({"updates": "[]"})
        except LayerError as error:
            return not error.may_pass  # A complaint that there is nothing to do is an answer.
        return True

    def _post_edits(self, form: dict[str, str]) -> dict[str, Any]:
        return self._client.post("applyEdits", form)

    def _feature(self, row: Row) -> dict[str, Any]:
        attributes = {name: self._value(name, value) for name, value in row.items() if name in self._fields}
        if "geometry" not in row or "geometry" in self._fields:
            return {"attributes": attributes}
        return {"attributes": attributes, "geometry": esri_json.geometry_to_esri(row["geometry"])}

    def _value(self, name: str, value: Any) -> Any:
        kind = esri_json.field_kind(self._fields[name])
        if kind in GUID_KINDS and value is not None:
            return stored_guid(value) or value  # The server says what is wrong with any other text.
        if not isinstance(value, dt.datetime):
            return value
        if kind == "Date":
            return esri_json.milliseconds(value)
        return value.date().isoformat() if kind == "DateOnly" else value.isoformat()


def _split(url: object) -> tuple[str, str | None]:
    """The layer's own URL and any token, from a URL as it is copied from a browser."""
    parts = urlsplit(url.strip() if isinstance(url, str) else "")
    path = re.sub(r"(/query)?/*$", "", parts.path, count=1)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"A layer's URL looks like {_EXAMPLE}. For a file or a frame, use FeatureTable.")
    if parts.username:
        raise InputError("A layer's URL must not hold a user name or password. Give a token with token=.")
    if not re.search(r"/[0-9]+$", path):
        raise InputError(
            f"{parts.netloc}{path} does not end in a layer's number, as {_EXAMPLE} does. "
            "The service's page in the REST directory lists its layers."
        )
    return f"{parts.scheme}://{parts.netloc}{path}", parse_qs(parts.query).get("token", [None])[0]
