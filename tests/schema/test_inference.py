"""Names propose a reading, and the data decides."""

import json

import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from tests.io.formats.samples import EIGHT, ISO, fixes, write
from tests.schema.advice import answering, disguised, offered


@pytest.fixture
def read(tmp_path):
    return lambda *lines, name="a.csv", **options: ge.read_feed(
        write(tmp_path, "\n".join(lines) + "\n", name), **options
    )


def found(feed):
    return ge.definition_of(feed).recognised


def vans(count=3, reports=4, apart=1.0, **columns):
    """Vans that report by turns, `apart` degrees from one another. A column is a function of the van and the row."""
    rows = [
        {name: value(row % count, row) for name, value in columns.items()}
        | {"time": EIGHT + row, "lon": 10 + row % count * apart + row / 1000, "lat": 50.5}
        for row in range(count * reports)
    ]
    return pd.DataFrame(rows)


def van(number, _):
    return f"V{number}"


@pytest.mark.parametrize(
    ("decoy", "value"),
    [
        ("fleet_id", lambda *_: "F1"),
        ("MetaData.MMSI", lambda *_: 0),
        ("uuid", lambda _, row: f"{row * 7919 % 101:032x}"),
        ("id", lambda _, row: f"m{row}"),
        ("company_id", lambda number, _: number % 2),
    ],
)
@pytest.mark.parametrize("name", ["rego", "unit", "UserID", "车辆"])
@pytest.mark.parametrize("reports", [2, 30])
def test_the_track_id_is_what_makes_plausible_tracks(decoy, value, name, reports):
    table = vans(reports=reports, **{decoy: value, name: van})
    if (decoy, reports) == ("company_id", 2) and name != "UserID":
        table = vans(reports=4, **{decoy: value, name: van})
    feed, _ = answering(lambda **options: ge.as_feed(table, **options), {"track_id": name})
    assert found(feed)["track_id"] == name


@pytest.mark.parametrize(("decoy", "value"), [("fleet_id", "F1"), ("mmsi", 0), ("uuid", None)])
@pytest.mark.parametrize("regos", ["ABA", "AABBCC"])
def test_a_few_rows_or_one_van_after_another(decoy, value, regos):
    table = vans(
        1,
        len(regos),
        rego=lambda _, row: regos[row],
        **{decoy: lambda _, row: f"u{row}" if value is None else value},
    )
    assert (
        found(answering(lambda **options: ge.as_feed(table, **options), {"track_id": "rego"})[0])["track_id"]
        == "rego"
    )


def test_a_trips_start_under_a_van_that_goes_to_and_fro():
    table = vans(1, 5, id=van, trip_start_time=lambda *_: ISO).rename(columns={"time": "updated_at"})
    assert found(ge.as_feed(table.assign(lon=[10, 11, 10, 11, 10])))["time"] == "updated_at"


def test_vans_side_by_side_under_a_fleets_id_are_asked_about():
    table = vans(apart=0, fleet_id=lambda *_: "F1", rego=van)
    with pytest.raises(ge.InputError, match="track_id='rego' or track_id='fleet_id'"):
        ge.as_feed(table)


def test_a_glitch_or_a_state_does_not_displace_a_sound_id():
    table = vans(
        count=1, reports=60, id=van, qual=lambda _, row: int(row == 30), gear=lambda _, row: row // 7
    )
    table.loc[30, "lon"] = 99.5
    assert found(ge.as_feed(table))["track_id"] == "id"


@pytest.mark.parametrize("name", ["name", "trip_id"])
def test_one_vans_door_is_no_track(name):
    table = vans(count=1, reports=30, door=lambda _, row: "ab"[row % 2], **{name: van})
    assert found(ge.as_feed(table))["track_id"] == name


def test_an_expected_time_never_takes_the_place_of_a_coarse_one():
    table = vans(count=1, id=van, eta=lambda _, row: pd.Timestamp(ISO) + pd.Timedelta(row, "h"))
    assert found(ge.as_feed(table.assign(time="2024-05-23")))["time"] == "time"


