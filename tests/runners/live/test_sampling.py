"""A source infers from its first records as a file would, and what comes later keeps to that."""

import json
import time

import pytest

import geoevent_nb as ge
from tests.builders import values
from tests.io.formats.samples import bus, protobuf, rmc
from tests.runners.live.helpers import Mailbox, answering, finished, in_batches, our_threads, sent, until

PASS = ge.NoOperation()
either_pace = pytest.mark.parametrize("sample_wait", [30, 0], ids=["in the sample", "seconds apart"])


def run(service, lines, tmp_path, sample_wait=30, **options):
    """Each line arrives alone. Whatever else a test asks, the recording must replay to the live output."""
    live = in_batches(service, [[line] for line in lines], tmp_path / "run", sample_wait, **options)
    recording, output = ge.read_recording(tmp_path / "run"), live.recent()
    replayed = ge.replay(service, recording).output
    assert {name: values(replayed[name]) for name in output} == {
        name: values(output[name]) for name in output
    }
    return live, next(iter(recording.feeds.values()))


def test_the_sample_is_waited_for_only_so_long(monkeypatch):
    monkeypatch.setattr("geoevent_nb.runners.live.sampling.SAMPLE_WAIT", 10**9)
    few, many = Mailbox(), Mailbox()
    slow = ge.Live(PASS, few)
    with slow, ge.Live(PASS, many) as quick:
        began = time.monotonic()
        few.put({"id": "a"})
        until(lambda: slow.counts["sent"])
        assert time.monotonic() - began >= 1
        monkeypatch.setattr("geoevent_nb.runners.live.sampling.SAMPLE_WAIT", 10**12)
        many.put([{"id": "a"}] * 200)
        until(lambda: quick.counts["sent"])


@either_pace
def test_a_row_number_is_no_track_id(tmp_path, sample_wait):
    lines = ["id,vehicleno,time", *(f"{n},V{n % 2},2024-05-01T08:00:0{n}Z" for n in range(1, 9))]
    live, feed = run(ge.EveryNth(2), lines, tmp_path, sample_wait)
    assert (
        ge.definition_of(feed).tags["TRACK_ID"]
        == ge.definition_of(live.recent()).tags["TRACK_ID"]
        == "vehicleno"
    )


def reports(header, row):
    """Two vehicles that drive north, far apart, and report by turns."""
    return [
        header,
        *(
            row.format(who="AB"[n % 2], time=f"2024-05-01T08:00:{n:02}Z", lon=10 + n % 2, lat=50 + n / 1000)
            for n in range(16)
        ),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        reports("fleet_id,rego,time,lon,lat", "F1,{who},{time},{lon},{lat}"),
        reports("kennung,zeit,lon,lat", "{who},{time},{lon},{lat}"),
        reports("id,trip_start_time,updated_at,lon,lat", "{who},2024-05-01T07:00:00Z,{time},{lon},{lat}"),
    ],
    ids=["a constant id", "an unknown name", "a constant time"],
)
def test_lines_that_come_one_by_one_end_with_their_files_tags(tmp_path, lines):
    (path := tmp_path / "cars.csv").write_text("\n".join(lines), encoding="utf-8")
    _, feed = run(PASS, lines, tmp_path, 0)
    assert ge.definition_of(feed).tags == ge.definition_of(ge.read_feed(path)).tags and len(feed) == 16


def test_a_rival_reading_that_shows_late_is_named_once(tmp_path):
    lines = reports("id,time,updated_at,lon,lat", "{who},2024-05-01T07:00:00Z,{time},{lon},{lat}")
    live, feed = run(PASS, lines, tmp_path, 0)
    assert len(feed) == 16 and live.problems["message"].str.contains("time='updated_at'").sum() == 1


@pytest.mark.parametrize(("sample_wait", "first"), [(30, 2.5), (0, 2)])
def test_whole_numbers_gain_decimals(tmp_path, sample_wait, first):
    live, _ = run(ge.FieldCalculator("v / 2", "half"), ["id,v", "a,5", "a,5.5", "a,5"], tmp_path, sample_wait)
    assert values(live.recent()["half"]) == [first, 2.75, 2.5]


