"""A fix's Python runs when it is pasted, whatever the notebook calls its data."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from tests.analysis import test_feed_rules as feeds
from tests.analysis.samples import IN, OUT, EveryOther, F, fixed_finding, notebook, tagged, track
from tests.analysis.test_join_rules import PAIR, RATES, joiner, sides
from tests.analysis.test_other_rules import FLEET, enricher
from tests.builders import feed

VISIT = track(OUT, IN, OUT, speed=[1, 2, 3])
FIXABLE = {
    "missing-tag": (joiner() | tagged("exit"), PAIR),
    "managed-definition-join": (ge.merge(ge.Input("A") | ge.GeoTagger(F), ge.Input("B")) | joiner(), PAIR),
    "starved-enter-exit": (EveryOther() | tagged("exit"), VISIT),
    "null-geometry": (tagged("exit"), track(IN, None, OUT)),
    "first-event-exit": (tagged("exit", ge.Geofences(F, first_event_triggers_exit=True)), VISIT),
    "track-cache-overflow": (
        tagged("exit", ge.Geofences(F, max_tracks=1)),
        track(IN, IN, OUT, id=list("aba")),
    ),
    "join-no-match": (joiner(), sides("Ax", "BX")),
    "join-cache-too-small": (joiner(cache_size=1), sides("Ax", "Ay", "Bx")),
    "join-rate-mismatch": (joiner(), RATES),
    "enricher-thrashing": (enricher(cache_refresh="30s"), FLEET),
    "gap-detector-leak": (ge.TrackGapDetector(120), feed(id=list(range(20)), seconds=range(0, 1200, 60))),
    "filter-late": (ge.GeoTagger(F.frame) | ge.Filter("speed > 1"), VISIT),
    "dead-branch": (ge.Filter(ge.spatial("inside", F.frame) & "kind = 'bus'"), feeds.BUSES),
    "fence-has-no-inside": (tagged("enter", feeds.ROADS), feeds.ALONG),
    "incident-expires": (ge.IncidentDetector(ge.spatial("inside", F)), feeds.STAY),
    "several-fences-as-key": (
        ge.GeoTagger(feeds.ZONES) | ge.FileEnricher(feeds.LIMITS, "zone", "geotags", "limit"),
        feeds.THROUGH,
    ),
}


@pytest.mark.parametrize("code", FIXABLE)
def test_each_codes_fix_runs_in_a_notebook_that_names_none_of_its_data(code):
    assert fixed_finding(code, *FIXABLE[code]).changes is not None or code == "missing-tag"


def written(service, **variables):
    with notebook(**variables) as names:
        source = repr(service)
        assert repr(eval(source, names)) == source
    return source


def test_data_goes_by_its_variable():
    register = pd.DataFrame({"truck": [7], "driver": ["Ada"]})
    layer = ge.FeatureTable(register, latency=0.5)
    service = ge.FieldEnricher(layer, "truck", "id", "driver") | ge.Filter(ge.spatial("exit", F.select("F")))
    assert written(service, layer=layer, register=register, depots=F, yards="something else") == (
        "ge.FieldEnricher(layer, 'truck', 'id', 'driver') | ge.Filter(ge.spatial('exit', depots.select('F')))"
    )
    assert "(ge.FeatureTable(register, latency=0.5)," in written(
        service, other=register.assign(truck=8), register=register
    )
    assert (
        written(ge.FileEnricher(register, "truck", "id", "driver"), drivers=register).count("(drivers,") == 1
    )


def test_fences_are_made_again_from_their_frame():
    zones = gpd.GeoDataFrame(F.frame.drop(columns="category").assign(code="Z1"))
    variables = {"elsewhere": zones.set_geometry(zones.translate(1)), "zones": zones}
    assert "'exit', ge.Geofences(zones))" in written(ge.Filter(ge.spatial("exit", zones)), **variables)
    coded = ge.GeoTagger(ge.Geofences(zones, name_field="code"))
    assert written(coded, **variables) == "ge.GeoTagger(ge.Geofences(zones, name_field='code'))"


def test_a_setting_that_the_fix_turns_off_stays_off():
    eager = ge.Geofences(F, first_event_triggers_exit=True)
    assert written(ge.lint(ge.GeoTagger(eager, "exit"))[0].fixed, yards=eager) == (
        "ge.GeoTagger(ge.Geofences(yards), 'exit')"
    )


def test_buffered_fences_go_by_the_variable_that_they_were_made_from():
    with notebook(roads=feeds.ROADS):
        assert repr(ge.lint(ge.GeoTagger(feeds.ROADS))[0].fixed) == "ge.GeoTagger(roads.buffer('25m'))"


def test_any_argument_of_a_users_processor():
    class Mine(ge.Processor):
        def __init__(self, *anything):
            pass

    mine = Mine(lambda: 1, (np.int8(1),), float("inf"), {"a"}, np.arange(3), float, ge.Definition("D", ["a"]))
    assert "(1,), float('inf'), ge.unnamed('set " in written(mine) and written(mine, Mine=Mine).startswith(
        "Mine("
    )


def test_a_token_is_neither_shown_nor_missed():
    layer = ge.FeatureLayer("https://example.com/arcgis/rest/services/T/FeatureServer/0", token="s3cret")
    assert "s3cret" not in written(ge.FieldEnricher(layer, "truck", "id", "driver"))


def test_an_export_with_a_placeholder_and_no_fences():
    for service in ge.read_config(ge.datasets.harbor_export()).services.values():
        with notebook() as names:
            pasted = eval(repr(service), names)
        assert set(ge.build_sheet(service).table["node"]) - set(ge.build_sheet(pasted).table["node"]) == {
            "Ships"
        }


def test_unnamed_data_that_is_gone():
    with pytest.raises(ge.GeoEventError, match="restart of the kernel"):
        ge.unnamed("table 000000")