def test_unrelated_events_get_no_track_from_their_region():
    random = np.random.default_rng(1)
    net = random.integers(3, size=300)
    table = pd.DataFrame({"id": [f"q{n}" for n in range(300)], "net": net, "time": EIGHT + np.arange(300)})
    table = table.assign(lon=net * 40 + random.uniform(0, 9, 300), lat=random.uniform(0, 9, 300))
    assert found(ge.as_feed(table))["track_id"] == "id"


@pytest.mark.parametrize("name", ["sourcemmsi", "qq"])
def test_nine_ships_in_ten_rows(read, name):
    rows = [
        f"{228000000 + n % 9 * 37},{n % 2},{-5 + n % 9 * 4 % 9 / 5 + n / 1e4},48.1,{EIGHT + n}"
        for n in range(10)
    ]
    assert found(read(f"{name},navigationalstatus,lon,lat,t", *rows))["track_id"] == name


def test_the_sample_reaches_the_end_of_a_long_table():
    table = pd.concat(
        [vans(1, 5000, fleet_id=lambda *_: 1, rego=van), vans(3, 4000, fleet_id=lambda *_: 1, rego=van)]
    )
    assert found(ge.as_feed(table.assign(time=EIGHT + np.arange(len(table)))))["track_id"] == "rego"


@pytest.mark.parametrize("still", ["trip_start_time", "start", "gps_time", "timestamp"])
@pytest.mark.parametrize("running", ["updated_at", "zzz"])
def test_the_time_is_the_one_that_advances(still, running):
    table = vans(id=van, **{still: lambda *_: "2024-05-23 06:00"})
    table[running] = pd.to_datetime(table.pop("time"), unit="s")
    feed, _ = answering(lambda **options: ge.as_feed(table, **options), {"time": running})
    assert found(feed)["time"] == running


def test_a_snapshot_and_a_parked_van_keep_their_time():
    assert (
        found(ge.as_feed(vans(9, 1, id=van, seen_at=lambda _, row: EIGHT - row).assign(time=ISO)))["time"]
        == "time"
    )
    parked = vans(1, 9, id=van, fetched_at=lambda _, row: EIGHT + row).assign(time=ISO, lon=10.5)
    assert found(ge.as_feed(parked))["time"] == "time"


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("timestamp,event_time_utc", "2024-05-23 10:00,2024-05-23 08:00"),
        ("time,gps_time", f"2024-05-23 13:30,{EIGHT}"),
        ("Time (EST)", "2024-05-23 03:00"),
        ("Time [UTC+2]", "2024-05-23 10:00"),
        ("time_cest", "2024-05-23 10:00"),
        ("time (Asia/Tokyo)", "2024-05-23 17:00"),
        ("time,timezone", "2024-05-23 04:00,America/New_York"),
        ("time,tz", "2024-05-23 10:00,+02:00"),
        ("local_time,utc_offset", "2024-05-23 10:00,+02:00"),
        ("time,gmtOffset", "2024-05-23 10:00,2"),
        ("time_utc,timezone", "2024-05-23 08:00,Asia/Tokyo"),
        ("time,timezone", f"{ISO},CST"),
    ],
)
def test_the_zone_that_the_table_gives(read, names, cells):
    assert fixes(read(f"id,lon,lat,{names}", f"a,10.5,50.5,{cells}")) == [("a", 0, 10.5, 50.5)]


def test_each_row_has_its_own_zone(read):
    feed = read("id,time,timezone", "a,2024-05-23 10:00,Europe/Berlin", "b,2024-05-23 17:00,Asia/Tokyo")
    assert set(feed["time"]) == {pd.Timestamp(ISO)}


