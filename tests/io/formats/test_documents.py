import json

import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.builders import values
from tests.io.formats.samples import EIGHT, ISO, bus, fixes, protobuf, write
from tests.schema.advice import answering

B7 = ("b7", 0, 10.5, 50.5)
STATES = {"time": EIGHT, "states": [["4b1805", 10.5, 50.5], ["3c6444", 9.5, 50.5]]}
PLANES = [("4b1805", 0, 10.5, 50.5), ("3c6444", 0, 9.5, 50.5)]
COLUMNS = ["id", "lon", "lat"]
PLACE = {"lon": 10.5, "lat": 50.5}


@pytest.fixture
def read(tmp_path):
    def read(document, name="a.json", **options):
        content = document if isinstance(document, str | bytes) else json.dumps(document)
        return ge.read_feed(write(tmp_path, content, name), **options)

    return read


def test_a_trips_start_is_not_the_time_of_a_fix(read):
    feed = read({"header": {"timestamp": EIGHT}, "entity": [bus()]})
    assert fixes(feed) == [B7]
    for name in ("a.pb", "VehiclePositions"):
        pd.testing.assert_frame_equal(read(protobuf(bus()), name), feed, check_like=True)
    with pytest.raises(ge.GeoEventError, match="every"):
        read({"entity": [bus()]})
    flat = "vehicle_id,trip_id,start_date,start_time,vehicle_timestamp,lon,lat\n"
    flat += f"b7,t,20240523,06:00:00,{EIGHT},10.5,50.5"
    assert fixes(read(flat, "a.csv")) == [B7]


def test_a_vehicles_own_time_comes_before_the_headers(read):
    message = protobuf(bus(), bus("b8", 9.1, timestamp=EIGHT - 5))
    assert fixes(read(message, "a.pb")) == [("b8", -5, 9.1, 50.5), B7]
    line = json.dumps({"header": {"timestamp": EIGHT + 9}, "entity": [bus(timestamp=EIGHT)]}) + "\n"
    assert fixes(read(line * 2)) == [B7, B7]


def test_a_message_with_several_kinds_of_entity(read):
    update = {"id": "2", "trip_update": {"trip": {"trip_id": "t"}, "vehicle": {"id": "b9"}}}
    message = protobuf(update, bus(), {"id": "3", "is_deleted": True})
    assert fixes(read(message, "a.pb")) == [B7]
    assert values(read(message, "a.pb", layer="trip_update")["trip_update.vehicle.id"]) == ["b9"]


def test_gtfs_polls(tmp_path):
    for minute, message in enumerate([protobuf(bus(), bus("b8")), protobuf()]):
        write(tmp_path, message, f"20240523T080{minute}00Z.pb")
    assert [len(poll) for poll in ge.read_polls(tmp_path).values()] == [2, 0]
    for message, cause in (
        (protobuf(bus())[:-5], "cut off"),
        (b"", "cut off"),
        (protobuf(incrementality=1), "DIFF"),
    ):
        write(tmp_path, message, "20240523T080200Z.pb")
        with pytest.raises(ge.GeoEventError, match=cause):
            ge.read_polls(tmp_path)


def test_any_option_can_name_a_field_outside_the_list(read, tmp_path):
    outer = {"meta": {"owner": "b7", "sent": ISO, "got": EIGHT + 5, "site": PLACE, "note": "x", "till": ISO}}
    options = {"track_id": "meta.owner", "time": "meta.sent", "x": "meta.site.lon", "y": "meta.site.lat"}
    feed = read(outer | {"readings": [{"v": 1}, {"v": 2}]}, layer="readings", received="meta.got", **options)
    assert fixes(feed) == [("b7", 5, 10.5, 50.5)] * 2 and "meta.note" not in feed
    polls = ge.read_polls(
        [tmp_path / "a.json"], times=[ISO], layer="readings", tags={"TIME_END": "meta.till"}, **options
    )
    assert fixes(polls.feed) == [B7] * 2 and polls.feed["meta.till"][0] == pd.Timestamp(ISO)
    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [10.5, 50.5]}}
    collection = {"type": "FeatureCollection", "features": [point], **outer}
    assert fixes(read(collection, track_id="meta.owner", time="meta.sent")) == [B7]


