"""FeatureLayer against a fake that follows Esri's docs: what Koop cannot show."""

import copy
import json
import subprocess
import sys
from types import SimpleNamespace

import geopandas as gpd
import pandas as pd
import pytest
from shapely import Point

import geoevent_nb as ge
from geoevent_nb.io.arcgis import client as arcgis_client
from geoevent_nb.io.arcgis.where import key_clauses
from tests.builders import values
from tests.fake_arcgis import FakeArcGIS, Reply, error

FIELDS = {"truck": "Integer", "driver": "String"}
FIVE = [{"truck": n, "driver": f"d{n}"} for n in range(5)]


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(arcgis_client, "_BACKOFF", 0)


@pytest.fixture
def server():
    with FakeArcGIS(FIELDS, FIVE, page=2) as fake:
        yield fake


@pytest.fixture
def layer(server):
    """A layer that has read its description, so that the next fault meets a query or an edit."""
    described = ge.FeatureLayer(server.url, retries=2)
    described.schema()
    return described


def trucks(layer, where=None):
    return layer.query(where).truck.tolist()


def test_pages_are_followed(layer):
    assert trucks(layer) == [0, 1, 2, 3, 4]


def test_an_answer_that_fits_one_page_takes_one_request(server, layer):
    assert trucks(layer, "truck < 1") == [0]
    assert server.count("query") == 1


@pytest.mark.parametrize("paging", [True, False])
@pytest.mark.parametrize("limit", [10, None])
@pytest.mark.parametrize("rows", [10, 25, 30])
def test_a_full_page_that_does_not_say_so_is_not_the_end(paging, limit, rows):
    with FakeArcGIS(FIELDS, [{"truck": n} for n in range(rows)], page=10, paging=paging) as server:
        server.flags_full_pages, server.described = False, {"maxRecordCount": limit}
        assert trucks(ge.FeatureLayer(server.url)) == list(range(rows))


def test_a_server_that_ignores_the_ids_asked_for_is_an_error(server, layer):
    page = Reply(200, layer._client.post("query", {"outFields": "*", "orderByFields": "OBJECTID"}))
    server.faults = [page, page, None, page]
    with pytest.raises(ge.GeoEventError, match="will not give the rest"):
        layer.query()


def test_a_full_page_with_no_object_ids_is_checked_by_counting(server):
    server.flags_full_pages = False
    server.described = {"objectIdField": None, "fields": server._field_list(FIELDS)}
    assert sorted(trucks(ge.FeatureLayer(server.url), "truck < 2")) == [0, 1]
    with pytest.raises(ge.GeoEventError, match="no object id to page by"):
        ge.FeatureLayer(server.url).query()


def test_a_layer_that_cannot_page_is_read_by_ids():
    with FakeArcGIS(FIELDS, FIVE, page=2, paging=False) as server:
        assert trucks(ge.FeatureLayer(server.url)) == [0, 1, 2, 3, 4]


def test_a_server_that_ignores_the_offset_is_read_whole(server, layer):
    server.ignores_offset = True
    assert trucks(layer) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("rows", [[], [{"attributes": {"OBJECTID": 1, **FIVE[0]}}]])
def test_a_short_or_empty_page_is_not_the_end(server, layer, rows):
    server.faults = [Reply(200, {"features": rows, "exceededTransferLimit": True})]
    assert trucks(layer) == [0, 1, 2, 3, 4]


def test_no_row_is_skipped_when_another_is_deleted_between_pages(server, layer):
    first_page = layer._client.post("query", {"outFields": "*", "orderByFields": "OBJECTID"})
    server.sql("DELETE FROM t WHERE truck = 0")
    server.faults = [Reply(200, first_page)]
    assert trucks(layer) == [0, 1, 2, 3, 4]


def test_an_empty_answer_has_the_layers_columns_and_types(layer):
    assert layer.query("truck > 9").dtypes.equals(layer.query().dtypes)


