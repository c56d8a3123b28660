import pytest

import geoevent_nb as ge
from tests.io.formats.samples import EIGHT, ISO, fixes, write

A = ("a", 0, 10.5, 50.5)


@pytest.fixture
def read(tmp_path):
    return lambda *lines, **options: ge.read_feed(
        write(tmp_path, "\n".join(lines) + "\n", "a.csv"), **options
    )


def track_field(feed):
    return ge.definition_of(feed).tags.get("TRACK_ID")


@pytest.mark.parametrize(
    "name",
    [
        "vehicleno",
        "idtag",
        "BUSNR",
        "id_vehicle",
        "devicenumber",
        "plateno",
        "vehiclereg",
        "idvehiculo",
        "vid",
    ],
)
def test_run_together_id_names(read, name):
    assert fixes(read(f"{name},time,lon,lat", f"007,{ISO},10.5,50.5")) == [("007", *A[1:])]


def test_a_plainer_name_still_wins(read):
    assert track_field(read("vehicleno,vehicle_id,time", f"1,a,{ISO}")) == "vehicle_id"


@pytest.mark.parametrize("ids", ["ab", "aa", "1212"])
def test_a_column_that_could_be_the_track_id(read, ids):
    lines = [
        "wagen,time,lon,lat,speed,status",
        *(f"{id},{EIGHT + n},10.5,50.5,5,ok" for n, id in enumerate(ids)),
    ]
    with pytest.warns(ge.GeoEventWarning, match="though 'wagen' could.*track_id='wagen'"):
        assert track_field(read(*lines)) is None
    assert track_field(read(*lines, track_id=False)) is None


@pytest.mark.parametrize(
    ("line", "track"),
    [
        ("{time},*,{id},110.501,50.501", "field_2"),
        ("{time},OK,{id},110.501,50.501", "field_2"),
        ("{time},N503{n}.0000,E01030.0000,{id}", "field_3"),
        ("{time},5030.0000,N,0103{n}.0000,E,{id}", "field_5"),
        ("{time},5050000{n},1050000{n},{id}", "field_3"),
        ("T1,{time},110.501,50.501,5{n}", None),
    ],
)
def test_no_header_and_no_constant_or_coordinate_as_the_id(read, line, track):
    with pytest.warns(ge.GeoEventWarning, match="no header"):
        feed = read(*(line.format(time=EIGHT + n, id=id, n=n) for n, id in enumerate("aba")))
    assert track_field(feed) == track


def test_an_id_that_first_changes_far_down_is_no_constant(read):
    with pytest.warns(ge.GeoEventWarning, match="'field_0'.* is taken"):
        read(*(f"T{n // 400},{EIGHT + n},110.501,50.501" for n in range(500)))


@pytest.mark.parametrize(
    ("names", "cells", "position"),
    [
        ("lat,lon", "N5030.0000,E01030.0000", (10.5, 50.5)),
        ("lat,lon", "5030.0000S,01030.0000W", (-10.5, -50.5)),
        ("lat,lon", "5030.0 N,130.0 E", (1.5, 50.5)),
        ("lat,lon", "503000N,0103000E", (10.5, 50.5)),
        ("lat,lon", "N50 30.000,E10°30", (10.5, 50.5)),
        ("lat,lon", "50.5N,130.5E", (130.5, 50.5)),
        ("lat,N/S,lon,E/W", "5030.0000,S,01030.0000,W", (-10.5, -50.5)),
        ("lat,lat_hemisphere,lon,lon_hemisphere", "50.5,S,10.5,E", (10.5, -50.5)),
        ("LATITUDE N/S,LONGITUDE E/W", "50.500000N,010.500000W", (-10.5, 50.5)),
        ("lat,lon,direction", "50.5,10.5,W", (10.5, 50.5)),
        ("position", '"N5030.0000,E01030.0000"', (10.5, 50.5)),
    ],
)
def test_degrees_and_minutes(read, names, cells, position):
    assert fixes(read(f"id,time,{names}", f"a,{ISO},{cells}")) == [("a", 0, *position)]


@pytest.mark.parametrize("cells", ["5030.0000,01030.0000", "N5090.0000,E01030.0000"])
def test_minutes_that_cannot_be_read(read, cells):
    with pytest.raises(ge.GeoEventError, match=r"N, S, E or W|N5090"):
        read("id,time,lat,lon", f"a,{ISO},{cells}")


