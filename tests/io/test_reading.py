import bz2
import gzip
import json
import lzma
import sys
import tarfile
import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import geoevent_nb as ge
from tests.builders import values

CLEAN = "id,time,lon,lat,speed\n007,2024-05-13T08:00:00Z,10.5,50.5,1.5\nB,2024-05-13T13:00:05Z,11.25,50.75,\n"
ROWS = [
    {"id": "007", "time": "2024-05-13T08:00:00Z", "lon": 10.5, "lat": 50.5, "speed": 1.5},
    {"id": "B", "time": "2024-05-13T13:00:05Z", "lon": 11.25, "lat": 50.75, "speed": None},
]
PLAIN = [{field: row[field] for field in ("id", "time", "speed")} for row in ROWS]
POINTS = gpd.GeoDataFrame(PLAIN, geometry=shapely.points([10.5, 11.25], [50.5, 50.75]), crs=4326)


def read(tmp_path, text, name="fixes.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return ge.read_feed(tmp_path / name, **options)


def assert_is_the_feed(feed):
    events = list(ge.events(feed))
    assert [event.track_id for event in events] == ["007", "B"]
    assert [event.received_time for event in events] == [pd.Timestamp(row["time"]) for row in ROWS]
    assert shapely.get_coordinates(feed.to_crs(4326).geometry).round(6).tolist() == [
        [10.5, 50.5],
        [11.25, 50.75],
    ]
    assert isinstance(feed.index, pd.RangeIndex)


def with_times(first, second):
    return CLEAN.replace("2024-05-13T08:00:00Z", first).replace("2024-05-13T13:00:05Z", second)


TEXTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", "|"),
    "decimal_commas.csv": CLEAN.replace(",", ";").replace(".", ","),
    "excel.csv": "\ufeffsep=,\r\n" + CLEAN.replace("\n", "\r\n"),
    "mixed_line_ends.csv": CLEAN.replace("\n", "\r", 1),
    "titled.csv": "Fleet report\n# exported today\n\n" + CLEAN.replace("1.5\n", "1.5\n\n,,,,\n"),
    "capitals.csv": CLEAN.replace("id,time,lon,lat", "Vehicle ID,TIMESTAMP,Longitude,LATITUDE"),
    "row_numbers.csv": CLEAN.replace("id,", "id,vehicle_id,").replace("007", "1,007").replace("B,", "2,B,"),
    "offsets.csv": with_times("2024-05-13T10:00:00+02:00", "2024-05-13 08:00:05-05:00"),
    "seconds.csv": with_times("1715587200", "1715605205"),
    "milliseconds.csv": with_times("1715587200000", "1715605205000"),
    "twelve_hours.csv": with_times("5/13/2024 8:00:00 AM", "5/13/2024 1:00:05 PM"),
    "day_first.csv": with_times("13.05.2024 08:00:00", "13.05.2024 13:00:05"),
    "apart.csv": with_times("2024-05-13,08:00:00", "2024-05-13,13:00:05").replace("time", "date,time"),
    "wkt.csv": POINTS.to_csv(index=False),
    "simulator.csv": 'GPS,007,5/13/2024 8:00:00 AM,"10.5,50.5,3"\nGPS,B,5/13/2024 1:00:05 PM,"11.25,50.75,4"\n',
    "array.json": json.dumps(ROWS),
    "lines.ndjson": "".join(json.dumps(row) + "\n" for row in ROWS),
    "nested.json": json.dumps(
        {
            "data": [
                own | {"position": {"lon": row["lon"], "lat": row["lat"]}}
                for own, row in zip(PLAIN, ROWS, strict=True)
            ]
        }
    ),
    "points.geojson": POINTS.to_json(drop_id=True),
    "esri.json": json.dumps(
        {
            "spatialReference": {"wkid": 4326},
            "features": [
                {"attributes": own, "geometry": {"x": row["lon"], "y": row["lat"]}}
                for own, row in zip(PLAIN, ROWS, strict=True)
            ],
        }
    ),
    "tracks.gpx": '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'.format(
        "".join(
            '<trk><name>{id}</name><trkseg><trkpt lat="{lat}" lon="{lon}">'
            "<time>{time}</time></trkpt></trkseg></trk>".format(**row)
            for row in ROWS
        )
    ),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.json.xz": lzma.compress(json.dumps(ROWS).encode()),
    "packed.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_way_to_write_one_feed(tmp_path, name):
    assert_is_the_feed(read(tmp_path, TEXTS[name], name))


@pytest.mark.parametrize("name", ["a.gpkg", "a.gdb", "a.fgb", "a.shp.zip", "a.parquet", "a.xlsx"])
def test_files_from_other_programs(tmp_path, name):
    path, projected = tmp_path / name, POINTS.to_crs(25832)
    if name == "a.xlsx":
        pd.DataFrame(ROWS).assign(
            time=lambda rows: pd.to_datetime(rows["time"]).dt.tz_localize(None)
        ).to_excel(path, startrow=2, index=False)
    elif name == "a.parquet":
        projected.to_parquet(path)
    else:
        projected.to_file(path, driver={"a.gdb": "OpenFileGDB", "a.shp.zip": "ESRI Shapefile"}.get(name))
    assert_is_the_feed(ge.read_feed(path))


def test_a_list_a_folder_a_pattern_and_an_archive(tmp_path):
    header, *lines = CLEAN.splitlines(keepends=True)
    (folder := tmp_path / "days").mkdir()
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        for number, line in enumerate(reversed(lines)):
            (folder / f"day{number}.csv").write_text(header + line)
            archive.write(folder / f"day{number}.csv", f"day{number}.csv")
    for paths in (sorted(folder.iterdir()), folder, str(folder / "day*.csv"), tmp_path / "days.zip"):
        assert_is_the_feed(ge.read_feed(paths))


def test_a_line_with_times(tmp_path):
    line = {"type": "LineString", "coordinates": [[10.5, 50.5], [11.25, 50.75]]}
    feature = {
        "type": "Feature",
        "geometry": line,
        "properties": {"name": "Bus", "times": [row["time"] for row in ROWS]},
    }
    feed = read(tmp_path, json.dumps(feature), "bus.geojson")
    assert feed.geometry.x.tolist() == [10.5, 11.25] and feed["received_time"][1] == pd.Timestamp(
        ROWS[1]["time"]
    )


def test_a_spatially_enabled_frame_and_trajectories():
    shapes = [{"x": row["lon"], "y": row["lat"], "spatialReference": {"wkid": 4326}} for row in ROWS]
    assert_is_the_feed(ge.as_feed(pd.DataFrame(PLAIN).assign(SHAPE=shapes)))

    class Trajectories:
        """The two methods of MovingPandas' collection that are used. Its points have naive times as their index."""

        def to_point_gdf(self):
            return POINTS.drop(columns="time").set_index(
                pd.to_datetime(POINTS["time"]).dt.tz_localize(None).rename("t")
            )

        def get_traj_id_col(self):
            return "id"

    assert_is_the_feed(ge.as_feed(Trajectories()))


def test_local_time_across_a_clock_change(tmp_path):
    text = "id,time\n" + "".join(f"a,2018-10-28 {time}\n" for time in ("01:50", "02:50", "02:10", "03:10"))
    clock = read(tmp_path, text, tz="Europe/Berlin")["received_time"]
    assert clock.dt.strftime("%H:%M").tolist() == ["23:50", "00:50", "01:10", "02:10"]


def test_what_was_recognised(tmp_path):
    definition = ge.definition_of(read(tmp_path, TEXTS["day_first.csv"]))
    assert definition.name == "fixes" and definition.tags["TRACK_ID"] == "id"
    found = definition.recognised
    assert (found["x"], found["y"], found["time"], found["crs"]) == ("lon", "lat", "time", "EPSG:4326")
    assert found["time_format"] == "day first"


@pytest.mark.parametrize(
    ("text", "cause", "option"),
    [
        (with_times("05/06/2024 08:00", "05/06/2024 09:00"), "time_format", {"time_format": "day first"}),
        ("id,time,x,y\na,2024-05-13 08:00,500000,5600000\n", "crs=", {"crs": 25832}),
        (CLEAN.replace("B", "Zoë").encode("cp1252"), "encoding=", {"encoding": "cp1252"}),
        ("id,lon,lat\na,10.5,50.5\n", "every", {"every": "1s"}),
        ("truck_id,van_id,time\na,b,2024-05-13 08:00\n", "'truck_id'.*'van_id'", {"track_id": "van_id"}),
    ],
)
def test_an_ambiguous_file_names_the_argument_that_settles_it(tmp_path, text, cause, option):
    with pytest.raises(ge.GeoEventError, match=cause):
        read(tmp_path, text)
    assert len(read(tmp_path, text, **option))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.json", json.dumps(ROWS)[:-9], "a.json"),
        ("a.csv", "<!DOCTYPE html><html>Sign in</html>", "web page"),
        ("a.json", '[{"a":' + "[" * 5000 + "]" * 5000 + "}]", "nest"),
        ("a.parquet", "not parquet", "cannot be read"),
        ("a.pkl", "never opened", "Parquet"),
    ],
)
def test_a_bad_file(tmp_path, name, text, message):
    with pytest.raises(ge.GeoEventError, match=message):
        read(tmp_path, text, name)