@pytest.mark.parametrize(
    "document",
    [
        {"now": EIGHT + 0.0, "messages": 5, "aircraft": [{"hex": "b7", "seen": 0.4, **PLACE}]},
        {"last_updated": EIGHT, "ttl": 60, "data": {"bikes": [{"bike_id": "b7", **PLACE}]}},
        {"vehicle": {"id": "b7"}, "positions": [{"id": 1, "time": ISO, **PLACE}]},
        {"time": ISO, "vehicles": {"b7": PLACE}},
        {"ac": [{"hex": "b7", "t": "B738", **PLACE}], "now": EIGHT * 1000},
        {"time": ISO, "centre": {"lon": 1.5, "lat": 2.5}, "found": [{"id": "b7", **PLACE}]},
        [{"generated": ISO}, [{"id": "b7", **PLACE}]],
        {"results": [{"series": [{"columns": ["time", *COLUMNS], "values": [[ISO, "b7", 10.5, 50.5]]}]}]},
        {"id": "b7", "data": {"time": [ISO], "lon": [10.5], "lat": [50.5]}},
        {"time": EIGHT, "result": {"fields": COLUMNS, "rows": [["b7", 10.5, 50.5]]}},
        {"time": EIGHT, "values": [COLUMNS, ["b7", "10.5", "50.5"]]},
    ],
)
def test_the_id_or_the_time_is_outside_the_list(read, document):
    assert fixes(read(document)) == [B7]


def test_an_outer_time_is_left_alone_where_there_is_a_clock(read):
    assert "now" not in read({"now": EIGHT, "rows": [{"id": "b7", **PLACE}]}, every="1s")
    assert "now" not in read({"now": EIGHT, "rows": [{"id": "b7", "seen_at": ISO, **PLACE}]})


@pytest.mark.parametrize(
    "document",
    [
        STATES,
        [STATES],
        {"id": "answer 7", **STATES},
        json.dumps(STATES) + "\n" + json.dumps({"time": EIGHT, "states": None}),
    ],
)
def test_a_list_of_lists(read, document):
    assert [fix[1:] for fix in fixes(read(document, columns=COLUMNS))] == [fix[1:] for fix in PLANES]
    assert values(read(document, columns=COLUMNS)["id"]) == ["4b1805", "3c6444"]
    with pytest.raises(ge.GeoEventError, match=r"'states'.*columns="):
        read(document)
    with pytest.raises(ge.GeoEventError, match=r"3 values.*2 names"):
        read(document, columns=COLUMNS[1:])


def test_lists_of_numbers_in_many_records_are_a_field(read):
    assert read([{"time": ISO, "levels": [[1, 2], [3, 4]]}] * 2)["levels"][0] == [[1, 2], [3, 4]]


def test_a_list_for_each_key(read):
    document = {"time": EIGHT, "2f3a": STATES["states"][0], "2f3b": STATES["states"][1]}
    assert fixes(read(document, columns=COLUMNS)) == PLANES
    with pytest.raises(ge.GeoEventError, match="columns="):
        read(document)


def test_polls_of_lists(tmp_path):
    write(tmp_path, json.dumps(STATES), f"{EIGHT}.json")
    write(tmp_path, json.dumps(STATES | {"states": None}), f"{EIGHT + 9}.json")
    assert [len(poll) for poll in ge.read_polls(tmp_path, columns=COLUMNS).values()] == [2, 0]


def test_a_list_of_records_is_not_one_row_in_silence(read):
    document = {"id": "depot", "time": ISO, "buses": [{"name": "a"}, {"name": "b"}]}
    with pytest.warns(ge.GeoEventWarning, match="layer='buses'"):
        assert len(read(document)) == 1
    assert len(read(document, layer="buses")) == 2
    assert fixes(read({"id": "b7", "time": ISO, **PLACE, "faults": [{"code": 1}]})) == [B7]


@pytest.mark.parametrize(
    ("prefix", "own"),
    [
        (f"{ISO}\t*\t", {"tid": "b7", "tst": EIGHT}),
        ("2024-05-23T09:00:00Z\t*                 \t", {"_id": "9f", "t": "u", "tid": "b7", "tst": EIGHT}),
        ("2024-05-23 08:00:00,000 INFO got ", {"id": "b7"}),
        (f"[{ISO}] ", {"id": "b7"}),
        ("data: ", {"id": "b7", "time": ISO}),
    ],
)
def test_json_after_a_prefix(read, prefix, own):
    assert fixes(read(f"{prefix}{json.dumps(PLACE | own)}\n" * 2, "a.rec")) == [B7] * 2