@pytest.mark.parametrize(
    "time",
    [
        "2024-05-23 10:00:00 Europe/Berlin",
        "2024-05-23T10:00:00[Europe/Berlin]",
        "2024-05-23T10:00:00+02:00[Europe/Berlin]",
        "5/23/2024 4:00 AM (America/New_York)",
        "2024-05-23 05:00:00.000 America/Argentina/Buenos_Aires",
        "2024-05-23 08:00:00 Etc/UTC",
    ],
)
def test_a_zones_name_after_the_time(read, time):
    lines = ["id,time,lon,lat", f"a,{time},10.5,50.5", "a,2024-05-23 17:00:00 Asia/Tokyo,10.5,50.5"]
    assert fixes(read(*lines)) == fixes(read(*lines, tz="America/Chicago")) == [A, A]


def test_a_zones_name_with_a_pattern_or_apart_from_the_date(read):
    pattern = "%d/%m/%Y %H:%M"
    assert fixes(
        read("id,time,lon,lat", "a,23/05/2024 10:00 Europe/Berlin,10.5,50.5", time_format=pattern)
    ) == [A]
    assert fixes(read("id,date,time,lon,lat", "a,2024-05-23,10:00:00 Europe/Berlin,10.5,50.5")) == [A]
    assert fixes(read("id,time,timezone,lon,lat", "a,2024-05-23 10:00:00,Europe/Berlin,10.5,50.5")) == [A]


def test_a_named_zone_when_the_clocks_go_back_and_one_that_is_unknown(read):
    feed = read("id,time", *(f"a,2018-10-28 {time} Europe/Berlin" for time in ("02:50", "02:10")))
    assert feed["time"].dt.strftime("%H:%M").tolist() == ["00:50", "01:10"]
    with pytest.raises(ge.GeoEventError, match="Europe/Berlim"):
        read("id,time", "a,2024-05-23 10:00 Europe/Berlim")


@pytest.mark.parametrize(
    "cells", [f"{EIGHT},{ISO}", f"{EIGHT}000,2024-05-23 08:00:00", f"2024-05-23 10:00:00,{ISO}", f",{ISO}"]
)
def test_two_columns_with_the_same_instant(read, cells):
    assert fixes(read("id,Timestamp,UTC,lon,lat", *[f"a,{cells},10.5,50.5"] * 2)) == [A, A]


def test_two_columns_with_different_instants(read):
    with pytest.raises(ge.GeoEventError, match="fit equally"):
        read("id,Timestamp,UTC", f"a,{EIGHT + 3600},{ISO}")


@pytest.mark.parametrize(("years", "rows"), [((2024, 2044, 2024), "line 3"), ((2004, 2004), "lines 2, 3")])
def test_a_device_clock_that_is_years_off(read, years, rows):
    lines = [
        "id,serverTime,fixTime",
        *(f"a,2024-05-23T08:00:0{n}Z,{year}-05-23T08:00:0{n}Z" for n, year in enumerate(years)),
    ]
    with pytest.warns(ge.GeoEventWarning, match=f"{rows} of.*received=.serverTime"):
        read(*lines)
    assert read(*lines, received="serverTime")["fixTime"].dt.year.tolist() == list(years)


def test_a_lone_time_that_is_years_off(read):
    with pytest.warns(ge.GeoEventWarning, match="line 3 of.*1980"):
        read("id,time", f"a,{ISO}", "a,1980-01-06T00:00:00Z", f"a,{ISO}")
    assert (
        len(read("id,time,created", *(f"a,{year}-05-23T08:00:00Z,{ISO}" for year in range(2010, 2025)))) == 15
    )


def with_ids(read, names, *ids):
    rows = (f"{','.join(cells)},{EIGHT + n}" for n, cells in enumerate(zip(*ids, strict=True)))
    return track_field(read(f"{names},time", *rows))


@pytest.mark.parametrize("plain", ["id", "callsign", "name", "trip_id"])
def test_a_usual_name_stands_against_a_run_together_one(read, plain):
    assert with_ids(read, f"{plain},vehicleno", "abab", "xyxy") == plain
    assert with_ids(read, f"{plain},trailerno", "abab", "1234") == plain
    with pytest.warns(ge.GeoEventWarning, match=f"'{plain}' is taken.*track_id='vehicleno'"):
        assert with_ids(read, f"{plain},vehicleno", "abab", "xxyy") == plain


@pytest.mark.parametrize("ids", ["1234", "qwer"])
def test_an_id_of_the_row_gives_way_to_a_run_together_name(read, ids):
    assert with_ids(read, "id,vehicleno", ids, "xyxy") == "vehicleno"


