"""On services of every family, every count is the engine's or the judge's, and all that is counted can be reached."""

from collections import Counter, namedtuple

import numpy as np
import pytest

import geoevent_nb as ge
from geoevent_nb.runners.stepping import playback
from geoevent_nb.service.chain import graph_of
from geoevent_nb.views.stepper import findings, moments
from geoevent_nb.views.stepper.moments import FIRST
from geoevent_nb.views.stepper.navigator import Navigator
from geoevent_nb.views.stepper.replay import SteppedReplay
from geoevent_nb.views.stepper.targets import Target
from tests.builders import at
from tests.views.families import FAMILIES, POLLED, random_feeds

Case = namedtuple("Case", "family run findings replay")


@pytest.fixture(scope="module", params=FAMILIES)
def case(request):
    """A judged replay with blocks and checkpoints so small that the feed crosses many."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playback, "_LEAST_STRIDE", 16)
        patch.setattr(playback, "_NEAR", 4)
        patch.setattr(moments, "BLOCK", 5)
        patch.setattr(findings, "BLOCK", 5)
        service, feeds = FAMILIES[request.param](), random_feeds(request.param, 1)
        replay = SteppedReplay({"": service}, [feeds])
        replay.sides[0].show_findings(linted := ge.lint(service, feeds))
        replay.refresh()
        yield Case(request.param, ge.replay(service, feeds), linted, replay)


def walked(navigator, move):
    """Each moment that some move leads to, from the start until it leads no further."""
    navigator.seek(0)
    while True:
        before = navigator.moment
        move()
        if navigator.moment == before:
            return
        yield navigator.moment


def test_every_moment_has_the_counts_of_a_service_fed_by_hand_up_to_it(case):
    family, replay, service = case.family, case.replay, FAMILIES[case.family]()
    service = (
        service if isinstance(service, ge.Service) else ge.Service({"output": service | ge.NoOperation()})
    )
    expected, sent = {}, Counter()
    for occasion in dict.fromkeys(each.occasion for each in replay.index.walk(FIRST)):
        time = at(0) + np.timedelta64(occasion.clock - at(0).value, "ns")
        if occasion.is_event:
            outputs = service.process(replay.timeline.event(occasion.played))
        else:
            is_poll = replay.status(occasion).startswith("end of poll")
            outputs = service.end_poll(time, "A") if is_poll else service.advance(time)
        sent.update({name: len(events) for name, events in outputs.items()})
        nodes = graph_of(service).nodes
        expected[occasion] = {f"output {name}": [count] for name, count in sent.items()} | {
            f"node {name}": [node.counts["received"], node.counts["sent"], node.size()]
            for name, node in nodes.items()
            if name != "NoOperation" and not node.traits.is_input
        }
    every = list(replay.index.walk(FIRST))
    for number in np.random.default_rng(0).permutation(len(every))[:14]:  # Leaping to and fro.
        [side] = replay.at(moment := every[number])["sides"]
        assert {row: own for row, own in side["counts"].items() if "rates" not in row} == expected[
            moment.occasion
        ]
        if not moment.occasion.is_event or family not in POLLED:
            run = replay.sides[0].run(moment.occasion)
            assert all([len(run[name])] == side["counts"][f"output {name}"] for name in run)


def test_the_list_counts_what_the_engine_and_the_judge_do_and_jumps_reach_it_all(case):
    _, run, linted, replay = case
    found = {(each.code, each.node): each for each in linted}
    summary, navigator, [side] = run.summary(), Navigator(replay), replay.sides
    listed = {Target.from_id(each["id"]): each for each in replay.setup()["sides"][0]["targets"]}
    assert {key for key, each in found.items() if each.positions} <= set(listed)
    for target, shown in listed.items():
        stops = list(walked(navigator, lambda: navigator.jump(target)))  # noqa: B023
        if target in found:
            assert (shown["count"], shown["isFault"]) == (len(found[target].harm), found[target].is_fault)
            assert (
                sum(each.finding.code == target.name for stop in stops for each, _ in side.findings.at(stop))
                >= shown["count"]
            )
            continue
        kinds = [kind for stop in stops for kind in replay.record(side, stop.occasion).kinds[stop.key]]
        assert sum(map(target.covers, kinds)) == shown["count"] and not shown["isFault"]
        if target.name == "output":
            assert shown["count"] == sum(len(run[name]) for name in run if target.place in (None, name))
        elif target.name in ("drop", *summary):
            assert (
                shown["count"]
                == summary.loc[target.place, "dropped" if target.name == "drop" else target.name]
            )


def test_every_output_and_every_fault_is_reached_by_following_its_track(case):
    _, run, linted, replay = case
    navigator, [side] = Navigator(replay), replay.sides
    outputs, faults, diamonds = Counter(), 0, 0
    for track in replay.locations.tracks.names:
        navigator.follow(track)
        for stop in walked(navigator, lambda: navigator.step(1, None)):
            strip = replay.at(stop)["sides"][0]["strip"]
            column = strip["columns"][-1]
            assert strip["key"] == track and column["why"]["what"].startswith(track)
            kinds = replay.record(side, stop.occasion).kinds.get(stop.key, ())
            outputs.update(kind.place for kind in kinds if kind.name == "output")
            own = [each for each, _ in side.findings.at(stop) if each.finding.is_fault]
            faults += len(own)
            diamonds += any(cell.get("mark") == "fault" for cell in column["cells"].values()) != bool(own)
    assert outputs == Counter({name: len(run[name]) for name in run if name != "census"})
    assert faults == sum(len(each.harm) for each in linted if each.is_fault) and not diamonds


def test_back_retraces_the_steps(case):
    navigator = Navigator(replay := case.replay)
    forward = list(walked(navigator, lambda: navigator.step(1, None)))
    for moment in forward[-2::-1]:
        navigator = Navigator(replay)
        navigator.moment = forward[forward.index(moment) + 1]
        navigator.step(-1, None)
        assert navigator.moment == moment
    assert [each.occasion.played for each in forward if each.occasion.is_event] == list(range(len(replay)))
