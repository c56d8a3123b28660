"""Blind edits. None knows what a service is for. Each gives None where it finds nothing to change."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import geoevent_nb as ge
from tests.analysis.measure import answers
from tests.analysis.measure.plans import Plan, Step
from tests.analysis.measure.services import faster_than, throttle, where


class Edit(NamedTuple):
    words: str
    plan: Plan
    placed: tuple[Step, ...] = ()  # The steps that now stand somewhere new.


class EveryOther(ge.Processor):
    def __init__(self):
        self.seen = Counter()

    def handle(self, event):
        self.seen[event.track_id] += 1
        yield event if self.seen[event.track_id] % 2 else ge.Drop("skipped")


class Moving(ge.Processor):
    def __init__(self, least):
        self.least = least

    def handle(self, event):
        if (event["pace"] or 0) > self.least:
            yield event


def _one_of(options, random):
    return options[random.integers(len(options))] if options else None


def swap(plan, scene, random):
    """Two nodes of one route."""
    movable = [name for name, step in plan.steps.items() if step.kind not in (ge.Choice, ge.Input)]
    pairs = [(upper, lower) for lower in movable for upper in plan.above(lower) if upper in movable]
    if (pair := _one_of(pairs, random)) is None:
        return None
    swapped, names = plan.copy(), dict([pair, pair[::-1]])
    swapped.sources = {
        names.get(target, target): [(names.get(name, name), port) for name, port in links]
        for target, links in plan.sources.items()
    }
    return Edit(f"swap {pair[0]} and {pair[1]}", swapped, tuple(plan.steps[name] for name in pair))


def _inserted(plan, step, random):
    edited = plan.copy()
    targets = [name for name in plan.sources if name in plan.outputs or plan.steps[name].kind is not ge.Input]
    target = _one_of(targets, random)
    return Edit(f"{edited.insert_above(target, step)} above {target}", edited, (step,))


def insert_thinning(plan, scene, random):
    n = int(random.choice([2, 3, 5, 10]))
    steps = [
        throttle(n * scene.typical),
        throttle(n * scene.typical),
        Step(ge.EveryNth, {"n": n}, thins=partial(answers.every_nth, n=n)),
        Step(EveryOther, thins=partial(answers.every_nth, n=2)),
        Step(ge.UpdateOnly),
    ]
    return _inserted(plan, _one_of(steps, random), random)


def insert_filter(plan, scene, random):
    limit, zone = scene.pace_at(random.uniform(0.2, 0.8)), scene.busiest_zone
    fence, fast = scene.fences.select(zone), faster_than(limit)
    steps = [
        fast,
        where(f"pace < {limit:.3f}", lambda report: report.pace is not None and report.pace < limit),
        where("fleet = 'a'", lambda report: report.fleet == "a"),
        where(ge.spatial("inside", fence), lambda report: zone in scene.zones_at(report)),
        where(
            ge.spatial("outside", fence),
            lambda report: report.x is not None and zone not in scene.zones_at(report),
        ),
        Step(Moving, {"least": limit}, fast.passes),
    ]
    return _inserted(plan, _one_of(steps, random), random)


def remove_guard(plan, scene, random):
    if (
        chosen := _one_of([(name, each) for name, step in plan.steps.items() for each in step.guards], random)
    ) is None:
        return None
    (name, guard), edited = chosen, plan.copy()
    if guard == "node":
        edited.remove(name)
    else:
        edited.steps[name] = plan.steps[name].setting(**{guard: None})
    return Edit(f"remove {name}" + ("" if guard == "node" else f"'s {guard}"), edited)


def shrink(plan, scene, random):
    """A cache to fewer places than there are tracks, or an expiry to less than a track takes to report."""
    sizes = {"expiry": round(scene.typical * random.uniform(0.3, 0.9), 2)}
    sizes |= dict.fromkeys(
        ("cache_size", "max_records"), max(1, int(len(scene.tracks) * random.uniform(0.2, 0.8)))
    )
    options = [
        (name, option) for name, step in plan.steps.items() for option in sizes if option in step.settings
    ]
    options += [(name, "max_tracks") for name, step in plan.steps.items() if _is_about_crossings(step)]
    if (chosen := _one_of(options, random)) is None:
        return None
    (name, option), edited = chosen, plan.copy()
    if option == "max_tracks":
        edited.server["max_tracks"] = sizes["cache_size"]
        return Edit(f"max_tracks={sizes['cache_size']}", edited)
    edited.steps[name] = plan.steps[name].setting(**{option: sizes[option]})
    return Edit(f"{option}={sizes[option]} on {name}", edited)


def _is_about_crossings(step):
    return step.settings.get("operator") in ("enter", "exit") or any(
        isinstance(value, ge.Condition) and ("'enter'" in repr(value) or "'exit'" in repr(value))
        for value in step.settings.values()
    )


EDITS = (swap, insert_thinning, insert_filter, remove_guard, shrink)