@either_pace
def test_a_version_keeps_its_spelling(tmp_path, sample_wait):
    live, feed = run(PASS, ["id,v", "a,1.50", "a,1.10", "a,1.1b", "a,1.20"], tmp_path, sample_wait)
    assert values(feed["v"]) == ["1.50", "1.10", "1.1b", "1.20"]
    assert values(live.recent()["v"]) == (
        values(feed["v"]) if sample_wait else ["1.5", "1.1", "1.1b", "1.20"]
    )


@either_pace
def test_a_line_without_its_last_value_is_kept(tmp_path, sample_wait):
    live, _ = run(PASS, ["id,lon,lat,v", "a,10,50", "a,10,50,5", "a,10,50"], tmp_path, sample_wait)
    assert values(live.recent()["v"]) == [None, 5, None]


def test_a_later_date_in_the_sample_shows_the_order(tmp_path):
    live, _ = run(PASS, ["id,time", "a,5/6/2024 08:00", "a,5/13/2024 08:00"], tmp_path)
    assert live.recent()["time"].dt.strftime("%d %b").tolist() == ["06 May", "13 May"]


@either_pace
def test_units_before_their_sentences_are_tracks(tmp_path, sample_wait):
    lines = [f"123456789{n % 2},{rmc(f'08000{n // 2}')}" for n in range(4)]
    assert values(run(PASS, lines, tmp_path, sample_wait)[1]["device"]) == ["1234567890", "1234567891"] * 2


@either_pace
def test_a_field_that_a_node_names_is_null_until_it_comes(tmp_path, sample_wait):
    lines = [json.dumps({"id": "a", "speed": 60} | ({"alarm": 1} if n == 2 else {})) for n in range(4)]
    live, _ = run(ge.Filter("speed > 50 OR alarm = 1"), lines, tmp_path, sample_wait)
    assert values(live.recent()["alarm"]) == [None, None, 1, None]


def test_only_a_field_that_the_service_cannot_do_without_is_added():
    service = ge.FieldCalculator("speed * 2", "twice") | ge.Filter(
        "twice > sped OR EXISTS(note) OR speed > 1"
    )
    live = finished(service, [{"id": "a", "speed": 60}])
    assert (
        list(live.recent()) == ["id", "speed", "sped", "twice", "received_time"] and live.counts["sent"] == 1
    )
    assert "names 'sped'" in live.problems["message"][0]


@either_pace
@pytest.mark.parametrize(
    "service",
    [
        ge.Filter("speed > limit"),
        ge.FieldMapper({"speed": "speed", "v": "speed", "most": "limit"}) | ge.Filter("v > most"),
        ge.FieldCalculator("speed - limit", "over") | ge.Filter("over > 0"),
    ],
)
def test_a_word_among_numbers_that_a_node_needs(tmp_path, service, sample_wait):
    live, feed = run(
        service, ["id,speed,limit", "a,100,50", "a,9,50", "a,err,err", "a,9,50"], tmp_path, sample_wait
    )
    assert values(live.recent()["speed"]) == (["100"] if sample_wait else [100])
    assert values(feed["speed"]) == ["100", "9", "err", "9"]
    assert live.problems.query("kind == 'not a number'")["record"].tolist() == ["a,err,err"] * (
        not sample_wait
    )


def test_a_service_that_is_tried_on_the_recording_adds_numbers_that_became_text(tmp_path):
    _, feed = run(PASS, ["id,speed", "a,100", "a,err", "a,100"], tmp_path, 0)
    for recorded in (feed, ge.read_recording(tmp_path / "run")):
        assert values(ge.replay(ge.FieldCalculator("speed + 1", "more"), recorded).output["more"]) == [
            101,
            None,
            101,
        ]


