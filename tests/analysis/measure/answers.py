"""The right answer to each question that a service can ask, by plain loops that use nothing of the package."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.analysis.measure.scenes import Report, by_track, metres


class Fact(NamedTuple):
    """One thing that an output says. Only the first three are compared."""

    track: str
    what: object
    time: float
    due: float = 0.0  # When it should be sent.
    report: Report | None = None  # The track's latest by then.


def said(report, what):
    return Fact(report.track, what, report.time, report.arrives, report)


def in_turn(scene, reports):
    """Without those that first arrived after a newer one with a location: a layer that took them would jump back."""
    newest, is_late = {}, {}
    for report in located(scene.reports):
        is_late.setdefault(report[:2], report.time < newest.get(report.track, report.time))
        newest[report.track] = max(report.time, newest.get(report.track, report.time))
    return [report for report in reports if not is_late.get(report[:2])]


def located(reports):
    return [report for report in reports if report.x is not None]


def in_time(reports):
    """The track and the time of each report that is newer than all of its track's that came before."""
    latest, found = {}, set()
    for report in reports:
        if report.time > latest.get(report.track, -math.inf):
            latest[report.track] = report.time
            found.add(report[:2])
    return found


def crossings(scene, reports, direction):
    """A track that is first seen inside enters, as on the server."""
    was = defaultdict(list)
    for report in located(reports):
        before, now = was[report.track], scene.zones_at(report)
        left, entered = [z for z in before if z not in now], [z for z in now if z not in before]
        yield from (said(report, zone) for zone in (left if direction == "exit" else entered))
        was[report.track] = now


def incidents(scene, reports, holds, expiry):
    """`holds` gives None where a report does not tell, and that changes nothing."""
    for own in by_track(reports).values():
        is_open = False
        for report, later in zip(own, [*(each.time for each in own[1:]), scene.end], strict=True):
            if holds(report) is not None and holds(report) != is_open:
                is_open = not is_open
                yield said(report, "Started" if is_open else "Ended")
            if is_open and later - report.time >= expiry:
                is_open = False
                yield said(report, "Ended")._replace(due=report.time + expiry)


def silences(scene, reports, gap, check_every):
    for own in by_track(reports).values():
        for report, later in zip(own, [*(each.time for each in own[1:]), scene.end], strict=True):
            check = math.ceil((report.time + gap) / check_every) * check_every
            if check <= later:
                yield said(report, "silent")._replace(due=check)


def idling(reports, limit, tolerance):
    for own in by_track(located(reports)).values():
        anchor, is_idle = own[0], False
        for report in own:
            if metres(anchor, report) >= tolerance:
                anchor, is_idle = report, False
            elif not is_idle and report.time - anchor.time >= limit:
                is_idle = True
                yield said(report, "idle")._replace(time=anchor.time)


def fast_steps(reports, limit):
    for own in by_track(located(reports)).values():
        yield from (said(b, "fast") for a, b in pairwise(own) if metres(a, b) / (b.time - a.time) > limit)


def changes_of_pace(reports, limit):
    for own in by_track(each for each in reports if each.pace is not None).values():
        yield from (said(b, b.pace > limit) for a, b in pairwise(own) if (a.pace > limit) != (b.pace > limit))


def comings_and_goings(scene, reports):
    """Each row of each poll, and each track that the poll before had and this one lacks."""
    before = {}
    for at in scene.polls:
        now = {report.track: report for report in reports if report.arrives == at}
        yield from (Fact(track, "there", at, at, report) for track, report in now.items())
        yield from (
            Fact(track, "gone", at, at, report) for track, report in before.items() if track not in now
        )
        before = now


def throttled(facts, interval):
    opened = {}
    for fact in facts:
        if fact.due >= opened.get(fact.track, -math.inf) + interval:
            opened[fact.track] = fact.due
            yield fact


def every_nth(facts, n):
    seen = Counter()
    for fact in facts:
        if seen[fact.track] % n == 0:
            yield fact
        seen[fact.track] += 1


def distance(sent, right, mistimed, tolerance):
    """1 for each fact that is lost or false, but `mistimed` for a pair of those that differ only a little in time."""
    ours, theirs = Counter(each[:3] for each in sent), Counter(each[:3] for each in right)
    false, total = defaultdict(list), 0.0
    for track, what, time in (ours - theirs).elements():
        false[track, what].append(time)
    for track, what, time in sorted((theirs - ours).elements(), key=lambda each: each[2]):
        near = [other for other in false[track, what] if abs(other - time) <= tolerance]
        if near:
            false[track, what].remove(min(near))
        total += mistimed if near else 1
    return total + sum(map(len, false.values()))
