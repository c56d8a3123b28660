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

from ...geometry.threads import side_by_side
from ...model.batch import Batch, arrival_order, concatenate, places
from ...model.clock import SECOND, in_seconds, timestamps
from ...model.columns import Column, from_python, objects, stack
from ...model.definition import Definition
from ...model.fields import STRING, TEXT
from ...model.keys import Groups, encode, group
from ...model.state import OrderedTable
from ...service.node import Node
from ...service.traits import NO_TRACK_ID
from ..shared.places import geometries_in
from ..shared.tracks import TrackKey
from .incidents import EXPIRED, NO_INCIDENT, Ids, Incident, drawn, extended, limit_positions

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
    id: Column
    started: np.ndarray
    geometry: np.ndarray

    def take(self, rows: np.ndarray) -> _Records:
        return _Records._make(column.take(rows) for column in self)


def detect(detector: Detector, batches: Sequence[Batch], until: int) -> list[Batch]:
    """What the node sends for batches whose definitions differ in name."""
    size = len(detector.incidents)
    followed = [_follow(detector, batch, until) for batch in batches]
    records = [each for each, _, _ in followed]
    expired = _at_expiry(detector, [each for _, each, _ in followed] + _silent_incidents(detector, until))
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
    return [_as_batch(detector, each) for each in sent]


def _follow(
    detector: Detector, batch: Batch, until: int
) -> tuple[_Records, _Records, list[tuple[TrackKey, Incident]]]:
    """The events' records, the last record of each incident that then expires, and the incidents that stay open."""
    plan, name = detector.node.plan(batch.definition), batch.definition.name
    codes, ids = encode(batch[plan.track])
    keys = [(name, track) for track in ids]
    rows, starts, is_open, lapses, held = _course(detector, batch, keys, group(codes, len(ids)), until)
    clock, code = batch.clock[rows], codes[rows]
    begins = starts | (np.diff(code, prepend=-1) != 0)
    incident, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    resumed = np.flatnonzero(~starts[firsts])
    guids, started, so_far = np.empty(len(firsts), object), clock[firsts], np.empty(len(firsts), object)
    guids[starts[firsts]] = detector.ids.issue_all(detector.signature, keys, code[starts], clock[starts])
    for at, old in zip(resumed.tolist(), held, strict=True):
        guids[at], started[at], so_far[at] = old.id, old.started, old.geometry
    positions = geometries_in(batch.take(rows), plan.geometry)
    # The event that ends an incident adds no location to it.
    adds = shapely.is_geometry(positions) & ~shapely.is_empty(positions) & (starts | is_open)
    added = np.where(adds, np.arange(len(rows)), -1)
    shapes, shape = _geometries(positions, added, incident, so_far, detector.geometry_type)

    stays = np.flatnonzero(is_open & ~lapses & (np.diff(code, append=-1) != 0))
    lasting = [
        (keys[code[at]], Incident(guids[incident[at]], int(started[incident[at]]), shapes[shape[at]], event))
        for at, event in zip(stays.tolist(), batch.take(rows[stays]).events(), strict=True)
    ]
    turn = np.full(len(batch), -1)
    turn[rows] = np.arange(len(rows))
    detector.node.count_rows(NO_TRACK_ID, batch, codes < 0)
    detector.node.count_rows(NO_INCIDENT, batch, (turn < 0) & (codes >= 0))
    order = turn[turn >= 0]
    records = _Records(
        batch.take(turn >= 0),
        np.where(is_open, np.where(starts, _STARTED, _ONGOING), _ENDED)[order],
        from_python(ids, STRING).take(code[order]),
        from_python(guids, STRING).take(incident[order]),
        started[incident[order]],
        shapes[shape[order]],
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


def _geometries(
    positions: np.ndarray, added: np.ndarray, incident: np.ndarray, so_far: np.ndarray, geometry_type: str
) -> tuple[np.ndarray, np.ndarray]:
    """Some geometries, and which of them is each record's.

    A record adds `positions[added]`, or none for -1. An incident's records are together, and it had `so_far` before.
    """
    records, firsts = np.arange(len(added)), np.flatnonzero(np.diff(incident, prepend=-1))
    if geometry_type == "point":
        latest = np.maximum.accumulate(np.where(added >= 0, records, -1))
        chosen = np.where(latest >= firsts[incident], added[latest], len(positions) + incident)
        return np.concatenate([positions, so_far]), chosen
    count = np.cumsum(added >= 0)
    before = shapely.get_num_coordinates(so_far) - (count - (added >= 0))[firsts]
    limit_positions(int((count + before[incident]).sum()))
    geometries = np.empty(len(added), object)
    for record, (own, row) in enumerate(zip(incident.tolist(), added.tolist(), strict=True)):
        position = None if row < 0 else positions[row]
        geometries[record] = so_far[own] = extended(so_far[own], position, geometry_type)
    return geometries, records


def _silent_incidents(detector: Detector, until: int) -> list[_Records]:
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
            from_python([held.id for _, held in rows], STRING),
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
    sources, *columns = zip(*parts, strict=True)
    source = concatenate(sources) if with_fields else places(sources, sources[0].definition)
    return _Records(source, *map(stack, columns)).take(arrival_order(sources))


def _as_batch(detector: Detector, records: _Records) -> Batch:
    source, lasted = records.source, records.source.clock - records.started
    plan = detector.node.plan(source.definition)
    kinds, every = plan.output.fields, np.zeros(len(source), np.intp)
    status = from_python(_STATUSES, STRING).take(records.status)
    timed = (records.status != _STARTED) & (detector.is_cumulative)

    def others() -> dict[str, Column]:
        geometry = drawn(records.geometry, detector.geometry_type, kinds["geometry"].crs)
        constants = detector.constant_fields(source.definition)
        return {
            field: from_python([value], kinds[field]).take(every) for field, value in constants.items()
        } | {
            "id": records.id,
            "status": status,
            "timestamp": timestamps(source.clock),
            "trackId": records.track,
            "geometry": from_python(geometry, kinds["geometry"]),
            "duration": pd.array(lasted // (SECOND // 1000), dtype=kinds["duration"].dtype),
        }

    def descriptions() -> Column:
        return _descriptions(status, source.clock, np.where(timed, lasted, -1))

    columns, description = side_by_side([others, descriptions], len(source))
    return source.derive(plan.output, columns | {"description": description}, renamed=plan.kept)


def _descriptions(status: Column, clock: np.ndarray, lasted: np.ndarray) -> Column:
    """`lasted` is below zero where a description does not give it."""
    text = pa.large_string()
    moments = pa.array(clock // 1000, pa.timestamp("us")).cast(text)
    moments = pc.ascii_rtrim(pc.ascii_rtrim(moments, "0"), ".")
    turns, spans = pd.factorize(lasted)
    endings = [" UTC." if span < 0 else f" UTC, after {in_seconds(span)} seconds." for span in spans.tolist()]
    parts = pa.array(status, text), pa.scalar(" at ", text), moments, pa.array(endings, text).take(turns)
    return pd.array(pc.binary_join_element_wise(*parts, pa.scalar("", text)), dtype=TEXT)
