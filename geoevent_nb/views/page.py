"""Saved pages: steppers in one HTML file that needs no Python and no network."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from ..model.batch import Batch, interleave
from ..model.clock import show_moment
from ..model.collector import collector_paused
from ..model.errors import InputError, counted, listed
from ..model.event import Event
from ..service.engine import Engine
from ..service.markup import Markup, tag
from ..service.trace import Trace
from . import assets
from .map.locations import UNTRACKED_SHOWN
from .stepper.replay import SteppedReplay
from .stepper.service_view import ServiceView
from .stepper.strip_history import Cursor
from .words import Data

MOST_EVENTS = 50_000  # Counted once for each service.
_AROUND = 100  # Of a chosen track, this many events each side of the opening position.


def check_size(events: int, services: int) -> None:
    if events * services > MOST_EVENTS:
        each = "" if services == 1 else f" for {services} services"
        raise InputError(
            f"A saved page holds up to {MOST_EVENTS // services:,} events{each}, and this feed has {events:,}. Keep "
            "some tracks with save(path, tracks=[...]), or make the Stepper on part of the feed, as in "
            f"feed.iloc[:{MOST_EVENTS // services}]."
        )


def embedded(
    moments: SteppedReplay,
    position: int,
    *,
    tracks: Sequence[str] | None = None,
    followed: str | None = None,
    fix: str | None = None,
    shows_fix: bool = False,
) -> Markup:
    """One stepper for `write_page`, which opens once `position` events are played.

    With `tracks` it holds only their events near that position, and others' that evict or orphan them. `fix` names
    the finding whose fix is the last side. That side waits for its button, unless `shows_fix`.
    """
    keys = (
        None
        if tracks is None
        else {int(key) for each in tracks for key in moments.keys.codes[moments.positions_of(each)]}
    )
    positions = list(range(len(moments))) if keys is None else _near(moments, keys, position)
    check_size(len(positions), len(moments.sides))
    locations, setup = moments.locations, moments.setup(None)
    is_held = np.zeros(len(moments), bool)
    is_held[positions] = True
    for target in setup["targets"]:
        target["ticks"] = [each for each in target["ticks"] if is_held[each]]
        target["count"] = len(target["ticks"])
    setup["tracks"] = [each for each in setup["tracks"] if tracks is None or each[0] in tracks]
    events = dict(zip(positions, (event for _, event in interleave(_rows_at(moments, is_held))), strict=True))
    with collector_paused():  # Records are many small objects with no cycles.
        sides = [_packed(_side(moments, side, events, keys), moments) for side in moments.sides]
    names = moments.keys.names
    data = {
        "setup": setup,
        "position": max((each + 1 for each in positions if each < position), default=0),
        "followed": followed,
        "fix": fix,
        "showsFix": shows_fix,
        "positions": positions,
        "times": (locations.rows.clock[positions] // 10**6).tolist(),
        "pollEnds": [end.after for end in moments.timeline.poll_ends],
        "events": _by_key([locations.fields(*each) for each in events.items()], moments),
        "keys": {key: [names[key], moments.keys.label(key)] for key in keys or range(len(names))},
        "corners": moments.corners.tolist(),
        "reach": moments.reach,
        "sides": sides,
    }
    packed = gzip.compress(json.dumps(data, separators=(",", ":"), allow_nan=False).encode(), 6, mtime=0)
    return tag(
        "section",
        tag(
            "div", "Opening…", class_="ge-stepper", tabindex=-1, data_replay=base64.b64encode(packed).decode()
        ),
        tag("p", _contents(moments, positions, tracks), class_="ge-contents"),
    )


def write_page(path: str | os.PathLike[str], title: str, body: Iterable[object], *, css: str = "") -> None:
    """`body` is what `tag` and `embedded` made, and text. The page may load nothing, and runs only its own script."""
    script = assets.script("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{digest}'"
    head = [
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Markup(
            f'<meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="icon" href="data:,">'
        ),
        Markup('<meta name="generator" content="geoevent_nb, page format 1">'),
        tag("title", title),
        tag("style", Markup(assets.styles("stepper.css", "page.css") + css)),
    ]
    content = [tag("h1", title), list(body), tag("noscript", "This page needs JavaScript.")]
    page = tag(
        "html",
        tag("head", head),
        tag("body", content, tag("script", Markup(script), type="module")),
        lang="en",
    )
    try:
        Path(path).expanduser().write_bytes(f"<!doctype html>{page}".encode())
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)!r}: {error.strerror}.") from error


def _rows_at(moments: SteppedReplay, is_held: np.ndarray) -> list[Batch]:
    return [batch.take(is_held[batch.cause]) for batch in moments.locations.rows.batches]


def _packed(side: Data, moments: SteppedReplay) -> Data:
    """Counts as their changes, and like records together, compress far better."""
    counts = [record.pop("counts") for record in side["records"]]
    changes = {
        row: np.diff([each[row] for each in counts], axis=0, prepend=0).T.tolist()
        for row in (counts[0] if counts else ())
    }
    return side | {"counts": changes, "records": _by_key(side["records"], moments)}


def _by_key(records: list[Data], moments: SteppedReplay) -> list[Data]:
    return sorted(records, key=lambda record: moments.keys.codes[record["position"]])


def _near(moments: SteppedReplay, keys: Collection[int], position: int) -> list[int]:
    found: set[int] = set()
    for key in keys:
        own, before = moments.keys.played(key, len(moments)), len(moments.keys.played(key, position))
        stop = int(own[before + _AROUND]) if before + _AROUND < len(own) else len(moments)
        for side in moments.sides:
            found.update(side.history.touching(key, stop, 2 * _AROUND, whole=True))
    return sorted(found)


def _side(moments: SteppedReplay, side: ServiceView, events: dict[int, Event], keys: set[int] | None) -> Data:
    """Each record, with what it changes on the map and in the caches."""
    cursor, marks, records, editions = Cursor(side.playback), _Marks(moments, side), [], list[Data]()
    positions = list(events)
    names = None if keys is None else {moments.keys.names[key] for key in keys}
    for position in [0, *(each + 1 for each in positions)]:
        fences = side.fences.at(side.clock(position))
        if not editions or editions[-1]["parts"] is not fences.parts:
            editions.append({"position": position, **fences._asdict()})
    for position in positions:
        trace, engine = cursor.trace(position, events[position])
        record = side.recorder.record(trace, engine)
        if keys is not None:
            record["columns"] = {key: column for key, column in record["columns"].items() if key in keys}
        record["marks"] = marks.changes(position, record["columns"], engine)
        record["cache"] = [
            each for each in _cache_changes(side, trace, engine) if names is None or each[1] in names
        ]
        records.append(record)
    overviews = {name: side.overview(name).whole(names) for name in side.overviews}
    findings = [
        each.data | {"positions": np.intersect1d(each.positions, positions).tolist()}
        for each in side.findings
    ]
    return {
        "node": side.node,
        "records": records,
        "fences": editions,
        "overviews": overviews,
        "findings": findings,
    }


class _Marks:
    def __init__(self, moments: SteppedReplay, side: ServiceView) -> None:
        self._locations, self._codes, self._outcomes = moments.locations, moments.keys.codes, side.outcomes
        self._latest: dict[
            int, dict[int, int]
        ] = {}  # For each key, each of its tracks' latest located event.

    def changes(self, position: int, keys: Collection[int], engine: Engine) -> list[list[object]]:
        """For each mark that this event may change: its number, its place, and its symbol or None."""
        locations, own, changes = self._locations, int(self._codes[position]), list[list[object]]()
        tracks = locations.rows.tracks.codes
        if (old := position + 1 - UNTRACKED_SHOWN - 1) >= 0 and tracks[old] < 0:
            changes.append([-1 - old, None, None])
        if locations.is_located[position] and own in keys:
            if tracks[position] < 0:
                changes.append(
                    [
                        -1 - position,
                        locations.place(position),
                        self._outcomes.symbol(position, position + 1, engine),
                    ]
                )
            else:
                if (previous := locations.previous[position]) >= 0:
                    self._latest.get(int(self._codes[previous]), {}).pop(int(tracks[position]), None)
                self._latest.setdefault(own, {})[int(tracks[position])] = position
        for key in keys:
            for track, latest in self._latest.get(key, {}).items():
                changes.append(
                    [track, locations.place(latest), self._outcomes.symbol(latest, position + 1, engine)]
                )
        return changes


def _cache_changes(side: ServiceView, trace: Trace, engine: Engine) -> list[list[str]]:
    """For each key that a node dealt with: the node, the key, and what it now remembers."""
    layout, touched = side.layout, dict[tuple[str, str | None], None]()
    for visit in trace.visits:
        if visit.node in layout.stateful:
            touched |= {(visit.node, remark.facts.get("key")): None for remark in visit.remarks}
            if visit.event is not None:
                touched[visit.node, layout.key_in(visit.node, visit.event)] = None
    changes = []
    for name, key in touched:
        if key is not None:
            held = (
                each
                for definition in layout.arriving[name]
                for each in list(engine.graph.nodes[name].remembers(definition, key))
            )
            changes.append(
                [
                    name,
                    key,
                    "; ".join(
                        dict.fromkeys(
                            f"{each.band}: {each.words}" if each.band else each.words for each in held
                        )
                    ),
                ]
            )
    return changes


def _contents(moments: SteppedReplay, positions: list[int], tracks: Sequence[str] | None) -> str:
    clock = moments.timeline.clock[positions]
    span = f", from {show_moment(clock[0])} to {show_moment(clock[-1])} UTC" if positions else ""
    share = (
        counted(len(positions), "event")
        if tracks is None
        else f"{len(positions):,} of {counted(len(moments), 'event')}, about {listed(tracks)}"
    )
    feeds = [f"{each.name} ({', '.join(each.fields)})" for each in moments.timeline.definitions]
    return (
        f"This page holds {share}{span}, with every field: {'; '.join(feeds)}. It also holds the services' settings "
        "and fences, and the values that they added or cached."
    )
