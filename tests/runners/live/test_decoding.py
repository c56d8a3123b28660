"""Live finds what read_feed finds in the same lines, however they are split in time."""

import json
import warnings
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.schema.casting import Caster
from tests.analysis.samples import IN, OUT, tagged
from tests.builders import values
from tests.runners.live.helpers import answering, finished, in_batches, until

PASS = ge.NoOperation()
HEADER = "id,time,lon,lat,speed"


def line(name="a", speed="5", lon="10.5", time="2024-05-01T08:00:00Z"):
    return f"{name},{time},{lon},50.5,{speed}"


def record(name="a", **more):
    return {"vehicle_id": name, "timestamp": "2024-05-01T08:00:00Z", "lon": 10.5, "lat": 50.5, **more}


def apart(lines):
    return [[each] for each in lines]


def together(lines):
    return [lines]


either_way = pytest.mark.parametrize("split", [apart, together])


def read(tmp_path, lines):
    path = tmp_path / ("feed.json" if lines[-1].startswith("{") else "feed.csv")
    path.write_text("\n".join(lines) + "\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ge.GeoEventWarning)
        return ge.read_feed(path, order="file")


def assert_same(live, feed, lost_spelling=()):
    """An output that was sent before its field became text has lost its spelling, and no more."""
    ours, theirs = ge.definition_of(live), ge.definition_of(feed)
    assert (dict(ours.tags), dict(ours.fields)) == (dict(theirs.tags), dict(theirs.fields))
    for name in theirs.fields:
        found, expected = values(live[name]), values(feed[name])
        if name in lost_spelling and theirs.fields[name] == "String":
            found, expected = map(meaning, found), map(meaning, expected)
        assert list(found) == list(expected), name


def meaning(text):
    try:
        return float(text)
    except (TypeError, ValueError):
        return None if text in (None, "", "NA") else text.lower()


IDS = st.sampled_from(["7", "007", "8", "A12", "12E3", "-1", "NA", "9007199254740993"])
SPEEDS = st.sampled_from(["5", "5.50", "-3", "1e3", "045", "", "NA", "true", "FALSE", "fast"])
CSV = st.lists(st.builds(line, IDS, SPEEDS), min_size=1, max_size=7).map(lambda rows: [HEADER, *rows])
JSON = st.lists(
    st.builds(
        lambda name, more: json.dumps(record(name, **more)),
        st.sampled_from([7, 8, "007", "A12"]),
        st.fixed_dictionaries({}, optional={"speed": st.sampled_from([5, 5.5, None, True, "fast"])}),
    ),
    min_size=1,
    max_size=7,
)


def cut(lines, cuts):
    edges = sorted({0, len(lines), *(at for at in cuts if at < len(lines))})
    return [lines[start:stop] for start, stop in pairwise(edges)]


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(lines=CSV | JSON, cuts=st.sets(st.integers(1, 7)), sample_wait=st.sampled_from([0, 0, 30]))
def test_the_same_lines_give_the_files_feed_however_they_arrive(tmp_path_factory, lines, cuts, sample_wait):
    folder = tmp_path_factory.mktemp("split")
    live = in_batches(PASS, cut(lines, cuts), folder / "run", sample_wait)
    feed, recording = read(folder, lines), ge.read_recording(folder / "run")
    assert_same(recording.feeds["Feed"], feed)
    for output in (live.recent(), ge.replay(PASS, recording, batch_size=2).output):
        assert_same(output, feed, lost_spelling=[] if sample_wait else ["speed"])


class Describes(ge.Processor):
    def handle(self, event):
        yield {**event, "seen": repr(event.get("speed"))}


SERVICES = [
    Describes(),
    ge.FieldCalculator("speed / 2", "half"),
    ge.Filter("speed > 4 OR alarm = 1") | ge.EveryNth(2),
    ge.MessageFormatter("${speed}"),
]


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(lines=CSV | JSON, cuts=st.sets(st.integers(1, 7), min_size=2), service=st.sampled_from(SERVICES))
@example(
    lines=[HEADER, *(line(speed=each) for each in ("", "5", "true"))], cuts={1, 2, 3}, service=Describes()
)
def test_a_recording_replays_to_the_live_output(tmp_path_factory, lines, cuts, service):
    path = tmp_path_factory.mktemp("replayed") / "run"
    live = in_batches(service, cut(lines, cuts), path)
    recording = ge.read_recording(path)
    assert live.counts["received"] == len(recording) == len(lines) - (HEADER in lines)
    if not live.counts.get("failed event"):  # Else the service cannot take such a field at all, and says so.
        replayed, sent = ge.replay(service, recording).output, live.recent()
        assert {name: values(replayed[name]) for name in sent} == {name: values(sent[name]) for name in sent}


def test_ids_stay_apart_as_they_widen_and_a_track_keeps_its_state():
    fixes = [("7", IN), ("007", OUT), ("A12", IN), ("7", OUT)]
    live = in_batches(tagged("exit"), apart([HEADER, *(line(name, lon=x) for name, x in fixes)]))
    assert values(live.recent()["id"]) == ["7"] and live.counts["received"] == 4
    assert len(live.cache("GeoTagger")) == 3 and live.counts["malformed"] == 0
    assert "is text from now on" in live.problems["message"][0]


def test_ids_widen_from_poll_to_poll_and_against_like():
    answers = ["id,n\n7,1\n", "id,n\n007,1\n", "id,n\nA12,1\n"]
    with answering(answers) as url, ge.Live(PASS, ge.sources.PollURL(url, every=0.01)) as live:
        until(lambda: live.counts["polls"] == 3)
    assert values(live.recent()["id"]) == ["7", "007", "A12"]
    like = ge.Definition("GPS", {"who": "Long"}, {"TRACK_ID": "who"})
    assert values(in_batches(PASS, apart(["7", "007"]), like=like).recent()["who"]) == ["7", "007"]


@either_way
def test_like_refuses_what_does_not_fit(tmp_path, split):
    like = read(tmp_path, [HEADER, line()])
    live = in_batches(
        PASS, split([line(speed=each) for each in ("fast", "045", "NA", "5.5", "x")]), like=like
    )
    assert values(live.recent()["speed"]) == [45, None, 5.5] and live.counts["malformed"] == 2
    assert "cannot hold 'fast'" in live.problems["message"][0]


@either_way
def test_a_bad_time_or_position_is_null_as_in_a_file(tmp_path, split):
    lines = [
        HEADER,
        *[line()] * 4,
        line(lon="east"),
        line(time="soon"),
        line(lon="x", time="y"),
        *[line()] * 60,
    ]
    batches = [*split(lines[:8]), lines[8:]]
    live, feed = in_batches(PASS, batches), read(tmp_path, lines)
    assert_same(live.recent(), feed)
    assert live.counts["malformed"] == 1 and len(feed) == 66


@either_way
@pytest.mark.parametrize(
    "start",
    [
        ["hello,world", HEADER],
        ["Welcome", HEADER],
        ["you,are,now,logged,in", HEADER],
        ["0:00Z,10.5,50.5,5", HEADER],
        [HEADER, "hello,world"],
        [HEADER, "name,UTC,degrees,degrees,knots"],
        [HEADER, line() + ",extra"],
    ],
)
def test_a_stray_line_near_the_header_costs_only_itself(split, start):
    live = in_batches(PASS, split([*start, line("a"), line("b")]))
    assert live.recent()[["id", "speed"]].values.tolist() == [["a", 5], ["b", 5]]
    assert live.problems["record"].tolist() == [each for each in start if each != HEADER]


@either_way
@pytest.mark.parametrize("prefix", ["", "GPS,"])
def test_a_stray_first_line_does_not_name_the_definition(split, prefix):
    lines = ["hello,dear,client", *(f"{prefix}{name},5" for name in "abcd")]
    rows = in_batches(PASS, split(lines), columns=["id", "speed"]).recent()
    assert rows[["id", "speed"]].values.tolist() == [[name, 5] for name in "abcd"]


@either_way
@pytest.mark.parametrize("greeting", [{"status": "ok"}, {"id": "session 1", "time": "2024-05-01T07:00:00Z"}])
def test_a_greeting_in_json_settles_nothing(tmp_path, split, greeting):
    live = in_batches(PASS, split([greeting, *map(record, "abcd")]), record=tmp_path / "run")
    for rows in (live.recent(), ge.replay(PASS, ge.read_recording(tmp_path / "run")).output):
        assert values(rows["vehicle_id"].dropna()) == list("abcd") and rows.geometry.x.iloc[-1] == 10.5
        assert set(ge.definition_of(rows).tags.values()) == {"vehicle_id", "timestamp", "geometry"}


@either_way
@pytest.mark.parametrize(
    "form",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text + ",",
        lambda text: text.replace(",", ", "),
    ],
    ids=["semicolons", "tabs", "trailing", "padded"],
)
def test_lines_as_spreadsheets_write_them(tmp_path, split, form):
    lines = [HEADER, line("007", ""), line("7", "5.5")]
    live = in_batches(PASS, split(list(map(form, lines))))
    assert_same(live.recent(), read(tmp_path, lines))
    assert live.counts["malformed"] == 0


