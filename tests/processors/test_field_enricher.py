import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import Point

import geoevent_nb as ge
from tests.builders import at, feed, one_by_one, values
from tests.conformance import conformance

DRIVERS = pd.DataFrame({"truck": [7, 8], "driver": ["Ada", "Bo"], "years": [3, 12], "night": [True, False]})
SITES = gpd.GeoDataFrame({"sensor": ["s1"]}, geometry=[Point(10, 50)], crs=4326)
ROTA = ge.FeatureTable(
    pd.DataFrame(
        {
            "key": ["1", "1", "1", "2", "3", "03", "4"],
            "since": [None, at(6), at(30), at(9), None, None, None],
            "text": ["first", "second", "third", "late", "three", None, "four"],
            "n": [1, 2, 3, 4, 5, 6, 7],
        }
    ).assign(label=lambda rota: rota.text, rank=lambda rota: rota.n),
    valid_from="since",
)
STEADY = ROTA.query().drop_duplicates("key")


def enrichers(**fixed):
    return st.builds(
        ge.FieldEnricher,
        layer=st.sampled_from([ROTA, STEADY]),
        layer_field=st.just("key"),
        event_field=st.sampled_from(["TRACK_ID", "n"]),
        cache_refresh=st.sampled_from(["0s", "3s", "10s", "1h"]),
        max_records=st.sampled_from([0, 1, 2, 3, 1000, None]),
        evict=st.sampled_from(["oldest", "least_recent"]),
        **{option: st.just(value) for option, value in fixed.items()},
    )


test_conformance = conformance(
    enrichers(fields="label,rank") | enrichers(fields="text,n", target="existing"), examples=30
)


@pytest.fixture(params=["one by one", "as a batch"])
def send(request):
    if request.param == "as a batch":
        return lambda processor, events: processor.process_batch(events)
    return lambda processor, events: ge.to_feed(one_by_one(processor, events))


def numbers(**options):
    return ge.FieldEnricher(pd.DataFrame({"k": range(200), "v": range(200)}), "k", "id", "v", **options)


def test_the_101st_record_pushes_out_the_first(send):
    enricher = numbers(max_records=100)
    send(enricher, feed(id=[*range(1, 102), 2, 1], seconds=[0] * 103))
    assert (enricher.stats.misses, enricher.stats.hits, enricher.stats.evictions) == (102, 1, 2)
    assert enricher.cache.k.tolist() == [str(key) for key in [*range(3, 102), 1]]


@pytest.mark.parametrize(("max_records", "missed"), [(1000, [0, 3]), (0, [0, 1, 2, 3, 4])])
def test_a_record_is_reused_for_a_minute_from_its_fetch(max_records, missed):
    run = ge.replay(numbers(max_records=max_records), feed(id=5, seconds=[0, 30, 59, 60, 90]))
    assert np.flatnonzero(run.backlog("FieldEnricher").miss).tolist() == missed


@pytest.mark.parametrize(("evict", "kept"), [("oldest", ["2", "3"]), ("least_recent", ["1", "3"])])
def test_the_order_of_eviction(send, evict, kept):
    enricher = numbers(max_records=2, evict=evict)
    send(enricher, feed(id=[1, 2, 1, 3]))
    assert enricher.cache.k.tolist() == kept


def test_a_record_leaves_the_cache_when_its_time_is_up():
    enricher = numbers()
    enricher.process_batch(feed(id=[1, 2]))
    enricher.advance(at(60))
    assert enricher.cache.to_dict("records") == [
        {"k": "2", "v": 2, "fetched_at": at(1), "expires_at": at(61)}
    ]


def test_new_fields_keep_the_layers_types_and_take_tags_in_order(send):
    enricher = ge.FieldEnricher(
        DRIVERS, "truck", "TRACK_ID", "years, driver,night", tags=",DRIVER", definition="Crew"
    )
    out = send(enricher, feed(id=["7", "9", None, "07"]))
    assert values(out.driver) == ["Ada", None, None, None]
    assert (out.years.dtype, out.night.dtype) == ("Int64", "boolean")
    made = ge.definition_of(out)
    assert (made.name, made.managed, made.tags["DRIVER"]) == ("Crew", True, "driver")
    assert (enricher.stats.misses, len(enricher.cache)) == (3, 1)


def test_a_key_with_no_row_is_asked_for_every_time(send):
    enricher = numbers()
    send(enricher, feed(id=[999] * 3))
    assert (enricher.stats.misses, enricher.stats.hits) == (3, 0)