def test_an_archive_that_unpacks_too_far(tmp_path, monkeypatch):
    monkeypatch.setattr("geoevent_nb.io.formats.table.UNPACK_FLOOR", 1000)
    with pytest.raises(ge.GeoEventError, match="unpack it yourself"):
        read(tmp_path, gzip.compress(b"0" * 10**6), "a.csv.gz")


def test_a_row_that_is_left_out_is_counted_with_its_line(tmp_path):
    with pytest.warns(ge.GeoEventWarning, match=r"1 .*line 4"):
        assert_is_the_feed(read(tmp_path, CLEAN + "Total,,,,1.5\n"))


def test_the_sample_data():
    ships = ge.datasets.harbor()
    assert (len(ships), ships["MMSI"].nunique(), len(ge.datasets.counties())) == (7715, 227, 15)
    assert "ETA" not in ships and not ships["VesselType"].isin([36, 37]).any()
    assert values(ge.datasets.campus_fences().frame["name"]) == ["Hippo", "Campus"]


@pytest.mark.parametrize(("name", "mode"), [("a.tar", "w"), ("a.tar.gz", "w:gz"), ("a.tgz", "w:gz")])
def test_a_tar_archive(tmp_path, name, mode):
    with tarfile.open(tmp_path / name, mode) as archive:
        for member, text in (("fixes.csv", CLEAN), ("other.csv", CLEAN.replace("007", "9"))):
            (tmp_path / member).write_text(text)
            archive.add(tmp_path / member, f"export/{member}")
    assert len(ge.read_feed(tmp_path / name)) == 4
    assert_is_the_feed(ge.read_feed(tmp_path / name, layer="fixes"))


