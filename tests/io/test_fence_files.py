import json
import re
import zipfile

import geopandas as gpd
import pandas as pd
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import IN, track
from tests.builders import values

YARDS = gpd.GeoDataFrame(
    {"Name": ["F", "G"]}, geometry=[shapely.box(10, 50, 11, 51), shapely.box(11, 50, 12, 51)], crs=4326
)


def tags(fences):
    return values(
        ge.replay(ge.GeoTagger(fences, include_category=True), track(IN, 11.5, 13)).output["geotags"]
    )


def as_esri(path):
    features = [
        {"attributes": {"Name": name}, "geometry": {"rings": [list(shape.exterior.coords)[::-1]]}}
        for name, shape in YARDS.values
    ]
    path.write_text(json.dumps({"spatialReference": {"wkid": 4326}, "features": features}))


WRITERS = {
    "geojson": YARDS.to_file,
    "kml": lambda path: YARDS.set_geometry(YARDS.force_3d(5)).to_file(path, driver="KML"),
    "shp": YARDS.to_crs(25832).to_file,
    "gpkg": YARDS.to_crs(3857).to_file,
    "csv": lambda path: YARDS.to_csv(path, sep=";", index=False),
    "json": as_esri,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_fences(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"yards.{suffix}")
    assert tags(ge.read_geofences(path)) == ["yards/F", "yards/G", None]


def test_a_layer():
    assert tags(ge.read_geofences(ge.FeatureTable(YARDS), category="L")) == ["L/F", "L/G", None]


def test_rows_that_share_a_name_are_one_fence_and_nameless_ones_are_numbered(tmp_path):
    YARDS.assign(Name="F").to_file(tmp_path / "one.geojson")
    YARDS[["geometry"]].to_file(tmp_path / "two.geojson")
    assert len(ge.read_geofences(tmp_path / "one.geojson")) == 1
    assert tags(ge.read_geofences(tmp_path / "two.geojson")) == ["two/1", "two/2", None]


def test_an_invalid_polygon_is_repaired(tmp_path):
    (path := tmp_path / "tie.csv").write_text(
        'name,wkt\nTie,"POLYGON ((10 50, 13 51, 13 50, 10 51, 10 50))"\n'
    )
    with pytest.warns(ge.GeoEventWarning, match="repaired 1"):
        assert tags(ge.read_geofences(path))[0] == "tie/Tie"


def test_metres_with_no_crs(tmp_path):
    YARDS.to_crs(25832).to_csv(path := tmp_path / "yards.csv", index=False)
    with pytest.raises(ge.GeoEventError, match="crs="):
        ge.read_geofences(path)
    assert tags(ge.read_geofences(path, crs=25832)) == ["yards/F", "yards/G", None]


def reach(fences, row=0):
    """The metres from (10.5, 50.5) to the nearest and the farthest corner of a fence."""
    corners = shapely.get_coordinates(fences.frame.geometry[row])
    metres = pyproj.Geod(ellps="WGS84").inv(*corners.T, [10.5] * len(corners), [50.5] * len(corners))[2]
    return round(min(metres)), round(max(metres))


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.csv", "name,latitude,longitude,radius\nHome,50.5,10.5,200\n", "radius"),
        ("a.csv", "name;lat;lon;Radius (km)\nHome;50,5;10,5;0,2\n", "Radius (km)"),
        ("a.csv", "name,wkt,geofenceRadius\nHome,POINT (10.5 50.5),200 m\n", "geofenceRadius"),
        ("a.json", '{"waypoints": [{"desc": "Home", "lat": 50.5, "lon": 10.5, "rad": 200}]}', "rad"),
        (
            "a.xml",
            '<zones><zone name="Home" radius="200"><centre lat="50.5" lon="10.5"/></zone></zones>',
            "radius",
        ),
    ],
)
def test_a_point_and_a_radius(tmp_path, name, text, column):
    (path := tmp_path / name).write_text(text)
    with pytest.warns(ge.GeoEventWarning, match=re.escape(f'radius="{column}"')):
        assert reach(ge.read_geofences(path)) == (0, 0)
    assert reach(ge.read_geofences(path, radius=False)) == (0, 0)
    circles = ge.read_geofences(path, radius=column)
    assert reach(circles) == (200, 200) and tags(circles) == ["a/Home", None, None]