@either_way
@pytest.mark.parametrize("header", ["id,10m_wind,pm 2.5", "id,lat,lon,2024"])
def test_a_header_can_have_digits(split, header):
    row = "a" + ",5" * header.count(",")
    live = in_batches(PASS, split([header, row, header, row]))
    assert list(live.recent())[: row.count(",") + 1] == header.split(",") and live.counts["received"] == 2


def test_a_line_that_cannot_be_split_costs_only_itself():
    live = in_batches(PASS, [[HEADER, line()], [line(), line("\ud800"), line(), line(speed="5\r6")]])
    assert (live.counts["received"], live.counts["malformed"]) == (4, 2)


def test_a_row_of_words_alone_is_no_header():
    rows = in_batches(PASS, apart(["id,kind,note", "truck,car,", "b,bus,late"])).recent()
    assert values(rows["id"]) == ["truck", "b"]


def test_the_real_ships_in_pieces(tmp_path):
    ships = ge.datasets.harbor().drop(columns=["geometry", "received_time"])
    lines = ships[:1000].to_csv(index=False).splitlines()
    live = in_batches(PASS, [lines[start:stop] for start, stop in pairwise([0, 2, 3, 10, 300, 1001])])
    assert_same(live.recent(), read(tmp_path, lines))


def test_a_date_that_reads_the_same_both_ways_settles_no_order():
    times = ["5/5/2024 08:00", "5/6/2024 08:00", "5/13/2024 08:00", "6/1/2024 08:00"]
    live = in_batches(PASS, apart([HEADER, *(line(time=each) for each in times)]))
    assert live.recent()["time"].dt.strftime("%d %b").tolist() == ["05 May", "13 May", "01 Jun"]
    assert "time_format=" in live.problems["message"][0]


