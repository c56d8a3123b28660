import json
import re
import threading
import time

import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import Point

import geoevent_nb as ge
from geoevent_nb.expressions.sql import Sql
from tests.builders import at, feed, one_by_one, values
from tests.conformance import conformance
from tests.fake_arcgis import FakeArcGIS, Reply

EXPIRED = "expires < CURRENT_TIMESTAMP"
OLD = "time < CURRENT_TIMESTAMP - INTERVAL '6' SECOND"
AT_TIMES = "EXTRACT(SECOND FROM CURRENT_TIMESTAMP) IN (8, 16) AND n > 0"

test_conformance = conformance(
    st.builds(ge.UpdateFeature, st.sampled_from(["TRACK_ID", "n"]))
    | st.builds(
        ge.UpdateFeature,
        delete_where=st.sampled_from(["v > 1", OLD, f"v > 1 OR n > 2 AND {OLD}", f"NOT ({OLD})", AT_TIMES]),
        delete_every=st.sampled_from([None, 4, 99]),
    ),
    examples=40,
)
test_conformance_with_rows_to_begin_with = conformance(
    st.builds(
        ge.UpdateFeature,
        layer=st.just(
            pd.DataFrame({"id": ["1", "9"], "v": [5.0, 0.0], "time": [at(-3), at(4)], "own": [1, 2]})
        ),
        delete_where=st.sampled_from(["v > 1", OLD, "own = 1"]),
        delete_every=st.sampled_from([None, 4]),
    )
)
test_conformance_after_orphans = conformance(
    st.sampled_from(
        [{}, {"delete_where": "to_delete = 1"}, {"delete_where": "to_delete = 1", "delete_every": 7}]
    ).map(lambda options: ge.OrphanDetector() | ge.UpdateFeature(**options)),
    polls=True,
)


@pytest.fixture
def server():
    fields = {"id": "String", "title": "String", "expires": "Date", "TO_DELETE": "SmallInteger"}
    with FakeArcGIS(fields, geometry="Point", wkid=102100) as fake:
        yield fake


@pytest.fixture(params=["embedded", "applyEdits"])
def layer(request):
    if request.param == "embedded":
        return ge.FeatureTable()
    return ge.FeatureLayer(request.getfixturevalue("server").url)


def alerts(ids, second):
    rows = len(ids)
    columns = {"title": [f"Alert {id}" for id in ids], "expires": [at(9999)] * rows}
    return feed(id=list(ids), seconds=[second] * rows, geometry=[Point(1, 0)] * rows, **columns)


def poll(chain, ids, second):
    chain.process_batch(alerts(ids, second))
    chain.end_poll(at(second))


def test_flag_then_hide_then_poll_and_delete(layer):
    chain = ge.OrphanDetector() | ge.UpdateFeature(layer=layer)
    poll(chain, "abc", 0)
    poll(chain, "ac", 10)
    assert layer.query().id.tolist() == ["a", "b", "c"]
    assert layer.query("to_delete = 0").id.tolist() == ["a", "c"]
    assert ge.poll_features(layer, "to_delete = 1", delete=True).title.tolist() == ["Alert b"]
    assert layer.query().id.tolist() == ["a", "c"]
    poll(chain, "abc", 20)
    assert layer.query("to_delete = 0").id.tolist() == ["a", "c", "b"]


def test_back_date_and_wait_for_the_outputs_own_cycle(layer):
    chain = ge.OrphanDetector(expire="expires") | ge.UpdateFeature(
        layer=layer, delete_where=EXPIRED, delete_every=60
    )
    poll(chain, "ab", 0)
    poll(chain, "a", 10)
    chain.advance(at(59))
    assert layer.query().title.tolist() == ["Alert a", "Alert b"]  # A ghost for 50 s.
    chain.advance(at(60))
    assert layer.query().id.tolist() == ["a"]


def test_with_no_cycle_an_orphan_goes_at_once(layer):
    chain = ge.OrphanDetector() | ge.UpdateFeature(layer=layer, delete_where="to_delete = 1")
    poll(chain, "ab", 0)
    poll(chain, "a", 10)
    assert layer.query().id.tolist() == ["a"]


