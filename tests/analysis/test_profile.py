import pandas as pd
import pytest

import geoevent_nb as ge
from tests.analysis.samples import track
from tests.builders import at, feed


def problems(feed):
    return ge.profile(feed).problems[["position", "problem"]].values.tolist()


def test_each_problem_names_its_row():
    places = [10, 10.0001, None, (0, 0), 10.0002, 10.0003, 40, 10]
    times = [at(second) for second in (0, 1, 2, 3, 3, 2.5, 6, 7)]
    assert problems(track(*places, time=times, id=[*"aaaaaaa", None])) == [
        [2, "null geometry"],
        [3, "at (0, 0)"],
        [4, "repeated"],
        [5, "late"],
        [6, "impossible jump"],
        [7, "no track id"],
    ]


def test_crossing_the_antimeridian_is_no_jump():
    assert problems(track(179.9999, -179.9999)) == []


def test_rates_lives_and_silences():
    seconds = [0, 10, 20, 25, 30, 35, 200, 300]
    described = ge.profile(feed(id=list("aaababac"), seconds=seconds, note=["", " ", None, *"xxxxx"]))
    assert described.summary[["events", "tracks", "most tracks alive", "usual interval (s)"]].tolist() == [
        8,
        3,
        2,
        10,
    ]
    assert described.rate["events"].sum() == 8 and described.rate["tracks_alive"].tolist()[4:9] == [
        1,
        2,
        2,
        2,
        1,
    ]
    assert described.silences[["position", "track_id", "seconds"]].values.tolist() == [[6, "a", 170]]
    assert described.tracks["events"].to_dict() == {"a": 5, "b": 2, "c": 1}
    assert described.fields.loc["note", "empty"] == 3


def test_the_settings_that_follow():
    settings = ge.profile(feed("GPS", seconds=range(60)), feed("Engine", seconds=range(0, 60, 5))).settings
    assert settings["value"][["cache_size", "gap", "interval"]].tolist() == [1, 3, 5]
    assert "on GPS" in settings.loc["interval", "why"]


def alarms(events, gap):
    return int(ge.replay(ge.TrackGapDetector(gap), events).output["gap"].sum())


def test_one_talkative_track_does_not_set_the_gap():
    reports = sorted(
        [(second, f"slow {n}") for n in range(10) for second in range(n, 3600, 300)]
        + [(second, "fast") for second in range(3600)]
    )
    seconds, ids = zip(*reports, strict=True)
    mixed = feed(id=list(ids), seconds=seconds)
    gap = ge.profile(mixed).settings.loc["gap"]
    assert gap["value"] == 900 and alarms(mixed, 900) == 0 and "raises 0 alarms" in gap["why"]


def test_what_is_said_of_a_setting_is_what_a_replay_counts():
    ships = ge.datasets.harbor()
    settings = ge.profile(ships).settings
    gap, refresh = settings["value"][["gap", "cache_refresh"]]
    assert f"it raises {alarms(ships, gap)} alarm" in settings["why"]["gap"]
    assert f"210 raises {alarms(ships, 210)} alarms" in settings["why"]["gap"]
    layer = pd.DataFrame({"key": ships["MMSI"].unique(), "port": 1})
    counts = ge.replay(ge.FieldEnricher(layer, "key", "MMSI", "port", cache_refresh=refresh), ships).summary()
    assert f"{counts['cache miss'].sum():,} of 7,715" in settings["why"]["cache_refresh"]


def test_a_joiners_cache_holds_the_larger_side():
    settings = ge.profile(feed("GPS", seconds=range(9)), feed("Engine", id=list("abcabcabc"))).settings
    assert settings["value"]["cache_size"] == 3 and settings["why"]["cache_size"].endswith("0 evictions")


def test_the_rate_is_that_of_the_hours_covered():
    two_shifts = feed(seconds=[*range(0, 3601, 10), *range(60_000, 61_801, 10)])
    assert ge.profile(two_shifts).summary[["hours covered", "events a second"]].tolist() == [1.5, 0.1]


def test_the_longest_silence_of_the_ships_is_shown():
    described = ge.profile(ge.datasets.harbor())
    assert described.silences["seconds"][0] == described.tracks["longest_interval"].max() == 1442


def test_a_device_that_repeats_one_report_is_silent():
    frozen = feed(time=[at(second) for second in (0, 1, 2, 3, *[3] * 20, 24)])
    assert ge.profile(frozen).silences[["position", "seconds"]].values.tolist() == [[24, 21]]


@pytest.mark.parametrize(
    "odd",
    [
        track(None),
        track((0, 0), 10),
        ge.as_feed(pd.DataFrame({"<b>": [1, None]}), "<b>$x$", every=1),
        ge.Polls({"2024-05-01 08:00Z": pd.DataFrame({"id": ["<b>"]})}),
    ],
)
def test_any_feed_shows(odd):
    described = ge.profile(odd)
    assert "<img" in described._repr_html_() and "<b>" not in described._repr_html_()
    assert repr(described).startswith("Profile of")


def test_an_empty_feed_is_refused():
    with pytest.raises(ge.GeoEventError, match="has events"):
        ge.profile(track(10).iloc[:0])


def test_it_opens_with_how_the_file_was_read(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "vehicleno;Zeit;lat;lon\na;23.05.2024 10:01;50,5;10,5\na;23.05.2024 10:00;50,5;10,5\n"
    )
    described = ge.profile(ge.read_feed(path, tz="Europe/Berlin"))
    assert described.reading.drop(columns="why").reset_index().values.tolist() == [
        ["format", "CSV, with semicolons between values", ""],
        ["decimal sign", "comma", "decimal="],
        ["track id", "vehicleno", "track_id="],
        ["time", "Zeit", "time="],
        ["time format", "day first", "time_format="],
        ["time zone", "Europe/Berlin, since the times name none", "tz="],
        ["clock", "Zeit", "received="],
        ["location", "x is lon, y is lat", "x=, y="],
        ["coordinate system", "EPSG:4326", "crs="],
        ["order", "by the clock, which moved 1 late row", "order="],
    ]
    page = described._repr_html_()
    assert page.index("How it was read") < page.index("<img") < page.index("Unusual silences")
    assert repr(described).index("track_id=") < repr(described).index("events")


def test_the_clock_of_polls_is_not_their_rows_time():
    polls = ge.Polls({"2024-05-01 08:00Z": pd.DataFrame({"id": ["a"], "time": ["2024-04-01 07:00Z"]})})
    reading = ge.profile(polls).reading["read as"]
    assert reading["time"] == "time" and "poll's time" in reading["clock"]