@pytest.mark.parametrize(
    ("names", "cells", "right"),
    [
        ("time,lon,lat", "24-05-23 08:00,10.5,50.5", {"time_format": "year first"}),
        ("time,lon,lat", "23-05-24 08:00,10.5,50.5", {"time_format": "day first"}),
        ("Time (CST),lon,lat", "2024-05-23 03:00,10.5,50.5", {"tz": "America/Chicago"}),
        ("time,tz,lon,lat", "2024-05-23 03:00,CST,10.5,50.5", {"tz": "America/Chicago"}),
        ("time,tz_offset,lon,lat", "2024-05-23 03:00,-300,10.5,50.5", {"tz": "America/Chicago"}),
        ("time,location", f'{ISO},"50.5,10.5"', {"latitude_first": True}),
        ("time,pos", f'{ISO},"10.5 50.5"', {"latitude_first": False}),
        ("time,from_lon,from_lat,to_lon,to_lat", f"{ISO},1,2,10.5,50.5", {"x": "to_lon", "y": "to_lat"}),
        ("time,utc,lon,lat", f"{EIGHT + 70},{ISO},10.5,50.5", {"time": "utc"}),
    ],
)
def test_every_option_that_an_error_offers_works(read, names, cells, right):
    lines = f"id,{names}", f"a,{cells}"
    with pytest.raises(ge.InputError) as caught:
        read(*lines)
    assert right in offered(caught.value) and fixes(read(*lines, **right)) == [("a", 0, 10.5, 50.5)]
    for options in offered(caught.value):
        assert len(read(*lines, **options)) == 1


def test_short_dates_that_run_on_by_days(read):
    assert read("id,time", "a,23-05-24 08:00", "a,24-05-24 08:00")["time"][0] == pd.Timestamp(ISO)
    with pytest.raises(ge.InputError, match="year first"):
        read("id,time", "a,24/05/23 08:00", "a,24/05/24 08:00")


@pytest.mark.parametrize(
    ("names", "cells", "position"),
    [
        ("lat,lon,lat_dir,lon_dir", "33,70,S,W", (-70, -33)),
        ("ew,ns,lat,lon", "west,south,33,70", (-70, -33)),
        ("lat,lon,qq,zz", "33,70,S,E", (70, -33)),
        ("Latitude (N),Longitude (W)", "40,74", (-74, 40)),
        ("Latitude (N),Longitude (W)", "40,-74", (-74, 40)),
        ("lat_s,lon_e", "40,74", (74, -40)),
        ("Latitude (rad),Longitude (rad)", f"{np.pi / 4},{-np.pi / 2}", (-90, 45)),
        ("Event position", '"-33.5 °, -60.6 °"', (-60.6, -33.5)),
        ("Position", '"41.5,140.5"', (140.5, 41.5)),
        ("Position", '"140.5,41.5"', (140.5, 41.5)),
        ("latitudeE7,longitudeE7", "425000000,3439967296", (-85.5, 42.5)),
        ("qq,zz", "41.51234,140.51234", (140.51234, 41.51234)),
    ],
)
def test_the_position_as_the_table_gives_it(read, names, cells, position):
    assert fixes(read(f"id,time,{names}", f"a,{ISO},{cells}")) == [("a", 0, *position)]


def test_longitudes_past_the_antimeridian(read):
    places = ["179.9,5", "180.1,5", "180.3,5", "-180.2,5", "181,91"]
    with pytest.warns(ge.GeoEventWarning):
        feed = read("id,time,lon,lat", *(f"a,{EIGHT + n},{place}" for n, place in enumerate(places)))
    assert [fix[2] for fix in fixes(feed)] == [179.9, -179.9, -179.7, 179.8, None]
    with pytest.warns(ge.GeoEventWarning, match="no such location"):
        assert read("id,time,lon,lat", *(f"a,{ISO},{lon},5" for lon in (10, 250, 11))).geometry[1] is None


@pytest.mark.parametrize(
    "place",
    [
        lambda x: {"location": {"type": "Point", "coordinates": [x, 50.5]}},
        lambda x: {"here": f"POINT ({x} 50.5)"},
        lambda x: {"van": {"lon": x, "lat": 50.5}},
    ],
)
def test_a_destination_is_not_the_position(read, place):
    records = [
        {"id": "a", "time": EIGHT + n, "destination": {"lat": 1.5, "lon": 2.5}, **place(10 + n)}
        for n in range(3)
    ]
    assert fixes(read(json.dumps(records), name="a.json")) == [("a", n, 10 + n, 50.5) for n in range(3)]


