"""The incident detector's batch path.

Track by track, whether an incident is open after each event follows from the two conditions and the silences. All
the records follow from that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas.array import GeometryArray

from ...model.batch import Batch, OnDemand, arrival_order, concatenate, places
from ...model.clock import SECOND, in_seconds, timestamps
from ...model.columns import Column, from_python, objects, stack
from ...model.definition import Definition
from ...model.fields import STRING, TEXT, FieldType
from ...model.keys import Groups, encode, group
from ...model.points import Points
from ...model.state import OrderedTable
from ...service.node import Node
from ...service.traits import NO_TRACK_ID
from ..shared.places import geometries_in
from ..shared.tracks import TrackKey
from .incidents import EXPIRED, NO_INCIDENT, Ids, Incident, NumberedIds, drawn, extended, limit_positions

_STATUSES = ("Started", "Ongoing", "Ended")
_STARTED, _ONGOING, _ENDED = range(3)


class Detector(NamedTuple):
    """What the batch path needs of an incident detector: its settings, its stores and its conditions."""

    node: Node
    expiry: int | None
    is_cumulative: bool
    keep_fields: bool
    geometry_type: str
    signature: str  # What its incidents' ids are made from.
    incidents: OrderedTable[TrackKey, Incident]
    ids: Ids
    opens_and_closes: Callable[[Batch], tuple[np.ndarray, np.ndarray]]
    constant_fields: Callable[[Definition], dict[str, Any]]


class _Course(NamedTuple):
    """The events of a batch that have a record, track by track."""

    rows: np.ndarray  # Into the batch.
    starts: np.ndarray  # The event starts an incident.
    is_open: np.ndarray  # An incident is open after it.
    lapses: np.ndarray  # The track is then silent for as long as the expiry.
    resumed: list[Incident]  # Those of earlier calls that go on, in the order of their tracks.


class _Records(NamedTuple):
    """Records to send, as columns."""

    source: Batch  # The event that each is about, at the record's own place in the order.
    status: np.ndarray
    track: Column
    id: np.ndarray  # In the call's `NumberedIds`.
    started: np.ndarray
    geometry: np.ndarray | Points

    def take(self, rows: np.ndarray) -> _Records:
        return _Records._make(column.take(rows) for column in self)


def detect(detector: Detector, batches: Sequence[Batch], until: int) -> list[Batch]:
    """What the node sends for batches whose definitions differ in name."""
    size, ids = len(detector.incidents), NumberedIds()
    followed = [_follow(detector, batch, until, ids) for batch in batches]
    records = [each for each, _, _ in followed]
    expired = _at_expiry(
        detector, [each for _, each, _ in followed] + _silent_incidents(detector, until, ids)
    )
    lasting = sorted((row for _, _, rows in followed for row in rows), key=lambda row: row[1].latest.clock)
    detector.incidents.update([key for key, _ in lasting], [incident for _, incident in lasting])
    for each in expired:
        detector.node.count_rows(EXPIRED, each.source)
    if detector.is_cumulative and records:
        Node.note_size(detector.node, size + _most_added([*records, *expired]))
    alike: dict[Definition, list[_Records]] = {}
    for each in (*records, *expired):
        if len(each.source):
            alike.setdefault(each.source.definition, []).append(each)
    sent = [_in_order(parts, with_fields=detector.keep_fields) for parts in alike.values()]
    return [_as_batch(detector, each, ids) for each in sent]


def _follow(
    detector: Detector, batch: Batch, until: int, ids: NumberedIds
) -> tuple[_Records, _Records, list[tuple[TrackKey, Incident]]]:
    """The events' records, the last record of each incident that then expires, and the incidents that stay open."""
    plan, name = detector.node.plan(batch.definition), batch.definition.name
    codes, tracks = encode(batch[plan.track])
    keys = [(name, track) for track in tracks]
    rows, starts, is_open, lapses, held = _course(detector, batch, keys, group(codes, len(tracks)), until)
    clock, code = batch.clock[rows], codes[rows]
    begins = starts | (np.diff(code, prepend=-1) != 0)
    incident, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    resumed = np.flatnonzero(~starts[firsts])
    numbers, started, so_far = np.empty(len(firsts), np.intp), clock[firsts], np.empty(len(firsts), object)
    issued = detector.ids.issue_all(detector.signature, keys, code[starts], clock[starts])
    numbers[starts[firsts]], numbers[resumed] = ids.add(len(firsts) - len(held), issued), ids.add_known(held)
    for at, old in zip(resumed.tolist(), held, strict=True):
        started[at], so_far[at] = old.started, old.geometry
    # The event that ends an incident adds no location to it.
    positions, is_placed = _positions(batch.take(rows), plan.geometry, detector.geometry_type)
    added = np.where(is_placed & (starts | is_open), np.arange(len(rows)), -1)
    shapes, shape = _geometries(positions, added, incident, so_far, detector.geometry_type)

    stays = np.flatnonzero(is_open & ~lapses & (np.diff(code, append=-1) != 0))
    still_open = map(
        Incident,
        ids.texts(numbers[incident[stays]]),
        started[incident[stays]].tolist(),
        np.asarray(shapes.take(shape[stays])),
        batch.take(rows[stays]).events(),
    )
    lasting = list(zip(map(keys.__getitem__, code[stays].tolist()), still_open, strict=True))
    turn = np.full(len(batch), -1)
    turn[rows] = np.arange(len(rows))
    detector.node.count_rows(NO_TRACK_ID, batch, codes < 0)
    detector.node.count_rows(NO_INCIDENT, batch, (turn < 0) & (codes >= 0))
    order = turn[turn >= 0]
    records = _Records(
        batch.take(turn >= 0),
        np.where(is_open, np.where(starts, _STARTED, _ONGOING), _ENDED)[order],
        from_python(tracks, STRING).take(code[order]),
        numbers[incident[order]],
        started[incident[order]],
        shapes.take(shape[order]),
    )
    return records, records.take(np.flatnonzero((is_open & lapses)[order])), lasting