def test_a_comma_that_can_mark_decimals_or_thousands(tmp_path):
    text = 'id,time,load\na,2024-05-13 08:00,"1,234"\n'
    with pytest.warns(ge.GeoEventWarning, match="decimal="):
        assert values(read(tmp_path, text)["load"]) == ["1,234"]
    assert [read(tmp_path, text, decimal=sign)["load"][0] for sign in ",."] == [1.234, 1234]


def test_excel_days(tmp_path):
    text = with_times("45425.333333333", "45425.541724537")
    with pytest.raises(ge.GeoEventError, match="Excel days"):
        read(tmp_path, text)
    assert_is_the_feed(read(tmp_path, text, time_format="Excel days"))
    local = read(tmp_path, text, time_format="Excel days", tz="Europe/Berlin")
    assert local["time"][0] == pd.Timestamp("2024-05-13T06:00Z")


def test_padding_is_trimmed_except_in_our_own_files(tmp_path):
    ids = ["b", "b ", " b", "7 ", "", None, "a\r\nb", "a\rb", "a\nb", 'x, "y"']
    feed = ge.as_feed(pd.DataFrame({"id": ids}), every=1)
    for rows in (slice(6), slice(None)):  # In the second, rows are not lines.
        ge.write_feed(feed[rows], tmp_path / "own.csv")
        assert values(ge.read_feed(tmp_path / "own.csv")["id"]) == ids[rows]
    assert_is_the_feed(read(tmp_path, "\ufeff" + CLEAN.replace("007", '"007  "').replace("\n", " \r\n")))


@pytest.mark.parametrize("name", ["clean.csv", "lines.ndjson"])
@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r")])
def test_other_encodings_and_line_ends_across_blocks(tmp_path, monkeypatch, name, encoding, end):
    monkeypatch.setattr("geoevent_nb.io.formats.table._BLOCK", 40)
    text = TEXTS[name].replace("speed", "durée").replace("\n", end)
    assert_is_the_feed(feed := read(tmp_path, text.encode(encoding), name, encoding=encoding))
    assert values(feed["durée"]) == [1.5, None]


def test_a_quiet_day_among_others(tmp_path):
    (tmp_path / "1.ndjson").write_text("")
    (tmp_path / "2.ndjson").write_text(TEXTS["lines.ndjson"])
    assert_is_the_feed(ge.read_feed(tmp_path))


