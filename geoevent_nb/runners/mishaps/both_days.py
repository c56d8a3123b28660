"""An ordinary day and a bad one on one timeline, so that they can be stepped through side by side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...model.batch import by_definition
from ..timeline import PollEnd, Timeline


def both_days(ordinary: Timeline, bad: Timeline) -> tuple[Timeline, Timeline]:
    """The two days, each with every arrival of either at the same position, and the other's marked as absent."""
    recorded = bad.recorded_at(np.arange(len(bad)))
    is_same = bad.clock == ordinary.clock[recorded]
    for blow in bad.blows:
        is_same &= ~(blow.alters & np.isin(recorded, blow.events))
    # An event that comes again at once, or out of turn within its moment, is an arrival of its own.
    is_same &= recorded > np.maximum.accumulate(np.append(-1, np.where(is_same, recorded, -1)))[:-1]
    is_kept = np.zeros(len(ordinary), bool)
    is_kept[recorded[is_same]] = True

    # The ordinary day's events and then the bad day's others, each placed among those that both days have.
    own = np.flatnonzero(~is_same)
    clock = np.concatenate([ordinary.clock, bad.clock[own]])
    same_before = np.concatenate([is_kept.cumsum() - is_kept, is_same.cumsum()[own]])
    order = np.lexsort([np.append(is_kept, np.zeros(len(own), bool)), same_before, clock])
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    of_ordinary, of_bad = places[: len(ordinary)], places[recorded]
    of_bad[own] = places[len(ordinary) :]

    feeds = [replace(feed, cause=of_ordinary[feed.cause]) for feed in ordinary.feeds]
    others = (feed.take(~is_same[feed.cause]) for feed in bad.feeds)
    clock = clock[order]
    ends = _poll_ends([(ordinary, of_ordinary), (bad, of_bad)], clock)
    whole = ordinary.with_feeds(
        by_definition([*feeds, *(replace(feed, cause=of_bad[feed.cause]) for feed in others)])
    ).changed(
        clock=clock,
        recorded=np.append(np.arange(len(ordinary)), recorded[own])[order],
        until=max(ordinary.end, bad.end),
    )

    def side(day: Timeline, positions: np.ndarray, poll_ends: list[PollEnd]) -> Timeline:
        is_absent = np.ones(len(whole), bool)
        is_absent[positions] = False
        return whole.changed(
            is_absent=is_absent if is_absent.any() else None,
            poll_ends=poll_ends,
            failures=[(int(positions[at]), node) for at, node in day.failures],
            restarts=day.restarts,
            fenceless=day.fenceless,
            blows=day.blows,
        )

    left = side(ordinary, of_ordinary, ends[0])
    return left, side(bad, of_bad, ends[1]).changed(beside=left)


def _poll_ends(days: Sequence[tuple[Timeline, np.ndarray]], clock: np.ndarray) -> list[list[PollEnd]]:
    """Each day's polls among the events of both. A poll that both have ends at the same place."""
    ordinary, bad = (list(_room_for_polls(day, positions, clock)) for day, positions in days)
    alike = {(end.at, end.name): at for at, (end, _) in enumerate(ordinary)}
    for at, (end, latest) in reversed(list(enumerate(bad))):
        if (other := alike.pop((end.at, end.name), None)) is not None:
            shared = max(end, ordinary[other][0])
            if shared.after <= min(latest, ordinary[other][1]):
                bad[at] = ordinary[other] = shared, latest
    return [sorted((end for end, _ in day), key=lambda end: (end.after, end.at)) for day in (ordinary, bad)]


def _room_for_polls(day: Timeline, positions: np.ndarray, clock: np.ndarray) -> Iterator[tuple[PollEnd, int]]:
    """Each poll ending as early as it can, and the latest that it could."""
    bounds = np.concatenate([[-1], positions, [len(clock)]])
    for end in day.poll_ends:
        first, last = clock.searchsorted([end.at, end.at + 1]).tolist()
        after = max(int(bounds[end.after]) + 1, first)
        yield end._replace(after=after), min(int(bounds[end.after + 1]), last)
