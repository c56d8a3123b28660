"""What a restart forgets, and which fields come from the clock or from a node's settings."""

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.service.chain import graph_of
from geoevent_nb.service.context import Context
from geoevent_nb.service.engine import Engine


class Counter(ge.Processor):
    def __init__(self):
        self.state = {}

    def handle(self, event):
        self.state[event.track_id] = self.state.get(event.track_id, 0) + 1
        yield {**event, "count": self.state[event.track_id]}


def report(second, speed=70):
    return {"id": "T1", "time": f"2024-05-01T08:00:{second:02}Z", "speed": speed}


def running(service):
    engine = Engine.joining(graph_of(service).fresh(), Context())
    for second in (0, 1):
        engine.process(report(second))
    return engine, next(iter(engine.graph.nodes.values()))


def restart(engine):
    engine.atomically(Engine.restart, engine)


def test_a_users_processor_starts_again_and_keeps_its_counts():
    engine, node = running(Counter())
    for second in (2, 3):
        restart(engine)
        assert engine.process(report(second))["output"][0]["count"] == 1
    assert node.counts["received"] == 4


def test_an_open_incident_gets_no_ended_record():
    engine, _ = running(ge.IncidentDetector("speed > 65"))
    restart(engine)
    assert engine.process(report(2, speed=0)) == {"output": []}
    assert engine.advance("2024-05-02") == {"output": []}


def test_an_output_layer_keeps_its_rows():
    engine, node = running(ge.UpdateFeature())
    restart(engine)
    assert len(node.cache) == 1


def test_an_enricher_asks_again_and_goes_on_counting():
    engine, node = running(
        ge.FieldEnricher(pd.DataFrame({"truck": ["T1"], "by": ["Ada"]}), "truck", "id", "by")
    )
    requests = node.stats.requests
    restart(engine)
    assert node.stats.requests == requests
    engine.process(report(2))
    assert (node.stats.hits, node.stats.misses) == (1, 2)


INCIDENTS = ge.IncidentDetector("speed > 65")


@pytest.mark.parametrize(
    ("service", "from_clock", "from_settings"),
    [
        (ge.Filter("speed > 65"), set(), set()),
        (ge.TrackGapDetector() | ge.Filter("gap"), {"lastReceived"}, set()),
        (ge.FieldCalculator("receivedTime()", "seen") | ge.FieldCalculator("1", "one"), {"seen"}, set()),
        (ge.FieldCalculator("receivedTime()", "seen") | ge.FieldCalculator("time", "seen"), set(), set()),
        (ge.FieldMapper({"a": "received_time", "b": "receivedTime()", "c": "speed"}), {"a", "b"}, set()),
        (
            INCIDENTS
            | ge.FieldCalculator("duration / 1000", "seconds")
            | ge.FieldMapper({"guid": "id", "id": "trackId", "s": "seconds", "rule": "openCondition"}),
            {"guid", "s"},
            {"guid", "rule"},
        ),
    ],
)
def test_fields_from_the_clock_and_from_settings_are_followed_downstream(service, from_clock, from_settings):
    graph = graph_of(service)
    assert graph.clock_fields(graph.outputs["output"]) == from_clock
    assert graph.setting_fields(graph.outputs["output"]) == from_settings
