import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import Point

import geoevent_nb as ge
from tests.builders import feed, values
from tests.conformance import conformance

TABLE = pd.DataFrame({"key": ["1", "03", "4"], "n": [5, 6, 7], "label": ["x", None, "z"]})

test_conformance = conformance(
    st.sampled_from(
        [
            ge.FileEnricher(TABLE, "key", "TRACK_ID", "label", definition="Labelled") | ge.Input(),
            ge.FileEnricher(TABLE, "key", "n", "n", target="existing"),
        ]
    ),
    examples=4,
)


def test_geoevents_csv_gives_its_declared_types(tmp_path):
    path = tmp_path / "crew.csv"
    path.write_text("Badge,Years,Active\nString,Integer,Boolean\n007,4,TRUE\n7,,false\n")
    run = ge.replay(ge.FileEnricher(path, "Badge", "id", "Years,Active"), feed(id=["007", "7", "8"]))
    assert (values(run.output.Years), values(run.output.Active)) == ([4, None, None], [True, False, None])
    assert ge.definition_of(run.output).fields["Years"] == "Integer"
    assert "no row with Badge = 8" in run.explain(2)


def test_a_file_of_coordinates_gives_events_a_place(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("sensor,lon,lat\ns1,10.5,50.5\n")
    out = ge.FileEnricher(path, "sensor", "id", "geometry").process_batch(feed(id=["s1"]))
    assert (out.geometry[0], out.crs.to_epsg()) == (Point(10.5, 50.5), 4326)


def test_a_misspelled_field_is_refused_at_once():
    with pytest.raises(ValueError, match=r"FileEnricher: .*Did you mean 'label'"):
        ge.FileEnricher(TABLE, "key", "id", "lable")