def test_json_with_no_position_after_a_prefix(read):
    lines = [f"{ISO}\t{topic}\t{json.dumps({'tid': 'b7', 'batt': 5})}\n" for topic in ("*", "lwt")]
    assert read("".join(lines), "a.rec")[["tid", "batt"]].values.tolist() == [["b7", 5]] * 2


def test_an_error_lists_the_fields_outside_the_records(read):
    with pytest.raises(ge.GeoEventError, match=r"Outside the records are 'meta\.tick'"):
        read({"meta": {"tick": 5}, "rows": [{"id": "b7", **PLACE}]})


def test_a_topic_before_json_is_its_track(read):
    lines = [f"fleet/{id} {json.dumps({'time': ISO, **PLACE})}\n" for id in "aba"]
    with pytest.warns(ge.GeoEventWarning, match="line 4"):
        assert values(read("".join(lines) + lines[0][:30], "a.log")["sender"]) == [
            "fleet/a",
            "fleet/b",
            "fleet/a",
        ]


def test_a_list_inside_each_record_can_be_chosen(read):
    segments = [
        {"startTime": ISO, "timelinePath": [{"point": "50.5°, 10.5°", "time": ISO}] * 2},
        {"visit": 1},
    ]
    timeline = {"semanticSegments": segments, "rawSignals": [{"timestamp": ISO}]}
    assert fixes(read(timeline, layer="timelinePath")) == [(None, *B7[1:])] * 2


def test_a_list_of_objects_for_each_track(read):
    assert fixes(read([[{"id": "b7", "time": ISO, **PLACE}] * count for count in (2, 1)])) == [B7] * 3


def test_the_wrappers_id_does_not_replace_the_records_own(read):
    records = [{"time": ISO, **PLACE}] * 2
    for own, wrapper in (("id", "device"), ("name", "vehicleno")):
        feed = read({wrapper: "x", "positions": [{own: "b7", **record} for record in records]})
        assert fixes(feed) == [B7] * 2 and wrapper not in feed


def test_a_named_record_keeps_its_lists(read, tmp_path):
    assert len(read([{"name": "b7", "time": ISO, "tags": [["a", "b"]] * 3}] * 2)) == 2
    poll = [{"name": "b7", "history": [{"time": ISO, **PLACE}] * 3}]
    (only,) = ge.read_polls(write(tmp_path, json.dumps(poll), "20240523T0800Z.json")).values()
    assert len(only) == 1


def test_a_heading_that_is_a_year(read):
    assert fixes(read([["id", "time", "lon", "lat", "2024"], ["b7", ISO, 10.5, 50.5, 1]])) == [B7]


def test_a_table_with_a_column_of_json_stays_a_table(read):
    feed = read(
        f"id\ttime\tpayload\nb7\t{ISO}\t{json.dumps(PLACE)}\nb8\t{ISO}\t{json.dumps(PLACE)}\n", "a.tsv"
    )
    assert list(feed)[:3] == ["id", "time", "payload"]


def test_server_sent_events(read):
    event = f"event: update\nid: 4\ndata: {json.dumps({'id': 'b7', 'time': ISO, **PLACE})}\n\n"
    assert fixes(read(event * 2, "a.log")) == [B7] * 2


def test_gtfs_messages_that_follow_one_another(read):
    with pytest.raises(ge.GeoEventError, match="several GTFS-Realtime messages"):
        read(protobuf(bus()) + protobuf(bus(), timestamp=EIGHT + 30), "a.pb")
    assert fixes(read(protobuf(bus(timestamp=EIGHT)) * 2, "a.pb")) == [B7] * 2


def test_a_vehicle_with_no_id_goes_by_its_label_or_its_trip(read):
    for own in ({"vehicle": {"label": "L1"}}, {"vehicle": {}, "trip": {"trip_id": "L1"}}):
        assert fixes(read(protobuf(bus(**own)), "a.pb")) == [("L1", *B7[1:])]


