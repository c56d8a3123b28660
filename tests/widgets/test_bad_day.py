from collections import Counter

import pytest

import geoevent_nb as ge
from geoevent_nb.mishaps import Restart, Stall
from tests.analysis.samples import IN, OUT, F, track
from tests.builders import at
from tests.views.bad_days import BAD_DAYS
from tests.views.families import FAMILIES, random_feeds
from tests.widgets.screens import act, faults, moment, setup, side, why

POINTS = track(OUT, IN, IN, IN, OUT).assign(received_time=[at(60 * each) for each in range(5)])
ENTERS = ge.GeoTagger(F, "enter") | ge.Filter("geotags IS NOT NULL")
RESTART = Restart(at(120))


def words(stepper, row, index=1):
    return [column["cells"].get(row, {}).get("words") for column in side(stepper, index)["strip"]["columns"]]


def test_it_opens_on_the_first_harm_and_says_why():
    stepper = ge.Stepper(ENTERS, POINTS, mishap=RESTART)
    assert [each["title"] for each in setup(stepper)["sides"]] == [
        "An ordinary day",
        "With the restart",
    ]
    assert setup(stepper)["mishaps"] == [{"label": "the restart at 08:02", "from": 2, "to": 2}]
    assert moment(stepper)["status"] == "event 2" and faults(stepper, 0) == []
    assert [each["cause"] for each in faults(stepper, 1)] == [
        "The restart at 08:02 emptied GeoTagger, so it takes this track for a new one."
    ]
    assert words(stepper, "node GeoTagger")[2] == "emptied"


def test_stepping_back_across_a_restart_brings_the_caches_back():
    stepper, sizes = ge.Stepper(ENTERS, POINTS, mishap=RESTART), []
    for _ in range(2):
        stepper.step(-1)
        sizes.append(
            (moment(stepper)["status"], [len(run.cache("GeoTagger")) for run in stepper.run.values()])
        )
    assert sizes == [("restart", [1, 0]), ("event 1", [1, 1])]
    assert stepper.jump("mishap") and why(stepper, 1)["what"] == "It emptied GeoTagger."


def test_a_held_event_shows_where_it_was_due_and_where_it_comes():
    stepper = ge.Stepper(ENTERS, POINTS, mishap=Stall(at(30), 60), position=2)
    assert "held up this event, so it comes at 08:01:30" in why(stepper, 1)["what"]
    stepper.step()
    assert moment(stepper)["status"] == "event 1" and why(stepper, 1)["title"] == "Sent to output"
    assert words(stepper, "feed Feed") == [None, "stall", "held up", "comes late"]


def test_it_opens_a_row_of_stress_and_a_comparison():
    result = ge.stress(ENTERS, POINTS, mishaps=[Stall(at(30), 60), RESTART])
    changes = ge.compare(ENTERS, ENTERS, POINTS, mishap=RESTART)
    for given in (result.iloc[1], result.iloc[[1]], result, changes):
        assert (moment(stepper := ge.Stepper(given))["status"], len(faults(stepper, 1))) == ("event 2", 1)
    assert moment(ge.Stepper(result.loc[0]))["status"] == "stall"


def test_a_setting_changes_on_that_sides_day():
    stepper = ge.Stepper(ENTERS, POINTS, mishap=RESTART)
    act(stepper, "turn", {"side": 1, "name": "first_event_triggers_enter", "value": "False"})
    assert faults(stepper, 1) == [] and "emptied GeoTagger" in why(stepper, 1)["what"]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_output_and_harm_of_both_days_has_a_moment(family):
    number = list(FAMILIES).index(family)
    for mishaps in (BAD_DAYS[(number + turn) % len(BAD_DAYS)] for turn in (0, 2)):
        service, feeds = FAMILIES[family](), random_feeds(family, number)
        replay = ge.Stepper(service, feeds, mishap=mishaps)._replay
        bad, sent, harmed = replay.sides[1], Counter(), 0
        for here in replay.index.walk(replay.index.event(-1)):
            occasion, key = here
            record = replay.record(bad, occasion, key)
            sent.update(kind.place for kind in record.kinds.get(key, ()) if kind.name == "output")
            harmed += len(bad.findings.at(here))
        run = ge.replay(service, feeds, mishap=mishaps)
        assert sent == Counter({name: len(run[name]) for name in run}), mishaps
        assert harmed == ge.stress(service, feeds, mishaps=[mishaps]).iloc[0, 2:5].sum(), mishaps
