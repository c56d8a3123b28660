import json
import socket
import threading

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from websockets.sync.server import serve

import geoevent_nb as ge
from tests.analysis.samples import F, tagged
from tests.builders import values
from tests.fake_arcgis import FakeArcGIS, Reply
from tests.koop import Koop, needs_koop
from tests.runners.live.helpers import Collected, answering, finished, sent, until

PASS = ge.NoOperation()


def test_the_simulators_lines_over_tcp(tmp_path):
    source = ge.sources.TCP(0, columns=["id", "time", "speed", "shape"], time_format="%m/%d/%Y %I:%M:%S %p")
    with ge.Live(ge.Input("GPS") | tagged("enter"), source) as live:
        with socket.create_connection(("127.0.0.1", source.port)) as simulator:
            simulator.sendall(b'GPS,007,5/1/2024 1:00:00 PM,5,"9.5,50.5"\r\nGPS,007,5/1/2024 1:00:01 PM,5.')
            until(lambda: live.counts["received"] == 1)
            simulator.sendall(b'5,"10.5,50.5"\r\nGPS,too few\n8,5/1/2024 1:00:02 PM,5,"9,50"\n\xff\n')
            simulator.sendall(b'GPS,8,5/1/2024 1:00:03 PM,,"10.5,50.5"\nGPS,8,5/1')
        until(lambda: live.counts["malformed"] == 4)
    assert source.host == "127.0.0.1"
    rows = live.recent()
    assert values(rows["id"]) == ["007", "8"] and values(rows["speed"]) == [5.5, None]
    assert rows["time"][0] == pd.Timestamp("2024-05-01 13:00:01Z") < rows["received_time"][0]
    assert [text[:9] for text in live.problems["record"]] == [
        "GPS,too f",
        "8,5/1/202",
        "b'\\xff'",
        "GPS,8,5/1",
    ]
    assert "'GPS' and then 4 values" in live.problems["message"][1]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", source.port))


def test_tcp_is_connected_only_while_a_sender_is():
    source = ge.sources.TCP(0)
    with ge.Live(PASS, source) as live:
        sent(source, b'{"id": "a"}\n')
        until(lambda: live.counts["received"] and live.status["state"].tolist() == ["listening"])
        with socket.create_connection(("127.0.0.1", source.port)):
            until(lambda: live.status["state"].tolist() == ["connected"])
    assert live.start().status["state"].tolist() == ["listening"]
    live.stop()


@pytest.mark.parametrize(
    ("lines", "taken", "cut"),
    [
        (b"a,10.5,50.5\nT1,10.5,5", ["a"], ["T1,10.5,5"]),
        (b"a,10.5,50.5\rT1,10.5,5", ["a"], ["T1,10.5,5"]),
        (b"T1,10.5,50.5", ["T1"], []),
        (b'{"id": "a"}\n{"id": "b"}', ["a", "b"], []),
    ],
)
def test_a_last_line_with_no_newline_counts_only_if_it_must_be_whole(lines, taken, cut):
    source = ge.sources.TCP(0, columns=["id", "lon", "lat"])
    with ge.Live(PASS, source) as live:
        sent(source, lines)
    assert values(live.recent()["id"]) == taken and live.problems["record"].tolist() == cut


def test_each_sender_has_its_own_header_or_else_the_only_one():
    source = ge.sources.TCP(0)
    with ge.Live(PASS, source) as live, socket.create_connection(("127.0.0.1", source.port)) as first:
        first.sendall(b"id,lon,lat\na,10,50\n")
        sent(source, b"b,10,50\n")
        sent(source, b"id,lat,lon\nc,50,10\n")
        sent(source, b"lost,10,50\n")
        until(lambda: live.counts["malformed"])
        first.sendall(b"d,10,50\n")
    assert live.recent()[["id", "lon"]].values.tolist() == [[name, 10] for name in "abcd"]
    assert "different headers" in live.problems["message"][0]


def test_what_a_closed_connection_sent_comes_first():
    source = ge.sources.TCP(0, columns=["id", "lon", "lat"])
    with ge.Live(tagged("exit"), source) as live:
        sent(source, b"a,10.5,50.5\n" * 30_000)
        sent(source, b"a,9.0,50.5\n" * 30_000)
        until(lambda: live.counts["received"] == 60_000)
    assert live.counts["sent"] == 1