def test_ids_that_the_data_cannot_tell_apart(read):
    with pytest.raises(ge.GeoEventError, match="track_id='sensor_no' or track_id='id'"):
        with_ids(read, "id,sensor_no", "qwerasdfzxcv", "xy" * 6)
    with pytest.raises(ge.GeoEventError, match="track_id='busno' or track_id='trailerno'"):
        with_ids(read, "busno,trailerno", "abab", "xxyy")


def test_an_id_that_is_given_twice(read):
    assert with_ids(read, "position.deviceId,device.id", "abab", "abab") == "position.deviceId"


def test_a_name_for_each_fix(read):
    with pytest.warns(ge.GeoEventWarning, match="track_id='folder'"):
        with_ids(read, "Name,folder", "qwer", "xxyy")


@pytest.mark.parametrize(
    ("names", "time"),
    [
        ("time,tst", "time"),
        ("gps_time,tmstmp", "gps_time"),
        ("tst,created_at", "tst"),
        ("trip_start_timestamp,payment_time", "trip_start_timestamp"),
        ("start_time,trip_logged_timestamp", "start_time"),
        ("trip.start_time,other", "trip.start_time"),
    ],
)
def test_the_first_of_two_times_is_the_events(read, names, time):
    lines = (f"a,2024-05-23T08:00:0{n}Z,{EIGHT + 999 + n}" for n in range(2))
    assert ge.definition_of(read(f"id,{names}", *lines)).tags["TIME_START"] == time


def test_a_trips_start_stays_while_the_time_runs_on(read):
    feed = read("trip_id,start_time,vehicle_timestamp", *(f"a,{ISO},{EIGHT + n}" for n in range(2)))
    assert ge.definition_of(feed).tags["TIME_START"] == "vehicle_timestamp"


@pytest.mark.parametrize("padding", ["", "\0" * 9])
def test_a_columbus_logger(read, padding):
    lines = [
        "INDEX,TAG,DATE,TIME,LATITUDE N/S,LONGITUDE E/W",
        *(f"{n}{padding},{tag},090430,08000{n},50.500000N,010.500000W" for n, tag in enumerate("TTCT")),
    ]
    with pytest.raises(ge.GeoEventError, match=r"six digits.*time_format='yyMMdd HHmmss'"):
        read(*lines)
    feed = read(*lines, time_format="yyMMdd HHmmss")
    assert str(feed["received_time"][1]) == "2009-04-30 08:00:01+00:00"
    assert track_field(feed) is None and feed.geometry[0].coords[0] == (-10.5, 50.5)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("point", "50.5°, 10.5°"),
        ("latLng", "50.5°, 10.5°"),
        ("lonlat", "10.5°, 50.5°"),
        ("pos", "geo:50.5,10.5"),
    ],
)
def test_a_place_with_latitude_first(read, name, place):
    assert fixes(read(f"id,time,{name}", f'a,{ISO},"{place}"')) == [A]


def test_headings_in_angle_brackets_are_no_xml(read):
    assert fixes(read("<id>\t<time>\t<lon>\t<lat>", f"a\t{ISO}\t10.5\t50.5")) == [A]


def test_a_trips_start_gives_way_to_when_its_rows_were_fetched(read):
    feed = read("trip_id,start_date,start_time,retrieved_at", *[f"a,20240523,06:00:00,{ISO}"] * 2)
    assert ge.definition_of(feed).tags["TIME_START"] == "retrieved_at"


def test_an_id_beside_another_long_number_is_no_coordinate(read):
    with pytest.warns(ge.GeoEventWarning, match="'field_0'.*is taken as the track id"):
        feed = read(*(f"{4711001 + n % 2},{120500 + 70 * n},{ISO}" for n in range(4)))
    assert track_field(feed) == "field_0"
    with pytest.warns(ge.GeoEventWarning, match="'field_2'.*is taken as the track id"):
        read(*(f"{500000 + 9 * n},{5600000 + 70 * n},{'ab'[n % 2]},{ISO}" for n in range(4)))


def test_long_numbers_that_change_together_make_the_same_tracks(read):
    with pytest.warns(ge.GeoEventWarning, match="'field_0'.*is taken as the track id"):
        assert (
            track_field(read(*(f"{4711001 + n % 2},{920500 + n % 2},{ISO}" for n in range(4)))) == "field_0"
        )