def test_a_cycle_also_deletes_rows_that_others_wrote(layer):
    output = ge.UpdateFeature(layer=layer, delete_where=EXPIRED, delete_every=60)
    output.process_batch(alerts("a", 0))
    layer.apply_edits(adds=[{"id": "z", "expires": at(5)}])
    output.process_batch(alerts("b", 60))
    assert output.cache.id.tolist() == ["a", "b"]


def test_a_replay_writes_to_no_layer(layer):
    run = ge.replay(ge.UpdateFeature(layer=layer), alerts("ab", 0))
    assert run.cache("UpdateFeature").id.tolist() == ["a", "b"]
    assert layer.query().empty


@pytest.mark.parametrize("wrap", [ge.FeatureTable, pd.DataFrame])
def test_a_replay_starts_from_an_embedded_tables_rows(wrap):
    output = ge.UpdateFeature(layer=wrap(pd.DataFrame({"id": ["7", "8"], "owner": ["Ada", "Bo"]})))
    for _ in range(2):
        table = ge.replay(output, feed(id=[8, 9], speed=[1.0, 2.0])).cache("UpdateFeature")
        assert [values(table[name]) for name in table] == [["7", "8", "9"], ["Ada", "Bo", None], [None, 1, 2]]


def test_a_row_goes_the_moment_that_time_makes_it_match():
    output = ge.UpdateFeature(delete_where=EXPIRED)
    output.process_batch(feed(id=["a", "b"], expires=[at(50), at(20)]))
    left = []
    for second in (20, 20.001, 50, 51):
        output.advance(at(second))
        left.append(output.cache.id.tolist())
    assert left == [["a", "b"], ["a"], ["a"], []]


@pytest.mark.parametrize("send", [one_by_one, ge.UpdateFeature.process_batch])
def test_a_row_that_ages_out_costs_no_look_at_the_others(send, monkeypatch):
    tests, test = [], Sql.test
    monkeypatch.setattr(Sql, "test", lambda self, event: tests.append(1) or test(self, event))
    output = ge.UpdateFeature(delete_where="time < CURRENT_TIMESTAMP - INTERVAL '300' SECOND")
    send(output, feed(id=range(600), time=[at(second) for second in range(600)]))
    assert output.cache.id.tolist() == list(range(299, 600))
    assert len(tests) < 600 * 70  # A search of 64 bits for each row.


@pytest.mark.parametrize("expires", [at(-2e9), None])
@pytest.mark.parametrize("send", [one_by_one, ge.UpdateFeature.process_batch])
def test_cycles_with_nothing_to_delete_cost_nothing(send, expires):
    epoch = -at(0).timestamp()
    output = ge.UpdateFeature(layer=ge.FeatureTable(), delete_where=EXPIRED, delete_every="1min")
    send(output, feed(id=["old", "a", "b"], seconds=[epoch, 0, 1], expires=[expires, at(30), at(90)]))
    output.advance(at(60))
    assert output.cache.id.tolist() == ["old", "b"][expires is not None :]


def test_a_condition_that_comes_and_goes_is_tested_at_each_cycle():
    nightly = ge.UpdateFeature(delete_where="EXTRACT(HOUR FROM CURRENT_TIMESTAMP) = 3", delete_every="30min")
    nightly.process_batch(feed(id=["a"]))
    nightly.advance(at(18.9 * 3600))
    assert len(nightly.cache) == 1
    nightly.advance(at(25 * 3600))
    assert nightly.cache.empty
    nightly.process_batch(feed(id=["a"], seconds=[25 * 3600]))
    with pytest.raises(ValueError, match="wrong time in the feed"):
        nightly.advance("2124-05-01")


def test_an_ordinary_null_overwrites_and_a_renamed_orphans_does_not():
    renamed = ge.FieldMapper({"id": "id", "title": "title", "gone": "to_delete"})
    first, second = (
        pd.DataFrame({"id": ["a", "b"], "title": "x"}),
        pd.DataFrame({"id": ["a"], "title": [None]}),
    )
    run = ge.replay(
        ge.OrphanDetector() | renamed | ge.UpdateFeature(), ge.Polls({at(0): first, at(5): second})
    )
    assert values(run.cache("UpdateFeature").title) == [None, "x"]