def _course(detector: Detector, batch: Batch, keys: list[TrackKey], tracks: Groups, until: int) -> _Course:
    clock, opens, closes = (
        column[tracks.rows] for column in (batch.clock, *detector.opens_and_closes(batch))
    )
    lasts = tracks.starts + tracks.sizes - 1
    next_heard = np.roll(clock, -1)
    next_heard[lasts] = until
    lapses = np.zeros(len(clock), bool) if detector.expiry is None else next_heard - detector.expiry >= clock
    held = _resumed(detector, keys, clock[tracks.starts])
    was_open = np.zeros(len(clock), bool)
    was_open[tracks.starts[list(held)]] = True
    is_open = np.zeros(len(clock), bool)
    if detector.is_cumulative:
        afresh = np.roll(lapses, 1)
        afresh[tracks.starts] = True
        is_open = _open_after(opens, closes, afresh, was_open)
        was_open |= np.roll(is_open, 1) & ~afresh

    kept = np.flatnonzero(was_open | opens)
    return _Course(tracks.rows[kept], ~was_open[kept], is_open[kept], lapses[kept], list(held.values()))


def _open_after(
    opens: np.ndarray, closes: np.ndarray, afresh: np.ndarray, was_open: np.ndarray
) -> np.ndarray:
    """Whether an incident is open after each event. Where `afresh`, `was_open` says if one was before it."""
    # One condition alone settles it. An event that meets both ends an open incident, and else starts one.
    settles = afresh | (opens != closes)
    settled = np.maximum.accumulate(np.where(settles, np.arange(len(opens)), 0))
    flipped = np.logical_xor.accumulate(opens & closes)
    return np.where(was_open, ~closes, opens)[settled] ^ flipped ^ flipped[settled]


