"""A live run and the real layers that it writes to and polls."""

import math

import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import feed, values
from tests.fake_arcgis import FakeArcGIS, Reply, error
from tests.runners.live.helpers import Mailbox, finished, until


@pytest.fixture
def server():
    with FakeArcGIS({"id": "String", "n": "Integer"}, [{"id": "a", "n": 1}]) as fake:
        yield fake


def rows(server):
    return server.sql("SELECT id, n FROM t")


def old_events():
    return ge.sources.Play(feed(id=["a", "b"], n=[8, 9]), speed=math.inf)


def test_played_events_edit_a_real_layer_only_when_asked(server):
    table, layer = ge.FeatureTable(), ge.FeatureLayer(server.url)
    service = ge.UpdateFeature(layer=server.url, name="real") | ge.UpdateFeature(layer=table)
    live = finished(service, old_events(), on_output=lambda _, frame: layer.apply_edits(deletes=[1]))
    assert rows(server) == [("a", 1)] and values(live.cache("real")["n"]) == values(table.query()["n"]) == [
        8,
        9,
    ]
    assert "1 layer not edited" in repr(live) and "edit_layers=True" in live.problems["message"][0]
    assert finished(service, old_events(), edit_layers=True).problems.empty
    assert rows(server) == [("a", 8), ("b", 9)]


def test_any_run_can_be_told_to_edit_no_layer(server):
    live = finished(ge.UpdateFeature(layer=server.url), [{"id": "a", "n": 2}], edit_layers=False)
    assert rows(server) == [("a", 1)] and live.problems.empty


@pytest.mark.parametrize("is_later_than_our_patience", [False, True])
def test_an_add_that_is_committed_after_the_timeout_leaves_one_row(
    server, monkeypatch, is_later_than_our_patience
):
    if is_later_than_our_patience:
        monkeypatch.setattr("geoevent_nb.io.arcgis.keyed_rows._LEAST_PATIENCE", 0)
    server.faults, mailbox = [None, None, None, Reply(hang=True, late=True)], Mailbox()
    with ge.Live(ge.UpdateFeature(layer=ge.FeatureLayer(server.url, timeout=0.5)), mailbox) as live:
        mailbox.put({"id": "b", "n": 2})
        until(
            lambda: (
                live.counts["sent"] if is_later_than_our_patience else live.counts.get("layer down", 0) > 1
            )
        )
        server.commit_late()
        until(lambda: live.counts["sent"] and rows(server) == [("a", 1), ("b", 2)])
    assert server.count("applyEdits") == (3 if is_later_than_our_patience else 2)


def test_a_row_that_crashes_the_server_stops_no_other(server, tmp_path):
    server.crashes_on, output = "bad", ge.UpdateFeature(layer=server.url)
    live = ge.Live(output, [[{"id": name, "n": 2} for name in ("a", "bad", "c")]], record=tmp_path / "run")
    live.start().stop()
    assert rows(server) == [("a", 2), ("c", 2)] and live.counts["failed event"] == 1
    assert "'bad'" in live.problems["record"][0] and "500" in live.problems["message"][0]
    recording = ge.read_recording(tmp_path / "run")
    assert len(recording) == 3 and values(ge.replay(output, recording).output["id"]) == ["a", "c"]


def test_a_server_that_fails_on_every_edit_is_down_and_nothing_is_set_aside(server):
    server.crashes_on = "json"
    with ge.Live(ge.UpdateFeature(layer=server.url), [{"id": "b", "n": 2}]) as live:
        until(lambda: live.counts.get("layer down", 0) > 2)
        server.crashes_on = None
        assert live.wait(30)
    assert rows(server) == [("a", 1), ("b", 2)]


def test_a_busy_layer_gets_its_minute_and_a_stop_does_not_wait_for_it(server):
    server.faults = [error(429, "Too many requests.", "Retry after 60 sec.")]
    with ge.Live(ge.UpdateFeature(layer=server.url), [{"id": "b"}]) as live:
        until(lambda: live.counts.get("layer down"))
    assert "Trying again in 60 s" in live.problems["message"][0] and len(server.log) == 1


def test_a_cleaner_deletes_each_polled_row_that_the_service_took(server):
    class Fussy(ge.Processor):
        def handle(self, event):
            yield {**event, "inverse": 1 / event["n"]}

    layer = ge.FeatureLayer(server.url)
    layer.apply_edits(adds=pd.DataFrame({"id": list("bcd"), "n": [0, 5, 6]}))
    with ge.Live(Fussy(), ge.sources.PollLayer(layer, where="id <> 'a'", every=0.01, delete=True)) as live:
        until(lambda: live.counts["sent"] == 2)
        server.sql("INSERT INTO t (id, n) VALUES ('e', 7)")
        until(lambda: live.counts["sent"] == 3)
    assert values(live.recent()["id"]) == list("cde") and rows(server) == [("a", 1), ("b", 0)]