def test_orphans_in_a_batch_keep_their_rows_values():
    output = ge.UpdateFeature()
    output.process_batch(feed(id=list("abab"), title=["x", "y", None, None], to_delete=[0, 0, 1, 1]))
    assert output.cache[["title", "to_delete"]].values.tolist() == [["x", 1], ["y", 1]]


def test_a_batch_is_one_edit_in_the_layers_crs(server):
    ge.UpdateFeature(layer=server.url).process_batch(alerts("abab", 0))
    assert server.count("applyEdits") == 1
    places = [json.loads(shape)["x"] for (shape,) in server.sql("SELECT geometry FROM t")]
    assert places == pytest.approx([111_319.49] * 2)


def test_a_failed_edit_moves_nothing_and_the_poll_can_be_ended_again(server):
    chain = ge.OrphanDetector() | ge.UpdateFeature(layer=server.url)
    poll(chain, "ab", 0)
    chain.process_batch(alerts("a", 10))
    server.faults = [None, Reply(500)]
    with pytest.raises(ge.GeoEventError, match=r"UpdateFeature: .*HTTP 500"):
        chain.end_poll(at(10))
    assert [event.track_id for event in chain.end_poll(at(10))] == ["b"]
    assert server.sql("SELECT id, TO_DELETE FROM t") == [("a", 0), ("b", 1)]


def test_an_embedded_table_is_put_back_when_a_later_output_fails(server):
    table = ge.FeatureTable()
    chain = ge.UpdateFeature(layer=table) | ge.UpdateFeature(layer=server.url)
    server.faults = [None, None, None, Reply(500)]
    with pytest.raises(ge.GeoEventError, match="HTTP 500"):
        chain.process_batch(alerts("a", 0))
    assert table.query().shape == (0, 1)


def test_fields_that_a_real_layer_lacks(server):
    with pytest.warns(ge.GeoEventWarning, match="no field for 'speed'"):
        one_by_one(ge.UpdateFeature(layer=server.url), feed(id=[7], speed=[1]))
    assert server.sql("SELECT id FROM t") == [("7",)]
    with pytest.raises(ValueError, match="no field 'speed' to hold the key"):
        ge.UpdateFeature("speed", layer=server.url).process_batch(feed(id=[7], speed=[1]))


@pytest.mark.parametrize("send", [one_by_one, ge.UpdateFeature.process_batch])
def test_a_guid_is_one_row_however_it_is_spelled(send):
    stored = "{8A1F0E52-0000-4000-8000-00000000000A}"
    with FakeArcGIS({"id": "GUID", "speed": "Double"}, [{"id": stored, "speed": 0}]) as server:
        spellings = [stored.lower(), stored.lower()[1:-1], stored[1:-1]]
        send(ge.UpdateFeature(layer=server.url), feed(id=spellings, speed=[1.0, 2.0, 3.0]))
        assert server.sql("SELECT id, speed FROM t") == [(stored, 3)]


@pytest.mark.parametrize(
    "condition",
    [
        "RECEIVED_TIME < CURRENT_TIMESTAMP - INTERVAL '4' MINUTE",
        "id = 'z' OR CURRENT_TIMESTAMP - $RECEIVED_TIME > INTERVAL '4' MINUTE",
    ],
)
def test_a_rows_age_needs_a_field(condition):
    events = feed(id=["a", "b"], seconds=[0, 3600])
    with pytest.raises(ValueError, match="a row does not keep its received_time"):
        ge.UpdateFeature(delete_where=condition).process_batch(events)
    aged = ge.UpdateFeature(delete_where=re.sub(r"\$?RECEIVED_TIME", "seen", condition))
    run = ge.replay(ge.FieldCalculator("receivedTime()", "seen") | aged, events)
    assert run.cache("UpdateFeature").id.tolist() == ["b"]


def test_a_misspelled_condition_does_not_wait_for_the_cycle():
    with pytest.raises(ValueError, match="to_delet"):
        ge.UpdateFeature(delete_where="to_delet = 1", delete_every="1h").process_batch(feed(to_delete=[0]))


def test_two_feeds_must_agree_on_the_layers_key():
    output = ge.UpdateFeature(layer=ge.FeatureTable())
    output.process_batch(feed("A", id=["a"]))
    other = ge.as_feed(feed("B", id=["a"], vin=["v"]), track_id="vin")
    with pytest.raises(ValueError, match="theirs in 'vin'"):
        output.process_batch(other)


