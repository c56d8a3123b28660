import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.service.chain import graph_of
from tests.analysis.samples import IN, OUT, F, track
from tests.builders import at, feed

ARRIVAL = track(OUT, IN, speed=[1, 9])


class Fastest(ge.Processor):
    def __init__(self, floor=0, **more):
        self.best = {}

    def handle(self, event):
        self.best[event.track_id] = max(event["speed"], self.best.get(event.track_id, 0))
        yield event


def after(processor, *feeds):
    service = ge.Service(processor)
    service.process_batch(*feeds)
    (node,) = graph_of(service).nodes.values()
    return node


@pytest.mark.parametrize(
    ("processor", "words", "has_place"),
    [
        (ge.GeoTagger(F, "exit"), "inside F", True),
        (ge.Filter(ge.spatial("enter", F)), "inside F", True),
        (ge.EventVolumeController(60, 3), "2 of 3 used", False),
        (ge.EveryNth(3), "2 of 3 seen", False),
        (ge.OrphanDetector(), "in poll 1", True),
        (ge.UpdateFeature(), "a row", True),
        (ge.TrackGapDetector(), "reporting", True),
        (ge.TrackIdleDetector(), "here since 08:00:01", True),
        (ge.MotionCalculator(), "70.95 kilometers so far", True),
        (ge.IncidentDetector("speed > 5"), "an open incident", False),
        (Fastest(), "best = 9", False),
    ],
)
def test_what_a_node_remembers_of_a_track(processor, words, has_place):
    node = after(processor, ARRIVAL)
    [memory] = list(node.remembers("Feed", "T1"))
    assert memory.words == words
    assert memory.geometry == (ARRIVAL.geometry[1] if has_place else None)
    assert list(node.remembers("Feed", "T2")) == []


def test_a_joiner_has_a_band_for_each_side():
    node = after(ge.EventJoiner("Feed", "id", "B", "id", clear_after_join=False), ARRIVAL, feed("B", v=[1]))
    assert node.traits.bands == ("Feed", "B")
    held = [(memory.band, memory.words) for memory in list(node.remembers("Feed", "T1"))]
    assert held == [("Feed", "the record of 08:00:01"), ("B", "the record of 08:00:00")]


def test_an_enricher_knows_when_its_copy_is_stale():
    rows = pd.DataFrame({"truck": "T1", "driver": ["Ada", "Bo"], "since": [at(0), at(1)]})
    node = after(
        ge.FieldEnricher(ge.FeatureTable(rows, valid_from="since"), "truck", "id", "driver"), ARRIVAL
    )
    [memory] = list(node.remembers("Feed", "T1"))
    assert (memory.words, memory.actual, memory.until) == ("driver = Ada", "driver = Bo", at(60).value)


def test_settings_are_the_constructors_arguments_and_cannot_be_changed():
    throttle = ge.EventVolumeController("2min", name="Slow")
    assert throttle.settings == {"interval": "2min", "max_events": 1, "align": "track"}
    assert Fastest(colour="red").settings == {"floor": 0, "colour": "red"}
    with pytest.raises(TypeError):
        throttle.settings["interval"] = 1
    with pytest.raises(AttributeError):
        throttle.settings = {}
    reducer = ge.FieldReducer(remove=["a"])
    reducer.settings["remove"].append("b")
    assert repr(reducer) == "ge.FieldReducer(remove=['a'])"
