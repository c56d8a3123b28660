import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from shapely import Point

import geoevent_nb as ge
from tests.builders import values

DRIVERS = pd.DataFrame({"truck": [7, 8, 9], "driver": ["Ada", "Bo", "Cy"]})


def test_edits_and_queries():
    table = ge.FeatureTable(DRIVERS)
    changed = table.query("truck = 8").assign(driver=None)
    assert table.apply_edits(adds=[{"truck": 10}], updates=changed, deletes=table.query("driver = 'Cy'")) == [
        4
    ]
    rows = table.query()
    assert [values(rows[name]) for name in rows] == [[1, 2, 4], [7, 8, 10], ["Ada", None, None]]
    assert rows.dtypes.equals(ge.FeatureTable(DRIVERS).query("truck < 0").dtypes)


def test_the_table_shares_nothing_with_the_frames_that_go_in_and_out():
    given = DRIVERS.copy()
    table = ge.FeatureTable(given)
    for frame in (given, table.query()):
        frame.loc[0, ["truck", "driver"]] = [0, "changed"]
    assert table.query().iloc[0].tolist() == [1, 7, "Ada"]


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"deletes": [1, 99]}, "no row with OBJECTID 99"),
        ({"deletes": "truck = 7"}, "list of object ids"),
        ({"updates": [{"driver": "Di"}]}, "needs its 'OBJECTID'"),
        ({"updates": [{"OBJECTID": 1, "drivr": "Di"}]}, "Did you mean 'driver'"),
        ({"updates": [{"OBJECTID": 1, "truck": "seven"}]}, "'truck' is a Long"),
    ],
)
def test_a_bad_edit_keeps_none_of_the_others(edits, message):
    table = ge.FeatureTable(DRIVERS)
    with pytest.raises(ValueError, match=message):
        table.apply_edits(adds=[{"truck": 10}], **edits)
    assert table.query().truck.tolist() == [7, 8, 9]


def test_a_blank_table_takes_the_fields_and_crs_of_its_first_rows():
    table = ge.FeatureTable()
    assert table.query("to_delete = 1").empty
    sites = gpd.GeoDataFrame({"name": ["a"]}, geometry=[Point(1, 0)], crs=4326)
    table.apply_edits(adds=sites)
    table.apply_edits(adds=sites.to_crs(3857))
    assert table.query().geometry.x.round(9).tolist() == [1, 1]


def test_an_index_is_a_column_and_a_category_takes_new_values():
    table = ge.FeatureTable(DRIVERS.astype({"driver": "category"}).set_index("truck"))
    table.apply_edits(adds=[{"truck": 1, "driver": "Di"}])
    assert table.query("truck < 8").driver.tolist() == ["Ada", "Di"]


def test_object_ids_must_differ():
    with pytest.raises(ValueError, match="different whole number"):
        ge.FeatureTable(DRIVERS.assign(objectid=1))


def test_poll_features_will_not_pretend_to_delete_from_a_frame():
    assert ge.poll_features(DRIVERS, "truck > 8").driver.tolist() == ["Cy"]
    with pytest.raises(ValueError, match="Make a FeatureTable"):
        ge.poll_features(DRIVERS, delete=True)


def test_geoevents_csv_with_types_on_line_2(tmp_path):
    path = tmp_path / "crew.csv"
    lines = [
        "Badge,Years,Big,Pay,Active,Hired,Home",
        "String,Short,Long,Double,Boolean,Date,Geometry",
        '007,4,9007199254740993,12,TRUE,2024-05-01T08:00:00Z,"{""x"":1,""y"":2}"',
        "NA,,,,,,",
    ]
    path.write_text("\n".join(lines))
    rows = ge.FeatureTable(path).query()
    assert rows.dtypes[2:6].tolist() == ["Int16", "Int64", "float64", "boolean"]
    hired = pd.Timestamp("2024-05-01T08:00Z")
    assert rows.iloc[0].tolist() == [1, "007", 4, 9007199254740993, 12, True, hired, Point(1, 2)]
    assert values(rows.iloc[1]) == [2, "NA", *[None] * 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\nString,Intger,Long\nx,1,2\n", "Did you mean 'Integer'"),
        ("a,b\nString,Integer\nx,1\ny,1.5\n", "line 4 of t.csv has '1.5'"),
        ("a,b\nString,Short\nx,40000\n", "'b' is declared as Short"),
    ],
)
def test_a_type_or_a_value_that_is_wrong_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        ge.FeatureTable(tmp_path / "t.csv")


def test_a_query_can_hide_rows_that_have_expired():
    table = ge.FeatureTable(pd.DataFrame({"expires": pd.to_datetime(["1970-01-01", "2200-01-01"], utc=True)}))
    assert table.query("expires > CURRENT_TIMESTAMP").OBJECTID.tolist() == [2]


@pytest.mark.parametrize("key", ["OBJECTID", "fid", "truck_no"])
def test_a_geopackages_primary_key_is_a_column(tmp_path, key):
    rows = pd.DataFrame({key: [2, 3], "driver": ["a", "b"]})
    pyogrio.write_dataframe(rows, path := tmp_path / "drivers.gpkg", layer_options={"FID": key})
    trucks = ge.as_feed(pd.DataFrame({"truck": [2, 3]}), every="1s")
    enricher = ge.FieldEnricher(ge.FeatureTable(path), key, "truck", "driver")
    assert enricher.process_batch(trucks)["driver"].tolist() == ["a", "b"]