@pytest.mark.parametrize("fault", [Reply(429), Reply(502), error(429), error(500)])
def test_a_passing_fault_is_retried_a_bounded_number_of_times(server, layer, fault):
    server.faults = [fault] * 2
    assert trucks(layer, "truck = 1") == [1]
    server.faults, server.log = [fault] * 9, []
    with pytest.raises(ge.GeoEventError, match=r"429|50\d"):
        layer.query()
    assert server.count("query") == 3


@pytest.mark.parametrize(
    "fault",
    [
        Reply(429, headers={"Retry-After": 60}),
        error(
            429,
            "Unable to perform query. Too many requests.",
            "API calls quota exceeded! Retry after 60 sec.",
        ),
        Reply(429, error(429, "Retry after 1 minute").body),
    ],
)
def test_a_busy_server_gets_the_wait_that_it_asks_for(server, layer, monkeypatch, fault):
    monkeypatch.setattr("geoevent_nb.io.arcgis.layer.time", SimpleNamespace(sleep=(slept := []).append))
    server.faults = [fault, None, fault]
    assert trucks(layer, "truck = 1") == [1] and layer.apply_edits(adds=[{"truck": 9}]) == [6]
    assert slept == [60, 60]


def test_a_wait_of_an_hour_is_an_error_at_once(server, layer):
    server.faults = [Reply(429, headers={"Retry-After": 3600})]
    with pytest.raises(ge.LayerError, match="a wait of 3600 s"):
        layer.query()
    assert server.count("query") == 1


def test_a_token_made_for_a_referer():
    with FakeArcGIS(FIELDS, FIVE, token="s3cret") as server:
        server.referer = "http"
        with pytest.raises(ge.LayerError, match="referer="):
            ge.FeatureLayer(server.url, token="s3cret").query()
        assert len(ge.FeatureLayer(server.url, token="s3cret", referer="http").query()) == 5


def test_many_edits_go_in_chunks_and_an_error_says_what_was_kept(server, layer):
    assert layer.apply_edits(adds=pd.DataFrame({"truck": range(1000)})) == list(range(6, 1006))
    assert [len(json.loads(form["adds"])) for name, form in server.log if name == "applyEdits"] == [200] * 5
    with pytest.raises(ge.LayerError, match=r"delete 450 .*It kept 400 of"):
        layer.apply_edits(deletes=[*range(1, 451), 9999])
    assert server.sql("SELECT count(*) FROM t") == [(605,)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(400, "Unable to complete operation.", "Invalid field"), "400.*Invalid field"),
        (Reply(200, "<html>Sign in</html>"), "did not answer with JSON"),
        (Reply(200, {"status": "ok"}), "no list of features"),
        (Reply(200, {"features": [], "padding": "x" * 99}, cut=True), "no whole answer"),
        (Reply(404), "HTTP 404"),
        (Reply(302, headers={"Location": "/login?token=abc"}), r"redirects to /login\. "),
    ],
)
def test_a_fault_on_a_later_page_is_an_error_not_a_short_answer(server, layer, fault, message):
    server.faults = [None, fault]
    with pytest.raises(ge.GeoEventError, match=message):
        layer.query()


def test_a_silent_server_times_out(server):
    server.faults = [Reply(hang=True)]
    with pytest.raises(ge.GeoEventError, match="timed out"):
        ge.FeatureLayer(server.url, timeout=0.05, retries=0).query()


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_reply_that_drips_times_out(server, part):
    layer = ge.FeatureLayer(server.url, timeout=0.3, retries=0)
    server.faults = [Reply(200, server._describe(None), drip=part)]
    with pytest.raises(ge.GeoEventError, match="timed out"):
        layer.query()