@pytest.mark.parametrize("last", [2, 900])
def test_two_stray_quotes_do_not_swallow_the_rows_between_them(tmp_path, last):
    notes = {1: '"big', last: 'pipe 6"'}
    rows = "".join(f"a,{1716451200 + n},{notes.get(n, 'ok')},5\n" for n in range(1000))
    with pytest.raises(ge.GeoEventError, match=f"line 3 of .* line {last + 2}"):
        read(tmp_path, "id,time,note,speed\n" + rows)
    assert len(read(tmp_path, "id,time,note,speed\n" + rows.replace('"', ""))) == 1000


def test_a_value_of_several_lines(tmp_path):
    address = "1, Main Street, Flat 2\nSpringfield, 12345, USA"
    assert values(read(tmp_path, f'id,time,address,n\na,2024-05-13 08:00,"{address}",5\n')["address"]) == [
        address
    ]


def test_a_header_with_empty_cells_at_its_end(tmp_path):
    for rest in ("", ",,,", ",1,2,3"):
        feed = read(tmp_path, f"time,id,longitude,latitude,,,\n2024-05-13 08:00,a,10.5,50.5{rest}\n")
        assert list(feed)[:4] == ["time", "id", "longitude", "latitude"]


@pytest.mark.parametrize(
    "pairs",
    ["id: 123, time: 2024-05-13 08:00:00, lat: 50.5, lon: 10.5, course: 3.0", "id=7 lat=50.5 lon=10.5"],
)
def test_a_servers_log_is_no_table(tmp_path, pairs):
    lines = [
        "2024-05-13 08:00:00  INFO: [T1] connected",
        "2024-05-13 08:00:00  INFO: [T1: gps103 < 10.0.0.1] 6869",
    ]
    with pytest.raises(ge.GeoEventError, match="not a table"):
        read(tmp_path, "\n".join([*lines, f"2024-05-13 08:00:01  INFO: [T1] {pairs}"] * 3), "server.log")


def test_an_archive_of_too_many_members_is_refused_unopened(tmp_path, monkeypatch):
    monkeypatch.setattr("geoevent_nb.io.files.paths.MAX_ARCHIVE_MEMBERS", 2)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "abc":
            archive.writestr(f"{name}.csv", CLEAN)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ge.GeoEventError, match="over 2 files"):
        ge.read_feed(tmp_path / "a.zip")


def test_a_parquet_geometry_column_keeps_its_own_crs():
    path = Path(__file__).with_name("native_geometry.parquet")
    if int(pa.__version__.partition(".")[0]) < 21:  # It does not know the type.
        with pytest.raises(ge.GeoEventError, match="upgrade pyarrow to 21"):
            ge.read_feed(path, every="1s")
    else:
        feed = ge.read_feed(path, every="1s")
        assert feed.crs.to_epsg() == 4267 and feed.geometry[0] == shapely.Point(-100, 40)


def test_a_notebooks_cell_is_told_what_was_chosen_and_why(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    feed = read(tmp_path, CLEAN, time="time")
    assert capsys.readouterr().out == ""
    monkeypatch.setitem(globals(), "__name__", "__main__")
    read(tmp_path, CLEAN, time="time")
    assert capsys.readouterr().out.splitlines() == [
        "location  lon, lat (by its name)",
        "track id  id (by its name)",
        "time      time (an option names it)",
    ]
    assert ge.profile(feed).reading.loc["time", "why"] == "an option names it"


@pytest.mark.parametrize(
    "odd", ["POINT (1  2)", "POINT(1 2)", "POINT Z (1 2 3)", "POINT (1 2 3)", "POINT EMPTY", None]
)
def test_one_point_that_is_written_otherwise(tmp_path, odd):
    cells = ["POINT (10.5 -50.25)", odd, "POINT (1e1 5)"]
    feed = read(tmp_path, pd.DataFrame({"id": "a", "wkt": cells}).to_csv(index=False), every="1s")
    assert shapely.to_wkt(feed.geometry.array).tolist() == shapely.to_wkt(shapely.from_wkt(cells)).tolist()


def test_a_separator_at_the_end_of_each_line_hides_no_heading_and_drops_no_row(tmp_path):
    text = CLEAN.replace("\n", ",\n").replace("B,", "#8,")
    with pytest.warns(ge.GeoEventWarning, match=r"line 4.*repeated headings"):
        assert values(read(tmp_path, text * 2)["id"]) == ["007", "007", "#8", "#8"]