def test_a_port_in_use_is_an_error_at_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        live = ge.Live(PASS, ge.sources.TCP(taken.getsockname()[1]), record=tmp_path / "run")
        with pytest.raises(ge.GeoEventError, match="Choose another port"):
            live.start()
    assert not live.running and not (tmp_path / "run").exists()


def test_lines_take_their_fields_from_a_recorded_feed():
    ships = ge.datasets.harbor().head(300)
    lines = pd.DataFrame(ships).drop(columns=["geometry", "received_time"]).to_csv(index=False).splitlines()
    rows = finished(PASS, ge.sources.Messages(lines, like=ships)).recent()
    assert ge.definition_of(rows).name == "Ships"
    pd.testing.assert_frame_equal(rows.drop(columns="received_time"), ships.drop(columns="received_time"))


def test_a_header_line_names_the_fields_and_no_header_asks_for_them():
    assert values(finished(PASS, ["id,speed", "a,5"]).recent()["speed"]) == [5]
    assert "columns=" in finished(PASS, ["a,5"]).problems["message"][0]


def test_every_kind_of_message():
    def at(name, x):
        return {"id": name, "lon": x, "lat": 50.5}

    messages = [
        at("a", 10.5),
        json.dumps(at("b", 10.5)).encode(),
        [at("c", 9.0), at("d", 10.5)],
        42,
        '{"id": ',
    ]
    messages += [
        pd.DataFrame([at("e", 10.5)]),
        {"ID": 7, "LON": "10.5", "LAT": 50.5, "extra": 1},
        {"hello": 1},
    ]
    live = finished(tagged("inside"), messages)
    assert values(live.recent()["id"]) == ["a", "b", "d", "e", "7"]
    assert values(live.recent()["extra"]) == [None] * 4 + [1]
    assert live.problems["record"].tolist() == ["42", '{"id":', "{'hello': 1}"]