@pytest.mark.parametrize("kind", ["GUID", "GlobalID"])
def test_a_guid_matches_however_it_is_spelled(kind):
    stored = "{8A1F0E52-0000-4000-8000-00000000000A}"
    spellings = [stored, stored.lower(), stored.lower()[1:-1], stored[1:-1].replace("-", ""), "7"]
    feed = ge.as_feed(pd.DataFrame({"id": spellings}), every="1s")
    with FakeArcGIS({"asset": kind, "driver": "String"}, [{"asset": stored, "driver": "Ada"}]) as server:
        layer = ge.FeatureLayer(server.url)
        enriched = ge.FieldEnricher(layer, "asset", "id", "driver").process_batch(feed)
        assert values(enriched["driver"]) == ["Ada"] * 4 + [None]
        ge.UpdateFeature("asset", layer=layer).process({"asset": "8a1f0e52-0000-4000-8000-00000000000b"})
        assert server.sql("SELECT asset FROM t")[1] == (stored.replace("A}", "B}"),)


def test_local_dates_are_written_with_their_offset_and_keep_it():
    local = "2024-05-01T00:30:00+02:00"
    with FakeArcGIS({"seen": "TimestampOffset", "day": "DateOnly", "truck": "Integer"}) as server:
        layer = ge.FeatureLayer(server.url)
        layer.apply_edits(adds=[{"seen": local, "day": local}, {"seen": pd.Timestamp(local)}, {"seen": None}])
        layer.apply_edits(adds=pd.DataFrame({"seen": [pd.Timestamp(local).tz_convert("America/Denver")]}))
        written = [(local, "2024-05-01"), (local, None), (None, None), ("2024-04-30T16:30:00-06:00", None)]
        assert server.sql("SELECT seen, day FROM t") == written
        rows = layer.query()
        assert values(rows["seen"].dropna()) == [pd.Timestamp(local)] * 3
        layer.apply_edits(updates=rows.assign(truck=7))
        assert server.sql("SELECT seen, day FROM t WHERE truck = 7") == written
        layer.apply_edits(updates=[{"OBJECTID": 1, "seen": "2024-06-01T12:00:00Z"}])
        assert server.sql("SELECT seen FROM t")[0] == ("2024-06-01T12:00:00+00:00",)


def test_a_layer_whose_dates_have_no_known_zone_is_read_and_edited(server):
    server.described = {"datesInUnknownTimezone": True}
    layer = ge.FeatureLayer(server.url)
    layer.apply_edits(deletes=[1])
    assert trucks(layer) == [1, 2, 3, 4]


def test_tokens_are_sent_and_never_shown():
    with FakeArcGIS(FIELDS, FIVE, token="s3cret") as server:
        for layer in (
            ge.FeatureLayer(server.url, token="s3cret"),
            ge.FeatureLayer(server.url, token=lambda: "s3cret"),
            ge.FeatureLayer(f"{server.url}/query?where=1%3D1&token=s3cret"),
        ):
            assert len(layer.query()) == 5
            assert "s3cret" not in repr(layer) + layer.url
        with pytest.raises(ValueError, match="URL holds a token"):
            ge.UpdateFeature(layer=f"{server.url}?token=s3cret")
        with pytest.raises(ge.GeoEventError, match=r"499.*secured"):
            ge.FeatureLayer(server.url).query()
        with pytest.raises(ge.GeoEventError, match=r"498.*expired"):
            ge.FeatureLayer(server.url, token="old").query()
        server.faults = [error(498, "Invalid token s3cret")]
        with pytest.raises(ge.GeoEventError, match="Invalid token <token>"):
            layer.query()


@pytest.mark.parametrize(
    ("url", "message"),
    [("drivers.csv", "FeatureTable"), ("https://example.invalid/Fleet/FeatureServer", "layer's number")],
)
def test_a_url_that_is_not_a_layers_is_refused(url, message):
    with pytest.raises(ValueError, match=message):
        ge.FeatureLayer(url)


def test_a_map_services_layer_is_understood(server):
    description = server._describe(None)
    del description["objectIdField"], description["advancedQueryCapabilities"]
    description["fields"].append({"name": "Shape", "type": "esriFieldTypeGeometry"})
    server.faults = [Reply(200, description), Reply(200, {"type": "Group Layer", "subLayers": [{"id": 3}]})]
    layer = ge.FeatureLayer(server.url)
    layer.schema()
    with pytest.raises(ge.GeoEventError, match="Its layers are 3"):
        ge.FeatureLayer(server.url).query()
    assert list(layer.query().columns) == ["OBJECTID", "truck", "driver"]
    assert trucks(layer) == [0, 1, 2, 3, 4]