def test_several_lists_of_fixes_on_each_line(read):
    line = (
        json.dumps({"time": EIGHT, "buses": [{"id": "b7", **PLACE}], "trams": [{"id": "t1", **PLACE}]}) + "\n"
    )
    with pytest.raises(ge.GeoEventError, match=r"'buses', 'trams'.*layer='buses'"):
        read(line * 2)
    assert fixes(read(line * 2, layer="buses")) == [B7] * 2
    assert values(read(line * 2, layer="trams")["id"]) == ["t1"] * 2


def test_a_gtfs_message_on_each_line(read):
    update = {"id": "2", "trip_update": {"timestamp": EIGHT + 9}}
    message = {"header": {"timestamp": EIGHT}, "entity": [update, bus(timestamp=EIGHT), bus()]}
    assert fixes(read(f"{json.dumps(message)}\n" * 2)) == [B7] * 4


def test_a_layer_means_the_outermost_list_of_that_name(read):
    record = {"id": "b7", "time": ISO, **PLACE, "data": [{"fault": 1}, {"fault": 2}]}
    assert fixes(read({"data": [record]}, layer="data")) == [B7]


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: [one], lambda one: {"data": [one]}])
@pytest.mark.parametrize(
    "own",
    [
        {"levels": [[1, 2.5], [3, 4.5]]},
        {"id": "b7", "levels": [[1, 2, 3], [4, 5, 6]]},
        {"id": "b7", "levels": [["low", 2], ["high", 4]]},
    ],
)
def test_one_record_keeps_its_list_of_pairs(read, own, wrap):
    document = wrap({"time": ISO, **own})
    with pytest.warns(ge.GeoEventWarning, match="one row.*'levels'.*columns=") as caught:
        assert read(document)["levels"].tolist() == [own["levels"]]
    assert len(caught) == 1
    assert len(read(document, columns=["p", "q", "r"][: len(own["levels"][0])], track_id=False)) == 2


def test_records_of_numbers_alone_are_no_field(read):
    with pytest.raises(ge.GeoEventError, match=r"'states'.*columns="):
        read({"time": EIGHT, "states": [[4711, 10.5, 50.5]]})
    assert len(read({"series": {"columns": ["time", "level"], "values": [[EIGHT, 1.5]] * 2}})) == 2


def test_columns_that_mix_text_and_decimals(read):
    assert read({"heat": [1.5, "off"], "level": ["off", 2.5]}, every="1s", track_id=False).shape == (2, 3)
    keyed = dict(zip(("2f3a", "2f3b"), STATES["states"], strict=True))
    with pytest.raises(ge.GeoEventError, match=r"lists of 3 values.*columns="):
        read(keyed, every="1s", track_id=False)
    assert values(read(keyed, every="1s", columns=COLUMNS)["id"]) == ["4b1805", "3c6444"]


@pytest.mark.parametrize("separator", "\t;|")
@pytest.mark.parametrize(
    ("cells", "payload"),
    [
        (["b7", ISO], {"batt": 5, "door": "open"}),
        ([ISO, "b7"], {"batt": 5}),
        (["b7", ISO], PLACE),
        ([ISO, "b7", "12"], PLACE),
    ],
)
def test_a_table_with_no_header_that_ends_in_json(read, cells, payload, separator):
    line = separator.join([*cells, json.dumps(payload)]) + "\n"
    feed = read(line * 2, "a.csv", track_id=cells.index("b7"))
    assert values(feed[f"field_{len(cells)}"]) == [json.dumps(payload)] * 2


def test_a_time_and_a_topic_before_a_position_are_a_log(read):
    assert fixes(read(f"{ISO}\tb7\t{json.dumps(PLACE)}\n" * 2, "a.tsv", track_id="sender")) == [B7] * 2


def test_a_list_that_is_not_read_is_named(read):
    document = {"buses": [{"id": "b7", "time": ISO, **PLACE}], "stops": [PLACE, PLACE]}
    with pytest.warns(ge.GeoEventWarning, match="also lists locations in 'stops'"):
        assert fixes(read(document)) == [B7]


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: [one, one | {"icao": "b8"}]])
@pytest.mark.parametrize("name", ["seconds", "time", "dt", "qq"])
def test_seconds_after_a_headers_time(read, name, wrap):
    document = wrap(
        {"icao": "b7", "timestamp": EIGHT, "trace": [[n * 2.5, 10.5 + n, 50.5] for n in range(3)]}
    )
    right = {"time": ["timestamp", name]}
    feed, asked = answering(lambda **options: read(document, columns=[name, "lon", "lat"], **options), right)
    assert [fix for fix in fixes(feed) if fix[0] == "b7"] == [
        ("b7", n * 2.5, 10.5 + n, 50.5) for n in range(3)
    ]
    assert bool(asked) == (name == "qq")