@either_pace
@pytest.mark.parametrize("speeds", [["err", 100], [100, "err", 100], ["err", "err", 100], [None, "err", 100]])
@pytest.mark.parametrize("is_json", [False, True])
def test_a_stray_word_never_makes_a_sum_text(tmp_path, speeds, is_json, sample_wait):
    rows = [json.dumps({"id": "a", "speed": each}) if is_json else f"a,{each or ''}" for each in speeds]
    lines = rows if is_json else ["id,speed", *rows]
    live, _ = run(ge.FieldCalculator("speed + 1", "more"), lines, tmp_path, sample_wait)
    assert values(live.recent()["more"]) == [101 if each == 100 else None for each in speeds]


def test_a_code_that_a_node_compares_as_text_becomes_text(tmp_path):
    live, _ = run(ge.Filter("bay LIKE '1%'"), ["id,bay", "a,101", "a,12A"], tmp_path, 0)
    assert values(live.recent()["bay"]) == ["101", "12A"]


def test_an_ambiguous_sample_stops_the_run_and_its_advice_works(tmp_path):
    lines = ["id,time", "a,5/6/2024 08:00"]
    live = ge.Live(PASS, lines, record=tmp_path / "run").start()
    for call in (live.wait, live.stop, live.start):
        with pytest.raises(ge.InputError, match="time_format='day first'"):
            call()
    assert our_threads() == [] and lines[1] in set(ge.read_recording(tmp_path / "run").problems["record"])
    rows = finished(PASS, ge.sources.Messages(lines, time_format="day first")).recent()
    assert rows["time"][0].month == 6


def test_an_ambiguous_first_poll_stops_the_run():
    with answering(["id,time\na,5/6/2024 08:00\n"]) as url, pytest.raises(ge.InputError, match="day first"):
        ge.Live(PASS, ge.sources.PollURL(url)).start().wait(30)


def test_lines_with_no_header_read_as_their_file_does(tmp_path):
    lines = [f"GPS,T{n % 2},2024-05-01T08:00:0{n}Z,-117.1{n},34.0{n}" for n in range(6)]
    (path := tmp_path / "gps.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    place = {"x": "field_3", "y": "field_4"}
    assert ge.definition_of(run(PASS, lines, tmp_path, **place)[1]) == ge.definition_of(
        ge.read_feed(path, **place)
    )


@pytest.mark.parametrize(
    "message", [protobuf(bus("7"), bus("8")), '<a><bus id="7" lat="1" lon="2"/><bus id="8"/></a>']
)
def test_a_message_can_be_a_whole_document(message):
    live = finished(PASS, [message, "<a><b>1</b></a>"])
    assert live.problems["record"].tolist() == ["<a><b>1</b></a>"]
    rows = live.recent()
    assert values(rows[ge.definition_of(rows).tags["TRACK_ID"]].astype(str)) == ["7", "8"]


@pytest.mark.parametrize("way", ["feed", "definition", "columns", "renamed geometry"])
def test_an_exported_service_gives_its_files_alerts(tmp_path, way):
    columns = ["MMSI", "BaseDateTime", "LON", "LAT", "SOG", "VesselName"]
    ge.datasets.harbor()[columns].to_csv(path := tmp_path / "ais.csv", header=False, index=False)
    config = ge.read_config(ge.datasets.harbor_export(), geofences=ge.datasets.counties())
    ships, service = config.read_feed(path), config.services["County exits"]
    options = {
        "feed": {"like": ships},
        "definition": {"like": config.definitions["Ships"]},
        "columns": {"columns": columns},
        "renamed geometry": {"like": ge.as_feed(ships.rename_geometry("Shape"), geometry="Shape")},
    }
    source = ge.sources.TCP(0, **options[way])
    with ge.Live(service, source) as live:
        sent(source, path.read_bytes())
    assert (
        live.counts["sent"] == sum(map(len, ge.replay(service, ships).values())) > 0 and live.problems.empty
    )


def test_a_feed_that_no_input_takes_is_a_problem():
    service = ge.merge(ge.Input("GPS"), ge.Input("Engine"))
    assert "Give the source name='GPS'" in finished(service | PASS, [{"id": "a"}]).problems["message"][0]