@pytest.mark.parametrize("send", [one_by_one, ge.UpdateFeature.process_batch])
@pytest.mark.parametrize("every", [None, "1min"])
def test_a_devices_clock_ages_no_row_of_a_real_layer(send, every):
    now = pd.Timestamp.now("UTC")
    times = [now - pd.Timedelta("1h"), now - pd.Timedelta("1min"), now, now + pd.Timedelta(days=6000)]
    events = ge.as_feed(pd.DataFrame({"id": ["old", "a", "b", "wrong"], "time": times}))
    with FakeArcGIS({"id": "String", "time": "Date"}) as server:
        aged = "time < CURRENT_TIMESTAMP - INTERVAL '10' MINUTE"
        with pytest.warns(ge.GeoEventWarning, match="ahead of the real time"):
            send(ge.UpdateFeature(layer=server.url, delete_where=aged, delete_every=every), events)
        assert server.sql("SELECT id FROM t") == [("a",), ("b",), ("wrong",)]


def test_a_global_id_as_the_key_has_one_row():
    one, other = (f"{{8A1F0E52-0000-4000-8000-00000000000{end}}}" for end in "AB")
    with FakeArcGIS({"id": "GlobalID", "speed": "Double"}) as server:
        output = ge.UpdateFeature(layer=server.url)
        output.process_batch(feed(id=[one], speed=[1.0]))
        output.process_batch(feed(id=[one, other], speed=[2.0, 3.0], seconds=[5, 6]))
        assert server.sql("SELECT id, speed FROM t") == [(one, 2), (other, 3)]
        server.described = {"supportsApplyEditsWithGlobalIds": False}
        with pytest.raises(ge.LayerError, match="GUID field"):
            ge.UpdateFeature(layer=server.url).process_batch(feed(id=[one.replace("A}", "C}")], speed=[1.0]))


@pytest.mark.parametrize("next_keys", [[], ["b"]], ids=["a quiet feed", "a busy feed"])
def test_an_update_that_is_committed_late_does_not_outlast_a_newer_one(next_keys, monkeypatch):
    monkeypatch.setattr("geoevent_nb.io.arcgis.keyed_rows._LOOK_EVERY", 0)
    fields = {"id": "String", "n": "Integer", "speed": "Double", "seen": "Date", "note": "String"}

    def report(n, ids="a"):
        seen = pd.Timestamp("2024-05-01T00:00Z") + pd.Timedelta(minutes=n, microseconds=7)
        where = [Point(n / 7, 1)]
        return feed(id=ids, n=n, speed=n / 3, seen=seen, geometry=where, seconds=[10**6 * (n == 4)])

    with FakeArcGIS(fields, [{"id": "a", "n": 0}], geometry="Point") as server:
        output = ge.UpdateFeature(layer=server.url)
        output.process_batch(report(1))
        server.faults = [None, Reply(504, late=True)]
        with pytest.raises(ge.LayerError, match="may have kept"):
            output.process_batch(report(2))
        output.process_batch(report(3))
        server.sql("UPDATE t SET note = 'typed by someone else'")
        newest = server.sql("SELECT * FROM t")
        server.commit_late()
        assert server.sql("SELECT n FROM t") == [(2,)]

        def carry_on():
            return output.process_batch(report(4, *next_keys)) if next_keys else output.advance("2024-05-02")

        deadline = time.monotonic() + 10
        while server.sql("SELECT * FROM t WHERE id = 'a'") != newest:
            assert time.monotonic() < deadline
            carry_on()
        edits = server.count("applyEdits")
        carry_on()
        assert server.count("applyEdits") == edits + len(next_keys)


def test_a_call_sent_again_after_a_lost_answer_waits_for_the_first():
    with FakeArcGIS({"id": "String"}) as server:
        output = ge.UpdateFeature(layer=server.url)
        server.faults = [None, None, None, Reply(504, late=True)]
        with pytest.raises(ge.LayerError, match="may have kept"):
            output.process_batch(feed(id=["a"]))
        (timer := threading.Timer(0.2, server.commit_late)).start()
        output.process_batch(feed(id=["a"]))
        timer.join()
        assert server.sql("SELECT id FROM t") == [("a",)]