def _resumed(detector: Detector, keys: list[TrackKey], heard: np.ndarray) -> dict[int, Incident]:
    """Take out the incidents whose tracks are heard again in time, by code."""
    return {
        code: detector.incidents.pop(keys[code])
        for code, held in enumerate(detector.incidents.get_many(keys))
        if held is not None and (detector.expiry is None or heard[code] < held.latest.clock + detector.expiry)
    }


def _positions(batch: Batch, field: str | None, geometry_type: str) -> tuple[np.ndarray | Points, np.ndarray]:
    """The events' geometries, and which are not null or empty. Coordinates stay coordinates, if the records can too."""
    if field is not None and geometry_type == "point" and isinstance(points := batch[field], Points):
        return points, ~points.isna()
    shapes = geometries_in(batch, field)
    return shapes, shapely.is_geometry(shapes) & ~shapely.is_empty(shapes)


def _stacked(geometries: Sequence[np.ndarray | Points]) -> np.ndarray | Points:
    """End to end. If some are coordinates and the rest are plain points, no shape is made."""
    if any(isinstance(each, Points) for each in geometries):
        points = [each if isinstance(each, Points) else _as_points(each) for each in geometries]
        if all(each is not None for each in points):
            return stack(points)
    return np.concatenate([np.asarray(each) for each in geometries])


def _as_points(shapes: np.ndarray) -> Points | None:
    return Points.among(GeometryArray(shapes))


def _geometries(
    positions: np.ndarray | Points,
    added: np.ndarray,
    incident: np.ndarray,
    so_far: np.ndarray,
    geometry_type: str,
) -> tuple[np.ndarray | Points, np.ndarray]:
    """Some geometries, and which of them is each record's.

    A record adds `positions[added]`, or none for -1. An incident's records are together, and it had `so_far` before.
    """
    records, firsts = np.arange(len(added)), np.flatnonzero(np.diff(incident, prepend=-1))
    if geometry_type == "point":
        latest = np.maximum.accumulate(np.where(added >= 0, records, -1))
        chosen = np.where(latest >= firsts[incident], added[latest], len(positions) + incident)
        return _stacked([positions, so_far]), chosen
    count = np.cumsum(added >= 0)
    before = shapely.get_num_coordinates(so_far) - (count - (added >= 0))[firsts]
    limit_positions(int((count + before[incident]).sum()))
    geometries = np.empty(len(added), object)
    for record, (own, row) in enumerate(zip(incident.tolist(), added.tolist(), strict=True)):
        position = None if row < 0 else positions[row]
        geometries[record] = so_far[own] = extended(so_far[own], position, geometry_type)
    return geometries, records


def _silent_incidents(detector: Detector, until: int, ids: NumberedIds) -> list[_Records]:
    """Take out the incidents of earlier calls that expire before their tracks are heard again."""
    if (expiry := detector.expiry) is None:
        return []
    alike: dict[Definition, list[tuple[str, Incident]]] = {}
    lapsed = takewhile(lambda row: row[1].latest.clock + expiry <= until, detector.incidents.items())
    for key, held in list(lapsed):
        alike.setdefault(held.latest.definition, []).append((key[1], detector.incidents.pop(key)))
    return [
        _Records(
            Batch.from_events([held.latest for _, held in rows], definition, np.zeros(len(rows), np.int64)),
            np.full(len(rows), _ONGOING),
            from_python([track for track, _ in rows], STRING),
            ids.add_known([held for _, held in rows]),
            np.array([held.started for _, held in rows], np.int64),
            objects([held.geometry for _, held in rows]),
        )
        for definition, rows in alike.items()
    ]


