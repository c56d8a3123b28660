"""Tables that look ordinary and mean something else: each is read rightly, or gets advice that works."""

import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.schema.casting import cast
from geoevent_nb.schema.inference import infer, reading_like
from geoevent_nb.schema.origin import Origin
from geoevent_nb.schema.reading import FeedOptions
from tests.io.formats.samples import EIGHT, ISO, fixes, write
from tests.schema.advice import offered, through_pandas

ROWS = np.arange(24, dtype=np.int64)


@pytest.fixture
def reader(tmp_path):
    def reader(*lines):
        return lambda **options: ge.read_feed(write(tmp_path, "\n".join(lines) + "\n", "a.csv"), **options)

    return reader


def refusal(read, *arguments):
    with pytest.raises(ge.InputError) as caught:
        read(*arguments)
    return caught.value


def track_field(feed):
    return ge.definition_of(feed).tags["TRACK_ID"]


@pytest.mark.parametrize(
    ("ids", "seconds"),
    [
        (np.array(["Anna", "Bert", "Cleo"])[ROWS * ROWS % 7 % 3], ROWS),
        (ROWS % 3, ROWS),
        (4711 + ROWS * ROWS % 7 % 3, ROWS),
        (ROWS // 8, ROWS % 8),
    ],
)
def test_a_constant_id_beside_the_real_one_with_no_location(ids, seconds):
    table = pd.DataFrame({"device_id": "G1", "sonde": ids, "time": EIGHT + seconds})
    assert {"track_id": "sonde"} in offered(refusal(ge.as_feed, table))


def test_one_sensors_states_and_measures_are_no_ids():
    wetter = np.array(["Sonne", "Regen", "Nebel"])[ROWS // 8]
    table = pd.DataFrame({"device_id": "S1", "wetter": wetter, "feuchte": 40 + ROWS * ROWS % 7 % 3})
    table["door"] = np.array(["open", "shut"])[ROWS % 2]
    assert track_field(ge.as_feed(table.assign(time=EIGHT + ROWS))) == "device_id"


@pytest.mark.parametrize(("group", "id"), [("operator", "vehicle_id"), ("betrieb", "id"), ("depot", "bus")])
@pytest.mark.parametrize("seconds", [ROWS % 6, ROWS % 6 * 4 + ROWS // 6, ROWS])
def test_ids_that_are_unique_only_within_another_column(group, id, seconds):
    table = pd.DataFrame({group: ROWS // 12, id: ROWS // 6 % 2, "time": EIGHT + seconds, "lat": 50.5})
    table["lon"] = 10 + ROWS // 12 + ROWS // 6 / 10 + ROWS % 6 / 1000
    error = refusal(ge.as_feed, table)
    feed = through_pandas(lambda **options: ge.as_feed(table, **options), error)
    assert f"unique only within {group!r}" in str(error)
    assert feed.groupby(track_field(feed)).size().tolist() == [6] * 4


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("time,uploaded", f"{EIGHT - 315_964_800 + 18},2024-05-23 08:05"),
        ("ZTIMESTAMP", EIGHT - 978_307_200.0),
        ("timestamp,lat_semicircles,lon_semicircles", f"{EIGHT - 631_065_600},5,5"),
    ],
)
def test_numbers_that_count_from_another_epoch(reader, names, cells):
    read = reader(f"id,{names}", f"a,{cells}")
    unix, other = offered(refusal(read))
    assert "," in names or offered(refusal(lambda: read(time=names))) == [unix, other]
    assert read(**other)["received_time"][0] == pd.Timestamp(ISO)
    assert read(**unix)["received_time"][0].year < 2015


@pytest.mark.parametrize(("name", "scale"), [("gps_time", 1), ("GNSS time (ms)", 1000)])
def test_a_gps_name_alone_leaves_unix_time_the_default(reader, name, scale):
    read = reader(f"id,{name}", f"a,{(EIGHT - 315_964_800 + 18) * scale}")
    with pytest.warns(ge.GeoEventWarning, match="in 2024 as GPS's") as said:
        assert read()["received_time"][0].year == 2014
    assert read(**offered(said[0].message)[1])["received_time"][0] == pd.Timestamp(ISO)


@pytest.mark.parametrize("longitude", ["74.5-", '"74,5-"', "74°30'-"])
def test_a_minus_sign_after_a_coordinate(reader, longitude):
    assert reader("id,time,lon,lat", f"a,{ISO},{longitude},40.5")().geometry.x[0] == -74.5


def two_vans(**columns):
    """They drive north by turns, far apart."""
    return pd.DataFrame({"lon": 10.0 + ROWS % 2, "lat": 50 + ROWS / 1000, **columns})


@pytest.mark.parametrize("trips", ["trip_id", "shift id", "Job_ID"])
def test_trips_that_an_unknown_column_joins_into_vehicles(trips):
    table = two_vans(
        time=EIGHT + ROWS, xq=np.array(["A", "B"])[ROWS % 2], **{trips: ROWS % 2 + ROWS // 12 * 2}
    )
    assert offered(refusal(ge.as_feed, table))[:2] == [{"track_id": "xq"}, {"track_id": trips}]
    assert track_field(ge.as_feed(table.assign(xq=np.array(["A", "B"])[ROWS // 12]))) == trips


def test_a_column_that_repeats_by_chance_in_a_small_snapshot_is_no_id():
    table = pd.DataFrame(
        {
            "callsign": list("ABCDEF"),
            "cell": [3, 2, 0, 1, 0, 2],
            "time": EIGHT + np.array([0, 0, 0, 0, 1, 3], np.int64),
            "lon": [-74.2, -74.01, -73.94, -73.95, -74.03, -73.91],
            "lat": [40.6, 40.68, 40.78, 40.55, 40.68, 40.42],
        }
    )
    assert track_field(ge.as_feed(table)) == "callsign"


def test_a_fleets_id_in_a_snapshot_of_its_vehicles():
    table = two_vans(time=EIGHT, fleet_id=7, xq=4711 + ROWS * 7 % 24 * 13)
    assert offered(refusal(ge.as_feed, table))[0] == {"track_id": "xq"}


def test_the_servers_time_beside_an_earlier_one_of_an_unknown_name():
    times = pd.Timestamp(ISO) + pd.to_timedelta(ROWS * 10, "s")
    table = two_vans(id=ROWS % 2, server_time=times + pd.Timedelta("3s"), xq=times)
    assert offered(refusal(ge.as_feed, table))[:2] == [{"time": "xq"}, {"time": "server_time"}]
    assert (
        ge.definition_of(ge.as_feed(table.assign(xq=times + pd.Timedelta("2h")))).tags["TIME_START"]
        == "server_time"
    )


@pytest.mark.parametrize(
    ("names", "cells"),
    [("gps_time", EIGHT), ("time", 1_400_000_000), ("gps_time,uploaded", "1400000000,2014-05-13 17:00")],
)
def test_unix_time_needs_no_option(reader, names, cells):
    assert reader(f"id,{names}", f"a,{cells}")()["received_time"][0].year >= 2014


@pytest.mark.parametrize(
    ("middle", "wave"), [((0, 0, 9.81), 0), ((0.3, 9.7, 0.5), 0), ((22, -5, -40), 0), ((0, 0, 1), 5)]
)
def test_a_sensors_axes_are_no_location(middle, wave):
    values = middle + np.random.default_rng(1).normal(0, 0.05, (24, 3))
    table = pd.DataFrame(values + wave * np.sin(ROWS[:, None] / 4 + [0, 1, 2]), columns=list("xyz"))
    error = refusal(ge.as_feed, table := table.assign(id="a", time=EIGHT + ROWS))
    assert offered(error) == [{"x": "x", "y": "y"}, {"geometry": False}]
    assert "geometry" not in ge.as_feed(table, geometry=False)


@pytest.mark.parametrize("z", [0, 300.0 + ROWS % 5])
def test_degrees_and_a_height_are_a_location(z):
    x, y = np.random.default_rng(1).normal(0, 0.001, (2, 24))
    assert "geometry" in ge.as_feed(
        pd.DataFrame({"id": "a", "time": EIGHT + ROWS, "x": x, "y": y + 51, "z": z})
    )


@pytest.mark.parametrize(
    ("names", "cells", "place"),
    [
        ("lat_deg,lat_min,lon_deg,lon_min", "50,30.0,-10,15.0", (-10.25, 50.5)),
        ("LatD,LatM,LatS,NS,LonD,LonM,LonS,EW", "50,30,36,S,10,15,0,W", (-10.25, -50.51)),
        ("Latitud grados,Latitud minutos,Longitud grados,Longitud minutos", "50,30,10,15", (10.25, 50.5)),
        ("lat,lat_min,lon,lon_min", "50.5,50.1,10.5,10.1", (10.5, 50.5)),
    ],
)
def test_degrees_and_minutes_in_columns_of_their_own(reader, names, cells, place):
    assert fixes(reader(f"id,time,{names}", f"a,{ISO},{cells}")()) == [("a", 0, *place)]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("lat,lon", "40.5 N,3.5 O"),
        ("lat,lon", "N40°30',O3°30'"),
        ("lat,ns,lon,eo", "40.5,N,3.5,O"),
        ("lat,lat_dir,lon,lon_dir", "40.5,Norte,3.5,Oeste"),
        ("position", "40°30'N 3°30'O"),
    ],
)
def test_o_for_west(reader, names, cells):
    read = reader(f"id,time,{names}", f"a,{ISO},{cells}")
    assert fixes(through_pandas(read, refusal(read))) == [("a", 0, -3.5, 40.5)]


@pytest.mark.parametrize("time", ["23/05/2567 08:00", "2567-05-23T08:00:00Z", "23 May 2567 08:00"])
def test_a_year_of_the_buddhist_era(reader, time):
    assert reader("id,time", f"a,{time}")()["time"][0] == pd.Timestamp(ISO)


@pytest.mark.parametrize(("time", "year"), [("23/05/67 08:00", "67"), ("113/05/23 08:00", "113")])
def test_a_year_that_only_its_writer_can_read(reader, time, year):
    read = reader("id,time", f"a,{time}")
    assert "ge.as_feed(feed, time='time', received=False)" in str(refusal(read))
    feed = read(time=False, every="1s")
    feed["time"] = feed["time"].str.replace(year, "2024")
    assert ge.as_feed(feed, time="time", received=False)["received_time"][0] == pd.Timestamp(ISO)


def test_later_rows_are_read_as_the_first_were():
    first = pd.DataFrame({"id": "a", "date": ["2024-05-23"], "clock": "8:00", "half": "PM"})
    reading = infer(first, FeedOptions(time=["date", "clock", "half"]))
    like = reading_like(ge.definition_of(cast(first, reading, None, Origin())), first.columns, FeedOptions())
    later = pd.concat([first.assign(half="?!")] * 2 + [first.assign(half="AM")], ignore_index=True)
    for each in (reading, like):
        with pytest.warns(ge.GeoEventWarning):
            assert cast(later, each, None, Origin(lenient=True))["time"][2] == pd.Timestamp(ISO)


def test_a_definition_shows_its_choices_without_the_reasons():
    shown = repr(ge.definition_of(ge.as_feed(pd.DataFrame({"id": ["a"], "time": ISO}))))
    assert "'track_id': 'id'" in shown and "reason" not in shown


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Year,Month,Day,Hr,Min", "2024,5,23,13,40"),
        ("year,month,day,time", "2024,5,23,13:40"),
        ("日付,時刻", "2024/05/23,13時40分00秒"),
        ("Aika", "23.05.2024 klo 13.40.00"),
        ("Date", "13:40:00 23-May-2024"),
        ("Time [Local],Time [GMT]", "2024-05-23 07:40,2024-05-23 13:40"),
        ("now,t", f"{EIGHT + 20_400},A320"),
    ],
)
def test_a_time_of_day_is_not_lost(reader, names, cells):
    assert reader(f"id,{names}", f"a,{cells}")()["received_time"][0] == pd.Timestamp("2024-05-23T13:40Z")


@pytest.mark.parametrize("clock", ["13.{0}0", "{1}"])
def test_a_column_that_counts_on_from_a_day_is_offered(reader, clock):
    rows = (f"a,2024-05-23,{clock.format(n, 46_800 + n * 600)},1{n},50" for n in range(5))
    read = reader("id,Data,qq,lon,lat", *rows)
    assert read(**offered(refusal(read))[0])["received_time"][4] == pd.Timestamp("2024-05-23T13:40Z")


def test_seconds_since_the_trip_began_are_not_added_to_a_coarse_time():
    table = pd.DataFrame({"id": "a", "time": EIGHT + ROWS // 4 * 60, "elapsed": ROWS * 15})
    assert ge.definition_of(ge.as_feed(table)).recognised["time"] == "time"


def test_lines_that_only_start_as_a_simulators_do(reader):
    rows = (f"MSG,3,4CA2D{n % 2},{EIGHT + n},48.1001,{110 + n % 2 + n / 997:.4f}" for n in range(12))
    with pytest.warns(ge.GeoEventWarning, match="no header"):
        assert track_field(reader(*rows)()) == "field_2"


def test_a_column_that_is_null_for_a_ship_with_a_glitch_makes_no_pair():
    table = pd.DataFrame({"mmsi": ROWS // 8, "flagge": np.array(["DE", "NL", None])[ROWS // 8], "lat": 50.5})
    table = table.assign(time=EIGHT + ROWS, lon=10 + ROWS / 1000 + (ROWS == 20))
    assert track_field(ge.as_feed(table)) == "mmsi"
