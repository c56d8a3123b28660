"""Other people's real files give the answers listed beside them."""

import json
import warnings
from pathlib import Path

import pandas as pd
import pytest
import shapely

import geoevent_nb as ge

FILES = Path(__file__).resolve().parents[3] / "shared" / "files"
ANSWERS = json.loads((FILES / "tracks.json").read_text(encoding="utf-8"))
OPTIONS = {"ais_dma_20180208.csv": {"time_format": "%d/%m/%Y %H:%M:%S"}}


def column(name):
    return name if isinstance(name, str) else f"field_{name}"


def test_every_track_file_has_an_answer():
    assert {path.name for path in (FILES / "tracks").iterdir()} == set(ANSWERS)


@pytest.mark.parametrize("name", ANSWERS)
def test_track_file(name):
    answer = ANSWERS[name]
    feed = ge.read_feed(FILES / "tracks" / name, **OPTIONS.get(name, {}))
    tags = ge.definition_of(feed).tags
    assert len(feed) == answer["rows"]
    assert tags["TRACK_ID"] == column(answer["track_id_column"])
    assert tags["TIME_START"] == column(answer["time_column"])
    assert feed[tags["TRACK_ID"]].nunique() == answer["tracks"]
    assert feed["received_time"].iloc[0] == pd.Timestamp(answer["first_utc"])
    assert feed["received_time"].iloc[-1] == pd.Timestamp(answer["last_utc"])
    assert feed.total_bounds.tolist() == pytest.approx(answer["bbox"], abs=1e-9)
    assert feed.geometry.isna().sum() == answer["rows_without_position"]


def test_a_date_that_fits_either_order_asks_for_the_format():
    with pytest.raises(ge.GeoEventError, match=r"08/02/2018.*time_format"):
        ge.read_feed(FILES / "tracks" / "ais_dma_20180208.csv")


def test_the_simulator_file_names_its_definition():
    assert ge.definition_of(ge.read_feed(FILES / "tracks" / "geoevent_sim_faa.csv")).name == "FAA-Stream"


def fences(name):
    return ge.read_geofences(FILES / "fences" / name)


def test_kml_states_are_named_and_repaired():
    with pytest.warns(ge.GeoEventWarning, match="3 invalid"):
        states = fences("us_states.kml").frame
    assert len(states) == states["name"].nunique() == 50
    assert states.loc[states.contains(shapely.Point(-86.8, 33.5)), "name"].tolist() == ["AL"]
    assert states.is_valid.all()


def test_a_fence_across_the_antimeridian_keeps_its_hole():
    points = pd.DataFrame({"lon": [172, 180, 180, 0], "lat": [50, 42, 50, 50]})
    tagger = ge.GeoTagger(fences("antimeridian_with_hole.geojson"))
    tags = tagger.process_batch(ge.as_feed(points, every="1s"))["geotags"]
    assert tags.notna().tolist() == [True, True, False, False]


def test_a_zipped_shapefile_is_named_by_its_one_name_column():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*repaired")
        port = fences("sydney_port_visit.zip").frame
    assert port["name"].tolist() == port["limit_name"].tolist()
    assert len(port) == 1


def test_esri_json_keeps_its_datum():
    area = fences("esri_study_area_wkid4301.json").frame
    assert (len(area), area.crs.to_epsg()) == (1, 4301)


def test_fences_without_attributes_are_numbered():
    assert fences("overlapping_no_names.geojson").frame["name"].tolist() == ["1", "2", "3", "4"]
