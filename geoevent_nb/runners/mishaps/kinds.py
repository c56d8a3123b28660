"""The mishaps. Each makes a new timeline from an old one."""

from __future__ import annotations

import datetime as dt
import zlib
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ...model import clock as clocks
from ...model.batch import Batch
from ...model.clock import Duration, moment, show_duration, show_moment
from ...model.errors import InputError
from ...model.options import whole_number
from ..timeline import Blow, Timeline
from .deliveries import Deliveries

Moment: TypeAlias = str | dt.datetime


class Mishap:
    """Something that befalls a running server. Its times are of the data's clock, and in UTC unless they have a zone.

    It comes before the events and timers of its own moment. For polls, it moves or loses whole polls.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.mishaps.Stall("2020-06-29T20:20-04:00", 720)
    Stall('2020-06-30 00:20', '12min')
    """

    noun: ClassVar[str]
    did: ClassVar[str]  # To an event, as in "The stall from 00:20 to 00:32 held up this event."
    span: tuple[int, int] | None = None  # When it begins and ends, unless it goes on all day.
    delay = 0  # The longest that it keeps an event from the server.

    @property
    def title(self) -> str:
        """What a sentence calls it."""
        if self.span is None:
            return self.noun
        start, stop = (_to_the_minute(each)[11:] for each in self.span)
        return (
            f"{self.noun} at {start}"
            if self.span[0] == self.span[1]
            else f"{self.noun} from {start} to {stop}"
        )

    def befall(self, timeline: Timeline) -> Timeline:
        """The same day with this mishap."""
        deliveries = Deliveries(timeline)
        chosen = self._choose(deliveries)
        events = timeline.recorded_at(deliveries.events_of(chosen))
        blow = Blow(type(self).__name__, self.title, self.did, self.span, np.unique(events))
        return self._change(timeline, deliveries, chosen).changed(blows=(*timeline.blows, blow))

    def _choose(self, deliveries: Deliveries) -> np.ndarray:
        """A mask of those that it touches."""
        raise NotImplementedError

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        raise NotImplementedError

    def _arguments(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(repr(self))


class _ForAWhile(Mishap):
    def __init__(self, at: Moment, length: int) -> None:
        self.start = moment(at, "at")
        self.stop = self.start + length
        self.span = self.start, self.stop

    def _choose(self, deliveries: Deliveries) -> np.ndarray:
        return deliveries.between(self.start, self.stop)

    def _arguments(self) -> list[str]:
        return [repr(_to_the_minute(self.start)), _typed(self.stop - self.start)]


class _ByChance(Mishap):
    def __init__(self, share: float, seed: int) -> None:
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share <= 1:
            raise InputError(f"share must be a number from 0 to 1, such as 0.05 for 5%, not {share!r}.")
        self.share: float = float(share)
        self.seed: int = whole_number(seed, "seed", least=0)

    def _choose(self, deliveries: Deliveries) -> np.ndarray:
        return self._drawn(len(deliveries))

    def _drawn(self, total: int) -> np.ndarray:
        # Raw bits are the same in every version of numpy. The name keeps two kinds from striking the same events.
        lots = np.random.PCG64([self.seed, zlib.crc32(type(self).__name__.encode())]).random_raw(total)
        count = round(self.share * total)
        return lots <= np.partition(lots, count - 1)[count - 1] if count else np.zeros(total, bool)

    def _arguments(self) -> list[str]:
        return [repr(self.share), *self._lateness(), *([f"seed={self.seed}"] if self.seed else [])]

    def _lateness(self) -> list[str]:
        return [_typed(self.delay)]


class Restart(_ForAWhile):
    """The server restarts, or the service is published again. Every node forgets what it remembered.

    An open incident gets no Ended. An output layer keeps its rows, and every node its counts.

    Parameters
    ----------
    at : str or datetime
        When, within the recording.
    down : number of seconds, str or timedelta, default 0
        How long the server is away. The events of that time are lost.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> enters = ge.Filter(ge.spatial("enter", ge.datasets.counties()))
    >>> len(ge.replay(enters, ge.datasets.harbor(), mishap=ge.mishaps.Restart("2020-06-30 00:30")).output)
    514
    """

    noun, did = "the restart", "lost"

    def __init__(self, at: Moment, *, down: Duration = 0) -> None:
        super().__init__(at, clocks.duration(down, "down", zero=True))
        self.delay = self.stop - self.start

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        day = deliveries.lost(chosen) if chosen.any() else timeline
        return day.changed(restarts=tuple(sorted({*day.restarts, self.start})))

    def _arguments(self) -> list[str]:
        at, down = super()._arguments()
        return [at, f"down={down}"] if self.delay else [at]


class Stall(_ForAWhile):
    """The feed stalls. Its events are held, and arrive in order when the stall ends. Timers run on meanwhile.

    Parameters
    ----------
    at : str or datetime
        When it begins, within the recording.
    duration : number of seconds, str or timedelta
        How long it lasts.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> silent = ge.TrackGapDetector("10min") | ge.Filter("gap = true")
    >>> len(ge.replay(silent, ge.datasets.harbor(), mishap=ge.mishaps.Stall("2020-06-30 00:20", "12min")).output)
    238
    """

    noun, did = "the stall", "held up"

    def __init__(self, at: Moment, duration: Duration) -> None:
        self.delay = clocks.duration(duration, "duration")
        super().__init__(at, self.delay)

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        return deliveries.moved(chosen, np.full(len(deliveries), self.stop, np.int64))


class LateBatch(_ForAWhile):
    """The events of some time arrive late, after newer ones, as when a gateway sends its backlog.

    Parameters
    ----------
    at : str or datetime
        When that time begins, within the recording.
    duration : number of seconds, str or timedelta
        How long it is.
    by : number of seconds, str or timedelta
        How much later each of its events arrives.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas as pd
    >>> feed = pd.DataFrame({"id": "a", "time": pd.date_range("2024-05-01", periods=5, freq="1min")})
    >>> ge.replay(ge.NoOperation(), feed, mishap=ge.mishaps.LateBatch("2024-05-01", "2min", "150s")).sources().tolist()
    [2, 0, 3, 1, 4]
    """

    noun, did = "the late batch", "delayed"

    def __init__(self, at: Moment, duration: Duration, by: Duration) -> None:
        super().__init__(at, clocks.duration(duration, "duration"))
        self.delay = clocks.duration(by, "by")

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        return deliveries.moved(chosen, deliveries.clock + self.delay)

    def _arguments(self) -> list[str]:
        return [*super()._arguments(), _typed(self.delay)]


class Late(_ByChance):
    """Some events arrive late, all through the recording, so that tracks come out of order.

    Parameters
    ----------
    share : float
        How many, from 0 to 1.
    by : number of seconds, str or timedelta
        How much later.
    seed : int, default 0
        Another seed chooses other events.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> enters = ge.Filter(ge.spatial("enter", ge.datasets.counties()))
    >>> len(ge.compare(enters, enters, ge.datasets.harbor(), mishap=ge.mishaps.Late(1, "1s")))  # All in order.
    0
    """

    noun, did = "late delivery", "delayed"

    def __init__(self, share: float, by: Duration, *, seed: int = 0) -> None:
        super().__init__(share, seed)
        self.delay = clocks.duration(by, "by")

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        return deliveries.moved(chosen, deliveries.clock + self.delay)


class Repeats(_ByChance):
    """Some events arrive twice, as when a sender tries again.

    Parameters
    ----------
    share : float
        How many, from 0 to 1.
    after : number of seconds, str or timedelta
        How much later the second comes. It may be 0.
    seed : int, default 0
        Another seed chooses other events.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> len(ge.replay(ge.NoOperation(), ge.datasets.harbor().head(200), mishap=ge.mishaps.Repeats(0.1, "5s")).output)
    220
    """

    noun, did = "a second delivery", "repeated"

    def __init__(self, share: float, after: Duration, *, seed: int = 0) -> None:
        super().__init__(share, seed)
        self.delay = clocks.duration(after, "after", zero=True)

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        return deliveries.repeated(chosen, self.delay)


class NoGeometry(_ByChance):
    """Some events come with no geometry, as when a receiver cannot see the sky. Their other fields stay.

    Parameters
    ----------
    share : float
        How many, from 0 to 1.
    seed : int, default 0
        Another seed chooses other events.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> run = ge.replay(ge.NoOperation(), ge.datasets.harbor().head(200), mishap=ge.mishaps.NoGeometry(0.1))
    >>> int(run.output.geometry.isna().sum())
    20
    """

    noun, did = "a lost signal", "took the geometry of"

    def __init__(self, share: float, *, seed: int = 0) -> None:
        super().__init__(share, seed)

    def befall(self, timeline: Timeline) -> Timeline:
        is_struck = self._drawn(len(timeline))  # Each event by itself, even in a poll.
        for feed in timeline.feeds:
            is_struck[feed.cause] &= "GEOMETRY" in feed.definition.tags

        def blanked(feed: Batch) -> Batch:
            if not is_struck[feed.cause].any():
                return feed
            field = feed.definition.tagged("GEOMETRY")
            rows = np.where(is_struck[feed.cause], -1, np.arange(len(feed)))
            return feed.derive(feed.definition, {field: feed[field].take(rows, allow_fill=True)})

        events = np.unique(timeline.recorded_at(np.flatnonzero(is_struck)))
        blow = Blow(type(self).__name__, self.title, self.did, None, events, alters=True)
        return timeline.mapped(blanked).changed(blows=(*timeline.blows, blow))

    def _lateness(self) -> list[str]:
        return []


class NoFences(_ForAWhile):
    """Every fence is gone for a while, as during a synchronisation that replaces all. Nodes keep their caches.

    Parameters
    ----------
    at : str or datetime
        When they go, within the recording.
    duration : number of seconds, str or timedelta
        How long until they are back.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> exits = ge.Filter(ge.spatial("exit", ge.datasets.counties()))
    >>> len(ge.replay(exits, ge.datasets.harbor(), mishap=ge.mishaps.NoFences("2020-06-30 00:30", "2min")).output)
    94
    """

    noun, did = "the synchronisation", "left no fence for"

    def __init__(self, at: Moment, duration: Duration) -> None:
        super().__init__(at, clocks.duration(duration, "duration"))

    def _change(self, timeline: Timeline, deliveries: Deliveries, chosen: np.ndarray) -> Timeline:
        return timeline.changed(fenceless=(*timeline.fenceless, (self.start, self.stop)))


def as_mishaps(given: Any, option: str = "mishap") -> list[Mishap]:
    """One mishap, a list of them or None, as a list."""
    mishaps = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for each in mishaps:
        if not isinstance(each, Mishap):
            raise InputError(
                f"{option} takes what ge.mishaps makes, such as ge.mishaps.Restart('2024-05-01 08:30'), or a list "
                f"of them, not {each!r}."
            )
    return mishaps


def befallen(ordinary: Timeline, mishaps: Sequence[Mishap]) -> Timeline:
    """The day on which these happen. Those that move events act in the order given, and the server's own last."""
    if not mishaps:
        return ordinary
    check_moments(mishaps, ordinary)
    day = ordinary.changed(recorded=np.arange(len(ordinary)))
    for mishap in sorted(
        mishaps, key=lambda each: isinstance(each, Restart) + 2 * isinstance(each, NoFences)
    ):
        day = mishap.befall(day)
    return day


def check_moments(mishaps: Sequence[Mishap], timeline: Timeline) -> None:
    outside = (each for each in mishaps if each.span and not timeline.start <= each.span[0] <= timeline.end)
    if (mishap := next(outside, None)) is None:
        return
    if timeline.end == clocks.NEVER:
        raise InputError(f"{mishap!r} is outside the recording, which is empty. Give a feed with events.")
    raise InputError(
        f"{mishap!r} is outside the recording, which runs from {show_moment(timeline.start)} to "
        f"{show_moment(timeline.end)} UTC. Give a moment within it. A time with no zone is in UTC."
    )


def _to_the_minute(clock: int) -> str:
    return show_moment(clock).removesuffix(":00")


def _typed(span: int) -> str:
    return repr(show_duration(span).replace(" ", ""))