def test_events_with_no_geometry_are_given_one(send):
    out = send(ge.FieldEnricher(SITES, "sensor", "id", "geometry"), feed(id=["s1", "s2"]))
    assert out.geometry.tolist() == [Point(10, 50), None]
    assert (out.crs, ge.definition_of(out).tags["GEOMETRY"]) == (SITES.crs, "geometry")


def test_existing_fields_are_overwritten_only_where_a_row_matches(send):
    events = feed(id=[7, 9], driver=["?", "Cy"], years=[0, 1])
    out = send(ge.FieldEnricher(DRIVERS, "truck", "id", "driver,years", target="existing"), events)
    assert list(out.columns) == list(events.columns)
    assert (out.driver.tolist(), out.years.tolist()) == (["Ada", "Cy"], [3, 1])
    assert not ge.definition_of(out).managed


def test_an_existing_geometry_stays_in_the_events_crs(send):
    enricher = ge.FieldEnricher(SITES.to_crs(3857), "sensor", "id", "geometry", target="existing")
    out = send(enricher, feed(id=["s1", "s2"], geometry=[None, Point(1, 2)]))
    assert out.get_coordinates().to_numpy().round(9).tolist() == [[10, 50], [1, 2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": "drivr"}, "no field 'drivr'.*Did you mean 'driver'"),
        ({"layer_field": "Truck"}, "Did you mean 'truck'"),
        ({"event_field": "vin"}, "no field or tag 'vin'"),
        ({"fields": "years"}, "already has 'years'.*existing"),
        ({"fields": "years", "target": "existing"}, "'years' is String in 'Feed' and Long in the layer"),
        ({"target": "existing"}, "need a field 'driver'"),
        ({"target": "existing", "tags": "DRIVER"}, "new fields only"),
        ({"tags": "A,B"}, "do not pair off"),
        ({"cache_refresh": 5}, "cache_refresh cannot be 5"),
        ({"max_records": -1}, "max_records"),
    ],
)
def test_mistakes_name_the_node_and_the_way_out(options, message):
    settings = {"layer_field": "truck", "event_field": "id", "fields": "driver"} | options
    with pytest.raises(ValueError, match=f"FieldEnricher: .*{message}"):
        ge.FieldEnricher(DRIVERS, **settings).process_batch(feed(id=[7], years=["three"]))


def test_of_several_rows_the_lowest_object_id_wins(send):
    twins = pd.DataFrame({"OBJECTID": [9, 2], "truck": [7, 7], "driver": ["Ada", "Bo"]})
    with pytest.warns(ge.GeoEventWarning, match="Several rows.*truck = 7"):
        assert send(ge.FieldEnricher(twins, "truck", "id", "driver"), feed(id=[7])).driver[0] == "Bo"


def shift_change():
    rota = pd.DataFrame(
        {"truck": 7, "driver": ["Ada", "Bo"], "from": ["2024-05-01 06:00", "2024-05-01 10:00"]}
    )
    return ge.FieldEnricher(ge.FeatureTable(rota, valid_from="from"), "truck", "id", "driver")


def test_a_fix_from_before_the_change_of_driver_gets_the_earlier_one():
    fixes = ge.as_feed(
        pd.DataFrame({"id": 7, "time": [f"2024-05-01 {t}" for t in ("10:30", "09:30", "05:00")]})
    )
    assert values(ge.replay(shift_change(), fixes).output.driver) == [None, "Ada", "Bo"]


def test_a_cached_record_goes_stale_when_the_table_changes():
    run = ge.replay(shift_change(), feed(id=7, seconds=[7190, 7210, 7250]))
    assert run.output.driver.tolist() == ["Ada", "Ada", "Bo"]
    assert run.node("FieldEnricher").stats.stale == 1
    assert "stale" in run.explain(1)


def test_an_edit_reaches_the_events_once_the_record_expires(send):
    table = ge.FeatureTable(DRIVERS)
    enricher = ge.FieldEnricher(table, "truck", "id", "driver")
    run = ge.replay(enricher, feed(id=[7]))
    send(enricher, feed(id=[7]))
    table.apply_edits(updates=[{"OBJECTID": 1, "driver": "Cy"}])
    assert send(enricher, feed(id=7, seconds=[59, 60])).driver.tolist() == ["Ada", "Cy"]
    assert enricher.stats.stale == 1
    assert run._playback.state_at(1).graph.node("FieldEnricher").cache.driver[0] == "Ada"