def test_a_pair_that_is_always_there_comes_before_its_halves(read):
    records = [
        {"MetaData": {"MMSI": 7, "time_utc": EIGHT + n, "latitude": 50.5, "longitude": 10 + n}}
        | {"Message": {kind: {"Latitude": 50.5, "Longitude": 10 + n}}}
        for n, kind in enumerate(["PositionReport", "StandardClassBPositionReport"] * 2)
    ]
    assert found(read(json.dumps(records), name="a.json"))["x"] == "MetaData.longitude"


def test_a_position_that_is_often_missing_still_comes_before_a_destination():
    table = vans(id=van, dest_lon=lambda *_: 1.5, dest_lat=lambda *_: 2.5)
    table.loc[::2, ["lon", "lat"]] = None
    assert found(ge.as_feed(table))["x"] == "lon"


def test_prices_are_no_position():
    bid = 1.08 + np.cumsum(np.random.default_rng(1).normal(0, 1e-4, 99)).round(5)
    table = pd.DataFrame({"id": "a", "time": EIGHT + np.arange(99), "bid": bid, "ask": bid + 2e-5})
    assert "geometry" not in ge.as_feed(table)


@pytest.mark.parametrize("decoys", [False, True])
def test_the_ships_under_names_that_mean_nothing(decoys):
    ships = ge.datasets.harbor()
    table, names = disguised(pd.DataFrame(ships).drop(columns=["geometry", "received_time"]), 1, decoys)
    table.attrs = {}
    right = {"track_id": names["MMSI"], "time": names["BaseDateTime"], "x": names["LON"], "y": names["LAT"]}
    feed, asked = answering(lambda **options: ge.as_feed(table, **options), right)
    assert {option: found(feed)[option] for option in right} == right and "time" not in asked


@pytest.mark.parametrize("constant", ["id", "device_id", "vehicle_id", None])
def test_vans_that_follow_one_another_are_not_one_track(constant):
    table = vans(1, 24, wagen=lambda _, row: f"W{row // 8}", **{constant: van} if constant else {})
    table["lat"] += np.arange(24) // 8 / 20
    feed, asked = answering(lambda **options: ge.as_feed(table, **options), {"track_id": "wagen"})
    assert found(feed)["track_id"] == "wagen" and bool(asked) == bool(constant)


def test_a_van_that_was_moved_overnight_is_one_track():
    table = vans(1, 24, id=van, shift=lambda _, row: f"S{row // 8}")
    days = np.arange(24, dtype=np.int64) // 8
    feed = ge.as_feed(table.assign(lat=50 + days / 20, time=table["time"] + days * 86_400))
    assert found(feed)["track_id"] == "id"


def test_drivers_who_change_vans_are_asked_about():
    table = vans(3, 8, driver_id=lambda number, row: f"D{(number + row // 12) % 3}", kenteken=van)
    with pytest.raises(ge.InputError, match="track_id='kenteken' or track_id='driver_id'"):
        ge.as_feed(table)


@pytest.mark.parametrize("name", ["vehicle_name", "vehicleno", "plate"])
@pytest.mark.parametrize("lacking", [[], ["lon", "lat"]])
def test_a_gateways_id_beside_vans_that_alternate(name, lacking):
    table = vans(2, 2, apart=0, device_id=lambda *_: "G1", **{name: van}).drop(columns=lacking)
    with pytest.raises(ge.InputError, match=f"track_id='{name}' or track_id='device_id'"):
        ge.as_feed(table)


def test_two_positions_are_copies_only_as_far_as_they_are_rounded():
    table = vans(id=van, apart=0.12345).rename(columns={"lon": "gnss_lon", "lat": "gnss_lat"})
    coarse = pd.DataFrame({"cell_lon": table["gnss_lon"].round(2), "cell_lat": 50.5})
    assert found(ge.as_feed(coarse.join(table)))["x"] == "gnss_lon"
    with pytest.raises(ge.InputError, match=r"x='prev_lon'.*x='gnss_lon'"):
        ge.as_feed(pd.DataFrame({"prev_lon": table["gnss_lon"] - 0.003, "prev_lat": 50.5}).join(table))