def test_a_trackers_circle(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,name,area\n1,Home,"CIRCLE (50.5 10.5, 200)"\n')
    assert reach(ge.read_geofences(path)) == (200, 200)
    for circle, message in (
        ("CIRCLE((50.5 10.5) 2)", "latitude first"),
        ("CIRCLE(110.5 50.5, 2)", "first=False"),
    ):
        path.write_text(f'name,area\nHome,"{circle}"\n')
        with pytest.raises(ge.GeoEventError, match=message):
            ge.read_geofences(path)


def test_polygons_with_latitude_first(tmp_path):
    rows = [
        {"name": "G", "attributes": {}, "area": "POLYGON ((50 11, 51 11, 51 12, 50 12))"},
        {"name": "Home", "attributes": {}, "area": "CIRCLE (50.5 10.5, 200)"},
    ]
    (path := tmp_path / "a.json").write_text(json.dumps(rows))
    with pytest.warns(ge.GeoEventWarning, match="latitude first"):
        assert tags(ge.read_geofences(path)) == ["a/Home", "a/G", None]
    path.write_text(json.dumps(rows[:1]))
    assert tags(ge.read_geofences(path, latitude_first=True)) == [None, "a/G", None]


def test_a_radius_whose_unit_is_in_another_column(tmp_path):
    (tmp_path / "a.csv").write_text("name,lat,lon,radius,unit\na,0,10,0.2,km\nb,0,10,200,\n")
    in_km, in_metres = ge.read_geofences(tmp_path / "a.csv", radius="radius").frame.geometry
    assert in_km.equals(in_metres) and in_km.bounds[3] == pytest.approx(0.00181, abs=1e-5)


def test_traccars_polygons_and_lines_with_no_circle_among_them(tmp_path):
    line = {"calendarId": 0, "area": "LINESTRING (0 10, 0 11)"}
    rows = [
        {"name": "F", "calendarId": 0, "attributes": {}, "area": "POLYGON((50 10, 51 10, 51 11))"},
        {"name": "Usual", "attributes": {}, **line},
        {"name": "Wide", "attributes": {"polylineDistance": 100}, **line},
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows), encoding="utf-8")
    pd.DataFrame([row | {"attributes": json.dumps(row["attributes"])} for row in rows]).to_csv(
        tmp_path / "a.csv"
    )
    for name in ("a.json", "a.csv"):
        norths = ge.read_geofences(tmp_path / name).frame.bounds["maxy"]
        assert norths.tolist() == pytest.approx([51, 25 / 110_574, 100 / 110_574], rel=1e-3)


def test_a_beacon_among_circles(tmp_path):
    regions = [
        {"desc": desc, "lat": 50.5, "lon": 10.5, "rad": rad} for desc, rad in (("Home", 200), ("Key", -1))
    ]
    (tmp_path / "a.json").write_text(json.dumps({"waypoints": regions}), encoding="utf-8")
    with pytest.warns(ge.GeoEventWarning, match=r"Left out 1 row \(record 2.*beacon"):
        assert tags(ge.read_geofences(tmp_path / "a.json", radius="rad")) == ["a/Home", None, None]


@pytest.mark.parametrize(
    "name", [[{"text": "Park", "language": "en"}], [{"language": "en", "value": "Park"}], ["Park"]]
)
def test_a_name_in_a_list(tmp_path, name):
    feature = {
        "type": "Feature",
        "properties": {"name": name},
        "geometry": YARDS.geometry[0].__geo_interface__,
    }
    (tmp_path / "a.geojson").write_text(json.dumps(feature), encoding="utf-8")
    assert tags(ge.read_geofences(tmp_path / "a.geojson"))[0] == "a/Park"


def kml(name, extra=""):
    ring = "<LinearRing><coordinates>10,50 11,50 11,51 10,50</coordinates></LinearRing>"
    polygon = f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"
    placemark = f"<Placemark><name>{name}</name>{polygon}</Placemark>"
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{placemark if name else ""}{extra}</Document></kml>'


def test_a_ground_overlay_is_no_fence(tmp_path):
    box = "<LatLonBox><north>52</north><south>49</south><east>12</east><west>9</west></LatLonBox>"
    (tmp_path / "a.kml").write_text(
        kml("F", f"<GroundOverlay><name>Map</name>{box}</GroundOverlay>"), encoding="utf-8"
    )
    with pytest.warns(ge.GeoEventWarning, match="1 ground overlay"):
        assert values(ge.read_geofences(tmp_path / "a.kml").frame["name"]) == ["F"]


@pytest.mark.parametrize("own", ["F", ""])
def test_a_kmz_is_its_main_file_and_what_that_links(tmp_path, own):
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr(
            "doc.kml", kml(own, "<NetworkLink><Link><href>files/my%20yard.kml</href></Link></NetworkLink>")
        )
        archive.writestr("files/my yard.kml", kml("G"))
        archive.writestr("backup.kml", kml("Old"))
        archive.writestr("legend.csv", "a,b\n1,2\n")
    assert "".join(ge.read_geofences(tmp_path / "a.kmz").frame["name"]) == own + "G"


def test_the_waypoints_of_a_gpx_file(tmp_path):
    (path := tmp_path / "a.gpx").write_text(
        '<gpx><wpt lat="50.5" lon="10.5"><name>Home</name></wpt>'
        '<trk><name>Walk</name><trkseg><trkpt lat="50.5" lon="11.5"/></trkseg></trk></gpx>',
        encoding="utf-8",
    )
    with pytest.warns(ge.GeoEventWarning, match="without 1 point in 'tracks'"):
        assert tags(ge.read_geofences(path, radius=200)) == ["a/Home", None, None]
    assert tags(ge.read_geofences(path, radius=200, layer="tracks")) == [None, "a/Walk", None]


def test_edges_on_the_sphere(tmp_path):
    wide = gpd.GeoDataFrame({"name": ["F"]}, geometry=[shapely.box(-60, 40, 60, 50)], crs=4326)
    wide.to_parquet(path := tmp_path / "a.parquet")
    table = pq.read_table(path)
    geo = json.loads(table.schema.metadata[b"geo"])
    geo["columns"]["geometry"]["edges"] = "spherical"
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    (fence,) = ge.read_geofences(path).frame.geometry
    assert fence.bounds[3] == pytest.approx(67.2395, abs=1e-3) and not fence.covers(shapely.Point(0, 45))


def test_yaml_is_named(tmp_path):
    (tmp_path / "zones.yaml").write_text("zone:\n  - name: Home\n")
    with pytest.raises(ge.GeoEventError, match="Save it as JSON"):
        ge.read_geofences(tmp_path / "zones.yaml")
