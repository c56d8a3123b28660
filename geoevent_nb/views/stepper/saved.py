"""A Stepper for a saved page. Python works out every moment's record, and the page's script only picks among them."""

from __future__ import annotations

import base64
import gzip
import json
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np

from ...model.batch import interleave
from ...model.clock import show_moment
from ...model.collector import collector_paused
from ...model.errors import InputError, counted, listed
from ...model.event import Event
from ...runners.stepping.cursor import Cursor
from ...runners.stepping.occasions import MISHAP, START, Occasion
from ...service.engine import Engine
from ..map.locations import UNTRACKED_SHOWN
from ..markup import Markup, tag
from ..privacy import withheld_settings
from ..words import Data, milliseconds
from .moments import BLOCK, EVERY_STEP, FIRST, Moment, MomentIndex
from .navigator import Navigator
from .private_replay import private_replay
from .replay import SteppedReplay
from .service_view import Record, ServiceView
from .targets import Target

MOST_EVENTS = 50_000  # Counted once for each service.
FIXED_TITLE = "With the fix"
_AROUND = 100  # Of a chosen track, this many events each side of the opening position.


class Held(NamedTuple):
    """The part of a replay that a page holds."""

    moments: list[Moment]
    keys: dict[Occasion, list[int]]
    events: dict[int, Event]  # By number.
    is_whole: bool


class TooManyEvents(InputError):
    """A page cannot hold that many."""


def check_size(events: int, services: int) -> None:
    if events * services > MOST_EVENTS:
        each = "" if services == 1 else f" for {services} services"
        raise TooManyEvents(
            f"A saved page holds up to {MOST_EVENTS // services:,} events{each}, and this feed has {events:,}. Keep "
            "some tracks with save(path, tracks=[...]), or make the Stepper on part of the feed, as in "
            f"feed.iloc[:{MOST_EVENTS // services}]."
        )


def embedded(
    original: SteppedReplay,
    sides: Sequence[ServiceView],
    opening: Navigator,
    *,
    tracks: Sequence[str] | None = None,
    fields: Collection[str] = (),
    fix: str | None = None,
    shows_fix: bool = False,
    leading: Target | None = None,
) -> Markup:
    """One stepper for `write_page`, of these sides, with their findings. It opens where a navigator stands.

    With `tracks` it holds only their moments near there. `fix` names the finding whose fix is the last side, which
    waits for its button unless `shows_fix`. `leading` is what the arrows jump to at first.
    """
    check_size(len(original) * (tracks is None), len(sides))
    replay = private_replay(original, sides, tracks, fields)
    # With the fix hidden, the moments that only the fix has are no stops.
    indexes = [replay.index, MomentIndex(replay.timeline, replay.keys, replay.sides[: -1 if fix else None])]
    held = _held(replay, indexes, tracks, opening.moment.occasion.position)
    check_size(len(held.events), len(sides))
    setup: Data = replay.setup() | {"leading": leading and leading.id}
    setup["tracks"] = [each for each in setup["tracks"] if tracks is None or each[0] in tracks]
    with collector_paused():  # Records are many small objects with no cycles.
        packed = [
            _side(replay, side, held, own["targets"])
            for side, own in zip(replay.sides, setup["sides"], strict=True)
        ]
    for target in setup["targets"]:
        rows = replay.bookmarks[Target.from_id(target["id"]).name]
        _tick(target, held, [len(rows.rows_at(each)) for each in held.moments])
    numbers = {occasion: number for number, occasion in enumerate(held.keys)}
    keys = {each.key for each in held.moments}
    data = {
        "setup": setup,
        "occasions": [
            [each.position, milliseconds(each.clock), each.kind, replay.status(each)] for each in held.keys
        ],
        "moments": [
            [numbers[each.occasion], each.key, *(_steps(index, each) for index in indexes)]
            for each in held.moments
        ],
        "events": _events(replay, held),
        "keys": {key: [replay.keys.names[key], replay.keys.label(key)] for key in keys},
        "opening": _opening(opening, held, numbers, tracks),
        "start": milliseconds(replay.sides[0].clock(START)),
        "fix": fix,
        "showsFix": shows_fix,
        "corners": _corners(replay, held).tolist(),
        "reach": replay.reach,
        "sides": packed,
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).encode()
    encoded = base64.b64encode(gzip.compress(text, 6, mtime=0)).decode()
    return tag(
        "section",
        tag("div", "Opening…", class_="ge-stepper", tabindex=-1, data_replay=encoded),
        tag("p", _contents(replay, held, tracks), class_="ge-contents"),
    )