def test_edits_carry_dates_nulls_and_the_layers_spatial_reference():
    when = pd.Timestamp("2024-05-01T10:00:00.250+02:00")
    new = gpd.GeoDataFrame({"truck": [7], "seen": [when]}, geometry=[Point(1, 0)], crs=4326)
    with FakeArcGIS({**FIELDS, "seen": "Date"}, FIVE[:2], geometry="Point", wkid=102100) as server:
        layer = ge.FeatureLayer(server.url)
        assert layer.apply_edits(adds=new, updates=[{"OBJECTID": 1, "driver": None}], deletes=[2]) == [3]
        stored = server.sql("SELECT truck, driver, seen, geometry FROM t")
        rows = layer.query()
    assert [row[:3] for row in stored] == [(0, None, None), (7, None, 1714550400250)]
    assert json.loads(stored[1][3])["x"] == pytest.approx(111_319.49)
    assert rows.crs.to_epsg() == 3857
    assert rows.seen[1] == when


def test_a_refused_edit_names_its_cause_and_keeps_nothing(server, layer):
    with pytest.raises(ge.GeoEventError, match=r"delete 1 .*Object is missing.*No edit was kept"):
        layer.apply_edits(adds=[{"truck": 9}], deletes=[1, 99])
    assert trucks(layer) == [0, 1, 2, 3, 4]


def test_an_edit_is_sent_again_only_if_it_was_turned_away(server, layer):
    server.faults = [Reply(429)]
    assert layer.apply_edits(adds=[{"truck": 9}]) == [6]
    for fault in (Reply(504), error(500), Reply(200, {})):
        server.faults, server.log = [fault], []
        with pytest.raises(ge.GeoEventError):
            layer.apply_edits(adds=[{"truck": 9}])
        assert server.count("applyEdits") == 1


def test_poll_features_deletes_only_what_it_returned(server, layer):
    matching = layer._client.post("query", {"outFields": "*", "where": "truck > 3"})
    server.sql("UPDATE t SET truck = 9 WHERE truck = 0")
    server.faults = [Reply(200, matching)]
    assert ge.poll_features(layer, "truck > 3", delete=True).truck.tolist() == [4]
    assert trucks(layer) == [9, 1, 2, 3]


@pytest.mark.parametrize(
    ("kind", "keys", "literals"),
    [
        ("String", ["O'Neil", "7"], "'O''Neil','7'"),
        ("Integer", ["7", "-3", "007", "1.5", "1 OR 1=1", "9999999999"], "7,-3"),
        ("Double", ["1.5", "2", "nan", "1_0", "x"], "1.5,2"),
        ("Date", ["2024-05-01 08:00:00", "x'"], "TIMESTAMP '2024-05-01 08:00:00'"),
        ("DateOnly", ["2024-05-01 00:00:00"], "DATE '2024-05-01'"),
        ("TimestampOffset", ["2024-05-01 08:00:00.250000"], "TIMESTAMP '2024-05-01 08:00:00.250 +00:00'"),
        ("GUID", ["7", "{8A1F0E52-0000-4000-8000-00000000000A}"], "'{8A1F0E52-0000-4000-8000-00000000000A}'"),
    ],
)
def test_keys_are_literals_of_the_fields_type(kind, keys, literals):
    assert list(key_clauses("k", kind, keys)) == [f"k IN ({literals})"]


def test_arcgis_online_gets_national_literals():
    assert list(key_clauses("k", "String", ["é", "Київ"], hosted=True)) == ["k IN ('é',N'Київ')"]


def test_copies_share_the_layer(layer):
    assert copy.deepcopy(layer) is layer


def test_requests_loads_only_when_a_layer_is_used():
    script = (
        "import sys, geoevent_nb as ge; ge.FeatureLayer('http://127.0.0.1/FeatureServer/0');"
        "sys.exit('requests' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
