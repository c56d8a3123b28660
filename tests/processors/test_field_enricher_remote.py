"""FieldEnricher over HTTP."""

import json

import pytest

import geoevent_nb as ge
from tests.builders import feed, one_by_one, values
from tests.conformance import assert_same_frame
from tests.fake_arcgis import FakeArcGIS

FIELDS = {"truck": "Integer", "plate": "String", "driver": "String", "hired": "Date"}
ROWS = [
    {"truck": n, "plate": f"P{n}", "driver": f"d{n}", "hired": n, "geometry": {"x": n, "y": 1}}
    for n in range(2000)
]


@pytest.fixture
def server():
    with FakeArcGIS(FIELDS, ROWS, geometry="Point", wkid=102100) as fake:
        yield fake


def enricher(server, fields="driver", by="truck", **options):
    return ge.FieldEnricher(ge.FeatureLayer(server.url, retries=0), by, "id", fields, **options)


def test_2000_cold_keys_take_two_requests_where_the_server_would_make_2000(server):
    node = enricher(server)
    out = node.process_batch(feed(id=range(2000), seconds=[0] * 2000))
    assert out.driver.tolist() == [f"d{n}" for n in range(2000)]
    assert (node.stats.misses, node.stats.requests, server.count("query")) == (2000, 2, 2)
    node.process_batch(feed(id=[1500, 1999], seconds=[1, 2]))
    assert (node.stats.hits, server.count("query")) == (2, 2)


def test_with_no_cache_each_event_asks_once(server):
    node = enricher(server, max_records=0)
    one_by_one(node, feed(id=[7] * 5))
    assert (node.stats.misses, server.count("query")) == (5, 5)


def test_keys_stay_data(server):
    server.sql("UPDATE t SET plate = ? WHERE truck = 1", "O'Neil")
    keys = ["O'Neil", "x') OR ('1'='1", "P2", "p2"]
    assert values(enricher(server, by="plate").process_batch(feed(id=keys)).driver) == [
        "d1",
        None,
        "d2",
        None,
    ]
    assert values(enricher(server).process_batch(feed(id=["1) OR (1=1", "3"])).driver) == [None, "d3"]


def test_when_the_service_is_down_nothing_moves_and_the_batch_can_be_sent_again(server):
    chain = ge.EventVolumeController(5) | enricher(server)
    chain.process_batch(feed(id=[1]))
    later = feed(id=[1, 2], seconds=[70, 71])
    server.down = True
    with pytest.raises(ge.GeoEventError, match=r"FieldEnricher: The layer .* HTTP 503"):
        chain.process_batch(later)
    server.down = False
    assert chain.process_batch(later).driver.tolist() == ["d1", "d2"]


def test_going_back_in_a_replay_shows_the_same_values_and_a_new_replay_asks_again(server):
    node, events = enricher(server), feed(id=[7, 7, 9999], seconds=[0, 90, 91])
    run = ge.replay(node, events)
    server.sql("UPDATE t SET driver = 'new'")
    assert ge.Run(run._playback, 2).cache("FieldEnricher").driver.tolist() == ["d7"]
    assert "no row with truck = 9999" in run.explain(2)
    assert server.count("query") == 1
    assert ge.replay(node, events).output.driver[0] == "new"


@pytest.mark.parametrize("max_records", [0, 1, 1000])
def test_recorded_answers_replay_exactly_with_no_server(server, max_records):
    live = enricher(server, "driver,hired,geometry", max_records=max_records)
    live.record_answers()
    events = feed(id=[1, 2, 1, 1, 2, 1, 2, 1], seconds=[0, 5, 5, 5, 5, 70, 140, 140])
    outputs, exports = [], []
    for turn, rows in enumerate([slice(0, 3), slice(3, 4), slice(4, 6), slice(6, 8)]):
        outputs += ge.events(live.process_batch(events[rows]))
        exports.append(json.loads(json.dumps(live.export_answers())))
        server.sql("UPDATE t SET driver = ?", f"turn {turn}")
        server.sql("DELETE FROM t WHERE truck = 2 AND ?", turn == 2)
    server.down = True
    replayed = ge.replay(live.with_answers(filter(None, exports)), events).output
    assert_same_frame(replayed, ge.to_feed(outputs))
    assert values(replayed.driver)[5:] == ["turn 1", None, "turn 2"]


def test_a_date_that_stands_for_never_survives(server):
    server.sql("UPDATE t SET hired = 253402214400000")
    node = enricher(server, "hired")
    assert node.process_batch(feed(id=[1])).hired[0].year == 9999
    assert node.cache.hired[0].year == 9999
