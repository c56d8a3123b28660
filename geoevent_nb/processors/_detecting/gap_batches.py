"""The gap detector's batch path.

Each event, and each track that the node already holds, starts a silence, which lasts until that track's next event or
the end of the call. All that happens in a silence follows from its two ends, so all of them are worked out at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ...model.batch import NO_FIELDS, Batch, combine
from ...model.clock import timestamps
from ...model.columns import Column, from_python, objects
from ...model.definition import Definition
from ...model.fields import OBJECT, STRING
from ...model.keys import encode, group
from ...model.state import OrderedTable
from ...service.traits import NO_TRACK_ID, Outcome
from ..shared.detectors import limit_repeats, tick_from
from ..shared.places import geometries_in
from ..shared.tracks import TrackKey

if TYPE_CHECKING:
    from ..track_gap_detector import TrackGapDetector

# A track's last clock and geometry, and its records' definition.
LastReport: TypeAlias = tuple[int, Any, Definition]

NO_GAP = Outcome("dropped", "no gap to report")
FORGOTTEN = Outcome("evicted", "silent too long")

_LOCATION = Definition("Location", {"code": "int64", "geometry": OBJECT})


class _Silences(NamedTuple):
    """Those of held tracks come first, then one for each event in arrival order."""

    keys: list[TrackKey]
    code: np.ndarray  # Into `keys`.
    since: np.ndarray
    geometry: np.ndarray
    reported: np.ndarray  # An earlier call found its gap.
    following: np.ndarray  # The silence that the track's next event starts, or -1.


def sweep(node: TrackGapDetector, batches: Sequence[Batch], until: int) -> list[Batch] | None:
    """What the node sends. None, with nothing changed, if the tracks' geometries differ in CRS."""
    codes: dict[TrackKey, int] = {}
    arrived = combine([_locations(node, batch, codes) for batch in batches] or [Batch.empty(_LOCATION)])
    last_check = until - until % node._every
    held = _concerned(node, list(codes), last_check)
    outputs = [node.plan(batch.definition).output for batch in batches]
    outputs += {id(heard[2]): heard[2] for heard in held.values()}.values()
    if len(set(outputs)) != 1:
        return None
    output = outputs[0]
    node.count_rows(NO_TRACK_ID, arrived, arrived["code"] < 0)
    events = arrived.take(arrived["code"] >= 0)
    silences = _silences(node, held, codes, events)

    since, following = silences.since, silences.following
    ends = np.where(following < 0, until, since[following])
    found_at = tick_from(since + node._gap, node._every)
    is_gap = found_at <= ends
    forgotten = np.zeros(len(since), bool)
    if node._memory is not None:
        forgotten_at = tick_from(since + node._memory, node._every)
        forgotten, ends = forgotten_at <= ends, np.minimum(ends, forgotten_at)

    reports = _reports(node, silences, np.flatnonzero(is_gap), found_at, ends, output)
    closed = np.flatnonzero(is_gap & ~forgotten & (following >= 0) & (not node._continuous))
    closed = closed[np.argsort(following[closed])]
    returns = following[closed] - len(held)
    node.count_rows(NO_GAP, events, np.bincount(returns, minlength=len(events)) == 0)
    closings = events.take(returns).derive(
        output, _columns(silences, closed, following[closed], False, output)
    )

    _count_forgotten(node, silences, forgotten, ends, len(held))
    for key in held:
        node._reporting.pop(key) or node._silent.pop(key)
    lasting = (following < 0) & ~forgotten
    for table, rows in ((node._reporting, lasting & ~is_gap), (node._silent, lasting & is_gap)):
        _hold(table, silences, np.flatnonzero(rows), output)
    node._checked.set(last_check)
    return [reports, closings]


def _locations(node: TrackGapDetector, batch: Batch, codes: dict[TrackKey, int]) -> Batch:
    plan, name = node.plan(batch.definition), batch.definition.name
    own_codes, tracks = encode(batch[plan.track])
    shared = np.array([*(codes.setdefault((name, track), len(codes)) for track in tracks), -1], np.int64)
    return batch.derive(
        _LOCATION, {"code": shared[own_codes], "geometry": geometries_in(batch, plan.geometry)}
    )


