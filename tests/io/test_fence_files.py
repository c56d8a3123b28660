import json

import geopandas as gpd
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