def _at_expiry(detector: Detector, latest: list[_Records]) -> list[_Records]:
    """From incidents' last records, those that end them: by time, then by track, then by definition."""
    latest = sorted(
        (each for each in latest if len(each.source)), key=lambda each: each.source.definition.name
    )
    if not latest:
        return []
    tracks = np.concatenate([np.asarray(each.track, object) for each in latest])
    clock = np.concatenate([each.source.clock for each in latest])
    turns = np.argsort(np.lexsort([pd.factorize(tracks, sort=True)[0], clock]))
    ends, cuts = [], np.cumsum([len(each.source) for each in latest[:-1]], dtype=np.intp)
    for each, own in zip(latest, np.split(turns, cuts), strict=True):
        ended = each.take(np.argsort(own))
        source = replace(
            ended.source,
            clock=ended.source.clock + detector.expiry,
            cause=np.full(len(own), detector.node.timer_cause),
            path=(np.sort(own),),
        )
        ends.append(ended._replace(source=source, status=np.full(len(own), _ENDED)))
    return ends


def _most_added(records: Sequence[_Records]) -> int:
    """The most by which the open incidents grew at any moment."""
    changes = [each.status != _ONGOING for each in records]
    order = arrival_order([each.source.take(rows) for each, rows in zip(records, changes, strict=True)])
    status = np.concatenate([each.status[rows] for each, rows in zip(records, changes, strict=True)])
    return int(np.where(status[order] == _STARTED, 1, -1).cumsum().max(initial=0))


def _in_order(parts: Sequence[_Records], *, with_fields: bool) -> _Records:
    """Records about events of one definition, merged before any text is made for them."""
    if len(parts) == 1:
        return parts[0]
    sources, *columns, geometries = zip(*parts, strict=True)
    source = concatenate(sources) if with_fields else places(sources, sources[0].definition)
    return _Records._make([source, *map(stack, columns), _stacked(geometries)]).take(arrival_order(sources))


def _as_batch(detector: Detector, records: _Records, ids: NumberedIds) -> Batch:
    source, numbers, clock = records.source, records.id, records.source.clock
    plan, lasted = detector.node.plan(source.definition), clock - records.started
    kinds = plan.output.fields
    status = from_python(_STATUSES, STRING).take(records.status)
    described = np.where((records.status != _STARTED) & detector.is_cumulative, lasted, -1)
    constants = detector.constant_fields(source.definition)
    columns = {field: _repeated(value, kinds[field]) for field, value in constants.items()} | {
        "id": OnDemand(lambda rows: ids.column(numbers[rows])),
        "status": status,
        "description": OnDemand(lambda rows: _descriptions(status.take(rows), clock[rows], described[rows])),
        "timestamp": timestamps(clock),
        "trackId": records.track,
        "geometry": _geometry_column(records.geometry, detector.geometry_type, kinds["geometry"]),
        "duration": pd.array(lasted // (SECOND // 1000), dtype=kinds["duration"].dtype),
    }
    return source.derive(plan.output, columns, renamed=plan.kept)


def _repeated(value: Any, kind: FieldType) -> OnDemand:
    return OnDemand(lambda rows: from_python([value], kind).take(np.zeros(len(rows), np.intp)))


def _geometry_column(geometries: np.ndarray | Points, geometry_type: str, kind: FieldType) -> Column:
    if isinstance(geometries, Points):
        return Points(geometries.xs, geometries.ys, kind.crs)
    return from_python(drawn(geometries, geometry_type, kind.crs), kind)


def _descriptions(status: Column, clock: np.ndarray, lasted: np.ndarray) -> Column:
    """`lasted` is below zero where a description does not give it."""
    text = pa.large_string()
    moments = pa.array(clock // 1000, pa.timestamp("us")).cast(text)
    moments = pc.ascii_rtrim(pc.ascii_rtrim(moments, "0"), ".")
    turns, spans = pd.factorize(lasted)
    endings = [" UTC." if span < 0 else f" UTC, after {in_seconds(span)} seconds." for span in spans.tolist()]
    parts = pa.array(status, text), pa.scalar(" at ", text), moments, pa.array(endings, text).take(turns)
    return pd.array(pc.binary_join_element_wise(*parts, pa.scalar("", text)), dtype=TEXT)
