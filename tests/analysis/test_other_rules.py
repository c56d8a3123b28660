import re
from pathlib import Path

import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.analysis.rules import RULES
from tests.analysis.samples import IN, OUT, F, fixed_finding, found, tagged, track
from tests.builders import at, feed

FLEET = feed(id=list("abcde") * 40, seconds=range(0, 2000, 10))


def enricher(latency=0.1, **settings):
    drivers = ge.FeatureTable(
        pd.DataFrame({"truck": list("abcde"), "driver": list("VWXYZ")}), latency=latency
    )
    return ge.FieldEnricher(drivers, "truck", "id", "driver", **settings)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"max_records": 4, "cache_refresh": "1h"}, "Set max_records=5 on"),
        ({"cache_refresh": "30s"}, "Set cache_refresh='4min' on"),
        ({"max_records": 0, "latency": 20}, "a backlog builds"),
    ],
)
def test_a_thrashing_enricher(settings, advice):
    finding = fixed_finding("enricher-thrashing", enricher(**settings), FLEET)
    assert advice in finding.message and finding.positions == list(range(5, 200))
    assert ge.replay(finding.fixed, FLEET).node("FieldEnricher").stats.misses <= 50
    assert ge.compare(enricher(**settings), finding.fixed, FLEET).empty


def test_enrichers_that_do_their_best():
    assert ge.lint(enricher(cache_refresh="10min"), FLEET) == []
    assert ge.lint(enricher(max_records=0), FLEET) == []
    assert ge.lint(enricher(), feed(id=["a", *["unknown"] * 50])) == []


def changing(latency, **settings):
    rota = pd.DataFrame({"truck": list("abcde") * 2, "driver": list("VWXYZvwxyz")})
    rota["since"] = [at(0)] * 5 + [at(700)] * 5
    table = ge.FeatureTable(rota, latency=latency, valid_from="since")
    return ge.FieldEnricher(table, "truck", "id", "driver", **settings)


@pytest.mark.parametrize(("latency", "refresh"), [(0.1, "0s"), (20, "2min")])
def test_stale_values_get_the_shortest_refresh_that_the_layer_keeps_up_with(latency, refresh):
    finding = fixed_finding("stale-value", changing(latency, cache_refresh="20min"), FLEET)
    assert finding.positions == list(range(70, 120))
    assert f"Set cache_refresh='{refresh}' on" in finding.message
    left = ge.replay(finding.fixed, FLEET).node("FieldEnricher").stats.stale
    assert (f"it leaves {left} stale" in finding.message) == (left > 0) == (refresh != "0s")
    assert ge.lint(finding.fixed, FLEET) == []


def test_a_refresh_time_near_the_shortest_that_the_layer_bears_is_no_fault():
    service = changing(20, cache_refresh="220s")
    assert ge.replay(service, FLEET).node("FieldEnricher").stats.stale > 0 and ge.lint(service, FLEET) == []


def test_a_stale_value_that_reaches_no_output_is_no_fault():
    assert ge.lint(changing(0.1, cache_refresh="20min") | ge.FieldReducer(remove=["driver"]), FLEET) == []
    slow = changing(0.1, cache_refresh="20min") | ge.Filter("driver = 'v'")
    assert "10 output events are lost" in fixed_finding("stale-value", slow, FLEET).message


def test_tracks_that_never_return_pile_up():
    passing = feed(id=list(range(50)), seconds=range(0, 3000, 60))
    leaky = ge.TrackGapDetector(120, check_every=60)
    finding = fixed_finding("gap-detector-leak", leaky, passing)
    assert finding.positions == list(range(48))
    assert len(ge.replay(finding.fixed, passing).cache("TrackGapDetector")) == 4
    assert ge.compare(leaky, finding.fixed, passing).empty
    assert ge.lint(leaky, FLEET) == []


DRIVE = track(OUT, IN, IN, OUT, speed=[1, 9, 1, 9], id="a")


@pytest.mark.parametrize("feeds", [(), (DRIVE,)], ids=["graph", "feeds"])
def test_a_late_filter_moves_above_the_work(feeds):
    late = ge.GeoTagger(F) | enricher() | ge.Filter("speed > 5")
    finding = fixed_finding("filter-late", late, *feeds)
    assert repr(finding.fixed).startswith("ge.Filter") and finding.positions == ([0, 2] if feeds else [])
    assert ge.compare(late, finding.fixed, DRIVE).empty


@pytest.mark.parametrize(
    "service",
    [
        tagged("inside"),
        ge.GeoTagger(F, "exit") | ge.Filter("speed > 5"),
        ge.EventVolumeController(2) | ge.Filter("speed > 5"),
        ge.FieldCalculator("speed * 2", "speed") | ge.Filter("SPEED > 5"),
        ge.FieldCalculator("'b'", "id") | ge.Filter("TRACK_ID = 'a'"),
        enricher() | ge.Filter("driver = 'W'"),
        ge.Service({"all": (tagger := ge.GeoTagger(F)), "fast": tagger | ge.Filter("speed > 5")}),
    ],
)
def test_a_filter_that_must_stay(service):
    assert found("filter-late", service) == found("filter-late", service, DRIVE) == []


def test_an_empty_feed_has_nothing_to_measure():
    service = enricher() | tagged("exit") | ge.TrackGapDetector()
    assert ge.lint(service, DRIVE.iloc[:0]) == []


def test_names_in_a_report_stay_text():
    findings = ge.lint(ge.EveryNth(2, name="<b>x</b>") | tagged("exit"))
    assert "&lt;b&gt;x" in findings._repr_html_() and "<b>x" not in findings._repr_html_()


def test_the_manual_has_every_code():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "findings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([a-z-]+)` \|", page, re.MULTILINE)) == set(RULES)
