"""FeatureLayer against Koop, a FeatureServer that we did not write."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.builders import at, feed, values
from tests.koop import Koop, needs_koop

pytestmark = needs_koop

DEPOTS = gpd.GeoDataFrame(
    {
        "code": ["north", "O'Hare", "Zürich", "50% off", "a,b (c)"],
        "bays": [1, 2, 3, 4, 5],
        "fee": [1.5, None, 2.0, 0.25, 9.0],
        "opened": [at(day * 86_400) for day in range(5)],
    },
    geometry=shapely.points(range(10, 15), [50] * 5),
    crs=4326,
)


@pytest.fixture(scope="module")
def koop(tmp_path_factory):
    with Koop(tmp_path_factory.mktemp("koop")) as server:
        yield server


@pytest.fixture(scope="module")
def depots(koop):
    return ge.FeatureLayer(koop.publish("depots", DEPOTS, maxRecordCount=2))


def test_a_paged_layer_comes_back_as_it_was_published(depots):
    rows = depots.query()
    assert rows.crs == DEPOTS.crs
    for name in DEPOTS:
        assert values(rows[name]) == values(DEPOTS[name])


def test_the_server_evaluates_where(depots):
    assert depots.query("bays > 1 AND fee IS NOT NULL").bays.tolist() == [3, 4, 5]
    assert depots.query("bays > 9").dtypes.equals(depots.query().dtypes)
    with pytest.raises(ge.GeoEventError, match=r"400.*where"):
        depots.query("bays IN (")


def test_polygons_keep_their_holes(koop):
    yard = shapely.box(0, 0, 4, 4) - shapely.box(1, 1, 2, 2)
    shapes = [yard, yard | shapely.box(8, 8, 9, 9)]
    layer = ge.FeatureLayer(koop.publish("yards", gpd.GeoDataFrame({"n": [1, 2]}, geometry=shapes)))
    assert shapely.equals(layer.query().geometry, shapes).all()


def test_enrichment_with_awkward_keys(depots):
    enricher = ge.FieldEnricher(depots, "code", "id", "bays,opened,geometry")
    out = enricher.process_batch(feed(id=[*DEPOTS.code, "x') OR ('1'='1", "south"]))
    assert values(out.bays) == [1, 2, 3, 4, 5, None, None]
    assert (out.opened[1], out.geometry[1]) == (at(86_400), shapely.Point(11, 50))


def test_an_unknown_field_is_caught_though_koop_would_find_no_rows(depots):
    with pytest.raises(ValueError, match="Did you mean 'code'"):
        ge.FieldEnricher(depots, "cod", "id", "bays").process_batch(feed(id=["north"]))


def test_2000_cold_keys_of_a_table_take_under_10_requests(koop):
    table = pd.DataFrame({"truck": range(2000), "driver": [f"d{n}" for n in range(2000)]})
    enricher = ge.FieldEnricher(koop.publish("drivers", table), "truck", "id", "driver")
    assert enricher.process_batch(feed(id=range(2000))).driver.tolist() == table.driver.tolist()
    assert enricher.stats.misses == 2000
    assert enricher.stats.requests < 10