@pytest.mark.parametrize(
    "cells",
    [
        "2024年5月23日 20:00:00",
        "2024/5/23 下午 8:00:00",
        "2024년 5월 23일 오후 8:00",
        "23.05.2024 20.00.00",
        "23.05.2024 20:00 Uhr",
        "23. Mai 2024 20:00",
        "23 mai 2024 20h00",
        "23 de mayo de 2024 20:00",
        "23/05/2024,20.00.00",
        "23/05/2024,20h00",
    ],
)
def test_times_as_other_countries_write_them(read, cells):
    feed = read("id,qq" + ",zz" * cells.count(","), f"a,{cells}")
    assert feed["received_time"][0] == pd.Timestamp("2024-05-23T20:00Z")


@pytest.mark.parametrize(("step", "last"), [(None, "08:06:20"), (7, "00:00:00")])
def test_digits_beside_a_date_are_its_clock_if_they_count_to_sixty(read, step, last):
    digits = (80000 + n * step if step else f"08{n // 3:02}{n % 3 * 20:02}" for n in range(20))
    feed = read("id,Dato,qq", *(f"a,2024-05-23,{each}" for each in digits))
    assert f"{feed['received_time'].iloc[-1]:%H:%M:%S}" == last


@pytest.mark.parametrize(("unit", "scale"), [("e6", 1e6), ("semicircles", 2**31 / 180)])
def test_scaled_degrees_are_read_once_their_names_say_so(read, unit, scale):
    lines = "id,time,lon,lat", f"a,{ISO},{45 * scale:.0f},{22.5 * scale:.0f}"
    with pytest.raises(ge.InputError, match=f"lat_{unit}"):
        read(*lines)
    assert fixes(read(*lines, columns=["id", "time", f"lon_{unit}", f"lat_{unit}"])) == [("a", 0, 45, 22.5)]


@pytest.mark.parametrize(
    ("names", "cells", "asked"),
    [
        ("hour", "{}", False),
        ("hour,minute", "{},0", False),
        ("seconds", "{1}", False),
        ("uur", "{:02}00", True),
    ],
)
def test_a_day_whose_hours_are_in_another_column(read, names, cells, asked):
    rows = [f"a,2024-05-23,{10 + hour / 10},50.5,{cells.format(hour, hour * 3600)}" for hour in (6, 12, 18)]
    lines, right = (f"id,date,lon,lat,{names}", *rows), {"time": ["date", names]}
    feed, options = answering(lambda **options: read(*lines, **options), right)
    assert feed["received_time"].dt.hour.tolist() == [6, 12, 18] and bool(options) == asked


def test_a_rows_number_is_no_time_of_day(read):
    feed = read("nn,id,date,lon,lat", *(f"{n},a,2024-05-23,1{n},50.5" for n in range(3)))
    assert found(feed)["time"] == "date"


@pytest.mark.parametrize(
    ("header", "between", "time"), [("date,clock", ",", ["date", "clock"]), ("time", " ", ["time"])]
)
def test_am_and_pm_in_a_column_of_their_own(tmp_path, header, between, time):
    def read(*clocks, **options):
        rows = [f"T1,2024-05-23{between}{clock},10.{at},50.5" for at, clock in enumerate(clocks)]
        (tmp_path / "a.csv").write_text("\n".join([f"id,{header},half,lon,lat", *rows]), encoding="utf-8")
        return ge.read_feed(tmp_path / "a.csv", **options)["received_time"].dt.hour.tolist()

    twelve_hours = ["11:30:00,AM", "12:30:00,PM", "01:30:00,PM"]
    with pytest.raises(ge.InputError, match="'half' says AM or PM") as asked:
        read(*twelve_hours)
    assert f"time={[*time, 'half']!r}" in str(asked.value)
    assert read(*twelve_hours, time=[*time, "half"]) == [11, 12, 13]
    assert read("11:30:00,AM", "12:30:00,PM", "13:30:00,PM") == [11, 12, 13]
    assert read("09:30:00,AM", "10:30:00,AM", "11:30:00,AM") == [9, 10, 11]