def _held(
    replay: SteppedReplay, indexes: list[MomentIndex], tracks: Sequence[str] | None, position: int
) -> Held:
    found: set[Moment] = set()
    for index in indexes:
        found.update(index.walk(FIRST) if tracks is None else ())
        for subject in (replay.subject(track) for track in tracks or ()):
            before = int(subject.events.searchsorted(position))
            first = index.event(int(subject.events[max(before - _AROUND, 0)]))
            stop = next(iter(subject.events[before + _AROUND :]), len(replay) + 1)
            onward = chain([first], index.walk(first, subject))
            found.update(takewhile(lambda each: each.occasion.position <= stop, onward))  # noqa: B023
    moments, keys = sorted(found), dict[Occasion, list[int]]()
    is_held = np.zeros(len(replay), bool)
    for occasion, key in moments:
        keys.setdefault(occasion, []).append(key)
        if occasion.is_event and replay.keys.codes[occasion.played] == key:
            is_held[occasion.played] = True
    batches = [batch.take(is_held[batch.cause]) for batch in replay.locations.rows.batches]
    events = dict(
        zip(np.flatnonzero(is_held).tolist(), (event for _, event in interleave(batches)), strict=True)
    )
    return Held(moments, keys, events, tracks is None)


def _steps(index: MomentIndex, moment: Moment) -> int | None:
    """Which steps stop at a moment, or None if it is no moment of these services."""
    occasion, key = moment
    if key not in index.keys_at(occasion):
        return None
    return index.beyond_events(occasion.played // BLOCK)[0].get(moment, EVERY_STEP)


def _opening(
    navigator: Navigator, held: Held, numbers: dict[Occasion, int], tracks: Sequence[str] | None
) -> Data:
    occasion, key = navigator.moment
    if occasion not in numbers or not any(each.key == key for each in held.moments):
        occasion, key = max((each for each in held.moments if each.occasion <= occasion), default=FIRST)
    followed = navigator.track if tracks is None or navigator.track in tracks else None
    return {"at": numbers.get(occasion, -1), "key": key, "node": navigator.node, "followed": followed}


def _events(replay: SteppedReplay, held: Held) -> list[Data]:
    """Like events together compress far better."""
    codes = replay.keys.codes
    events = [replay.fields(*each) | {"key": int(codes[each[0]])} for each in held.events.items()]
    return sorted(events, key=lambda each: each["key"])


def _corners(replay: SteppedReplay, held: Held) -> np.ndarray:
    located = [each for each in held.events if replay.locations.is_located[each]]
    if held.is_whole or not located:
        return replay.corners
    places = replay.locations.places[located]
    return np.array([places.min(axis=0) - replay.reach, places.max(axis=0) + replay.reach])


def _side(replay: SteppedReplay, side: ServiceView, held: Held, targets: list[Data]) -> Data:
    """Each occasion's record, with what it changes on the map and in the caches."""
    cursor, marks = Cursor(side.playback), _MarkChanges(replay, side, held)
    records: dict[Occasion, Record] = {}
    changes: dict[Occasion, Data] = {}
    fences = [{"at": -1, **side.fences.at(side.clock(START))._asdict()}]
    moves = _FenceMoves(side)
    for at, (occasion, keys) in enumerate(held.keys.items()):
        event = held.events.get(occasion.played) if occasion.is_event else None
        records[occasion], engine = side.traced(cursor, occasion, keys, event)
        changes[occasion] = {"marks": marks.on(occasion, engine), "cache": []}
        if (now := side.fences.at(side.clock(occasion))).parts is not fences[-1]["parts"]:
            fences.append({"at": at, **now._asdict()})
        moves.note(at, occasion, engine)
    for name in side.layout.stateful:
        touched = {
            occasion: {text for key, text in record.dealt_with[name].items() if key in held.keys[occasion]}
            for occasion, record in records.items()
            if name in record.dealt_with
        }
        everyone = set().union(*touched.values())
        touched = {
            each: everyone if each.kind == MISHAP else touched.get(each, set())
            for each in records
            if each in touched or not each.is_event
        }
        allowed = None if held.is_whole else everyone - {""}
        for occasion, change in side.cache(name).changes(touched, allowed):
            changes[occasion]["cache"].append({"node": name, **change})
    _tick_all(side, held, records, targets)
    names = None if held.is_whole else {replay.keys.names[each.key] for each in held.moments}
    return {
        "node": side.usual_node,
        **_packed(records, changes),
        "fences": fences,
        "fenceMoves": moves.changes,
        "overviews": {name: side.overview(name).whole(names) for name in side.overviews},
    }


def _packed(records: dict[Occasion, Record], changes: dict[Occasion, Data]) -> Data:
    """Counts as their changes, and one key's records together, compress far better. page_replay.js undoes it."""
    counts = [record.counts for record in records.values()]
    packed = [
        {
            "at": at,
            "columns": {key: column | {"id": at} for key, column in record.columns.items()},
            "dealtWith": {
                node: {key: own[key] for key in record.columns if key in own}
                for node, own in record.dealt_with.items()
            },
            **changes[occasion],
        }
        for at, (occasion, record) in enumerate(records.items())
    ]
    return {
        "counts": {
            row: np.diff([each[row] for each in counts], axis=0, prepend=0).T.tolist()
            for row in (counts[0] if counts else ())
        },
        "records": sorted(packed, key=lambda each: min(each["columns"])),
    }


def _tick_all(side: ServiceView, held: Held, records: dict[Occasion, Record], targets: list[Data]) -> None:
    kinds = [Counter(records[occasion].kinds.get(key, ())) for occasion, key in held.moments]
    for described in targets:
        target = Target.from_id(described["id"])
        found = target.found(side)
        covered = [kind for kind in side.happenings.occasions if target.covers(kind)]
        counts = [
            sum(own[kind] for kind in covered) + sum(len(each.rows_at(moment)) for each in found)
            for moment, own in zip(held.moments, kinds, strict=True)
        ]
        _tick(described, held, counts)


def _tick(target: Data, held: Held, counts: list[int]) -> None:
    """Give a target the page's own moments, from how often it happens at each."""
    target["moments"] = np.flatnonzero(counts).tolist()
    if not held.is_whole:
        target["count"], target["label"] = sum(counts), f"{target['label']} in this page"
        target["ticks"] = sorted({held.moments[each].occasion.played for each in target["moments"]})


class _FenceMoves:
    """Fences from a feed change at most events, so a page holds only the ones that do."""

    def __init__(self, side: ServiceView) -> None:
        self._side, self._before = side, (dict[str, list[Data]](), "")
        self.changes: list[Data] = []

    def note(self, at: int, occasion: Occasion, engine: Engine) -> None:
        now, note = self._side.synced.by_fence(engine.graph, occasion.clock)
        before, earlier_note = self._before
        changed = {key: parts for key, parts in now.items() if before.get(key) is not parts}
        changed |= {key: [] for key in before.keys() - now.keys()}
        if changed or note != earlier_note:
            self.changes.append({"at": at, "fences": dict(sorted(changed.items())), "note": note})
        self._before = now, note


class _MarkChanges:
    def __init__(self, replay: SteppedReplay, side: ServiceView, held: Held) -> None:
        self._locations, self._codes, self._marks, self._held = (
            replay.locations,
            replay.keys.codes,
            side.marks,
            held,
        )
        self._latest: dict[
            int, dict[int, int]
        ] = {}  # For each key, each of its tracks' latest located event.

    def on(self, occasion: Occasion, engine: Engine) -> list[list[object]]:
        """For each mark that this occasion may change: its number, its event, and its symbol and place, if any."""
        locations, number, changed = self._locations, occasion.played, list[tuple[int, int]]()
        tracks, gone = locations.rows.tracks.codes, list[list[object]]()
        if occasion.is_event and (old := number - UNTRACKED_SHOWN) >= 0 and tracks[old] < 0:
            gone.append([-1 - old, old])
        if occasion.is_event and number in self._held.events and locations.is_located[number]:
            if (track := int(tracks[number])) < 0:
                changed.append((-1 - number, number))
            else:
                if (previous := locations.previous[number]) >= 0:
                    self._latest.get(int(self._codes[previous]), {}).pop(track, None)
                self._latest.setdefault(int(self._codes[number]), {})[track] = number
        changed += [each for key in self._held.keys[occasion] for each in self._latest.get(key, {}).items()]
        return gone + [
            [mark, latest, *(self._marks.mark(latest, occasion, engine) or ())] for mark, latest in changed
        ]


def _contents(replay: SteppedReplay, held: Held, tracks: Sequence[str] | None) -> str:
    """The page's foot."""
    clock = replay.timeline.clock[list(held.events)]
    span = f", from {show_moment(clock[0])} to {show_moment(clock[-1])} UTC" if len(clock) else ""
    share = counted(len(replay), "event")
    if tracks is not None:
        share = f"{len(clock):,} of {share}, about {listed(tracks)}"
    feeds = {
        each.name: ", ".join(filter(replay.disclosure.holds, each.fields))
        for each in replay.timeline.definitions
    }
    nodes = {name: node for side in replay.sides for name, node in side.playback.graph.nodes.items()}
    withheld = [
        f"{name} ({', '.join(own)})" for name, node in nodes.items() if (own := withheld_settings(node))
    ]
    return (
        f"This page holds {share}{span}, with these fields and no others: "
        f"{'; '.join(f'{name} ({fields})' for name, fields in feeds.items())}. It also holds the fences, the values "
        "that nodes computed or looked up, and the nodes' settings"
        + (f", but not these: {'; '.join(withheld)}." if withheld else ".")
    )