def feature(x):
    return {"attributes": {"id": "a"}, "geometry": {"x": x, "y": 50.5}}


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (
            line(),
            ["junk", "a,b", line() + ",more", '{"id": ', line(lon="x"), line(time="x"), line(speed="x")],
        ),
        (json.dumps(record()), ["junk", "a,b", '{"id": ', '{"ping": 1}', json.dumps(record(lon="x"))]),
        (json.dumps(feature(10.5)), [json.dumps({"attributes": {"id": "a"}, "geometry": {"rings": 5}})]),
    ],
    ids=["CSV", "JSON", "Esri JSON"],
)
def test_bad_lines_do_not_multiply_the_work(good, bad):
    lines = [HEADER, *([good] * 19 + bad) * 25]
    with mock.patch.object(Caster, "run", autospec=True, side_effect=Caster.run) as run:
        live = in_batches(PASS, [lines])
    assert live.counts["received"] + live.counts["malformed"] >= len(lines) - 1
    assert run.call_count <= 5 and live.counts["received"] >= 475


@pytest.mark.parametrize(
    "form", [lambda **values: ",".join(values.values()), lambda **values: json.dumps(values)]
)
@pytest.mark.parametrize(
    "fault",
    [
        {"time": "2024-05-01 08:00:{:02} CST"},
        {"time": "2024-05-01 08:00:{:02} Mars/Olympus"},
        {"eta": "2024-13-45T08:00:{:02}Z"},
        {"eta": "in {} minutes"},
    ],
)
def test_refused_times_do_not_multiply_the_work(form, fault):
    like = ge.Definition("GPS", {"id": "String", "time": "Date", "eta": "Date"}, {"TIME_START": "time"})
    good = {"id": "a", "time": "2024-05-01T08:00:00Z", "eta": "2024-05-01T09:00:00Z"}
    bad = [form(**good | {name: text.format(n) for name, text in fault.items()}) for n in range(50)]
    with mock.patch.object(Caster, "run", autospec=True, side_effect=Caster.run) as run:
        live = in_batches(PASS, [[each for one in bad for each in (*[form(**good)] * 19, one)]], like=like)
    assert (live.counts["received"], live.counts["malformed"]) == (950, 50) and run.call_count <= 20


