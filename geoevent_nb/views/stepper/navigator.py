"""Navigator: the Stepper's one current moment, track and node, and every way to move them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, TypeAlias

import numpy as np

from ...runners.stepping.occasions import EVENT, NOTHING, START, Occasion
from .keys import NOBODY
from .moments import EVERY_STEP, FIRST, FOLLOWED_STEP, Moment, Subject
from .replay import SteppedReplay
from .targets import Target

Stride: TypeAlias = int | Literal["event", "poll"] | None  # Nanoseconds, or None for moments.
_UNDOABLE = 10_000
_AFTER_EVERY_KEY = 2**62


class Navigator:
    """page_navigator.js does the same in a saved page."""

    def __init__(self, replay: SteppedReplay) -> None:
        self._replay = replay
        self.moment = FIRST
        self.node: str | None = None
        self.track: str | None = None  # The one that is followed.
        self._followed: Subject | None = None
        # Where the latest steps came from and led. A step by time cannot otherwise be undone: it crosses silences.
        self._made: deque[tuple[object, Moment, Moment]] = deque(maxlen=_UNDOABLE)
        self._latest: tuple[int, Stride] = 1, None

    def follow(self, track: str | None) -> None:
        """Keep to one track, from its nearest moment on. Before the first event it stays there."""
        self.track, self._followed = track, None
        self._made.clear()
        if track is None:
            self.moment = self._on(self.moment.occasion, self.moment.key)
            return
        self._followed = self._replay.subject(track)
        if self.moment.occasion == START or self._is_followed(self.moment):
            self.moment = self._on(self.moment.occasion, self.moment.key)
        else:
            self.go_near(self.moment.occasion.position - 1)

    def seek(self, position: int) -> None:
        """Go to the last of this many events."""
        self.moment = self._on(self._replay.index.event(position - 1).occasion)

    def seek_time(self, clock: int) -> None:
        """Go to the last moment at or before this time."""
        self.moment = self._on(self._last_by(clock).occasion)

    def go_to(self, occasion: Occasion) -> None:
        """Go to one of the strip's columns."""
        self.moment = Moment(occasion, self.moment.key)

    def go_near(self, number: int) -> None:
        """Go to an event, or to the followed track's nearest."""
        if self._followed is not None:
            events = self._followed.events
            number = int(events[np.abs(events - number).argmin()])
        self.moment = self._replay.index.event(min(number, len(self._replay) - 1))

    def go_to_end(self) -> None:
        end = Moment(Occasion(self._replay.timeline.end, len(self._replay), EVENT), NOBODY)
        self.moment = next(self._stops(end, back=True), self.moment)

    def settle(self) -> None:
        """The services have changed, so a timer's moment may be gone. If so, go back to the one before."""
        occasion = self.moment.occasion
        if occasion != START and not self._replay.index.keys_at(occasion):
            self.moment = next(self._stops(self.moment, back=True), self._on(START))
        elif self._followed is None:
            self.moment = self._on(occasion, self.moment.key)
        self._made.clear()

    def step(self, n: int, by: Stride) -> None:
        self._latest = n, by
        if self._made and self._made[-1][2] != self.moment:
            self._made.clear()
        if self._made and self._made[-1][0] == (-n, by):
            self.moment = self._made.pop()[1]
        elif (target := self._stepped(n, by)) != self.moment:
            self._made.append(((n, by), self.moment, target))
            self.moment = target

    def likely_next(self) -> Moment:
        """Where a step like the last would lead."""
        is_past_its_end = (
            self._followed is not None and self._followed.events[-1] < self.moment.occasion.position
        )
        return self.moment if is_past_its_end else self._stepped(*self._latest)

    def jump(self, target: Target, *, back: bool = False, start: int | None = None) -> bool:
        """Go to the next moment of some kind, after this one or from event `start` on. Say whether there was one."""
        replay, origin = self._replay, self.moment
        if start is not None:
            before = replay.index.event(start - 1).occasion
            origin = Moment(before, _AFTER_EVERY_KEY)
        lists = [each for side in replay.sides for each in target.found(side)]
        lists += [each for name, each in replay.bookmarks.items() if name == target.name]
        found = [each.next(origin, self._followed, back=back) for each in lists]
        found.append(next(self._counted(target, origin, back), None))
        nearest = (max if back else min)(filter(None, found), default=None)
        self.moment = self.moment if nearest is None else self._on(*nearest)
        return nearest is not None

    def _counted(self, target: Target, origin: Moment, back: bool) -> Iterator[Moment]:
        """The journal says on which occasions it happened, and each one's trace says to whom."""
        replay = self._replay
        lists = [each for side in replay.sides for each in target.counted(side) if len(each)]
        occasion: Occasion | None = origin.occasion
        while occasion is not None:
            for key in replay.index.keys_at(occasion)[:: -1 if back else 1]:
                moment = Moment(occasion, key)
                is_beyond = moment < origin if back else moment > origin
                if is_beyond and self._is_followed(moment) and self._has_happened(target, moment):
                    yield moment
            following = filter(None, (each.next(occasion, back=back) for each in lists))
            occasion = (max if back else min)(following, default=None)
            if occasion is not None and self._followed is not None:  # Pass over other tracks' occasions.
                edge = Moment(occasion, _AFTER_EVERY_KEY if back else NOBODY - 1)
                own = next(replay.index.walk(edge, self._followed, back=back), None)
                occasion = own and own.occasion

    def _has_happened(self, target: Target, moment: Moment) -> bool:
        return any(
            any(moment.occasion in each for each in target.counted(side))
            and any(map(target.covers, self._replay.record(side, moment.occasion).kinds.get(moment.key, ())))
            for side in self._replay.sides
        )

    def _stepped(self, n: int, by: Stride) -> Moment:
        if not n:
            return self.moment
        if by == "event" or (by is None and self._replay.has_only_events):
            return self._stepped_by_event(n)
        if by is None:
            start = [self._on(START)] if n < 0 and self._followed is None else []
            stops = chain(self._stops(self.moment, back=n < 0), start)
            return next(reversed(deque(islice(stops, abs(n)), 1)), self.moment)
        if by == "poll":
            ends, now = [START, *self._replay.keys.polls], self.moment.occasion
            at = (bisect_right(ends, now) - 1 if n > 0 else bisect_left(ends, now)) + n
            return self._on(
                ends[max(at, 0)] if at < len(ends) else self._last_by(self._replay.timeline.end).occasion
            )
        return self._stepped_by_time(n * by)

    def _stepped_by_event(self, n: int) -> Moment:
        replay, occasion = self._replay, self.moment.occasion
        # From a timer, one step back is to the event before it.
        before, through = occasion.played - (occasion == START), occasion.position
        if self._followed is None:
            number = min(max(through - 1 + n if n > 0 else before + n, -1), len(replay) - 1)
        else:
            own = self._followed.events
            at = int(own.searchsorted(through)) - 1 + n if n > 0 else int(own.searchsorted(before)) + n
            number = int(own[min(max(at, 0), len(own) - 1)])
        target = replay.index.event(number)
        return (
            target if (target.occasion > occasion if n > 0 else target.occasion < occasion) else self.moment
        )

    def _stepped_by_time(self, span: int) -> Moment:
        now, timeline = self.moment.occasion, self._replay.timeline
        clock = self._replay.sides[0].clock(now)
        target = self._last_by(min(max(clock + span, START.clock + 1), timeline.end)).occasion
        if span > 0 and target <= now:  # Over a silence, to whatever ends it.
            later = next(self._replay.index.walk(Moment(now, _AFTER_EVERY_KEY), least=EVERY_STEP), None)
            target = now if later is None else self._last_by(later.occasion.clock).occasion
        return self.moment if target == now else self._on(target)

    def _last_by(self, clock: int) -> Moment:
        played = int(self._replay.timeline.clock.searchsorted(clock, "right"))
        edge = Moment(Occasion(clock, played, EVENT + 1), NOTHING)
        return next(self._replay.index.walk(edge, back=True, least=EVERY_STEP), FIRST)

    def _stops(self, moment: Moment, *, back: bool) -> Iterator[Moment]:
        least = EVERY_STEP if self._followed is None else FOLLOWED_STEP
        if moment.occasion.is_event:  # What an event did to other keys is no stop, before or after its own.
            moment = Moment(moment.occasion, NOBODY - 1 if back else _AFTER_EVERY_KEY)
        return self._replay.index.walk(moment, self._followed, back=back, least=least)

    def _is_followed(self, moment: Moment) -> bool:
        occasion, key = moment
        if self._followed is None:
            return True
        if occasion.is_event and key == self._replay.keys.codes[occasion.played]:
            return self._replay.locations.tracks.name_of(occasion.played) == self.track
        return key in self._followed.keys

    def _on(self, occasion: Occasion, key: int | None = None) -> Moment:
        """An occasion, with this key if it has a moment then, or else the followed track, or else whom it concerns."""
        replay = self._replay
        keys = replay.index.keys_at(occasion)
        if key in keys and self._is_followed(Moment(occasion, key)):
            return Moment(occasion, key)
        if self._followed is not None:
            events = self._followed.events
            latest = events[max(int(events.searchsorted(occasion.position)) - 1, 0)]
            return Moment(occasion, int(replay.keys.codes[latest]))
        if occasion.is_event or occasion == START:
            return replay.index.event(occasion.position - 1)
        first = next(replay.index.walk(Moment(occasion, NOBODY - 1), least=EVERY_STEP), FIRST)
        return first if first.occasion == occasion else Moment(occasion, keys[0] if keys else NOBODY)