@pytest.mark.parametrize("minutes", [["5"], ["5", "7"]])
def test_points_with_minutes_after_their_segments_start(read, minutes):
    path = [{"point": f"geo:50.5,{each}", "durationMinutesOffsetFromStartTime": each} for each in minutes]
    segments = [{"startTime": ISO, "endTime": "2024-05-23T10:00:00Z", "timelinePath": path}]
    for document in (segments, {"semanticSegments": segments}):
        assert fixes(read(document)) == [(None, int(each) * 60, int(each), 50.5) for each in minutes]


@pytest.mark.parametrize(("key", "other"), [("_type", "waypoint"), ("_type", "lwt"), ("type", "Geofence")])
def test_records_of_another_kind_are_left_out(read, key, other):
    lines = "".join(
        json.dumps({key: kind, "tid": "b7", "tst": EIGHT, **PLACE}) + "\n"
        for kind in ("location", other, "location")
    )
    with pytest.warns(ge.GeoEventWarning, match=r"Left out 1 row \(line 2.*layer="):
        assert fixes(read(lines)) == [B7] * 2
    assert (len(read(lines, layer="location")), len(read(lines, layer=other))) == (2, 1)


def test_a_table_that_would_be_nearly_all_empty(read):
    with pytest.raises(ge.GeoEventError, match="5,000,000 cells"):
        read("".join(f'{{"time": {EIGHT}, "k{n}": 1}}\n' for n in range(2500)))


@pytest.mark.parametrize("orient", ["columns", "split", "index", "records", "table"])
def test_each_way_that_pandas_writes_json(read, orient):
    rows = pd.DataFrame({"van": ["b7", "b8"], "time": ISO, **PLACE})
    assert fixes(read(rows.to_json(orient=orient))) == [B7, ("b8", *B7[1:])]


def collection(*geometries):
    features = [{"type": "Feature", "properties": {"time": ISO}, "geometry": each} for each in geometries]
    return {"type": "FeatureCollection", "features": features}


RING = [[0, 0], [1, 0], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("kind", "coordinates"),
    [
        ("Polygon", [RING]),
        ("Polygon", [RING[:3]]),
        ("Polygon", [[[*vertex, 5] for vertex in RING]]),
        ("Polygon", []),
        ("MultiPolygon", [[RING], [RING]]),
        ("MultiPolygon", []),
        ("LineString", RING),
        ("Point", [1, 2, 3]),
    ],
)
def test_shapes_that_are_made_at_once_are_those_made_one_by_one(read, kind, coordinates):
    geometries = [
        {"type": kind, "coordinates": coordinates},
        {"type": "MultiPolygon", "coordinates": [[RING]]},
    ]
    expected = [shapely.geometry.shape(each).wkt for each in geometries]
    assert [each.wkt for each in read(collection(*geometries), track_id=False).geometry] == expected


def test_a_list_of_feature_collections(read):
    one = collection({"type": "Point", "coordinates": [10.5, 50.5]})
    assert fixes(read([one, one], track_id=False)) == [(None, *B7[1:])] * 2


def test_a_comma_before_json_makes_a_table(read):
    assert list(read(f'007,{ISO},{{"door": "open"}}\n' * 2, "a.csv", track_id=0))[:3] == [
        f"field_{n}" for n in range(3)
    ]


@pytest.mark.parametrize(("first", "second"), [(ISO, "soon"), (5, "off"), (True, "off")])
def test_files_that_disagree_on_a_type_lose_no_spelling(tmp_path, first, second):
    for name, due in (("a.json", first), ("b.json", second)):
        write(tmp_path, json.dumps([{"id": "b7", "time": ISO, "due": due}]), name)
    assert values(ge.read_feed(tmp_path)["due"]) == [json.dumps(first).strip('"'), second]
