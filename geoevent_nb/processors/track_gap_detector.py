"""TrackGapDetector: reports tracks that have fallen silent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat, takewhile
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..model.batch import NO_FIELDS, Batch, combine
from ..model.clock import (
    NEVER,
    Duration,
    duration,
    show_duration,
    show_moment,
    timestamp,
    timestamps,
)
from ..model.columns import Column, from_python, objects
from ..model.definition import Definition
from ..model.event import Event, new_event
from ..model.fields import BOOLEAN, DATE, OBJECT, STRING, geometry_type
from ..model.keys import encode, group, key_of
from ..model.options import text
from ..model.state import Cell, KeyedTable, OrderedTable
from ..service.built_in import BuiltIn
from ..service.form import SECONDS, Form, Parameter, Sheet, options
from ..service.traits import NO_TRACK_ID, Episodes, Memory, Outcome, Traits
from .shared.detectors import (
    MODES,
    by_track,
    geometry_field,
    limit_repeats,
    spelled,
    tick_from,
    with_geometry,
)
from .shared.places import crs_of_field, geometries_in
from .shared.tracks import TrackKey, track_cache

# A track's last clock and geometry, and its records' definition.
LastReport: TypeAlias = tuple[int, Any, Definition]

NO_GAP = Outcome("dropped", "no gap to report")
FORGOTTEN = Outcome("evicted", "silent too long")

_LOCATION = Definition("Location", {"code": "int64", "geometry": OBJECT})


class _GapPlan(NamedTuple):
    track: str
    geometry: str | None
    output: Definition


class _Silences(NamedTuple):
    """Those of held tracks come first, then one for each event in arrival order."""

    keys: list[TrackKey]
    code: np.ndarray  # Into `keys`.
    since: np.ndarray
    geometry: np.ndarray
    reported: np.ndarray  # An earlier call found its gap.
    following: np.ndarray  # The silence that the track's next event starts, or -1.


class TrackGapDetector(BuiltIn):
    """Report the tracks that have fallen silent.

    It sends `TrackGap` records, not the events: `trackId`, `gap`, `lastReceived` and `geometry`.

    Parameters
    ----------
    gap : number of seconds, str or timedelta, default 300
        *Gap Duration*: a silence of this length or more is a gap.
    check_every : number of seconds, str or timedelta, default 120
        *Gap Detection Interval*. Checks are on a grid that starts at the Unix epoch.
    mode : {"on_change", "continuous"}
        *Gap Notification Mode*: one record when a gap is found and one when the track is back, or one for each
        silent track at each check. A call that would make over ten million of those is refused.
    forget_after : number of seconds, str or timedelta, optional
        Forget a track that has been silent this long. The server has no such setting, and keeps it for ever.
    geometry : str or None, default "GEOMETRY"
        *Geometry Field*: the field or tag that a record copies.
    name : str, optional
        The node's name.

    Examples
    --------
    The gap is five minutes old at 08:05, and the check at 08:06 finds it.

    >>> import geoevent_nb as ge, pandas as pd
    >>> truck = pd.DataFrame({"id": "T1", "time": ["2024-05-01T08:00Z", "2024-05-01T08:10Z"]})
    >>> [(f"{e.received_time:%H:%M}", e["gap"]) for e in ge.events(ge.replay(ge.TrackGapDetector(), truck).output)]
    [('08:06', True), ('08:10', False)]
    """

    traits = Traits(
        managed=False,
        from_clock=("lastReceived",),
        hides=True,
        thins=True,
        replaces=True,
        episodes=Episodes("gap", "gap", True, False),
        stateful=True,
        needs_clock=True,
        needs_tags=("TRACK_ID",),
        timed=True,
        knobs=("gap", "check_every", "mode", "forget_after"),
    )
    output_name = "TrackGap"

    def __init__(
        self,
        gap: Duration = 300,
        *,
        check_every: Duration = 120,
        mode: Literal["on_change", "continuous"] = "on_change",
        forget_after: Duration | None = None,
        geometry: str | None = "GEOMETRY",
        name: str | None = None,
    ) -> None:
        self._gap = duration(gap, "gap")
        self._every = duration(check_every, "check_every")
        self._mode = spelled(mode, tuple(MODES), "mode")
        self._continuous = self._mode == "continuous"
        # No track is forgotten before its gap is reported.
        self._memory = (
            None if forget_after is None else max(duration(forget_after, "forget_after"), self._gap)
        )
        self._geometry = None if geometry is None else text(geometry, "geometry")

    def start(self) -> None:
        # Each track is in one of the two, and both have the track heard longest ago first.
        self._reporting: OrderedTable[TrackKey, LastReport] = OrderedTable()
        self._silent: OrderedTable[TrackKey, LastReport] = OrderedTable()
        self._checked = Cell(NEVER)

    def prepare(self, definition: Definition) -> _GapPlan:
        geometry = geometry_field(definition, self._geometry)
        shape = geometry_type(crs_of_field(definition, geometry))
        fields = {"trackId": STRING, "gap": BOOLEAN, "lastReceived": DATE, "geometry": shape}
        # The server installs this definition, so it is not a managed one.
        output = Definition("TrackGap", fields, {"TRACK_ID": "trackId", "GEOMETRY": "geometry"})
        return _GapPlan(definition.tagged("TRACK_ID"), geometry, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        track = key_of(event[plan.track])
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id, so there is no track to watch")
            return
        key, now = (event.definition.name, track), event.clock
        geometry = None if plan.geometry is None else event[plan.geometry]
        silent = self._silent.pop(key)
        self._reporting[key] = (now, geometry, plan.output)
        if silent is None or self._continuous:
            self.count(NO_GAP, lambda: self._heard(track, now, silent is not None), key=track)
        else:
            away = now - silent[0]
            self.say(lambda: f"closed the gap: track {track} is back after {show_duration(away)}", key=track)
            yield _record(track, False, (silent[0], geometry, plan.output), now)

    def fall_due(self, at: int) -> Iterator[Event]:
        self._checked.set(at)
        found = list(_pop_until(self._reporting, at - self._gap))
        for key, heard in found:
            self._silent[key] = heard
        if self._continuous:
            self._limit_leap(at)
        for (_, track), heard in sorted(self._silent.items() if self._continuous else found, key=by_track):
            self.say(lambda: self._found(track, heard[0], at), key=track)  # noqa: B023
            yield _record(track, True, heard, at)
        if self._memory is not None:
            for (_, track), _ in _pop_until(self._silent, at - self._memory):
                words = f"forgot track {track}, silent for {show_duration(self._memory)} or more"
                self.count(FORGOTTEN, words.__str__, key=track)

    def next_due(self) -> int | None:
        dues = [self._reporting.oldest()[1][0] + self._gap] if self._reporting else []
        if self._silent and self._continuous:
            dues.append(self._checked.value + 1)
        elif self._silent and self._memory is not None:
            dues.append(self._silent.oldest()[1][0] + self._memory)
        return tick_from(min(dues), self._every) if dues else None

    def _limit_leap(self, at: int) -> None:
        ahead = self.context.clock - at
        ahead = ahead if self._memory is None else min(ahead, self._memory - self._gap)
        limit_repeats(ahead // self._every * len(self._silent), "check_every")

    def _heard(self, track: str, now: int, was_silent: bool) -> str:
        check = show_moment(tick_from(now + self._gap, self._every))
        news = "is back, so its gap reports stop" if was_silent else "is reporting"
        return f"sent nothing: track {track} {news}. If no more comes from it, the check at {check} will find a gap"

    def _found(self, track: str, last: int, at: int) -> str:
        return (
            f"reported a gap at the check of {show_moment(at)}: track {track} has sent nothing for "
            f"{show_duration(at - last)}, and a gap is {show_duration(self._gap)} or more"
        )

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if not batches and ((due := self.next_due()) is None or due > until):
            return []
        sent = self._sweep(batches, until)
        return self.handle_singly(batches, until) if sent is None else sent

    def _sweep(self, batches: Sequence[Batch], until: int) -> list[Batch] | None:
        """The batch path. It gives None, and changes nothing, if the tracks' geometries differ in CRS.

        Each event, and each track that is already held, starts a silence, which lasts until that track's next event or
        the end of the call. All that happens in a silence follows from its two ends, so all are worked out at once.
        """
        codes: dict[TrackKey, int] = {}
        arrived = combine([self._locations(batch, codes) for batch in batches] or [Batch.empty(_LOCATION)])
        last_check = until - until % self._every
        held = self._concerned(list(codes), last_check)
        outputs = [self.plan(batch.definition).output for batch in batches]
        outputs += {id(heard[2]): heard[2] for heard in held.values()}.values()
        if len(set(outputs)) != 1:
            return None
        output = outputs[0]
        self.count_rows(NO_TRACK_ID, arrived, arrived["code"] < 0)
        events = arrived.take(arrived["code"] >= 0)
        silences = self._silences(held, codes, events)

        since, following = silences.since, silences.following
        ends = np.where(following < 0, until, since[following])
        found_at = tick_from(since + self._gap, self._every)
        is_gap = found_at <= ends
        forgotten = np.zeros(len(since), bool)
        if self._memory is not None:
            forgotten_at = tick_from(since + self._memory, self._every)
            forgotten, ends = forgotten_at <= ends, np.minimum(ends, forgotten_at)

        reports = self._reports(silences, np.flatnonzero(is_gap), found_at, ends, output)
        closed = np.flatnonzero(is_gap & ~forgotten & (following >= 0) & (not self._continuous))
        closed = closed[np.argsort(following[closed])]
        returns = following[closed] - len(held)
        self.count_rows(NO_GAP, events, np.bincount(returns, minlength=len(events)) == 0)
        closings = events.take(returns).derive(
            output, _columns(silences, closed, following[closed], False, output)
        )

        self._count_forgotten(silences, forgotten, ends, len(held))
        for key in held:
            self._reporting.pop(key) or self._silent.pop(key)
        lasting = (following < 0) & ~forgotten
        for table, rows in ((self._reporting, lasting & ~is_gap), (self._silent, lasting & is_gap)):
            _hold(table, silences, np.flatnonzero(rows), output)
        self._checked.set(last_check)
        return [reports, closings]

    def _locations(self, batch: Batch, codes: dict[TrackKey, int]) -> Batch:
        plan, name = self.plan(batch.definition), batch.definition.name
        own_codes, tracks = encode(batch[plan.track])
        shared = np.array([*(codes.setdefault((name, track), len(codes)) for track in tracks), -1], np.int64)
        return batch.derive(
            _LOCATION, {"code": shared[own_codes], "geometry": geometries_in(batch, plan.geometry)}
        )

    def _concerned(self, keys: list[TrackKey], last_check: int) -> dict[TrackKey, LastReport]:
        """The held tracks that report in this call, or that one of its checks acts on. The others cost nothing."""
        held = dict(takewhile(lambda row: row[1][0] + self._gap <= last_check, self._reporting.items()))
        if self._continuous and self._checked.value < last_check:
            held.update(self._silent.items())
        elif (memory := self._memory) is not None:
            held.update(takewhile(lambda row: row[1][0] + memory <= last_check, self._silent.items()))
        for table in (self._reporting, self._silent):
            if table:
                held.update(row for row in zip(keys, table.get_many(keys), strict=True) if row[1] is not None)
        return held

    def _silences(
        self, held: dict[TrackKey, LastReport], codes: dict[TrackKey, int], events: Batch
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
            np.concatenate(
                [np.array([key in self._silent for key in held], bool), np.zeros(len(events), bool)]
            ),
            following,
        )

    def _reports(
        self,
        silences: _Silences,
        gaps: np.ndarray,
        found_at: np.ndarray,
        ends: np.ndarray,
        output: Definition,
    ) -> Batch:
        """The checks' records, by time and then by track."""
        reported, every = silences.reported[gaps], self._every
        first = np.where(reported, self._checked.value + every, found_at[gaps])
        repeats = (~reported).astype(np.int64)
        if self._continuous:
            repeats = np.maximum((ends[gaps] - first) // every + 1, 0)
            limit_repeats(repeats.sum(dtype=float), "check_every")
        rows = np.repeat(gaps, repeats)
        turns = np.arange(len(rows), dtype=np.int64) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        clock = np.repeat(first, repeats) + turns * every
        in_order = sorted(pd.unique(silences.code[gaps]).tolist(), key=lambda code: silences.keys[code][::-1])
        rank = np.zeros(len(silences.keys), np.intp)
        rank[in_order] = np.arange(len(in_order))
        order = np.lexsort([rank[silences.code[rows]], clock])
        return Batch.timed(
            output, _columns(silences, rows[order], rows[order], True, output), clock[order], self.timer_cause
        )

    def _count_forgotten(
        self, silences: _Silences, forgotten: np.ndarray, ends: np.ndarray, held: int
    ) -> None:
        """Count the tracks that go, and note the most that were held in between."""
        gone_at = np.sort(ends[forgotten])
        self.count_rows(FORGOTTEN, Batch.timed(NO_FIELDS, {}, gone_at, self.timer_cause))
        is_new = np.arange(len(ends)) >= held
        is_new[silences.following[~forgotten & (silences.following >= 0)]] = False
        came_at = silences.since[is_new]
        growth = np.arange(1, len(came_at) + 1) - np.searchsorted(gone_at, came_at, "right")
        self.note_size(self.size() + int(growth.max(initial=0)))

    def cache_frame(self) -> pd.DataFrame:
        tracks: KeyedTable[TrackKey, Any] = KeyedTable()
        for table in (self._reporting, self._silent):
            rows = dict(table.items())
            tracks.update(list(rows), [(*heard, table is self._silent) for heard in rows.values()])
        cache, values = track_cache(tracks)
        last, shapes, outputs, silent = zip(*values, strict=True) if values else [()] * 4
        cache = cache.assign(last_received=timestamps(last), gap=np.array(silent, bool))
        return with_geometry(cache, shapes, [output.fields["geometry"].crs for output in outputs])

    def size(self) -> int:
        return len(self._reporting) + len(self._silent)

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        for words, table in (("reporting", self._reporting), ("silent", self._silent)):
            if (report := table.get((definition, key))) is not None:
                clock, geometry, output = report
                yield Memory(words, geometry, output.fields["geometry"].crs, clock)

    form = Form(
        "Track Gap Detector",
        Parameter("Gap Notification Mode", "notificationMode", "mode", options(MODES), "on_change"),
        Parameter("Gap Duration (seconds)", "gapDuration", "gap", SECONDS, "300"),
        Parameter("Gap Detection Interval (seconds)", "detectionInterval", "check_every", SECONDS, "120"),
        Parameter("Geometry Field", "geometryField", "geometry", default="GEOMETRY"),
    )

    def sheet(self) -> Sheet:
        cannot = {
            "The server has no forget_after: it keeps every silent track until it is published again.": self._memory,
            "The server copies the geometry. Remove it with a Field Reducer.": self._geometry is None,
        }
        return self.form.fill(self.settings, cannot=cannot)

    def caption(self) -> str:
        return f"silent for {show_duration(self._gap)}, checked every {show_duration(self._every)}"


def _pop_until(
    table: OrderedTable[TrackKey, LastReport], clock: int
) -> Iterator[tuple[TrackKey, LastReport]]:
    while table and (oldest := table.oldest())[1][0] <= clock:
        table.pop(oldest[0])
        yield oldest


def _record(track: str, gap: bool, heard: LastReport, at: int) -> Event:
    last, geometry, output = heard
    values = {"trackId": track, "gap": gap, "lastReceived": timestamp(last), "geometry": geometry}
    return new_event(values, output, at)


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


def _hold(
    table: OrderedTable[TrackKey, LastReport], silences: _Silences, rows: np.ndarray, output: Definition
) -> None:
    rows = rows[np.argsort(silences.since[rows], kind="stable")]
    keys = [silences.keys[code] for code in silences.code[rows].tolist()]
    table.update(keys, zip(silences.since[rows].tolist(), silences.geometry[rows], repeat(output)))