def test_a_stream_service_that_hangs_up_is_called_again():
    calls = []

    def handler(connection):
        calls.append(connection.request.path)
        point = {"x": 10.5, "y": 50.5, "spatialReference": {"wkid": 4326}}
        connection.send(json.dumps({"geometry": point, "attributes": {"vehicle_id": f"V{len(calls)}"}}))
        if len(calls) > 1:
            list(connection)

    with serve(handler, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        source = ge.sources.WebSocket(
            f"ws://127.0.0.1:{server.socket.getsockname()[1]}/subscribe?token=s3cret-key"
        )
        with ge.Live(tagged("enter", F), source) as live:
            until(lambda: live.counts["sent"] == 2)
            assert live.status["state"].tolist() == ["connected"]
    assert values(live.recent()["vehicle_id"]) == ["V1", "V2"] and live.counts["connection"] == 1
    assert calls == ["/subscribe?token=s3cret-key"] * 2 and "s3cret" not in live.problems.to_csv()


def poll(*ids):
    return json.dumps({"results": [{"id": each, "lon": 10.5, "lat": 50.5} for each in ids]})


def geojson(*ids):
    return gpd.GeoDataFrame({"id": ids}, geometry=[shapely.Point(10, 50)] * len(ids), crs=4326).to_json(
        drop_id=True
    )


def text(*ids):
    return "id,lon,lat\n" + "".join(f"{each},10.5,50.5\n" for each in ids)


FAILURES = [
    500,
    "",
    "{}",
    "<html>Sign in</html>",
    '{"error": {"code": 498}}',
    '{"message": "busy"}',
    "Try again",
    '{"status": "error", "results": []}',
    '{"results": [{"id": "a", "lon": 10.5, "lat": 50.5}], "has_more": true}',
]


@pytest.mark.parametrize("answer", [poll, geojson, text])
def test_only_a_whole_poll_orphans(answer, tmp_path):
    cut = answer("a", "b")[:-8]
    answers = [answer("a", "b"), *FAILURES, cut, answer("a") + "…", answer("a", "b"), answer("a"), answer()]
    collected, path = Collected(), tmp_path / "run.recording"
    with answering(answers) as url:
        source = ge.sources.PollURL(f"{url}?key=s3cret-key", "Fires", every=0.01)
        with ge.Live(ge.OrphanDetector(), source, record=path, on_output=collected) as live:
            until(lambda: live.counts["polls"] >= 4 and live.counts["connection"] > 2)
    rows = live.recent()
    assert list(zip(rows["id"], rows["to_delete"], strict=True)) == [
        *zip("ababa", [0] * 5, strict=True),
        ("b", 1),
        ("a", 1),
    ]
    assert live.counts["failed poll"] == 9 and "s3cret" not in path.read_text()
    collected.assert_equals(ge.replay(ge.OrphanDetector(), ge.read_recording(path)))


def test_a_refused_connection_backs_off_and_hides_the_key():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api/SECRET/feed?key=s3cret%2Fkey"
        with ge.Live(PASS, ge.sources.PollURL(url)) as live:
            until(lambda: live.status["state"].tolist() == ["retrying in 0.5 s"])
    assert live.counts["polls"] == 0 and "s3cret" not in live.problems.to_csv()
    assert "SECRET" not in live.problems.to_csv() + live.status.to_csv()


def test_a_source_shows_only_its_host_and_is_still_told_from_another():
    assert (
        repr(ge.sources.PollURL("https://example.com/api/KEY/vehicles")) == "PollURL('https://example.com')"
    )
    with answering([]) as url:
        runs = [ge.Live(PASS, ge.sources.PollURL(f"{url}/{each}")).start() for each in "ab"]
        assert [live.running for live in runs] == [True, True]
        for live in runs:
            live.stop()


@pytest.mark.parametrize("rows", [3, 5])
def test_a_page_of_a_layers_query_is_no_poll(rows):
    with FakeArcGIS({"truck": "Integer"}, [{"truck": n} for n in range(rows)], page=3) as server:
        server.flags_full_pages = False
        live = ge.Live(PASS, ge.sources.PollURL(f"{server.url}/query?where=1%3D1&outFields=*&f=json"))
        live.start().stop()
    assert live.counts["received"] == (3 if rows == 3 else 0)
    assert ["Use PollLayer" in each for each in live.problems["message"]] == [True] * (rows == 5)


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        (Reply(429, headers={"Retry-After": 60}), "retrying in 60 s"),
        (Reply(200, poll("a"), headers={"Link": '</feed?page=2>; rel="next"'}), "retrying in 0.25 s"),
    ],
)
def test_a_polls_headers_are_heeded(reply, state):
    with FakeArcGIS({}) as server:
        server.faults = [reply] * 3
        with ge.Live(PASS, ge.sources.PollURL(server.url)) as live:
            until(lambda: live.status["state"].tolist() == [state])
    assert live.counts["polls"] == 0


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_poll_that_drips_times_out(part):
    with FakeArcGIS({}) as server:
        server.faults = [Reply(200, poll(*"abcdefgh"), drip=part)]
        with ge.Live(PASS, ge.sources.PollURL(server.url, timeout=0.2)) as live:
            until(lambda: live.counts.get("connection"))
    assert "timed out" in live.problems["message"][0]


@needs_koop
def test_polling_koop_page_by_page(tmp_path):
    def trucks(*ids):
        return gpd.GeoDataFrame({"truck_id": ids}, geometry=[shapely.Point(10, 50)] * len(ids), crs=4326)

    with Koop(tmp_path) as koop:
        layer = ge.FeatureLayer(koop.publish("trucks", trucks(*"abcde"), maxRecordCount=2))
        with ge.Live(ge.OrphanDetector(), ge.sources.PollLayer(layer, every=0.05)) as live:
            until(lambda: live.counts["polls"] >= 2)
    rows = live.recent()
    assert values(rows["truck_id"][:10]) == list("abcde") * 2 and not rows["to_delete"].any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ge.Live(PASS), "at least one source"),
        (lambda: ge.Live(PASS, "http://127.0.0.1/"), "PollURL"),
        (lambda: ge.Live(PASS, [], on_output=lambda frame: None), "name and a frame"),
        (lambda: ge.Live(ge.Input("GPS"), ge.sources.TCP(0, "Cars")), "no feed named 'GPS'"),
        (lambda: ge.Live(PASS, ge.FeatureTable(), ge.FeatureTable()), "its own name"),
        (lambda: ge.sources.PollURL("file:///feed.json"), "http or https"),
        (lambda: ge.sources.TCP(0, trackid="id"), "Did you mean 'track_id'"),
        (lambda: ge.sources.Play(ge.datasets.campus(), speed=0), "above zero"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ge.GeoEventError, match=message):
        make()
