"""Blind edits of an exercise's solution, and other days on which to see whether one differs from it."""

import re
from itertools import cycle, islice

import numpy as np
import pandas as pd

import geoevent_nb as ge
from geoevent_nb.analysis.differences import by_output
from geoevent_nb.analysis.table_rows import final_tables, first_wrong_rows
from geoevent_nb.model.columns import to_python
from geoevent_nb.runners.stepping.playback import Playback
from geoevent_nb.service.chain import graph_of
from tests.analysis.measure.edits import EDITS, Moving
from tests.analysis.measure.plans import Plan, Step

PACES = ("SOG", "Speed", "speed", "lon")


class Scene:
    """What the edits ask about a feed. They speak of its `pace` and its `fleet`."""

    def __init__(self, exercise):
        frame = exercise._marker.solutions[0].timeline.feeds[0]
        self.pace = next(field for field in PACES if field in frame.definition.fields)
        self.track = frame.definition.tags["TRACK_ID"]
        self._paces = pd.Series(to_python(frame[self.pace]), dtype=float)
        ids = pd.Series(to_python(frame[self.track]))
        self.tracks = ids.unique().tolist()
        self.typical = max(pd.Series(frame.clock).groupby(ids).diff().median() / 1e9, 1)
        used = (each for node in graph_of(exercise.solution).nodes.values() for each in node.traits.fences)
        self.fences = next((each for each in used if each.sync is None), ge.datasets.counties())
        self.busiest_zone = self.fences.frame["name"].iloc[0]

    def pace_at(self, share):
        return self._paces[self._paces != 0].quantile(share)

    def in_its_own_fields(self, step):
        if step.kind is Moving:
            return Step(Faster, {"field": self.pace, **step.settings})
        if not isinstance(condition := step.settings.get("condition"), str):
            return step
        condition = re.sub(r"^pace\b", self.pace, condition)
        return step.setting(condition=condition.replace("fleet = 'a'", f"{self.track} <> {self.tracks[0]!r}"))


class Faster(ge.Processor):
    def __init__(self, field, least):
        self.field, self.least = field, least

    def handle(self, event):
        if (event[self.field] or 0) > self.least:
            yield event


def plan_of(service):
    graph, plan = graph_of(service), Plan()
    for name, node in graph.nodes.items():
        settings = {option: value for option, value in node.settings.items() if option != "name"}
        kind = type(node.processor)
        guards = () if kind is ge.Input else ("node", *{"delete_where", "expiry"} & settings.keys())
        plan.add(Step(kind, settings, guards=tuple(sorted(guards))), graph.upstream[name], name)
    for output, links in graph.outputs.items():
        plan.send(output, links)
    return plan


def blind_edits(exercise, count):
    """Each edit's words and its service, from the edits that measure lint."""
    plan, scene, random = (
        plan_of(exercise.solution),
        Scene(exercise),
        np.random.default_rng(len(exercise.question)),
    )
    edits = filter(None, (edit(plan, scene, random) for edit in cycle(EDITS)))
    for edit in islice(edits, count):
        edit.plan.steps = {name: scene.in_its_own_fields(step) for name, step in edit.plan.steps.items()}
        try:
            service = edit.plan.service()
        except ge.InputError:
            continue
        yield f"{edit.words}: {[scene.in_its_own_fields(each).settings for each in edit.placed]}", service


def differs_somewhere(service, exercise):
    """Whether it sends or stores other values of the exercise's fields than the solution, on some other day."""
    for solution in exercise._marker.solutions:
        ignoring = exercise._marker._ignored(solution)
        for day in other_days(solution.timeline):
            ours, theirs = (Playback(each, day, studied=True) for each in (service, exercise.solution))
            more = {
                field
                for stream in ours.outputs.values()
                for batch in stream.batches
                for field in batch.definition.fields
            }
            skipped = ignoring | (more - set(solution.fields))
            if (
                first_wrong_rows(ours, theirs, skipped)
                if final_tables(theirs)
                else any(by_output(ours, theirs, ignoring=skipped))
            ):
                return True
    return False


def other_days(timeline):
    """With reports lost or repeated, faster and slower tracks, and a busier and a quieter clock."""
    random, everything = np.random.default_rng(0), np.arange(len(timeline))
    yield timeline.rearranged(everything[random.random(len(everything)) < 0.6])
    yield timeline.rearranged(everything.repeat(random.integers(1, 3, len(everything))))
    for factor in (0.3, 3):
        yield timeline.mapped(lambda batch, factor=factor: _with_paces(batch, factor))
    start = timeline.clock[0]
    for factor in () if timeline.poll_ends else (0.1, 10):
        yield timeline.rearranged(everything, start + ((timeline.clock - start) * factor).astype(np.int64))


def _with_paces(batch, factor):
    paces = {field: batch[field] * factor for field in PACES[:-1] if field in batch.definition.fields}
    return batch.derive(batch.definition, paces)