def _concerned(node: TrackGapDetector, keys: list[TrackKey], last_check: int) -> dict[TrackKey, LastReport]:
    """The held tracks that report in this call, or that one of its checks acts on. The others cost nothing."""
    held = dict(takewhile(lambda row: row[1][0] + node._gap <= last_check, node._reporting.items()))
    if node._continuous and node._checked.value < last_check:
        held.update(node._silent.items())
    elif (memory := node._memory) is not None:
        held.update(takewhile(lambda row: row[1][0] + memory <= last_check, node._silent.items()))
    for table in (node._reporting, node._silent):
        if table:
            held.update(row for row in zip(keys, table.get_many(keys), strict=True) if row[1] is not None)
    return held


def _silences(
    node: TrackGapDetector, held: dict[TrackKey, LastReport], codes: dict[TrackKey, int], events: Batch
) -> _Silences:
    held_codes = np.array([codes.setdefault(key, len(codes)) for key in held], np.int64)
    code = np.concatenate([held_codes, events["code"]])
    tracks = group(code, len(codes))
    following = np.empty(len(code), np.intp)
    following[tracks.rows] = np.roll(tracks.rows, -1)
    following[tracks.lasts] = -1
    return _Silences(
        list(codes),
        code,
        np.concatenate([np.array([heard[0] for heard in held.values()], np.int64), events.clock]),
        np.concatenate([objects([heard[1] for heard in held.values()]), events["geometry"]]),
        np.concatenate([np.array([key in node._silent for key in held], bool), np.zeros(len(events), bool)]),
        following,
    )


def _reports(
    node: TrackGapDetector,
    silences: _Silences,
    gaps: np.ndarray,
    found_at: np.ndarray,
    ends: np.ndarray,
    output: Definition,
) -> Batch:
    """The checks' records, by time and then by track."""
    reported, every = silences.reported[gaps], node._every
    first = np.where(reported, node._checked.value + every, found_at[gaps])
    repeats = (~reported).astype(int)
    if node._continuous:
        repeats = np.maximum((ends[gaps] - first) // every + 1, 0)
        limit_repeats(repeats.sum(dtype=float), "check_every")
    rows = np.repeat(gaps, repeats)
    turns = np.arange(len(rows)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
    clock = np.repeat(first, repeats) + turns * every
    in_order = sorted(pd.unique(silences.code[gaps]).tolist(), key=lambda code: silences.keys[code][::-1])
    rank = np.zeros(len(silences.keys), np.intp)
    rank[in_order] = np.arange(len(in_order))
    order = np.lexsort([rank[silences.code[rows]], clock])
    return Batch.timed(
        output, _columns(silences, rows[order], rows[order], True, output), clock[order], node.timer_cause
    )


def _columns(
    silences: _Silences, rows: np.ndarray, places: np.ndarray, gap: bool, output: Definition
) -> dict[str, Column]:
    turns, codes = pd.factorize(silences.code[rows])
    return {
        "trackId": from_python([silences.keys[code][1] for code in codes.tolist()], STRING).take(turns),
        "gap": pd.array(np.full(len(rows), gap)),
        "lastReceived": timestamps(silences.since[rows]),
        "geometry": from_python(silences.geometry[places], output.fields["geometry"]),
    }


def _count_forgotten(
    node: TrackGapDetector, silences: _Silences, forgotten: np.ndarray, ends: np.ndarray, held: int
) -> None:
    """Count the tracks that go, and note the most that were held in between."""
    gone_at = np.sort(ends[forgotten])
    node.count_rows(FORGOTTEN, Batch.timed(NO_FIELDS, {}, gone_at, node.timer_cause))
    is_new = np.arange(len(ends)) >= held
    is_new[silences.following[~forgotten & (silences.following >= 0)]] = False
    came_at = silences.since[is_new]
    growth = np.arange(1, len(came_at) + 1) - np.searchsorted(gone_at, came_at, "right")
    node.note_size(node.size() + int(growth.max(initial=0)))


def _hold(
    table: OrderedTable[TrackKey, LastReport], silences: _Silences, rows: np.ndarray, output: Definition
) -> None:
    rows = rows[np.argsort(silences.since[rows], kind="stable")]
    keys = [silences.keys[code] for code in silences.code[rows].tolist()]
    table.update(keys, zip(silences.since[rows].tolist(), silences.geometry[rows], repeat(output)))
