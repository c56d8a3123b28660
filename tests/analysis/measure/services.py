"""Sound services: a trunk of harmless nodes, and up to three branches that each ask a question of their own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import pandas as pd

import geoevent_nb as ge
from tests.analysis.measure import answers, scenes
from tests.analysis.measure.answers import Fact, said
from tests.analysis.measure.plans import Plan, Step


@dataclass(frozen=True)
class Question:
    """What one output is for."""

    answer: Callable  # From a scene and its true reports, to facts.
    what: Callable  # From an output's row, to what it says. None if it says nothing.
    time: str = "time"
    track: str = "track"
    is_state: bool = False  # Each row stands alone, so any share of the right rows is a fair sample.
    mistimed: float = 0.5
    then: Callable = list  # The thinning that it ends with.
    left_over: Callable = lambda service, run: []  # A track for each wrong row in its layer.

    def facts(self, service, run, output):
        frame = run[output]
        stored = [Fact(track, "left over", 0) for track in self.left_over(service, run)]
        if frame.empty:
            return stored
        seconds = (frame[self.time] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().round(3)
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        facts = (Fact(row[self.track], self.what(row), time) for row, time in zip(rows, seconds, strict=True))
        return [*(fact for fact in facts if fact.what is not None), *stored]


class Sound(NamedTuple):
    family: str
    scene: scenes.Scene
    plan: Plan
    questions: dict[str, Question]


class Knots(ge.Processor):
    def handle(self, event):
        yield {**event, "knots": None if event["pace"] is None else event["pace"] * 1.944}


class PaceChanges(ge.Processor):
    """Tell when a track goes over a limit, and when it drops under it again."""

    def __init__(self, limit):
        self.limit, self.was_fast = limit, {}

    def handle(self, event):
        if event["pace"] is None:
            yield ge.Drop("no pace")
            return
        is_fast = event["pace"] > self.limit
        has_changed = self.was_fast.get(event.track_id, is_fast) != is_fast
        self.was_fast[event.track_id] = is_fast
        yield {**event, "fast": is_fast} if has_changed else ge.Drop("no change")


def where(condition, passes=None, *, is_guard=False):
    return Step(ge.Filter, {"condition": condition}, passes, guards=("node",) if is_guard else ())


def faster_than(limit):
    return where(f"pace > {limit:.3f}", lambda report: report.pace is not None and report.pace > limit)


def throttle(interval):
    return Step(
        ge.EventVolumeController, {"interval": interval}, thins=partial(answers.throttled, interval=interval)
    )


def tagger(scene, operator):
    return Step(ge.GeoTagger, {"fences": scene.fences, "operator": operator, "field": f"{operator}_zone"})


def message(body):
    return Step(ge.MessageFormatter, {"body": body})


# Each branch gives its steps and its question, and any further outputs as (steps shared, steps, question).


def crossings(scene, random):
    direction = str(random.choice(["enter", "exit"]))
    steps = [tagger(scene, direction), where(f"{direction}_zone IS NOT NULL")]
    return steps, Question(
        partial(answers.crossings, direction=direction), lambda row: row[f"{direction}_zone"]
    )


def crossings_beside_an_archive(scene, random):
    return (*crossings(scene, random), (1, *archive(scene, random)))


def fast_crossings(scene, random):
    (steps, question), fast = crossings(scene, random), faster_than(scene.pace_at(0.3))
    return [*steps, fast], replace(
        question, answer=lambda *given: [fact for fact in question.answer(*given) if fast.passes(fact.report)]
    )


def throttled_crossings(scene, random):
    (steps, question), last = crossings(scene, random), throttle(8 * scene.typical)
    return [*steps, last], replace(question, then=last.thins)


def exit_messages(scene, random):
    steps = [
        tagger(scene, "exit"),
        where("exit_zone IS NOT NULL", is_guard=True),
        message("Left ${exit_zone}"),
    ]
    return steps, Question(partial(answers.crossings, direction="exit"), lambda row: row["body"][5:])


def entry_filter(scene, random):
    def answer(scene, reports):
        return [fact._replace(what="entered") for fact in answers.crossings(scene, reports, "enter")]

    return [where(ge.spatial("enter", scene.fences)), message("${track} is in")], Question(
        answer, lambda _: "entered"
    )


def incident(scene, holds, guards=(), **conditions):
    expiry = 4 * scene.slowest + 0.25
    detector = Step(ge.IncidentDetector, {**conditions, "expiry": expiry, "keep_fields": True}, guards=guards)
    answer = partial(answers.incidents, holds=holds, expiry=expiry)
    return [detector, where("status <> 'Ongoing'")], Question(answer, lambda row: row["status"])


def speeding(scene, random):
    limit = scene.pace_at(0.7)
    conditions = {"open": f"pace > {limit:.3f}"}
    if any(report.pace is None for report in scene.true):
        conditions |= {"close": f"pace <= {limit:.3f}", "guards": ("close",)}
    return incident(scene, lambda report: None if report.pace is None else report.pace > limit, **conditions)


def dwelling(scene, random):
    zone = scene.busiest_zone
    fence = scene.fences.select(zone)
    opens, closes = ("enter", "exit") if random.random() < 0.5 else ("inside", "outside")

    def holds(report):
        return None if report.x is None else zone in scene.zones_at(report)

    steps, question = incident(scene, holds, open=ge.spatial(opens, fence), close=ge.spatial(closes, fence))
    if opens == "inside":
        return steps, question
    # No second enter would reopen an incident that has expired, so this one waits for its exit.
    answer = partial(answers.incidents, holds=holds, expiry=float("inf"))
    return [steps[0].setting(expiry=None), steps[1]], replace(question, answer=answer)


def silences(scene, random):
    settings = {"gap": 4 * scene.slowest + 0.25, "check_every": round(scene.typical)}
    answer = partial(answers.silences, **settings)
    question = Question(
        answer, lambda row: "silent" if row["gap"] else None, "lastReceived", "trackId", mistimed=0
    )
    return [Step(ge.TrackGapDetector, settings), where("gap = true")], question


def idling(scene, random):
    limit, tolerance = 5 * scene.typical + 0.25, max(30.0, scene.pace_at(0.7) * scene.typical / 3)
    settings = {"idle_limit": limit, "tolerance": tolerance, "unit": "meters", "keep_fields": True}
    return [Step(ge.TrackIdleDetector, settings), where("idle = true")], Question(
        lambda _, reports: answers.idling(reports, limit, tolerance),
        lambda row: "idle" if row["idle"] else None,
        "idleStart",
    )


def fast_steps(scene, random):
    limit = scene.pace_at(0.8)
    return [Step(ge.MotionCalculator), where(f"speed > {limit * 3.6:.6f}")], Question(
        lambda _, reports: answers.fast_steps(reports, limit), lambda _: "fast", is_state=True
    )


def users_own(scene, random):
    limit = scene.pace_at(0.6)
    question = Question(lambda _, reports: answers.changes_of_pace(reports, limit), lambda row: row["fast"])
    return [Step(PaceChanges, {"limit": limit})], question


def archive(scene, random):
    return [], Question(
        lambda _, reports: [said(each, (each.x, each.y)) for each in reports],
        lambda row: (row["lon"], row["lat"]),
        is_state=True,
    )


def drivers(scene, random):
    """One track is not in the table."""
    names = {track: f"driver of {track}" for track in scene.tracks[len(scene.tracks) > 1 :]}
    layer = pd.DataFrame({"van": list(names), "driver": list(names.values())})
    settings = {"layer": layer, "layer_field": "van", "event_field": "track", "fields": "driver"}
    steps = [
        Step(ge.FieldEnricher, settings | {"max_records": 1000, "cache_refresh": "1h"}),
        where("driver IS NOT NULL", is_guard=True),
        message("Call ${driver}"),
    ]
    return steps, Question(
        lambda _, reports: [said(each, names[each.track]) for each in reports if each.track in names],
        lambda row: row["body"][5:],
        is_state=True,
    )


def zone_limits(scene, random):
    limits = {zone: scene.pace_at(random.uniform(0.1, 0.5)) for zone in scene.zones}
    table = pd.DataFrame({"zone": list(limits), "most": list(limits.values())})
    lookup = Step(
        ge.FileEnricher, {"file": table, "file_field": "zone", "event_field": "inside_zone", "fields": "most"}
    )

    def answer(scene, reports):
        return [said(r, zone) for r in reports for zone in scene.zones_at(r) if (r.pace or 0) > limits[zone]]

    steps = [
        tagger(scene, "inside"),
        where("inside_zone IS NOT NULL", is_guard=True),
        lookup,
        where("pace > most"),
    ]
    return steps, Question(answer, lambda row: row["inside_zone"], is_state=True)


def last_locations(scene, random):
    def left_over(service, run):
        table = run.cache("UpdateFeature")
        return table["track"][table["geometry"].isna()].tolist() if len(table) else []

    guard = where("geometry IS NOT NULL", lambda report: report.x is not None, is_guard=True)
    _, question = archive(scene, random)
    return [guard, Step(ge.UpdateFeature)], replace(
        question,
        answer=lambda scene, reports: question.answer(
            scene, answers.in_turn(scene, answers.located(reports))
        ),
        left_over=left_over,
    )


BRANCHES = (
    crossings,
    crossings_beside_an_archive,
    fast_crossings,
    throttled_crossings,
    exit_messages,
    entry_filter,
    speeding,
    dwelling,
    silences,
    idling,
    fast_steps,
    users_own,
    drivers,
    zone_limits,
    last_locations,
)
FAMILIES = (*(branch.__name__ for branch in BRANCHES), "joins", "orphans")


def sound_service(family, scene, random):
    """Some are given a feed with a fault of its own, which a guard keeps from their results."""
    plan, questions, trunk = Plan(), {}, [(None, None)]
    if family == "orphans":
        return _orphans(scenes.polled(scene), random)
    branches = [each for each in BRANCHES if each.__name__ == family]
    others = [each for each in (*BRANCHES, archive) if each not in branches]
    branches += [others[at] for at in random.permutation(len(others))[: random.choice([0, 0, 1, 2])]]
    if family == "joins":
        scene = replace(scene, has_engine=True)
        trunk = plan.extend(trunk, Step(ge.Input, {"definition": "Feed"}))
        questions |= _joins(plan, trunk)
    elif family == "speeding" and random.random() < 0.5:
        scene = scenes.null_values(scene, random)
    elif family == "last_locations":
        scene, branches = scenes.null_locations(scene, random), branches[:1]
    elif random.random() < 0.2:
        scene = scenes.repeated(scene, random)
        trunk = plan.extend(trunk, Step(ge.UpdateOnly, guards=("node",)))
    for _ in range(random.integers(3) if branches else 0):
        trunk = _padded(plan, trunk, random)
    for branch in branches:
        steps, question, *more = branch(scene, random)
        ends = [trunk]
        for step in steps:
            ends.append(plan.add(step, ends[-1]))
        questions[plan.send(branch.__name__, ends[-1])] = question
        for shared, own, other in more:
            questions[plan.send("archive", plan.extend(ends[shared], *own))] = other
    return Sound(family, scene, plan, questions)


def _padded(plan, trunk, random):
    """One more harmless node, or a fork whose two ways meet again."""
    field = plan.free_name("extra") + str(len(plan.steps))
    steps = [
        Step(ge.FieldCalculator, {"expression": "pace * 3.6", "field": field}),
        Step(Knots),
        Step(ge.Projector, {"crs": 3857}),
        Step(ge.RegexCalculator, {"source": "track", "pattern": r"\d+", "field": field}),
        Step(ge.EnvelopeCreator, {"field": field}),
    ]
    if (chosen := random.integers(len(steps) + 2)) < len(steps):
        return plan.add(steps[chosen], trunk)
    ((fork, _),) = plan.add(Step(ge.Choice, {"when": {"a": "fleet = 'a'"}, "otherwise": "b"}), trunk)
    label = Step(ge.FieldCalculator, {"field": field})
    return [end for port in "ab" for end in plan.add(label.setting(expression=f"'{port}'"), [(fork, port)])]


def _joins(plan, positions):
    engine = plan.extend([(None, None)], Step(ge.Input, {"definition": "Engine"}))
    sides = {"first": "Feed", "first_field": "track", "second": "Engine", "second_field": "track"}
    joined = plan.add(Step(ge.EventJoiner, sides | {"cache_size": 1000}), [*positions, *engine])
    question = Question(
        lambda _, reports: [said(each, "joined") for each in reports],
        lambda _: "joined",
        "Feed_time",
        "Feed_track",
        is_state=True,
    )
    return {plan.send("joins", joined): question}


def _orphans(scene, random):
    plan, trunk = Plan(), [(None, None)]
    for _ in range(random.integers(2)):
        trunk = _padded(plan, trunk, random)
    layer = Step(ge.UpdateFeature, {"delete_where": "to_delete = 1"}, guards=("delete_where",))

    def left_over(service, run):
        """Each track that has a row after a poll that lacks it."""
        service.reset()
        for at, poll in scene.feeds["Feed"].items():
            service.process_batch(poll)
            service.end_poll(at)
            table = service.node("UpdateFeature").cache
            yield from sorted(set(table["track"]) - set(poll["track"])) if len(table) else ()

    question = Question(
        answers.comings_and_goings,
        lambda row: "gone" if row["to_delete"] else "there",
        "received_time",
        mistimed=2,
        left_over=left_over,
    )
    output = plan.send("orphans", plan.extend(trunk, Step(ge.OrphanDetector), layer))
    return Sound("orphans", scene, plan, {output: question})