def test_a_record_that_spoils_its_batch_is_found():
    lines = [HEADER, *[line()] * 70, bad := line(time="2024-05-01 08:00 CST"), *[line()] * 30]
    live = in_batches(PASS, [lines[:2], lines[2:]])
    assert live.counts["received"] == 100 and live.problems["record"].tolist() == [bad]


def test_a_batch_that_fails_all_over_is_refused_at_once():
    live = in_batches(PASS, [[HEADER, *[line()] * 3], [line(time="2024-05-01 08:00 CST")] * 500])
    assert (live.counts["received"], live.counts["malformed"]) == (3, 500)
    assert "Pass tz=" in live.problems["message"].iloc[-1]


def test_tables_and_events_keep_their_place_among_records():
    def point(name):
        return {
            "type": "Feature",
            "properties": {"id": name},
            "geometry": {"type": "Point", "coordinates": [1, 2]},
        }

    pair = {"type": "FeatureCollection", "features": [point("b"), point("c")]}
    feed = ge.as_feed(pd.DataFrame({"id": ["x", "y"]}), every="1s")
    messages = [point("a"), pair, pair, feed, json.dumps(point("d"), indent=2), *ge.events(feed), point("e")]
    live = finished(PASS, messages)
    assert "".join(live.recent()["id"]) == "abcbcxydxye" and live.problems.empty


def test_like_reads_dates_and_points_as_its_fields_say():
    like = ge.Definition("GPS", {"id": "String", "eta": "Date", "at": "Geometry"}, {"GEOMETRY": "at"})
    live = in_batches(PASS, apart(['7,1714550400000,"10,50"', '8,soon,"10,50"']), like=like)
    [event] = ge.events(live.recent())
    assert (event["id"], event["eta"], event["at"].x) == ("7", pd.Timestamp("2024-05-01 08:00Z"), 10)
    assert "cannot hold 'soon'" in live.problems["message"][0]


def test_a_frame_of_another_type_widens_the_field():
    frames = [pd.DataFrame({"id": [7]}), pd.DataFrame({"id": ["007"]}), pd.DataFrame({"id": [8]})]
    with ge.Live(PASS, frames) as live:
        live.wait(30)
    assert values(live.recent()["id"]) == ["7", "007", "8"]


def test_version_2_of_a_recording_keeps_each_events_own_type():
    recording = ge.read_recording(Path(__file__).with_name("version_2.recording"))
    assert values(recording.feed["speed"]) == ["5", "5.5", "err"]
    assert values(ge.replay(Describes(), recording).output["seen"]) == ["5", "5.5", "'err'"]
