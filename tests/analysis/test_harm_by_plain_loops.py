"""How the measure of `lint` tells harm from a different question, on cases where the answer is plain."""

import numpy as np
import pytest

import geoevent_nb as ge
from tests.analysis.measure import services
from tests.analysis.measure.answers import Fact, distance
from tests.analysis.measure.harm import HARMFUL, NO_EFFECT, OTHER_QUESTION, Truth
from tests.analysis.measure.plans import Plan, Step
from tests.analysis.measure.scenes import random_scene
from tests.analysis.measure.words import Unclear, carried_out

SCENE = random_scene(np.random.default_rng(0))
FAST, THROTTLE = services.faster_than(SCENE.pace_at(0.7)), services.throttle(20 * SCENE.typical)
ONE_FLEET = services.where("fleet = 'a'", lambda report: report.fleet == "a")


def planned(branch):
    steps, question = branch(SCENE, np.random.default_rng(0))
    plan = Plan()
    return plan, {plan.send("out", plan.extend([(None, None)], *steps)): question}


@pytest.mark.parametrize(
    ("branch", "step", "above", "outcome"),
    [
        (services.crossings, FAST, "GeoTagger", HARMFUL),
        (services.crossings, FAST, "out", OTHER_QUESTION),
        (services.crossings, ONE_FLEET, "GeoTagger", OTHER_QUESTION),
        (services.crossings, THROTTLE, "Filter", HARMFUL),
        (services.crossings, THROTTLE, "out", OTHER_QUESTION),
        (services.crossings, Step(ge.UpdateOnly), "GeoTagger", NO_EFFECT),
        (services.silences, FAST, "TrackGapDetector", HARMFUL),
        (services.drivers, THROTTLE, "FieldEnricher", OTHER_QUESTION),
    ],
)
def test_what_an_inserted_node_does(branch, step, above, outcome):
    plan, questions = planned(branch)
    plan.insert_above(above, step)
    assert Truth(questions, SCENE, plan, [step]).outcome == outcome


def test_a_late_alert_is_nearer_the_truth_than_a_lost_and_a_false_one():
    right = [Fact("a", "exit", 100)]
    sent = ([], [Fact("a", "exit", 110)], [Fact("a", "exit", 500)], [Fact("b", "exit", 100)], right * 2)
    assert [distance(each, right, 0.5, 60) for each in sent] == [1, 0.5, 2, 2, 1]


def test_words_are_carried_out_as_they_stand():
    plan, _ = planned(services.crossings)
    plan.insert_above("GeoTagger", THROTTLE)
    words = "Move 'GeoTagger' to just above 'EventVolumeController'; then add ge.UpdateOnly() just below 'Filter'."
    assert carried_out(words, plan, {"ge": ge}).above("out") == [
        "UpdateOnly",
        "Filter",
        "EventVolumeController",
        "GeoTagger",
    ]
    with pytest.raises(Unclear):
        carried_out("Put things right.", plan, {})
